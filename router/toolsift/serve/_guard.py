"""What every request passes first: who sent it, from where, and how large it is."""

import asyncio
import hashlib
import re
import secrets
import time
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift.serve._console import CONSOLE_FILES
from toolsift.serve._keys import Key
from toolsift.serve._metrics import Metrics
from toolsift.serve._problems import ServeError, answer_to, log_failure
from toolsift.serve._settings import Settings
from toolsift.serve.proxy._dialects import ANTHROPIC, GEMINI, in_dialect

KEY_HEADER = "x-toolsift-key"
_PUBLIC = frozenset((*CONSOLE_FILES, "/healthz", "/readyz", "/openapi.json"))
_BODY_SECONDS = 60
# nginx's status for a client that left before it was answered.
_CLIENT_LEFT = 499

Headers = dict[str, str]


def owner(allow: tuple[str, ...] | None = None, deny: tuple[str, ...] = ()) -> Key:
    """Stands for the user of this machine, who needs no key."""
    return Key(
        secret=secrets.token_hex(),
        name="the command line",
        allow=allow,
        deny=deny,
        write=True,
        proxy=True,
    )


def key_of(request: Request) -> Key:
    """The key that the guard accepted for a request."""
    key: Key = request.scope["toolsift.key"]
    return key


def is_loopback(host: str) -> bool | None:
    """None for a name, other than localhost, which could lead anywhere."""
    if host.lower() == "localhost":
        return True
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped.is_loopback
    return address.is_loopback


class Guard:
    """ASGI middleware that refuses what may not pass, answers errors, and counts every request."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics
        self._limits = settings.limits
        self._hosts = {_hostname(host) for host in settings.hosts}
        # By digest, so that the time a look-up takes says nothing about a secret.
        self._keys = {_digest(key.secret): key for key in settings.keys}
        self._owner = owner()
        self._open_requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 0

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        self._open_requests += 1
        try:
            await self._serve(scope, receive, send_and_note)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not status:
                await in_dialect(answer_to(error), scope)(scope, receive, send_and_note)
            elif not isinstance(error, ServeError):
                log_failure("A response broke off", error)
        finally:
            self._open_requests -= 1
            # A route's template, since the path itself may hold a tool's name.
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.answered(route, status or _CLIENT_LEFT, time.perf_counter() - started)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        headers = {}
        for name, value in scope["headers"]:
            headers[name.decode("latin-1")] = value.decode("latin-1")

        self._check_client(scope, headers)
        self._check_host(headers)
        _check_origin(headers, public=path in _PUBLIC)
        if path in _PUBLIC:
            await self._app(scope, receive, send)
            return
        scope["toolsift.key"] = self._key(headers)
        # An overloaded server must still be able to say that it is.
        if self._open_requests > self._limits.open_requests and path != "/metrics":
            raise ServeError(
                f"The limit is {self._limits.open_requests:,} requests at once. Try again.", 503
            )
        body = await self._read_body(headers, receive)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            if unread:
                return unread.pop()
            return await receive()

        await self._app(scope, replay, send)

    def _check_client(self, scope: Scope, headers: Headers) -> None:
        if self._keys:
            return
        # A Unix socket gives no client.
        client = scope.get("client")
        is_remote = client and is_loopback(client[0]) is False
        if is_remote or _is_forwarded_from_afar(headers):
            raise ServeError(
                "This server has no API keys, so it serves only its own machine. Give it --keys.",
                403,
            )

    def _check_host(self, headers: Headers) -> None:
        # DNS rebinding: a page can point its own name at this machine, but cannot make a browser
        # send an IP address in its place.
        name = _hostname(headers.get("host", ""))
        if name not in self._hosts and is_loopback(name) is None:
            raise ServeError(
                f"The host {name!r:.100} is not allowed. If it is yours, pass it to --allow-host.",
                403,
            )

    def _key(self, headers: Headers) -> Key:
        if not self._keys:
            return self._owner
        secret = headers.get(KEY_HEADER, "")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not secret and scheme.lower() == "bearer":
            secret = token.strip()
        # Where Anthropic's SDK and Google's put their `api_key`.
        secret = secret or headers.get(ANTHROPIC.key_header) or headers.get(GEMINI.key_header, "")
        key = self._keys.get(_digest(secret))
        if key is None:
            raise ServeError(
                "A valid toolsift key is needed, as 'Authorization: Bearer KEY' or "
                "'X-Toolsift-Key: KEY'.",
                401,
            )
        return key

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes:
        self._check_size(int(headers.get("content-length", 0)))
        parts = []
        size = 0
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    part = message.get("body", b"")
                    parts.append(part)
                    # A chunked body declares no length.
                    size += len(part)
                    self._check_size(size)
                    if not message.get("more_body"):
                        return b"".join(parts)
        except TimeoutError:
            raise ServeError(
                f"The body did not arrive within {_BODY_SECONDS} seconds. Send it again.", 408
            ) from None

    def _check_size(self, size: int) -> None:
        most = self._limits.body_bytes
        if size > most:
            raise ServeError(
                f"The body is over the limit of {most:,} bytes. Send less, or raise --max-body.",
                413,
            )


def _is_forwarded_from_afar(headers: Headers) -> bool:
    """Whether a reverse proxy or a tunnel on this machine says that its client is elsewhere."""
    clients = headers.get("x-forwarded-for", "").split(",")
    clients.append(headers.get("x-real-ip", ""))
    # RFC 7239, as in: for="[::1]:4711";proto=http
    for client in re.findall(r'for="?([^";,]+)', headers.get("forwarded", ""), re.IGNORECASE):
        clients.append(_hostname(client))
    return any(client.strip() and not is_loopback(client.strip()) for client in clients)


def _check_origin(headers: Headers, *, public: bool) -> None:
    host = headers.get("host", "").lower()
    origin = headers.get("origin")
    foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
    # An image or a script that a page loads carries no Origin.
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign or (embedded and not public):
        raise ServeError(
            "Pages of other origins may not use this server. Call it from your back end.", 403
        )


def _hostname(host: str) -> str:
    if "://" not in host:
        host = f"//{host}"
    try:
        return urlsplit(host).hostname or ""
    except ValueError:
        return ""


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
