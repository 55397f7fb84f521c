"""Answers that read one state of a catalog, as one key sees it."""

from collections.abc import Callable

from starlette.responses import Response

from toolsift._errors import RequestError
from toolsift.ranking import Options, Router, Selection
from toolsift.serve._keys import Key
from toolsift.serve._pools import Pools, WorkerPool
from toolsift.serve._problems import ServeError, json_response
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.storage._catalogs import Catalogs


class Reading:
    def __init__(self, catalogs: Catalogs, pools: Pools) -> None:
        self._catalogs, self.pools = catalogs, pools

    async def read(
        self,
        key: Key,
        name: str,
        answer: Callable[[Router], object],
        pool: WorkerPool | None = None,
    ) -> Response:
        served = self._catalogs.get(name, key)
        headers = {"x-toolsift-revision": str(served.contents.stored.revision)}
        return await (pool or self.pools.bulk).run(
            lambda: json_response(answer(served.views.seen_with(key.access)), headers=headers)
        )

    async def select(self, key: Key, body: shapes.Select) -> Response:
        if (asked := body.messages or body.query) is None or (body.query and body.messages):
            raise RequestError(
                'Give either "query" or "messages", as in {"query": "where is the runbook?"}.'
            )

        def answer(router: Router) -> object:
            return _selected(_filled(router, body).select(asked, **_options(body)), body)

        return await self.read(key, body.catalog, answer, self.pools.selecting(asked))

    async def select_many(self, key: Key, body: shapes.SelectBatch) -> Response:
        def answer(router: Router) -> object:
            picked = _filled(router, body).select_many(body.requests, **_options(body))
            return {"results": [_selected(each, body) for each in picked]}

        return await self.read(key, body.catalog, answer)


def _filled(router: Router, body: shapes.Choice) -> Router:
    if not router.catalog and "catalog" not in body.model_fields_set:
        raise ServeError(
            'The default catalog has no tools. Add some, or name another as "catalog".', 404
        )
    return router


def _options(body: shapes.Choice) -> Options:
    return {
        "k": body.k,
        "budget": body.budget,
        "always": body.always,
        "allow": body.allow,
        "deny": body.deny,
    }


def _selected(picked: Selection, body: shapes.Choice) -> object:
    return picked.to_dict() | (
        {"definitions": picked.export(body.format, strict=body.strict)} if body.format else {}
    )
