"""List, add and delete example requests."""

from fastapi import APIRouter, Request, Response

from toolsift._json import Json
from toolsift.catalog import Catalog
from toolsift.examples import Example
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._problems import ServeError
from toolsift.serve.api import _edits as edits
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.api._lessons import Lesson, under_own_names
from toolsift.serve.api._parameters import CatalogName, Offset, PageSize
from toolsift.serve.storage._contents import Contents
from toolsift.serve.storage._served import Served
from toolsift.serve.storage._stored import Stored


def add_routes(api: APIRouter, backend: Backend) -> None:
    def tools_of(key: Key, name: str, contents: Contents) -> Catalog:
        """The tools that a key's examples may name."""
        if key.access == EVERYTHING:
            return contents.catalog
        return backend.catalogs.get(name, key).router_for(key).catalog

    @api.get("/catalogs/{catalog}/examples", response_model=shapes.ExamplePage)
    async def list_examples(
        request: Request,
        catalog: CatalogName,
        offset: Offset = 0,
        limit: PageSize = 100,
        tool: str = "",
        newest_first: bool = False,
    ) -> Response:
        """A page of the examples, or of one tool's. Those whose tool is gone come last."""
        key = key_of(request)
        if not key.write:
            raise ServeError(
                "Examples hold users' requests, so listing them needs a key with `write: true`.",
                403,
            )

        def answer(served: Served) -> object:
            examples = _listed(served, key, tool)
            if newest_first:
                examples.sort(key=lambda example: example.time, reverse=True)
            page = _shown(examples[offset : offset + limit], served.contents)
            return {"examples": page, "total": len(examples)}

        return await backend.read(key, catalog, answer)

    @api.post("/catalogs/{catalog}/examples", response_model=shapes.Taught)
    async def add_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Attach example requests to tools."""
        key = key_of(request)
        lesson = Lesson(body.origin)

        def edit(contents: Contents) -> Stored:
            return lesson.with_examples(contents, _given(body), tools_of(key, catalog, contents))

        return await backend.teach(key, catalog, edit, lesson.outcome)

    @api.post("/catalogs/{catalog}/examples/delete", response_model=shapes.CatalogState)
    async def delete_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Remove stored examples, given as they were added or listed."""
        key = key_of(request)

        def edit(contents: Contents) -> Stored:
            tools = tools_of(key, catalog, contents)
            given = under_own_names(_given(body), tools)
            return edits.delete_examples(
                contents, given, tools, unattached_too=key.access == EVERYTHING
            )

        return await backend.teach(key, catalog, edit)


def _listed(served: Served, key: Key, tool: str) -> list[Example]:
    catalog = served.router_for(key).catalog
    tools = [edits.find(catalog, tool)] if tool else catalog
    wanted = {each.id for each in tools}
    examples = [each for each in served.contents.examples if (each.source, each.tool) in wanted]
    # With its tool gone, nothing says whether an example is one that rules would hide.
    if key.access == EVERYTHING and not tool:
        examples += served.contents.unattached.values()
    return examples


def _shown(examples: list[Example], contents: Contents) -> list[Json]:
    attached = set(contents.attached.values())
    unattached = set(contents.unattached.values())
    rows = []
    for example in examples:
        row = example.to_row()
        if example in unattached:
            row["attached"] = False
        elif example not in attached:
            row["stored"] = False
        rows.append(row)
    return rows


def _given(body: shapes.Examples) -> list[Json]:
    return [dict(example) for example in body.examples]
