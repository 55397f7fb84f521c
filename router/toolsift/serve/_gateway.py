"""The MCP gateway: many servers behind a fixed set of search and call tools."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from toolsift._errors import ToolError, ToolsiftError
from toolsift._json import Json
from toolsift.catalog import Tool
from toolsift.execution import McpServers, check_arguments, is_read_only
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._pools import Pools
from toolsift.serve._problems import log_failure
from toolsift.serve._settings import Settings
from toolsift.serve.storage._catalogs import MCP, Catalogs
from toolsift.serve.storage._files import Loaded
from toolsift.toolset import ToolSearch

SEARCH, CALL, READ = "search_tools", "call_tool", "call_read_only_tool"
_START_SECONDS = 10  # Hosts give up on a server that takes long to list its tools, so one slow server is not awaited.

Context = ServerRequestContext[Any, Any]


class Gateway:
    """`caller` gives the key that a request came with."""

    def __init__(
        self, settings: Settings, catalogs: Catalogs, pools: Pools, caller: Callable[[Context], Key]
    ) -> None:
        self._catalogs, self._pools, self._caller = catalogs, pools, caller
        self._any_trusted = any(server.trusted for server in settings.mcp)
        self._servers = McpServers(settings.mcp, require_all=False)
        self._servers.subscribe(lambda catalog: catalogs.load(MCP, Loaded(catalog)))
        self.started = asyncio.Event()
        self.server: Server[Any] = Server(
            "toolsift",
            version=version("toolsift"),
            instructions=f"Many tools are behind this server. Find those for a task with {SEARCH}, then call them.",
            get_tool_input_schema=lambda _: (
                None
            ),  # No parameter travels in a header, so calls need no listing.
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect in the background. On leaving, the servers' processes have ended."""

        async def hold() -> None:
            async with self._servers:
                self.started.set()
                await asyncio.to_thread(self._catalogs.warn_of_idle_rules)
                await asyncio.Future()

        holding = asyncio.create_task(hold())
        timer = asyncio.get_running_loop().call_later(_START_SECONDS, self.started.set)
        try:
            yield
        finally:
            timer.cancel()
            holding.cancel()
            with suppress(asyncio.CancelledError):
                await holding

    def _search(self, key: Key) -> ToolSearch:
        return ToolSearch(self._catalogs.get(MCP, key).views.seen_with(key.access))

    def _offered(self, key: Key) -> list[str]:
        return [SEARCH, *[READ] * self._any_trusted, *[CALL] * key.write]

    async def _list(self, context: Context, _: object) -> types.ListToolsResult:
        key = self._caller(context)

        def listed() -> list[Json]:
            search = self._search(key)
            call = search.call_tool
            tools = {
                SEARCH: search.search_tool,
                CALL: replace(
                    call,
                    description=f"Call a tool that {SEARCH} found. It may change or delete things.",
                    annotations={"readOnlyHint": False, "destructiveHint": True},
                ),
                READ: replace(
                    call,
                    description=f"Call a tool that {SEARCH} found, if its call_with is {READ}. It changes nothing.",
                    annotations={"readOnlyHint": True},
                ),
            }
            # The found tools are never listed beside these, so their names need not give way.
            return search.definitions(
                replace(tools[name], name=name) for name in self._offered(key)
            )

        await self.started.wait()
        try:
            return types.ListToolsResult.model_validate(
                {"tools": await self._pools.bulk.run(listed)}
            )
        except ToolsiftError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        key, given = self._caller(context), params.arguments or {}
        if params.name not in (offered := self._offered(key)):
            raise MCPError(
                types.INVALID_PARAMS,
                f"Unknown tool {params.name!r:.200}. Use: {', '.join(offered)}.",
            )
        await self.started.wait()
        try:
            if params.name == SEARCH:
                pool = self._pools.selecting(str(given.get("query")))
                return _result(await pool.run(lambda: self._found(key, given)))
            tool, arguments = await self._pools.select.run(
                lambda: self._resolved(key, params.name, given)
            )
            return await self._servers.call(tool, arguments)
        except ToolError as error:
            return _result(error.to_dict(), failed=True)
        except ToolsiftError as error:
            return _result(ToolError(str(error)).to_dict(), failed=True)
        except Exception as error:  # The SDK would log the message, which may quote the call.
            log_failure("A call through the gateway failed", error)
            raise MCPError(
                types.INTERNAL_ERROR, "toolsift failed unexpectedly. Its log says where."
            ) from None

    def _found(self, key: Key, arguments: Json) -> Json:
        search = self._search(key)
        result = search.result(arguments)
        tools = result.tools
        found: Json = {"tools": search.describe(tools)}
        if not result.fits_well:
            found["note"] = search.poor_fit_note
        for tool, shown in zip(tools, found["tools"], strict=True):
            shown["call_with"] = READ if is_read_only(tool) else CALL if key.write else None
        if key.access == EVERYTHING and (down := self._servers.problems):
            found["servers_down"] = sorted(down)
        return found

    def _resolved(self, key: Key, through: str, given: Json) -> tuple[Tool, Json]:
        tool, arguments = self._search(key).unwrap(given)
        if through == READ and not is_read_only(tool):
            fix = (
                f"Call it with {CALL}."
                if key.write
                else "Tell the user that this connection may only read."
            )
            raise ToolError(
                f"{tool.name!r} may change things, so it did not run.",
                code="not_read_only",
                fix=fix,
            )
        try:
            check_arguments(tool, arguments)
        except ToolError as error:
            if (
                error.code == "invalid_arguments"
            ):  # A schema that cannot be checked here is left to its server.
                raise
        return tool, arguments


def _result(value: Json, *, failed: bool = False) -> types.CallToolResult:
    text = (
        json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        .encode(errors="backslashreplace")
        .decode()
    )
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], is_error=failed
    )
