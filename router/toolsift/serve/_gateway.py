"""The MCP gateway: many servers behind a fixed set of search and call tools."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from toolsift._errors import ToolError, ToolsiftError
from toolsift._json import Json
from toolsift.catalog import Effect, Tool, effect_of
from toolsift.decisions import Decision, Offered, OnDecision, report
from toolsift.execution import McpServers, check_arguments, is_read_only
from toolsift.messages import Message
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._pools import Pools
from toolsift.serve._problems import log_failure
from toolsift.serve._settings import MCP, Settings
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.storage._files import Loaded
from toolsift.toolset import ToolAccess, ToolSearch, directory_of_sources, with_directory

SEARCH = "search_tools"
CALL = "call_tool"
READ = "call_read_only_tool"
# Hosts give up on a server that takes long to list its tools, so a slow one is not waited for.
_START_SECONDS = 10

Context = ServerRequestContext[Any, Any]


class Gateway:
    """An MCP server in front of others.

    Args:
        caller: Gives the key that a request came with.
        observer: Gives the callback for a key's decisions.

    Attributes:
        started: Set once every server has been tried, or has had its time.
    """

    def __init__(
        self,
        settings: Settings,
        catalogs: Catalogs,
        pools: Pools,
        caller: Callable[[Context], Key],
        observer: Callable[[Key], OnDecision | None],
    ) -> None:
        self._catalogs = catalogs
        self._pools = pools
        self._caller = caller
        self._observer = observer
        self._any_trusted = any(server.trusted for server in settings.mcp)
        self._servers = McpServers(settings.mcp, require_all=False)
        self._servers.subscribe(lambda catalog: catalogs.load(MCP, Loaded(catalog)))
        self.started = asyncio.Event()
        self.server: Server[Any] = Server(
            "toolsift",
            version=version("toolsift"),
            instructions="Many tools are behind this server. "
            f"Find those for a task with {SEARCH}, then call them.",
            # No parameter travels in a header, so calls need no listing.
            get_tool_input_schema=lambda _: None,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    @property
    def degraded(self) -> bool:
        """Whether a server is down."""
        return bool(self._servers.problems)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect in the background. On leaving, the servers' processes have ended."""

        async def stay_connected() -> None:
            async with self._servers:
                self.started.set()
                self._catalogs.rules.log_problems()
                await asyncio.Future()

        connected = asyncio.create_task(stay_connected())
        timer = asyncio.get_running_loop().call_later(_START_SECONDS, self.started.set)
        try:
            yield
        finally:
            timer.cancel()
            connected.cancel()
            with suppress(asyncio.CancelledError):
                await connected

    def _search(self, key: Key) -> ToolSearch:
        return ToolSearch(self._catalogs.get(MCP, key).router_for(key))

    def _offered(self, key: Key) -> list[str]:
        """The names of the gateway's own tools that a key has."""
        names = [SEARCH]
        if self._any_trusted:
            names.append(READ)
        if key.write:
            names.append(CALL)
        return names

    async def _list(self, context: Context, _: object) -> types.ListToolsResult:
        key = self._caller(context)
        await self.started.wait()
        try:
            definitions = await self._pools.bulk.run(lambda: self._definitions(key))
        except ToolsiftError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return types.ListToolsResult.model_validate({"tools": definitions})

    def _definitions(self, key: Key) -> list[Json]:
        access = ToolAccess(self._catalogs.get(MCP, key).router_for(key), {})
        search = ToolSearch(access)
        # MCP lets the list differ by key, but not by conversation.
        names = [access.exporter.name(tool, "mcp") for tool in directory_of_sources(access)]
        tools = {
            # A host may pass this on to Chat Completions, which has the tightest limits.
            SEARCH: with_directory(search.search_tool, names, "openai"),
            CALL: replace(
                search.call_tool,
                description=f"Call a tool that {SEARCH} found. It may change or delete things.",
                annotations={"readOnlyHint": False, "destructiveHint": True},
            ),
            READ: replace(
                search.call_tool,
                description=f"Call a tool that {SEARCH} found, if its call_with is {READ}. "
                "It changes nothing.",
                annotations={"readOnlyHint": True},
            ),
        }
        # The found tools are never listed beside these, so their names need not give way.
        return search.definitions(replace(tools[name], name=name) for name in self._offered(key))

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        key = self._caller(context)
        given = params.arguments or {}
        offered = self._offered(key)
        if params.name not in offered:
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
            result = await self._servers.call(tool, arguments)
            return _for_revision(result, context.protocol_version)
        except ToolError as error:
            return _result(error.to_dict(), failed=True)
        except ToolsiftError as error:
            return _result(ToolError(str(error)).to_dict(), failed=True)
        except Exception as error:
            # The SDK would log the message, which may quote the call.
            log_failure("A call through the gateway failed", error)
            raise MCPError(
                types.INTERNAL_ERROR, "toolsift failed unexpectedly. Its log says where."
            ) from None

    def _found(self, key: Key, arguments: Json) -> Json:
        started = time.time()
        search = self._search(key)
        result = search.result(arguments)
        tools = result.tools
        query = str(arguments.get("query"))
        report(self._observer(key), lambda: self._search_decision(key, started, query, tools))
        found: Json = {"tools": search.describe(tools)}
        if not result.fits_well:
            found["note"] = search.poor_fit_note
        for tool, shown in zip(tools, found["tools"], strict=True):
            shown["call_with"] = _way_to_call(tool, key)
        # A server's name may be one that the key's rules hide.
        if key.access == EVERYTHING and self._servers.problems:
            found["servers_down"] = sorted(self._servers.problems)
        return found

    def _resolved(self, key: Key, through: str, given: Json) -> tuple[Tool, Json]:
        """The tool and the arguments that a call of CALL or READ stands for."""
        started = time.time()
        tool, arguments = self._search(key).unwrap(given)
        if through == READ and not _only_reads(tool):
            fix = "Tell the user that this connection may only read."
            if key.write:
                fix = f"Call it with {CALL}."
            raise ToolError(
                f"{tool.name!r} may change things, so it did not run.",
                code="not_read_only",
                fix=fix,
            )
        try:
            check_arguments(tool, arguments)
        except ToolError as error:
            # A schema that cannot be checked here is left to its server.
            if error.code == "invalid_arguments":
                raise
        # Requests stand alone here, so what the model had been offered is not known.
        report(
            self._observer(key), lambda: replace(self._decision(key, started), called=(tool.name,))
        )
        return tool, arguments

    def _decision(self, key: Key, started: float) -> Decision:
        router = self._catalogs.get(MCP, key).router_for(key)
        return Decision(
            origin="gateway",
            time=started,
            seconds=max(0.0, time.time() - started),
            tool_count=len(router.catalog),
            catalog=MCP,
            revision=router.revision,
        )

    def _search_decision(self, key: Key, started: float, query: str, found: list[Tool]) -> Decision:
        router = self._catalogs.get(MCP, key).router_for(key)
        # A server may have changed its list since the search.
        tokens = router.tokens_of(tool for tool in found if tool in router.catalog)
        return replace(
            self._decision(key, started),
            offered=tuple(Offered(tool.name, "found by the search") for tool in found),
            searches=1,
            tokens=tokens,
            tokens_saved=router.resolve_options({}).permitted_tokens - tokens,
            messages=(Message("user", query),),
        )


def _only_reads(tool: Tool) -> bool:
    """A trusted server says so, and the tool's name does not say otherwise."""
    return is_read_only(tool) and effect_of(tool) is Effect.READS


def _way_to_call(tool: Tool, key: Key) -> str | None:
    if _only_reads(tool):
        return READ
    if key.write:
        return CALL
    return None


def _for_revision(result: types.CallToolResult, revision: str) -> types.CallToolResult:
    """A server's result, in a form that the host's revision of MCP can carry."""
    value = result.structured_content
    # Before 2026-07-28, `structuredContent` had to be an object.
    if value is None or isinstance(value, dict) or revision not in HANDSHAKE_PROTOCOL_VERSIONS:
        return result
    content = result.content or [_as_text(value)]
    return result.model_copy(update={"structured_content": {"result": value}, "content": content})


def _result(value: Json, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[_as_text(value)], is_error=failed)


def _as_text(value: object) -> types.TextContent:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half of a surrogate pair cannot be sent as UTF-8, so it goes as its JSON escape.
    return types.TextContent(type="text", text=text.encode(errors="backslashreplace").decode())
