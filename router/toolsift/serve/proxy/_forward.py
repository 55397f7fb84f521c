"""The OpenAI-compatible proxy. It changes a request's tools and credentials, and passes on all else."""

import asyncio
import re
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from urllib.parse import unquote

import aiohttp
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.types import Receive, Scope, Send
from yarl import URL

from toolsift.serve._guard import KEY_HEADER, key_of
from toolsift.serve._metrics import LabelledRoute, Metrics
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError, log
from toolsift.serve._settings import Settings
from toolsift.serve.proxy._trimming import Outgoing, Trimming

Headers = list[tuple[bytes, bytes]]

TRIMMED = ("/v1/chat/completions", "/v1/responses", "/v1/responses/input_tokens")
# What else an agent asks of its base URL. The rest of the provider's API is not lent out with the server's key.
_PASSED = {
    "/v1/embeddings": ["POST"],
    "/v1/models": ["GET"],
    "/v1/models/{id:path}": ["GET"],
    "/v1/responses/compact": ["POST"],
    "/v1/responses/{id}": ["GET", "DELETE"],
    "/v1/responses/{id}/cancel": ["POST"],
    "/v1/responses/{id}/input_items": ["GET"],
}
_SEGMENT = re.compile(r"\w[\w.:@=+-]*", re.ASCII)
# RFC 9110, section 7.6.1, and the length, which is worked out again.
_PER_HOP = {
    *(
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
    ),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"content-length"),
}
_NOT_SENT = _PER_HOP | {
    b"host",
    b"cookie",
    b"origin",
    b"expect",
    b"accept-encoding",
    KEY_HEADER.encode(),
}
_NOT_RETURNED = _PER_HOP | {
    b"content-encoding",
    b"date",
    b"set-cookie",
    b"alt-svc",
    b"access-control-allow-origin",
}


class Proxy:
    def __init__(self, settings: Settings, pools: Pools, metrics: Metrics) -> None:
        self._base = _base_url(settings.upstream) if settings.upstream else None
        self._key, self._secrets = settings.upstream_key, [key.secret for key in settings.keys]
        if self._key and (self._key in self._secrets or not re.fullmatch("[!-~]+", self._key)):
            raise ServeError(
                "The upstream key must be ASCII with no spaces, and not one of toolsift's own keys."
            )
        self._trimming, self._metrics = Trimming(settings, pools), metrics
        self._url = lru_cache(16)(self._checked_url)

    def routes(self) -> list[LabelledRoute]:
        paths = {path: ["POST"] for path in TRIMMED} | _PASSED
        return [LabelledRoute(path, self, methods=methods) for path, methods in paths.items()]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        direct = self._base is None or urllib.request.proxy_bypass(self._base.host or "")
        async with aiohttp.ClientSession(
            # Shorter than servers keep an idle connection, since a POST on one that was just closed is lost.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(
                sock_connect=10
            ),  # How long to wait for an answer is the client's choice.
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=None
            if direct or not self._base
            else urllib.request.getproxies().get(self._base.scheme),
            skip_auto_headers=("content-type", "user-agent"),
        ) as self._session:
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not key_of(request).proxy:
            raise ServeError("This key may not use the proxy. Use one with `proxy: true`.", 403)
        url = self._url(_path(request), scope["query_string"].decode("latin-1"))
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

    def _checked_url(self, path: str, query: str) -> URL:
        if self._base is None:
            raise ServeError("This server is not a proxy. Start it with --upstream BASE_URL.", 404)
        segments = path.removeprefix("/v1/").split("/")
        if not all(map(_SEGMENT.fullmatch, segments)):
            raise ServeError("The path holds a character that no id has. Check the id.", 404)
        if self._holds_secret(f"{path}?{query} {unquote(query)}"):
            raise ServeError(
                "The URL holds a toolsift key, and would carry it upstream. Send it only as a header."
            )
        given = [
            (name, value)
            for name, value in QueryParams(query).multi_items()
            if name not in self._base.query
        ]
        return self._base.joinpath(*segments).with_query([*self._base.query.items(), *given])

    def _holds_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _headers(self, request: Request) -> list[tuple[str, str]]:
        dropped = _NOT_SENT | {b"authorization"} if self._key else _NOT_SENT
        given = (
            (name.decode(), value.decode(errors="replace"))
            for name, value in _without(request.headers.raw, dropped)
        )
        kept = [(name, value) for name, value in given if not self._holds_secret(value)]
        return [*kept, ("authorization", f"Bearer {self._key}")] if self._key else kept

    async def _forward(self, request: Request, url: URL, body: bytes, send: Send) -> None:
        own: Headers = []
        note = None
        if (path := _path(request)) in TRIMMED:
            caller = key_of(request).secret
            outgoing = await self._trimming.trim(body, caller)
            self._metrics.proxied.labels(outgoing.outcome).inc()
            body, own = outgoing.body, _report(outgoing)
            if path == "/v1/responses" and outgoing.trimmed and outgoing.outcome == "trimmed":
                note = partial(self._trimming.remember, outgoing.trimmed, caller)
        try:
            async with self._session.request(
                request.method,
                url,
                data=body or None,
                headers=self._headers(request),
                allow_redirects=False,
            ) as answer:
                await _relay(answer, own, note if answer.ok else None, send)
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("The upstream failed (%s).", kind := type(error).__name__)
            raise ServeError(
                f"The upstream failed ({kind}). Try again, or check --upstream.", 502
            ) from None


async def _relay(
    answer: aiohttp.ClientResponse, own: Headers, note: Callable[[bytes], None] | None, send: Send
) -> None:
    """`note` sees a result before the client does, so a request that follows on from it finds it remembered."""
    headers = [*_without(answer.raw_headers, _NOT_RETURNED), *own]
    start = {"type": "http.response.start", "status": answer.status, "headers": headers}
    if answer.content_type == "application/json" and answer.status not in (204, 304):
        whole = await answer.read()
        if note:
            note(whole)
        headers.append((b"content-length", b"%d" % len(whole)))
        await send(start)
        return await send({"type": "http.response.body", "body": whole})
    await send(start)
    unfinished = bytearray()
    async for part in answer.content.iter_any():
        if note:
            unfinished += part
            if b"\n" in part:
                *lines, unfinished = unfinished.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and b'"response"' in line:
                        note(bytes(line[5:]))
        await send({"type": "http.response.body", "body": part, "more_body": True})
    return await send({"type": "http.response.body"})


def _path(request: Request) -> str:
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", ""))


def _without(headers: Iterable[tuple[bytes, bytes]], dropped: set[bytes]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    named = {
        word.strip()
        for name, value in lowered
        if name == b"connection"
        for word in value.lower().split(b",")
    }
    return [(name, value) for name, value in lowered if name not in dropped and name not in named]


def _report(outgoing: Outgoing) -> Headers:
    headers = [(b"x-toolsift", outgoing.outcome.encode())]
    if trimmed := outgoing.trimmed:
        headers.append((b"x-toolsift-tools", b"%d/%d" % (len(trimmed.kept), trimmed.offered)))
    return headers


def _base_url(text: str) -> URL:
    with suppress(ValueError):
        if (
            (url := URL(text)).scheme in ("http", "https")
            and url.host
            and not (url.user or url.password)
        ):
            return url
    raise ServeError(
        "The upstream is a base URL with no password in it, like https://api.openai.com/v1."
    )
