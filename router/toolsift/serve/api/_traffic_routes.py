"""Read and delete the record of the server's decisions."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from toolsift._errors import RequestError
from toolsift.decisions import Totals
from toolsift.serve._guard import key_of
from toolsift.serve._keys import Key
from toolsift.serve._problems import ServeError, json_response
from toolsift.serve.api import _traffic_shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.api._parameters import Offset, PageSize
from toolsift.serve.traffic._traffic import iso_time

Days = Annotated[float, Query(gt=0, le=3_650, description="How far back to count.")]
RunId = Annotated[str, Path(pattern=shapes.RUN_ID)]


def add_routes(api: APIRouter, backend: Backend) -> None:
    traffic = backend.traffic

    async def respond(answer: Callable[[], object]) -> Response:
        return await backend.pools.bulk.run(lambda: json_response(answer()))

    @api.get("/traffic", response_model=shapes.Summary)
    async def count_traffic(request: Request, days: Days = 7) -> Response:
        """Misses and tokens saved for this key's traffic, in all and by the hour."""
        key = key_of(request)

        def answer() -> object:
            total = Totals()
            hours = []
            for hour, own in traffic.hours(key, days).items():
                total.merge(own)
                hours.append({"time": iso_time(hour), **own.to_dict()})
            return {
                "recording": backend.settings.recording is not None,
                "shadow": backend.settings.proxy.shadow,
                "total": total.to_dict(),
                "hours": hours,
            }

        return await respond(answer)

    @api.get("/traffic/decisions", response_model=shapes.DecisionPage)
    async def list_decisions(
        request: Request, missed: bool = False, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        """A page of the recorded decisions, or of the misses among them, newest first."""
        key = _reader(request)

        def answer() -> object:
            page, total = traffic.decisions(key, missed=missed, offset=offset, limit=limit)
            return {"decisions": page, "total": total}

        return await respond(answer)

    @api.get("/traffic/runs", response_model=shapes.RunPage)
    async def list_recorded_runs(
        request: Request, offset: Offset = 0, limit: PageSize = 100
    ) -> Response:
        """A page of the recorded conversations in which a tool was called, newest first."""
        key = _reader(request)

        def answer() -> object:
            page, total = traffic.runs(key, offset=offset, limit=limit)
            return {"runs": page, "total": total}

        return await respond(answer)

    @api.get("/traffic/runs/{run}", response_model=shapes.RunShown)
    async def get_recorded_run(request: Request, run: RunId) -> Response:
        key = _reader(request)

        def answer() -> object:
            found, _ = traffic.runs(key, offset=0, limit=1, run=run)
            if not found:
                raise ServeError("There is no such run. It may have expired or been deleted.", 404)
            return found[0]

        return await respond(answer)

    @api.post("/traffic/delete", response_model=shapes.Deleted)
    async def delete_traffic(request: Request, body: shapes.Deletion) -> Response:
        """Delete a run, every run that holds a text, or all of this key's traffic."""
        key = _reader(request)
        if [bool(body.run), bool(body.contains), body.all].count(True) != 1:
            raise RequestError('Give one of "run", "contains" and "all": true.')
        return await respond(lambda: traffic.delete(key, run=body.run, contains=body.contains))


def _reader(request: Request) -> Key:
    key = key_of(request)
    # One application's key stands for all of its users.
    if not key.write:
        raise ServeError(
            "Traffic holds users' requests, so this needs a key with `write: true`.", 403
        )
    return key
