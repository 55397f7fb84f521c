"""What every request passes first: who sent it, from where, and how large it is."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift.serve._keys import Key
from toolsift.serve._metrics import Metrics
from toolsift.serve._problems import ServeError, answer_to, log_failure
from toolsift.serve._settings import Settings
from toolsift.serve.api._reading import Reading
from toolsift.serve.api._shapes import Select

KEY_HEADER = "x-toolsift-key"
_PUBLIC = frozenset(
    ("/", "/playground.js", "/playground.css", "/healthz", "/readyz", "/openapi.json")
)
_SELECT = "/v1/select"
_BODY_SECONDS = 60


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
    key: Key = request.scope["toolsift.key"]
    return key


@lru_cache(256)
def is_loopback(host: str) -> bool | None:
    """None for a name, other than localhost, which could lead anywhere."""
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost" or None
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Guard:
    """FastAPI's layers cost a large part of a selection, so a POST to a path in `direct` goes round them."""

    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        reading: Reading,
        metrics: Metrics,
        direct: Mapping[str, ASGIApp],
    ) -> None:
        self._app, self._reading, self._metrics, self._limits = (
            app,
            reading,
            metrics,
            settings.limits,
        )
        self._direct = direct
        self._hosts = {_hostname(host) for host in settings.hosts}
        # By digest, so that the time a look-up takes says nothing about a secret.
        self._keys = {_digest(key.secret): key for key in settings.keys}
        self._owner = owner()
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0
        path = scope["path"].removeprefix(scope.get("root_path", ""))

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        self._open += 1
        try:
            await self._serve(path, scope, receive, sending)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not status:
                await answer_to(error)(scope, receive, sending)
            elif not isinstance(error, ServeError):
                log_failure("A response broke off", error)
        finally:
            self._open -= 1
            route = getattr(
                scope.get("route"),
                "path",
                path if path == _SELECT or path in self._direct else "other",
            )
            self._metrics.answered(route, status or 499, time.perf_counter() - started)

    async def _serve(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        self._check_place(scope, headers, public=path in _PUBLIC)
        if path in _PUBLIC:
            return await self._app(scope, receive, send)
        key = scope["toolsift.key"] = self._key(headers)
        if self._open > self._limits.open_requests and path != "/metrics":
            raise ServeError(
                f"The limit is {self._limits.open_requests:,} requests at once. Try again.", 503
            )
        if selecting := path == _SELECT and scope["method"] == "POST":
            self._reading.lanes.select.check_room()  # Under overload, reading what will be refused is most of the work.
        body = await self._body(headers, receive)
        # Of selections, FastAPI sees only those whose faults need explaining.
        if selecting and not scope["query_string"] and (asked := _well_formed(body)):
            return await (await self._reading.select(key, asked))(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        app = self._direct.get(path, self._app) if scope["method"] == "POST" else self._app
        return await app(scope, replay, send)

    def _check_place(self, scope: Scope, headers: dict[str, str], *, public: bool) -> None:
        if not self._keys and is_loopback((scope.get("client") or [""])[0]) is False:
            raise ServeError(
                "This server has no API keys, so it serves only its own machine. Give it --keys.",
                403,
            )
        # A page can point its own name at this machine, but cannot make a browser send an IP address in its place.
        host = headers.get("host", "")
        if (name := _hostname(host)) not in self._hosts and is_loopback(name) is None:
            raise ServeError(
                f"The host {name!r:.100} is not allowed. If it is yours, pass it to --allow-host.",
                403,
            )
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower() not in (
            f"http://{host.lower()}",
            f"https://{host.lower()}",
        )
        # An image or a script that a page loads carries no Origin.
        if foreign or (not public and headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            raise ServeError(
                "Pages of other origins may not use this server. Call it from your back end.", 403
            )

    def _key(self, headers: dict[str, str]) -> Key:
        if not self._keys:
            return self._owner
        scheme, _, token = headers.get("authorization", "").partition(" ")
        secret = headers.get(KEY_HEADER) or (token.strip() if scheme.lower() == "bearer" else "")
        if key := self._keys.get(_digest(secret)):
            return key
        raise ServeError(
            "A valid toolsift key is needed, as 'Authorization: Bearer KEY' or 'X-Toolsift-Key: KEY'.",
            401,
        )

    async def _body(self, headers: dict[str, str], receive: Receive) -> bytes:
        def check(size: int) -> None:
            if size > (most := self._limits.body_bytes):
                raise ServeError(
                    f"The body is over the limit of {most:,} bytes. Send less, or raise --max-body.",
                    413,
                )

        check(int(headers.get("content-length", 0)))
        parts, size, more = [], 0, True
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while more:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise ClientDisconnect
                    parts.append(message.get("body", b""))
                    more = message.get("more_body", False)
                    check(size := size + len(parts[-1]))
        except TimeoutError:
            raise ServeError(
                f"The body did not arrive within {_BODY_SECONDS} seconds. Send it again.", 408
            ) from None
        return b"".join(parts)


def _well_formed(body: bytes) -> Select | None:
    try:
        return Select.model_validate_json(body)
    except ValidationError:
        return None


@lru_cache(256)
def _hostname(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
