"""One MCP server, kept connected. All of this runs on the background loop."""

import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from mcp import Client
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
from toolsift.execution.mcp._mending import mend_answer
from toolsift.execution.mcp._server import McpServer
from toolsift.execution.mcp._transport import http_transport, stdio_transport

_log = logging.getLogger("toolsift")
_MAX_PAGES = 1_000
_POLL_SECONDS = 60  # For servers that change their list without saying so.
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 30.0
_STABLE_SECONDS = 60  # A connection that lasts this long starts the pauses afresh.


class Link:
    """Connects, lists the tools whenever they may have changed, and reconnects.

    Attributes:
        problem: Why the server is down, or nothing while it is up.
        tried: Set when an attempt to connect ends, either way.
    """

    def __init__(self, server: McpServer, listed: Callable[[list[Json]], Awaitable[None]]) -> None:
        self.server = server
        self.problem = "it is not connected yet"
        self.tried = anyio.Event()
        self._listed = listed
        self._client: Client | None = None
        self._retry_now = anyio.Event()
        self._list_is_stale = anyio.Event()
        self._calls_running = 0
        self._last_answer = -math.inf
        self._last_call_timed_out = False

    async def keep_connected(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = anyio.current_time()
            self._retry_now = anyio.Event()
            try:
                await self._connect()
            except Exception as error:
                # Whatever one server does, it is retried and the others go on.
                self._went_down(_reason(error))
            if anyio.current_time() - began > _STABLE_SECONDS:
                pause = _FIRST_PAUSE
            else:
                pause = min(2 * pause, _LONGEST_PAUSE)
            # A call cuts the pause short, but never to nothing.
            await anyio.sleep(_FIRST_PAUSE)
            with anyio.move_on_after(pause - _FIRST_PAUSE):
                await self._retry_now.wait()

    async def call(self, name: str, arguments: Json, *, again: bool = True) -> CallToolResult:
        """A call is sent twice only if the server says that it did not take the first."""
        server = f"The MCP server {self.server.name!r}"
        client = await self._connected()
        if client is None:
            fix = "The tool did not run. Try later, or tell the user."
            raise ToolError(f"{server} is down: {self.problem}.", code="unavailable", fix=fix)
        try:
            return await self._send(client, name, arguments)
        except (TimeoutError, RequestTimeoutError) as error:
            self._last_call_timed_out = True
            self._list_is_stale.set()  # If it cannot list its tools either, it is restarted.
            raise ToolError(
                f"{server} gave no answer in {self.server.timeout:g} s.", code="timeout", fix=UNSURE
            ) from error
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._list_is_stale.set()
            if again and isinstance(error, SessionNotFoundError):
                if self._client is client:
                    self._client = None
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

    async def _send(self, client: Client, name: str, arguments: Json) -> CallToolResult:
        self._calls_running += 1
        try:
            with anyio.fail_after(self.server.timeout):
                result = await client.call_tool(name, arguments)
        finally:
            self._calls_running -= 1
        self._last_answer = anyio.current_time()
        self._last_call_timed_out = False
        return result

    async def _connected(self) -> Client | None:
        """The client, after one more attempt to connect if the server is down."""
        if self._client is None:
            if self.tried.is_set():
                self.tried = anyio.Event()
            self._retry_now.set()
            with anyio.move_on_after(self.server.connect_timeout):
                await self.tried.wait()
        return self._client

    def _went_down(self, problem: str) -> None:
        was_up = not self.problem
        if problem != self.problem:
            _log.warning("The MCP server %r is down: %s.", self.server.name, problem)
        self.problem = problem
        # A connection that was lost is not an attempt that failed.
        if not was_up:
            self.tried.set()

    def _exited(self) -> None:
        self._client = None
        self._list_is_stale.set()

    async def _noticed(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._list_is_stale.set()

    async def _connect(self) -> None:
        """Connect, and follow the list until the connection fails."""
        if self.server.url:
            transport = http_transport(self.server)
        else:
            transport = stdio_transport(self.server, self._exited)
        with anyio.fail_after(self.server.connect_timeout) as starting:
            client = Client(
                transport,
                message_handler=self._noticed,
                middleware=[mend_answer],
                cache=None,
                validate_tool_results=False,
            )
            async with client, anyio.create_task_group() as group:
                starting.deadline = math.inf
                self._last_call_timed_out = False
                group.start_soon(self._subscribe, client)
                try:
                    await self._follow_list(client)
                finally:
                    self._client = None

    async def _follow_list(self, client: Client) -> None:
        while True:
            self._list_is_stale = anyio.Event()
            async with anyio.create_task_group() as group:
                group.start_soon(self._fail_when_unresponsive)
                tools = await _list_tools(client)
                group.cancel_scope.cancel()
            await self._listed(tools)
            self._client = client
            self.problem = ""
            self.tried.set()
            with anyio.move_on_after(_POLL_SECONDS):
                await self._list_is_stale.wait()
            await anyio.sleep(0.05)  # Notices come in bursts.

    async def _fail_when_unresponsive(self) -> None:
        """A listing's deadline. It waits for calls, as many servers do one thing at a time."""
        while True:
            began = anyio.current_time()
            await anyio.sleep(self.server.connect_timeout)
            is_working = self._calls_running or self._last_answer > began
            if self._last_call_timed_out or not is_working:
                raise TimeoutError

    async def _subscribe(self, client: Client) -> None:
        """From revision 2026-07-28, changes are announced only to a client that asks."""
        tools = client.server_capabilities.tools
        while client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            with suppress(MCPError, SubscriptionLost, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    self._list_is_stale.set()  # Nothing from before the subscription is replayed.
                    async for _ in changes:
                        self._list_is_stale.set()
            await anyio.sleep(5)


async def _list_tools(client: Client) -> list[Json]:
    """The tools on every page. Of two with one name, the first is kept.

    An empty string is a valid cursor, but some servers end their list with one. Asked for that
    page, they refuse or start again.
    """
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, Json] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except (ConnectionClosedError, SessionNotFoundError):
            raise
        except MCPError:
            if cursor == "":
                return list(tools.values())
            raise
        count_before = len(tools)
        for tool in page.tools:
            tools.setdefault(tool.name, as_json(tool))
        started_again = cursor == "" and bool(page.tools) and len(tools) == count_before
        if page.next_cursor in (None, cursor) or started_again:
            return list(tools.values())
        cursor = page.next_cursor
    raise McpError(f"its tool list has more than {_MAX_PAGES:,} pages")


def _reason(error: BaseException) -> str:
    """Other libraries' messages are left out, as they can quote a URL, a header or a variable."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, MCPError | ToolsiftError):
        return f"{error!s:.300}".rstrip(".")
    return getattr(error, "strerror", None) or type(error).__name__
