"""Select tools, and map a model's call back to its tool."""

from fastapi import APIRouter, Request, Response

from toolsift._errors import RequestError
from toolsift._json import Json
from toolsift.ranking import Options, Router, Selection
from toolsift.serve._guard import key_of
from toolsift.serve._keys import Key
from toolsift.serve._problems import ServeError
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.storage._served import Served


def add_routes(api: APIRouter, backend: Backend) -> None:
    def router_to_select_from(served: Served, key: Key, body: shapes.Choice) -> Router:
        if body.catalog in backend.catalogs.unloaded:
            # A selection from the stored tools alone would be wrong without seeming so.
            raise ServeError("This catalog's files cannot be read. The server's log says why.", 503)
        router = served.router_for(key)
        if not router.catalog and "catalog" not in body.model_fields_set:
            raise ServeError(
                'The default catalog has no tools. Add some, or name another as "catalog".', 404
            )
        if body.trial:
            return router
        return router.frozen(on_decision=backend.traffic.callback(key, body.catalog))

    @api.post("/select", response_model=shapes.Selected)
    async def select(request: Request, body: shapes.Select) -> Response:
        """Pick the tools that a request or a conversation needs."""
        key = key_of(request)
        # Some languages send an empty value for a field that was not set.
        asked = body.messages or body.query
        if asked is None or (body.query and body.messages):
            raise RequestError(
                'Give either "query" or "messages", as in {"query": "where is the runbook?"}.'
            )

        def answer(served: Served) -> object:
            router = router_to_select_from(served, key, body)
            return _selected(router.select(asked, **_options(body)), body)

        return await backend.read(key, body.catalog, answer, backend.pools.selecting(asked))

    @api.post("/select/batch", response_model=shapes.SelectedBatch)
    async def select_batch(request: Request, body: shapes.SelectBatch) -> Response:
        """Select for each request, in order, from one state of the catalog."""
        key = key_of(request)
        most = backend.settings.limits.batch
        if len(body.requests) > most:
            raise ServeError(
                f"That is {len(body.requests):,} requests, and a batch holds {most:,}.", 413
            )

        def answer(served: Served) -> object:
            router = router_to_select_from(served, key, body)
            selections = router.select_many(body.requests, **_options(body))
            return {"results": [_selected(selection, body) for selection in selections]}

        return await backend.read(key, body.catalog, answer)

    @api.post("/resolve", response_model=shapes.Resolved)
    async def resolve(request: Request, body: shapes.Resolve) -> Response:
        """Turn a model's call into the catalog's tool and that tool's own argument names."""
        key = key_of(request)

        def answer(served: Served) -> object:
            exporter = served.router_for(key).exporter
            tool, arguments = exporter.resolve(
                body.format, body.name, body.arguments, strict=body.strict
            )
            return {
                "name": tool.name,
                "source": tool.source,
                "original_name": tool.original_name,
                "arguments": arguments,
            }

        return await backend.read(key, body.catalog, answer, backend.pools.select)


def _options(body: shapes.Choice) -> Options:
    return {
        "k": body.k,
        "budget": body.budget,
        "always": body.always,
        "allow": body.allow,
        "deny": body.deny,
    }


def _selected(selection: Selection, body: shapes.Choice) -> Json:
    answer = selection.to_dict()
    if body.format is None:
        return answer
    answer["definitions"] = selection.export(body.format, strict=body.strict)
    renamed = {}
    for tool in selection.tools:
        exported = selection.exporter.name(tool, body.format)
        if exported != tool.name:
            renamed[exported] = tool.name
    if renamed:
        answer["renamed"] = renamed
    return answer
