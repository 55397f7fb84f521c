"""The HTTP API. It translates to the library and decides nothing about ranking.

Each group of routes is a module with an `add_routes(api, backend)`, listed in `api_routes`.
"""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from toolsift._errors import RequestError
from toolsift.serve.api import (
    _console_routes,
    _example_routes,
    _learning_routes,
    _selection_routes,
    _tool_routes,
    _traffic_routes,
)
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend


def api_routes(backend: Backend) -> APIRouter:
    refused: dict[str, Any] = {
        "model": shapes.Problem,
        "description": "Refused. The message gives the remedy.",
    }
    api = APIRouter(prefix="/v1", route_class=_JsonRoute, responses={"4XX": refused, 503: refused})
    _selection_routes.add_routes(api, backend)
    _tool_routes.add_routes(api, backend)
    _example_routes.add_routes(api, backend)
    _traffic_routes.add_routes(api, backend)
    _learning_routes.add_routes(api, backend)
    _console_routes.add_routes(api, backend)
    return api


class _JsonRoute(APIRoute):
    """Refuses unknown parameters, and reads every body as JSON, since `curl -d` calls it a form.

    Pages' forms are kept out by their Origin.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = [each.alias for each in self.dependant.query_params]

        async def handler(request: Request) -> Response:
            # Passing over a misspelt ?source= would replace or delete every source's tools.
            unknown = request.query_params.keys() - known
            if unknown:
                takes = ", ".join(known) or "no parameters"
                raise RequestError(
                    f"{min(unknown)!r:.80} is unknown: this URL takes {takes}. "
                    "Correct or remove it."
                )
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(Request(request.scope, request.receive))

        return handler
