"""List, add and delete example requests."""

from fastapi import APIRouter, Request, Response

from toolsift._json import Json
from toolsift.catalog import Catalog
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._problems import ServeError
from toolsift.serve.api import _edits as edits
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend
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
        request: Request, catalog: CatalogName, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        """A page of the examples. Those whose tool is gone come last."""
        key = key_of(request)
        if not key.write:
            raise ServeError(
                "Examples hold users' requests, so listing them needs a key with `write: true`.",
                403,
            )

        def answer(served: Served) -> object:
            attached = served.router_for(key).examples
            examples = list(attached)
            # With its tool gone, nothing says whether an example is one that rules would hide.
            if key.access == EVERYTHING:
                examples += served.contents.unattached.values()
            page = []
            for position, example in enumerate(examples[offset : offset + limit], offset):
                shown = example.to_dict()
                if position >= len(attached):
                    shown["attached"] = False
                page.append(shown)
            return {"examples": page, "total": len(examples)}

        return await backend.read(key, catalog, answer)

    @api.post("/catalogs/{catalog}/examples", response_model=shapes.CatalogState)
    async def add_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Attach example requests to tools."""
        key = key_of(request)

        def edit(contents: Contents) -> Stored:
            return edits.add_examples(contents, _given(body), tools_of(key, catalog, contents))

        return await backend.write_examples(key, catalog, edit)

    @api.post("/catalogs/{catalog}/examples/delete", response_model=shapes.CatalogState)
    async def delete_examples(
        request: Request, catalog: CatalogName, body: shapes.Examples
    ) -> Response:
        """Remove stored examples, given as they were added or listed."""
        key = key_of(request)

        def edit(contents: Contents) -> Stored:
            return edits.delete_examples(
                contents,
                _given(body),
                tools_of(key, catalog, contents),
                unattached_too=key.access == EVERYTHING,
            )

        return await backend.write_examples(key, catalog, edit)


def _given(body: shapes.Examples) -> list[Json]:
    return [dict(example) for example in body.examples]
