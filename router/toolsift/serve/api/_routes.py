"""The HTTP API. It translates to the library and decides nothing about ranking."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from toolsift._errors import RequestError
from toolsift.catalog import Tool
from toolsift.ranking import Router
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._problems import ServeError, json_response, log
from toolsift.serve._settings import Settings
from toolsift.serve.api import _edits as edits
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._reading import Reading
from toolsift.serve.storage._catalogs import MCP, NAME, Catalogs, Edit
from toolsift.serve.storage._database import DatabaseError
from toolsift.serve.storage._served import Served

CatalogName = Annotated[str, Path(pattern=NAME, examples=["default"])]
Source = Annotated[
    str, Query(min_length=1, max_length=200, description="Keeps tools of one name apart.")
]
Offset = Annotated[int, Query(ge=0)]
PageSize = Annotated[int, Query(ge=1, le=1_000)]
Document = Annotated[
    list[Any] | dict[str, Any],
    Body(
        description="A tool or a list of tools in any provider's format, a tools/list result, or an OpenAPI document.",
        examples=[
            {
                "name": "get_weather",
                "description": "The forecast for a city.",
                "parameters": {"type": "object"},
            }
        ],
    ),
]


class _JsonRoute(APIRoute):
    """Refuses unknown parameters, and reads every body as JSON, since `curl -d` calls it a form.

    Pages' forms are kept out by their Origin.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = [each.alias for each in self.dependant.query_params]

        async def handler(request: Request) -> Response:
            # Passing over a misspelt ?source= would replace or delete every source's tools.
            if unknown := request.query_params.keys() - known:
                takes = ", ".join(known) or "no parameters"
                raise RequestError(
                    f"{min(unknown)!r:.80} is unknown: this URL takes {takes}. Correct or remove it."
                )
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(Request(request.scope, request.receive))

        return handler


