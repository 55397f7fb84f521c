"""The provider behind the proxy: its URLs, its key, and the headers that pass each way."""

import re
import urllib.request
from collections.abc import AsyncIterator, Container, Iterable
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote

import aiohttp
from starlette.requests import Request
from yarl import URL

from toolsift.serve._guard import KEY_HEADER
from toolsift.serve._problems import ServeError
from toolsift.serve._settings import Settings
from toolsift.serve.proxy._dialects import KEY_HEADERS, dialect_of, path_of

HeaderList = list[tuple[str, str]]

_SEGMENT = re.compile(r"\w[\w.:@=+-]*", re.ASCII)
_VERSION = re.compile(r"/v1(alpha|beta)?$")
# RFC 9110, section 7.6.1, and the length, which is worked out again.
_PER_HOP = {
    "connection",
    "content-length",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}
_NOT_SENT = _PER_HOP | {"host", "cookie", "origin", "expect", "accept-encoding", KEY_HEADER}
_NOT_RETURNED = _PER_HOP | {
    "access-control-allow-origin",
    "alt-svc",
    "content-encoding",
    "date",
    "set-cookie",
}


class Upstream:
    session: aiohttp.ClientSession

    def __init__(self, settings: Settings) -> None:
        self._base = _base_url(settings.upstream) if settings.upstream else None
        self._key = settings.upstream_key
        self._secrets = [key.secret for key in settings.keys]
        if self._key and (self._key in self._secrets or not re.fullmatch("[!-~]+", self._key)):
            raise ServeError(
                "The upstream key must be ASCII with no spaces, and not one of toolsift's own keys."
            )

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # Shorter than servers keep an idle connection, as a POST on one just closed is lost.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
        async with aiohttp.ClientSession(
            connector=connector,
            # How long to wait for an answer is the client's choice.
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._http_proxy(),
            skip_auto_headers=("content-type", "user-agent"),
        ) as self.session:
            yield

    def url_for(self, request: Request) -> URL:
        if self._base is None:
            raise ServeError("This server is not a proxy. Start it with --upstream BASE_URL.", 404)
        path = path_of(request.scope)
        version, *segments = path.removeprefix("/").split("/")
        if not all(map(_SEGMENT.fullmatch, segments)):
            raise ServeError("The path holds a character that no id has. Check the id.", 404)
        query = request.scope["query_string"].decode("latin-1")
        if self._holds_secret(f"{path}?{query} {unquote(query)}"):
            raise ServeError(
                "The URL holds a toolsift key, and would carry it upstream. "
                "Send it only as a header."
            )

        base = self._base
        if dialect_of(request.scope).versions_its_paths:
            # So the upstream may be given with its version or without.
            base = base.with_path(_VERSION.sub("", base.path.rstrip("/"))) / version
        parameters = list(self._base.query.items())
        for name, value in request.query_params.multi_items():
            # Gemini also takes its key in the query.
            is_replaced = name in self._base.query or (name == "key" and self._key)
            if not is_replaced:
                parameters.append((name, value))
        return base.joinpath(*segments).with_query(parameters)

    def headers_for(self, request: Request) -> HeaderList:
        dropped = _NOT_SENT.union(KEY_HEADERS) if self._key else _NOT_SENT
        headers = []
        for name, value in _end_to_end(request.headers.raw, dropped, "utf-8"):
            if not self._holds_secret(value):
                headers.append((name, value))
        if self._key:
            dialect = dialect_of(request.scope)
            headers.append((dialect.key_header, dialect.key_prefix + self._key))
        return headers

    def _holds_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _http_proxy(self) -> str | None:
        if self._base is None or urllib.request.proxy_bypass(self._base.host or ""):
            return None
        return urllib.request.getproxies().get(self._base.scheme)


def returned_headers(answer: aiohttp.ClientResponse) -> HeaderList:
    return _end_to_end(answer.raw_headers, _NOT_RETURNED, "latin-1")


def _end_to_end(
    raw: Iterable[tuple[bytes, bytes]], dropped: Container[str], encoding: str
) -> HeaderList:
    headers = []
    # `Connection` names more headers that are for one hop only.
    per_hop = set()
    for raw_name, raw_value in raw:
        name = raw_name.decode("latin-1").lower()
        value = raw_value.decode(encoding, errors="replace")
        if name == "connection":
            per_hop.update(value.lower().replace(",", " ").split())
        elif name not in dropped:
            headers.append((name, value))
    return [(name, value) for name, value in headers if name not in per_hop]


def _base_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.user or url.password):
            return url
    raise ServeError(
        "The upstream is a base URL with no password in it, like https://api.openai.com/v1."
    )
