"""The parts, put together as one ASGI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from toolsift.serve._console import add_console
from toolsift.serve._guard import Guard, key_of
from toolsift.serve._keys import Key
from toolsift.serve._metrics import LabelledRoute, Metrics
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError, json_response, problem
from toolsift.serve._settings import MCP, Settings
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.api._routes import api_routes
from toolsift.serve.proxy._forward import Proxy
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.traffic._traffic import Traffic

if TYPE_CHECKING:
    from toolsift.serve._gateway import Gateway

# A part that runs for as long as the server does.
Running = Callable[[], AbstractAsyncContextManager[None]]

_PROXIED = (
    " For OpenAI's SDK the proxy's base URL ends in /v1, and for Anthropic's and Google's it has no"
    " path. It forwards calls to models, and lists of them. Call the provider for anything else."
)


def create_app(settings: Settings) -> FastAPI:
    """Index the catalogs, and return the application. The server must run its lifespan."""
    if len({key.secret for key in settings.keys}) < len(settings.keys):
        raise ServeError("Two keys have the same secret. Give each its own.")
    catalogs = Catalogs(settings)
    pools = Pools(settings.threads, settings.limits.queue)
    metrics = Metrics(catalogs, pools)
    traffic = Traffic(settings, catalogs.database, metrics)
    backend = Backend(settings, catalogs, pools, traffic)
    proxy = Proxy(settings, catalogs, pools, metrics, traffic)
    parts: list[Running] = [proxy.running]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.enter_context(catalogs.following())
            stack.enter_context(traffic.recorder.running())
            stack.callback(pools.close)
            for part in parts:
                await stack.enter_async_context(part())
            yield

    # FastAPI's own pages load their scripts from other sites.
    app = FastAPI(
        title="toolsift",
        version=version("toolsift"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.add_middleware(Guard, settings=settings, metrics=metrics)
    app.include_router(api_routes(backend))
    app.router.routes += proxy.routes()
    add_console(app)
    gateway = None
    if settings.mcp:
        gateway, sessions = _add_gateway(app, backend)
        parts += [gateway.running, sessions]
    _add_probes(app, backend, metrics, gateway)
    _explain_errors(app, proxying=bool(settings.upstream))
    # This also builds the routes, which the first request would otherwise wait for.
    document = app.openapi()
    if settings.keys:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return app


def _add_probes(
    app: FastAPI, backend: Backend, metrics: Metrics, gateway: "Gateway | None"
) -> None:
    public: dict[str, Any] = {"response_model": shapes.Health, "openapi_extra": {"security": []}}

    @app.get("/healthz", **public)
    async def health() -> Response:
        """The process is alive."""
        return json_response({"status": "ok"})

    @app.get("/readyz", responses={503: {"model": shapes.Problem}}, **public)
    async def readiness() -> Response:
        """A selection would be taken now. "degraded" means that something is stale or hidden."""
        backend.pools.select.check_room()
        if backend.catalogs.unloaded:
            raise ServeError("A catalog's files cannot be read. The server's log says why.", 503)
        if backend.catalogs.degraded or (gateway and gateway.degraded):
            return json_response({"status": "degraded"})
        return json_response({"status": "ok"})

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics(request: Request) -> Response:
        return Response(metrics.scrape(key_of(request)), media_type=CONTENT_TYPE_LATEST)


def _add_gateway(app: FastAPI, backend: Backend) -> tuple["Gateway", Running]:
    """Add /mcp. Returns the gateway, and the SDK's own part that must run beside it."""
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from toolsift.serve._gateway import Gateway

    def caller(context: Any) -> Key:
        return key_of(cast(Request, context.request))

    gateway = Gateway(
        backend.settings,
        backend.catalogs,
        backend.pools,
        caller,
        lambda key: backend.traffic.callback(key, MCP),
    )
    # With no sessions, any replica can take any request. The guard has checked Host and Origin.
    manager = StreamableHTTPSessionManager(
        gateway.server,
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=backend.settings.limits.body_bytes,
    )

    class Endpoint:
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            # Rules may be waiting for the servers' tools.
            key = key_of(Request(scope))
            if key.deny:
                await gateway.started.wait()
            # This refuses a key that does not open the catalog.
            backend.catalogs.get(MCP, key)
            await manager.handle_request(scope, receive, send)

    app.router.routes.append(LabelledRoute("/mcp", Endpoint()))
    return gateway, manager.run


def _explain_errors(app: FastAPI, *, proxying: bool) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        found = [_described(each) for each in error.errors()[:3]]
        return problem(422, f"{'; '.join(found)}. /openapi.json describes what to send.")

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, UnicodeDecodeError):
            return problem(
                400,
                f"The body is not UTF-8 text, at byte {error.__cause__.start}. Send it as UTF-8.",
            )
        advice = "/openapi.json describes the API."
        if proxying and error.status_code == 404:
            advice += _PROXIED
        return problem(error.status_code, f"{error.detail}. {advice}", error.headers)


def _described(fault: dict[str, Any]) -> str:
    """One of Pydantic's errors, in words. Its `loc` starts with "body", "query" or "path"."""
    where = fault["loc"]
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON: {fault['ctx']['error']}, at character {where[-1]}"
    field = ".".join(map(str, where[1:])) or where[0]
    return f"{field:.200}: {fault['msg']}"
