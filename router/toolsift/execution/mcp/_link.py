"""One MCP server, kept connected. All of this runs on the background loop."""

import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)
from mcp_types import CallToolResult, ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolsift._errors import McpError, ToolError, ToolsiftError
from toolsift._json import Json, as_json
from toolsift.execution._handlers import UNSURE
from toolsift.execution.mcp._server import McpServer

_log = logging.getLogger("toolsift")
_MAX_PAGES = 1_000
_MAX_EVENT_BYTES = 64 * 2**20
_POLL_SECONDS = 60  # For servers that change their list without saying so.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0


class Link:
    """`problem` is why the server is down, or nothing while it is up. `tried` is set when an attempt ends."""

    def __init__(self, server: McpServer, listed: Callable[[list[Json]], Awaitable[None]]) -> None:
        self.server, self._listed = server, listed
        self.problem = "it is not connected yet"
        self.tried, self._wake, self._stale = anyio.Event(), anyio.Event(), anyio.Event()
        self._client: Client | None = None

    async def keep_connected(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began, self._wake = anyio.current_time(), anyio.Event()
            try:
                await self._connect()
            except (
                Exception
            ) as error:  # Whatever one server does, it is retried and the others go on.
                before, self.problem = self.problem, _reason(error)
                if self.problem != before:
                    _log.warning("The MCP server %r is down: %s.", self.server.name, self.problem)
                if before:  # A connection that was lost is not an attempt that failed.
                    self.tried.set()
            pause = (
                _FIRST_PAUSE
                if anyio.current_time() - began > 2 * _LONGEST_PAUSE
                else min(2 * pause, _LONGEST_PAUSE)
            )
            await anyio.sleep(_FIRST_PAUSE)
            with anyio.move_on_after(pause - _FIRST_PAUSE):
                await self._wake.wait()

    async def call(self, name: str, arguments: Json, *, again: bool = True) -> CallToolResult:
        """A call is sent twice only if the server says that it did not take the first."""
        server = f"The MCP server {self.server.name!r}"
        if self._client is None:
            if self.tried.is_set():
                self.tried = anyio.Event()
            self._wake.set()
            with anyio.move_on_after(self.server.connect_timeout):
                await self.tried.wait()
        if (client := self._client) is None:
            fix = "The tool did not run. Try later, or tell the user."
            raise ToolError(f"{server} is down: {self.problem}.", code="unavailable", fix=fix)
        try:
            with anyio.fail_after(self.server.timeout):
                return await client.call_tool(name, arguments)
        except (TimeoutError, RequestTimeoutError) as error:
            self._stale.set()  # If it cannot list its tools either, it is restarted.
            raise ToolError(
                f"{server} gave no answer in {self.server.timeout:g} s.", code="timeout", fix=UNSURE
            ) from error
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._stale.set()
            if again and isinstance(error, SessionNotFoundError):
                self._client = None if self._client is client else self._client
                return await self.call(name, arguments, again=False)
            raise ToolError(
                f"{server} closed the connection.", code="unavailable", fix=UNSURE
            ) from error
        except MCPError as error:
            raise ToolError(
                f"{server} answered with error {error.code}: {error.message:.2000}"
            ) from error
        except Exception as error:
            raise ToolError(
                f"{server} gave an answer that cannot be read: {_reason(error)}.", fix=UNSURE
            ) from error

    async def _connect(self) -> None:
        async def noticed(message: object) -> None:
            if isinstance(message, ToolListChangedNotification):
                self._stale.set()

        with anyio.fail_after(self.server.connect_timeout) as starting:
            client = Client(
                self._transport(), message_handler=noticed, cache=None, validate_tool_results=False
            )
            async with client, anyio.create_task_group() as group:
                starting.deadline = float("inf")
                group.start_soon(self._listen, client)
                try:
                    while True:
                        self._stale = anyio.Event()
                        await self._listed(await self._list(client))
                        self._client, self.problem = client, ""
                        self.tried.set()
                        with anyio.move_on_after(_POLL_SECONDS):
                            await self._stale.wait()
                        await anyio.sleep(0.05)  # Notices come in bursts.
                finally:
                    self._client = None

    async def _list(self, client: Client) -> list[Json]:
        tools: list[Json] = []
        cursor = None
        with anyio.fail_after(self.server.connect_timeout):
            for _ in range(_MAX_PAGES):
                if client.server_capabilities.tools is None:
                    return tools
                page = await client.list_tools(cursor=cursor)
                tools += map(as_json, page.tools)
                if (cursor := page.next_cursor) is None:  # An empty string is a cursor.
                    return tools
        raise McpError(f"its tool list has more than {_MAX_PAGES:,} pages")

    async def _listen(self, client: Client) -> None:
        """From revision 2026-07-28, changes are announced only to a client that asks."""
        tools = client.server_capabilities.tools
        while client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            with suppress(MCPError, SubscriptionLost, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    self._stale.set()  # Nothing from before the subscription is replayed.
                    async for _ in changes:
                        self._stale.set()
            await anyio.sleep(5)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            if self.server.url:
                timeout = httpx2.Timeout(self.server.connect_timeout, read=None)
                http = await stack.enter_async_context(
                    httpx2.AsyncClient(headers=self.server.headers, timeout=timeout)
                )
                yield await stack.enter_async_context(
                    streamable_http_client(
                        self.server.url,
                        http_client=http,
                        max_sse_event_size=_MAX_EVENT_BYTES,
                        keep_open_on_network_error=True,
                    )
                )
                return
            read, write = await stack.enter_async_context(
                stdio_client(_command(self.server), sys.__stderr__ or sys.stderr)
            )
            forward, relayed = anyio.create_memory_object_stream[Any]()
            stack.callback(forward.close)
            stack.callback(relayed.close)

            async def relay() -> None:
                # The SDK would notice an exit only at the next call, which would then fail for no good reason.
                with forward, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in read:
                        await forward.send(message)
                self._client = None
                self._stale.set()

            group = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(group.cancel_scope.cancel)
            group.start_soon(relay)
            yield relayed, write


def _command(server: McpServer) -> StdioServerParameters:
    program, *args = map(str, (server.command, *server.args))
    located = Path(server.cwd or ".", program).absolute() if os.sep in program else program
    if not shutil.which(located, path=server.env.get("PATH")):
        raise McpError(
            f"the command {program!r} was not found (put only the program there, and the rest in args)"
        )
    if os.name == "posix":  # On Windows, the SDK's job object does the same.
        guard = str(Path(__file__).with_name("_guard.py"))
        program, args = sys.executable, ["-I", "-S", guard, str(os.getpid()), program, *args]
    return StdioServerParameters(
        command=program, args=args, env=dict(server.env), cwd=Path(server.cwd or ".")
    )


def _reason(error: BaseException) -> str:
    """Other libraries' messages are left out, as they can quote a URL, a header or a variable."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, MCPError | ToolsiftError):
        return f"{error!s:.300}".rstrip(".")
    return getattr(error, "strerror", None) or type(error).__name__
