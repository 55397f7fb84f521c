"""Learn from recorded runs, with or without a test first, and undo a batch."""

from dataclasses import asdict, replace
from functools import partial

from fastapi import APIRouter, Request, Response

from toolsift._json import Json
from toolsift.catalog import Catalog
from toolsift.eval import Proof, metric_changes, prove
from toolsift.examples import RecordedRun, read_runs
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._problems import ServeError, json_response
from toolsift.serve.api import _learning_shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.api._lessons import Lesson, batches_in, own_name, without_batch
from toolsift.serve.api._parameters import CatalogName, Offset, PageSize
from toolsift.serve.api._shapes import CatalogState, Taught
from toolsift.serve.storage._contents import Contents
from toolsift.serve.storage._served import Served
from toolsift.serve.storage._stored import Stored


def add_routes(api: APIRouter, backend: Backend) -> None:
    _add_run_routes(api, backend)
    _add_batch_routes(api, backend)


def _add_run_routes(api: APIRouter, backend: Backend) -> None:
    @api.post("/catalogs/{catalog}/runs", response_model=Taught)
    async def add_runs(request: Request, catalog: CatalogName, body: shapes.Runs) -> Response:
        """Learn from recorded runs which tools are used, go together, and follow each other."""
        key = _teacher(request)
        lesson = Lesson(body.origin)

        def edit(contents: Contents) -> Stored:
            runs = read_runs([run.model_dump(exclude_none=True) for run in body.runs])
            return lesson.with_runs(contents, runs)

        return await backend.teach(key, catalog, edit, lesson.outcome)

    @api.get("/catalogs/{catalog}/runs", response_model=shapes.LearnedPage)
    async def list_runs(
        request: Request, catalog: CatalogName, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        """A page of the runs that were learned, oldest first."""

        def answer(served: Served) -> object:
            runs = served.contents.runs
            page = runs[offset : offset + limit]
            shown = [{**run.stamp(), "calls": run.calls(served.whole.catalog)} for run in page]
            return {"runs": shown, "total": len(runs)}

        return await backend.read(_teacher(request), catalog, answer)

    @api.post("/catalogs/{catalog}/learn", response_model=shapes.Verdict)
    async def learn_from_traffic(
        request: Request, catalog: CatalogName, body: shapes.Learn
    ) -> Response:
        """Learn the traffic's earlier runs, test on the later ones, and keep them if that helps."""
        key = _teacher(request)
        served = backend.catalogs.get(catalog, key)

        def test() -> Proof:
            runs = _new_runs(backend, key, catalog, served, body.runs)
            return prove(served.whole, runs, test_share=body.test_share, keep=False)

        proof = await backend.pools.learn.run(test)
        verdict = {
            **proof.to_dict(),
            "summary": _summary(proof),
            "table": _table(proof),
            "added": 0,
            "batch": None,
        }
        if not (proof.helps and body.keep):
            return json_response(verdict)
        lesson = Lesson("traffic")
        edit = partial(lesson.with_runs, runs=proof.learned)
        return await backend.teach(key, catalog, edit, lambda rows: verdict | lesson.outcome(rows))


def _add_batch_routes(api: APIRouter, backend: Backend) -> None:
    @api.get("/catalogs/{catalog}/batches", response_model=shapes.BatchPage)
    async def list_batches(
        request: Request, catalog: CatalogName, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        """What each request taught, newest first."""

        def answer(served: Served) -> object:
            batches = batches_in(served.contents.stored)
            return {"batches": batches[offset : offset + limit], "total": len(batches)}

        return await backend.read(_teacher(request), catalog, answer)

    @api.delete("/catalogs/{catalog}/batches/{batch}", response_model=CatalogState)
    async def undo_batch(request: Request, catalog: CatalogName, batch: str) -> Response:
        """Forget the examples or the runs that one request taught."""
        return await backend.teach(_teacher(request), catalog, partial(without_batch, batch=batch))


def _teacher(request: Request) -> Key:
    key = key_of(request)
    # A run or a batch may name any of the catalog's tools.
    if not key.write or key.access != EVERYTHING:
        raise ServeError(
            "Runs and batches need a key with `write: true`, and no `allow` or `deny`.", 403
        )
    return key


def _new_runs(
    backend: Backend, key: Key, catalog: str, served: Served, most: int
) -> list[RecordedRun]:
    """The newest runs of the key's traffic that the catalog has not learned."""
    tools = served.whole.catalog
    if not tools:
        raise ServeError(
            f"The catalog {catalog} has no tools to test with. Add those that your agent sends.",
            409,
        )
    recorded, _ = backend.traffic.runs(key, offset=0, limit=most, catalog=catalog)
    if not recorded:
        raise ServeError(
            "This key sees no recorded runs. Start the server with --record. To see another key's "
            "traffic, name that key in this one's `traffic`.",
            409,
        )
    learned = {run.id for run in served.contents.runs}
    runs = []
    for row in recorded:
        if row["id"] not in learned:
            _rename_calls(row["messages"], tools)
            runs.append(RecordedRun(**row))
    return runs


def _rename_calls(messages: list[Json], catalog: Catalog) -> None:
    for message in messages:
        for call in message.get("tool_calls", ()):
            call["function"]["name"] = own_name(call["function"]["name"], catalog)


def _summary(proof: Proof) -> str:
    gain = proof.gains["working_set"]
    interval = f"{100 * gain.difference.low:+.1f} to {100 * gain.difference.high:+.1f} points"
    return (
        f"{proof.verdict} Steps with their tool on offer: {gain.before:.1%} before, "
        f"{gain.after:.1%} after (95% interval of the change: {interval})."
    )


def _table(proof: Proof) -> Json:
    table = metric_changes(proof.comparison)
    return asdict(replace(table, figures=list(table.figures)))
