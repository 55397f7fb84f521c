"""List and change catalogs and their tools."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response

from toolsift._errors import RequestError
from toolsift.catalog import Tool
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING, Key, key_named
from toolsift.serve._problems import ServeError, json_response
from toolsift.serve.api import _edits as edits
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend, state_of
from toolsift.serve.api._parameters import CatalogName, Offset, PageSize
from toolsift.serve.storage._catalogs import Edit
from toolsift.serve.storage._served import Served

Source = Annotated[
    str, Query(min_length=1, max_length=200, description="Keeps tools of one name apart.")
]
KeyName = Annotated[
    str, Query(min_length=1, max_length=200, description="List what the key of this name sees.")
]
Document = Annotated[
    list[Any] | dict[str, Any],
    Body(
        description="A tool or a list of tools in any provider's format, a tools/list result, "
        "or an OpenAPI document.",
        examples=[
            {
                "name": "get_weather",
                "description": "The forecast for a city.",
                "parameters": {"type": "object"},
            }
        ],
    ),
]


def add_routes(api: APIRouter, backend: Backend) -> None:
    _add_catalog_routes(api, backend)
    _add_list_routes(api, backend)
    _add_single_tool_routes(api, backend)


def _add_catalog_routes(api: APIRouter, backend: Backend) -> None:
    @api.get("/catalogs", response_model=shapes.CatalogList)
    async def list_catalogs(request: Request) -> Response:
        key = key_of(request)
        states = []
        for name, served in backend.catalogs.opened_by(key).items():
            # A problem may quote any tool of the catalog.
            problems = backend.catalogs.problems(name) if key.access == EVERYTHING else []
            # Those of keys' rules may quote a tool of any catalog.
            if key.sees_all:
                problems += backend.catalogs.rules.problems(name)
            states.append({**state_of(name, served, key), "problems": problems})
        return json_response({"catalogs": states})

    @api.delete("/catalogs/{catalog}", response_model=shapes.CatalogState)
    async def delete_catalog(request: Request, catalog: CatalogName) -> Response:
        """Delete the stored tools and examples. Those in files stay."""

        def plan() -> tuple[Edit, list[str]]:
            return edits.delete_catalog, []

        return await backend.write_tools(key_of(request), catalog, plan)


def _add_list_routes(api: APIRouter, backend: Backend) -> None:
    most_tools = backend.settings.limits.tools

    def viewer(caller: Key, name: str) -> Key:
        if not name:
            return caller
        if not (caller.write and caller.sees_all):
            raise ServeError("?key= needs a key that may write and sees every tool.", 403)
        return key_named(backend.settings.keys, name)

    @api.get("/catalogs/{catalog}/tools", response_model=shapes.ToolPage)
    async def list_tools(
        request: Request,
        catalog: CatalogName,
        contains: str = "",
        offset: Offset = 0,
        limit: PageSize = 100,
        key: KeyName = "",
    ) -> Response:
        """A page of the tools whose name or description contains some text."""
        seen_by = viewer(key_of(request), key)
        text = contains.casefold()

        def answer(served: Served) -> object:
            found = []
            for tool in served.router_for(seen_by).catalog:
                if not text or text in f"{tool.name} {tool.description}".casefold():
                    found.append(tool)
            page = found[offset : offset + limit]
            return {"tools": [tool_shown(tool) for tool in page], "total": len(found)}

        return await backend.read(seen_by, catalog, answer)

    @api.post("/catalogs/{catalog}/tools", response_model=shapes.CatalogState)
    async def add_tools(
        request: Request,
        catalog: CatalogName,
        body: Document,
        source: Source = "",
        replace: bool = False,
    ) -> Response:
        """Add tools, and make the catalog if it is new."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_tools(body, source, most_tools)
            return partial(edits.add_tools, tools=tools, overwrite=replace), notes

        return await backend.write_tools(key_of(request), catalog, plan, create=True)

    @api.put("/catalogs/{catalog}/tools", response_model=shapes.CatalogState)
    async def set_tools(
        request: Request, catalog: CatalogName, body: Document, source: Source = ""
    ) -> Response:
        """Replace all the stored tools at once, or those of one source. Examples are kept."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_tools(body, source, most_tools)
            return partial(edits.set_tools, tools=tools, source=source), notes

        return await backend.write_tools(key_of(request), catalog, plan, create=True)


def _add_single_tool_routes(api: APIRouter, backend: Backend) -> None:
    @api.get("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.ToolShown)
    async def get_tool(request: Request, catalog: CatalogName, name: str) -> Response:
        key = key_of(request)

        def answer(served: Served) -> object:
            return tool_shown(edits.find(served.router_for(key).catalog, name))

        return await backend.read(key, catalog, answer)

    @api.put("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.CatalogState)
    async def put_tool(
        request: Request, catalog: CatalogName, name: str, body: Document
    ) -> Response:
        """Add or replace one tool."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_tools(body, "", backend.settings.limits.tools)
            if len(tools) != 1:
                raise RequestError(
                    f"The body holds {len(tools):,} tools. "
                    "Send one, or send them to the list's path."
                )
            return partial(edits.put_tool, name=name, tool=tools[0]), notes

        return await backend.write_tools(key_of(request), catalog, plan, create=True)

    @api.delete("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.CatalogState)
    async def delete_tool(request: Request, catalog: CatalogName, name: str) -> Response:
        """Delete a stored tool and its stored examples."""

        def plan() -> tuple[Edit, list[str]]:
            return partial(edits.delete_tool, name=name), []

        return await backend.write_tools(key_of(request), catalog, plan)


def tool_shown(tool: Tool) -> object:
    return {field: getattr(tool, field) for field in shapes.ToolShown.model_fields}
