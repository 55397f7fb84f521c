"""The proxy. It changes a request's tools and credentials, and passes on all else."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress

import aiohttp
from starlette.requests import Request
from starlette.types import Receive, Scope, Send
from yarl import URL

from toolsift.messages import api_of_path
from toolsift.serve._guard import key_of
from toolsift.serve._metrics import LabelledRoute, Metrics
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError, log
from toolsift.serve._settings import Settings
from toolsift.serve.proxy._dialects import path_of
from toolsift.serve.proxy._relay import Relay
from toolsift.serve.proxy._trimming import Outgoing, Trimming
from toolsift.serve.proxy._upstream import Upstream
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.traffic._traffic import Traffic

# What an agent asks of its base URL. The rest of a provider's API is not lent out with our key.
_ROUTES = {
    "/v1/chat/completions": ["POST"],
    "/v1/conversations": ["POST"],
    "/v1/conversations/{id}": ["GET", "POST", "DELETE"],
    "/v1/conversations/{id}/items": ["GET", "POST"],
    "/v1/conversations/{id}/items/{item}": ["GET", "DELETE"],
    "/v1/embeddings": ["POST"],
    "/v1/messages": ["POST"],
    "/v1/messages/count_tokens": ["POST"],
    "/v1/responses": ["POST"],
    "/v1/responses/compact": ["POST"],
    "/v1/responses/input_tokens": ["POST"],
    "/v1/responses/{id}": ["GET", "DELETE"],
    "/v1/responses/{id}/cancel": ["POST"],
    "/v1/responses/{id}/input_items": ["GET"],
}
_GEMINI_METHODS = (
    "generateContent",
    "streamGenerateContent",
    "countTokens",
    "embedContent",
    "batchEmbedContents",
)
_VERSIONS = ("v1", "v1beta", "v1alpha")


class Proxy:
    def __init__(
        self,
        settings: Settings,
        catalogs: Catalogs,
        pools: Pools,
        metrics: Metrics,
        traffic: Traffic,
    ) -> None:
        self._upstream = Upstream(settings)
        self._trimming = Trimming(settings, catalogs, pools, traffic)
        self._metrics = metrics

    def routes(self) -> list[LabelledRoute]:
        routes = dict(_ROUTES)
        for version in _VERSIONS:
            for method in _GEMINI_METHODS:
                routes[f"/{version}/models/{{model}}:{method}"] = ["POST"]
            routes[f"/{version}/models"] = ["GET"]
            routes[f"/{version}/models/{{id:path}}"] = ["GET"]
        return [LabelledRoute(path, self, methods=methods) for path, methods in routes.items()]

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._upstream.connected()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not key_of(request).proxy:
            raise ServeError("This key may not use the proxy. Use one with `proxy: true`.", 403)
        url = self._upstream.url_for(request)
        body = (await receive())["body"]  # The guard has read it all.
        work = asyncio.create_task(self._forward(request, url, body, send))
        # With the body read, the only message left is the disconnect.
        gone = asyncio.ensure_future(receive())
        try:
            await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work

    async def _forward(self, request: Request, url: URL, body: bytes, send: Send) -> None:
        outgoing = Outgoing(body)
        api = api_of_path(path_of(request.scope))
        if api and request.method == "POST":
            outgoing = await self._trimming.begin(request, body, api, url.host or "")
            self._metrics.proxied.labels(outgoing.outcome).inc()
        headers = self._upstream.headers_for(request)
        relay = Relay(self._upstream.session, request.method, url, headers, outgoing, send)
        try:
            await relay.run()
        except (aiohttp.ClientError, TimeoutError) as error:
            kind = type(error).__name__
            log.warning("The upstream failed (%s).", kind)
            raise ServeError(
                f"The upstream failed ({kind}). Try again, or check --upstream.", 502
            ) from None
