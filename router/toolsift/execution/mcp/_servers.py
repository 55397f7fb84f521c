"""The tools of live MCP servers."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from toolsift._errors import McpError, ToolError, needs_extra
from toolsift._json import Json
from toolsift.catalog import Catalog, Tool
from toolsift.execution._background import submit, wait_for
from toolsift.execution._remote import RemoteHandler
from toolsift.execution.mcp._server import McpServer
from toolsift.ranking import Router

if TYPE_CHECKING:
    from mcp_types import CallToolResult

    from toolsift.execution.mcp._link import Link


class McpServers:
    """Connections to MCP servers, for `with` or `async with`. Any thread or event loop may use them.

    A server that dies or hangs is restarted, and its tools stay listed meanwhile. Closing ends every process that
    was started, and so does the end of this one.

    Args:
        require_all: Raise McpError if a server cannot be reached at the start. Otherwise it is retried.
    """

    def __init__(
        self, servers: McpServer | Iterable[McpServer], *, require_all: bool = True
    ) -> None:
        self._servers = [servers] if isinstance(servers, McpServer) else list(servers)
        names = [server.name for server in self._servers]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise McpError(f"Two MCP servers are named {repeated[0]!r}. Rename one.")
        self._require_all = require_all
        self._tools = {name: Catalog() for name in names}
        self._catalog = Catalog()
        self._subscribers: list[Callable[[Catalog], object]] = []
        self._changing = threading.RLock()
        self._links: dict[str, Link] = {}
        self._stop: Future[None] = Future()
        self._running: Future[None] | None = None

    @property
    def catalog(self) -> Catalog:
        """Every server's tools as they are now. Each has its server's name as its source, and a handler."""
        return self._catalog

    @property
    def problems(self) -> dict[str, str]:
        """Why each server that is down is down."""
        return {name: link.problem for name, link in self._links.items() if link.problem}

    def subscribe(self, changed: Callable[[Catalog], object]) -> None:
        """Call a function with the catalog now, and on a worker thread after each change."""
        with self._changing:
            changed(self._catalog)
            self._subscribers.append(changed)

    def follow(self, router: Router) -> Router:
        """Add the servers' tools to a router, keep them up to date, and return that router."""
        held = Catalog()

        def update(catalog: Catalog) -> None:
            nonlocal held
            router.add(catalog, replace=True)
            if gone := [tool for tool in held if tool not in catalog and tool in router.catalog]:
                router.remove(gone)
            held = catalog

        self.subscribe(update)
        return router

    async def call(self, tool: Tool, arguments: Json) -> "CallToolResult":
        """The server's whole result, an `is_error` one too. Raises ToolError if there is none. Nothing is checked."""
        return await self._call(tool.source, tool.original_name, arguments)

    def __enter__(self) -> Self:
        try:
            wait_for(self._open())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        try:
            await asyncio.wrap_future(submit(self._open()))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(asyncio.to_thread(self.close))

    def close(self) -> None:
        """Disconnect, and wait until the servers' processes have ended."""
        atexit.unregister(self.close)
        running, self._running, self._links = self._running, None, {}
        if running:
            self._stop.set_result(None)
            running.result()

    async def _open(self) -> None:
        with needs_extra("mcp"):
            from toolsift.execution.mcp._link import Link
        if self._running:
            raise McpError("These servers are already open. Use one `with` block.")
        links = {
            server.name: Link(server, partial(self._listed, server)) for server in self._servers
        }
        self._links, self._stop = links, Future()
        self._running = submit(self._run(list(links.values()), self._stop))
        atexit.register(self.close)
        for name, link in links.items():
            await link.tried.wait()
            if link.problem and self._require_all:
                raise McpError(
                    f"Cannot use the MCP server {name!r}: {link.problem}. Check its command or URL."
                )

    async def _run(self, links: "list[Link]", stop: Future[None]) -> None:
        import anyio

        # The SDK shields its clean-up from anyio's cancellation, and not from asyncio's.
        async with anyio.create_task_group() as group:
            for link in links:
                group.start_soon(link.keep_connected)
            await asyncio.wrap_future(stop)
            group.cancel_scope.cancel()

    async def _listed(self, server: McpServer, definitions: list[Json]) -> None:
        await asyncio.to_thread(self._change, server, definitions)

    def _change(self, server: McpServer, definitions: list[Json]) -> None:
        def bound(tool: Tool) -> Tool:
            read_only = server.trusted and tool.annotations.get("readOnlyHint") is True
            return replace(tool, handler=_Handler(self, server.name, tool.original_name, read_only))

        tools = Catalog(map(bound, Catalog(definitions, source=server.name)))
        with self._changing:
            if list(tools) != list(self._tools[server.name]):
                catalog = Catalog((self._tools | {server.name: tools}).values())
                self._catalog = catalog
                for changed in self._subscribers:
                    changed(catalog)
                self._tools[server.name] = tools

    async def _call(self, server: str, name: str, arguments: Json) -> "CallToolResult":
        if server not in self._links:
            raise ToolError(
                f"The MCP server {server!r} is not open.", code="unavailable", fix="Tell the user."
            )
        return await asyncio.wrap_future(submit(self._links[server].call(name, arguments)))


@dataclass(frozen=True)
class _Handler(RemoteHandler):
    servers: McpServers = field(repr=False)
    server: str
    name: str
    read_only: bool

    async def __call__(self, /, **arguments: Any) -> Any:
        """The result as a model that reads only text can take it."""
        result = await self.servers._call(self.server, self.name, arguments)
        texts = [
            getattr(getattr(block, "resource", block), "text", None) or _placeholder(block)
            for block in result.content
        ]
        text = "\n".join(filter(None, texts))
        if result.is_error:
            raise ToolError(text or "The tool reported an error.")
        if result.structured_content is None or any(
            block.type == "text" for block in result.content
        ):
            return text
        return (
            {"content": text, "data": result.structured_content}
            if text
            else result.structured_content
        )


def _placeholder(block: Any) -> str:
    holder = getattr(block, "resource", block)
    about = " ".join(
        str(value) for key in ("mime_type", "uri") if (value := getattr(holder, key, None))
    )
    return "" if block.type == "text" else f"[{block.type}, not shown: {about:.300}]"