def api_routes(catalogs: Catalogs, reading: Reading, settings: Settings) -> APIRouter:
    pools, limits = reading.pools, settings.limits
    refused: dict[str, Any] = {
        "model": shapes.Problem,
        "description": "Refused. The message gives the remedy.",
    }
    api = APIRouter(prefix="/v1", route_class=_JsonRoute, responses={"4XX": refused, 503: refused})

    async def write(
        request: Request,
        name: str,
        plan: Callable[[], tuple[Edit, list[str]]],
        *,
        tools: bool,
        create: bool = False,
    ) -> Response:
        if not (key := key_of(request)).write:
            raise ServeError("This key may only read. Use one with `write: true`.", 403)
        if not key.opens(name):
            catalogs.get(name, key)
        if tools and key.access != EVERYTHING:
            raise ServeError(
                "A key that is limited to some tools may send examples, but not change tools.", 403
            )
        if create and name == MCP and settings.mcp:
            raise ServeError(
                "This catalog's tools come from MCP servers. Add yours to another.", 409
            )

        def apply() -> Response:
            edit, notes = plan()
            try:
                served = catalogs.edit(name, edit, create=create)
            except DatabaseError as error:
                log.warning("Cannot write to the database: %s", error.cause)
                raise
            return json_response(_state(name, served, key) | {"notes": notes[:100]})

        return await pools.index.run(apply)

    @api.post("/select", response_model=shapes.Selected)
    async def select(request: Request, body: shapes.Select) -> Response:
        """Pick the tools that a request or a conversation needs."""
        return await reading.select(key_of(request), body)

    @api.post("/select/batch", response_model=shapes.SelectedBatch)
    async def select_batch(request: Request, body: shapes.SelectBatch) -> Response:
        """Select for each request, in order, from one state of the catalog."""
        if len(body.requests) > limits.batch:
            raise ServeError(
                f"That is {len(body.requests):,} requests, and a batch holds {limits.batch:,}.", 413
            )
        return await reading.select_many(key_of(request), body)

    @api.get("/catalogs", response_model=shapes.CatalogList)
    async def list_catalogs(request: Request) -> Response:
        key = key_of(request)

        def shown(name: str, served: Served) -> object:
            # A reload error may quote any tool of the catalog.
            problems = [text for (of, _), text in [*catalogs.problems.items()] if of == name]
            return _state(name, served, key) | {
                "problems": problems if key.access == EVERYTHING else []
            }

        served = sorted(
            (name, each) for name, each in [*catalogs.served.items()] if key.opens(name)
        )
        return await pools.bulk.run(
            lambda: json_response({"catalogs": [shown(*each) for each in served]})
        )

    @api.delete("/catalogs/{catalog}", response_model=shapes.CatalogState)
    async def delete_catalog(request: Request, catalog: CatalogName) -> Response:
        """Delete the stored tools and examples. Those in files stay."""
        return await write(request, catalog, lambda: (lambda _: None, []), tools=True)

    @api.get("/catalogs/{catalog}/tools", response_model=shapes.ToolPage)
    async def list_tools(
        request: Request,
        catalog: CatalogName,
        contains: str = "",
        offset: Offset = 0,
        limit: PageSize = 100,
    ) -> Response:
        """A page of the tools whose name or description contains some text."""

        def answer(router: Router) -> object:
            text = contains.casefold()
            found = [
                tool
                for tool in router.catalog
                if not text or text in f"{tool.name} {tool.description}".casefold()
            ]
            return {
                "tools": [_shown(tool) for tool in found[offset : offset + limit]],
                "total": len(found),
            }

        return await reading.read(key_of(request), catalog, answer)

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
            tools, notes = edits.read_tools(body, source, limits.tools)
            return partial(edits.add_tools, tools=tools, overwrite=replace), notes

        return await write(request, catalog, plan, tools=True, create=True)

    @api.put("/catalogs/{catalog}/tools", response_model=shapes.CatalogState)
    async def set_tools(
        request: Request, catalog: CatalogName, body: Document, source: Source = ""
    ) -> Response:
        """Replace all the stored tools at once, or those of one source. Examples are kept."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_tools(body, source, limits.tools)
            return partial(edits.set_tools, tools=tools, source=source), notes

        return await write(request, catalog, plan, tools=True, create=True)

    @api.get("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.ToolShown)
    async def get_tool(request: Request, catalog: CatalogName, name: str) -> Response:
        return await reading.read(
            key_of(request), catalog, lambda router: _shown(edits.find(router.catalog, name))
        )

    @api.put("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.CatalogState)
    async def put_tool(
        request: Request, catalog: CatalogName, name: str, body: Document
    ) -> Response:
        """Add or replace one tool."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_tools(body, "", limits.tools)
            if len(tools) != 1:
                raise RequestError(
                    f"The body holds {len(tools):,} tools. Send one, or send them to the list's path."
                )
            return partial(edits.put_tool, name=name, tool=tools[0]), notes

        return await write(request, catalog, plan, tools=True, create=True)

    @api.delete("/catalogs/{catalog}/tools/{name:path}", response_model=shapes.CatalogState)
    async def delete_tool(request: Request, catalog: CatalogName, name: str) -> Response:
        """Delete a stored tool and its stored examples."""
        return await write(
            request, catalog, lambda: (partial(edits.delete_tool, name=name), []), tools=True
        )

    @api.get("/catalogs/{catalog}/examples", response_model=shapes.ExamplePage)
    async def list_examples(
        request: Request, catalog: CatalogName, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        def answer(router: Router) -> object:
            examples = router.examples
            return {
                "examples": [each.to_dict() for each in examples[offset : offset + limit]],
                "total": len(examples),
            }

        return await reading.read(key_of(request), catalog, answer)

    @api.post("/catalogs/{catalog}/examples", response_model=shapes.CatalogState)
    async def add_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Attach example requests to tools."""
        edit = partial(
            edits.add_examples, given=[*map(dict, body.examples)], access=key_of(request).access
        )
        return await write(request, catalog, lambda: (edit, []), tools=False)

    @api.post("/catalogs/{catalog}/examples/delete", response_model=shapes.CatalogState)
    async def delete_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Remove stored examples, given as they were added."""
        edit = partial(
            edits.delete_examples, given=[*map(dict, body.examples)], access=key_of(request).access
        )
        return await write(request, catalog, lambda: (edit, []), tools=False)

    return api


def _shown(tool: Tool) -> object:
    return {name: getattr(tool, name) for name in shapes.ToolShown.model_fields}


def _state(name: str, served: Served, key: Key) -> dict[str, object]:
    tools = len(served.views.seen_with(key.access).catalog)
    return {"name": name, "tools": tools, "revision": served.contents.stored.revision}
