"""The tools of live MCP servers."""

import asyncio
import atexit
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from toolsift._errors import CatalogError, McpError, ToolError, needs_extra
from toolsift._json import Json
from toolsift.catalog import Catalog, Effect, Tool, effect_of, read_object
from toolsift.execution._background import submit, wait_for
from toolsift.execution._remote import RemoteHandler
from toolsift.execution.mcp._server import McpServer
from toolsift.ranking import Router

if TYPE_CHECKING:
    from mcp_types import CallToolResult

    from toolsift.execution.mcp._link import Link

_log = logging.getLogger("toolsift")


class McpServers:
    """Connections to MCP servers, for `with` or `async with`. Any thread or loop may use them.

    A server that dies or hangs is restarted, and its tools stay listed meanwhile. Closing ends
    every process that was started, and so does the end of this one.

    Args:
        require_all: Raise McpError if a server cannot be reached at the start. Otherwise it is
            retried.
    """

    def __init__(
        self, servers: McpServer | Iterable[McpServer], *, require_all: bool = True
    ) -> None:
        self._servers = [servers] if isinstance(servers, McpServer) else list(servers)
        names = Counter(server.name for server in self._servers)
        for name, count in names.items():
            if count > 1:
                raise McpError(f"Two MCP servers are named {name!r}. Rename one.")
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
        """Every server's tools as they are now. Each has a handler, and its server as source."""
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
            gone = [tool for tool in held if tool not in catalog and tool in router.catalog]
            if gone:
                router.remove(gone)
            held = catalog

        self.subscribe(update)
        return router

    async def call(self, tool: Tool, arguments: Json) -> "CallToolResult":
        """The server's whole result, an `is_error` one too. The arguments are not checked.

        Raises:
            ToolError: There is no result.
        """
        return await self._call(tool.source, tool.original_name, arguments)

    def __deepcopy__(self, memo: object) -> Self:
        # A copy of a catalog calls through the same connections.
        return self

    def __reduce__(self) -> Any:
        raise McpError(
            "The tools of live MCP servers cannot be pickled. Open the servers in each process."
        )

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
        running = self._running
        self._running = None
        self._links = {}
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
        self._links = links
        self._stop = Future()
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
        tools = Catalog(self._bound(server, tool) for tool in _usable_tools(server, definitions))
        with self._changing:
            if list(tools) == list(self._tools[server.name]):
                return
            self._catalog = Catalog((self._tools | {server.name: tools}).values())
            for changed in self._subscribers:
                changed(self._catalog)
            # Last, so that the change is made again if a subscriber fails.
            self._tools[server.name] = tools

    def _bound(self, server: McpServer, tool: Tool) -> Tool:
        claims_to_read = tool.annotations.get("readOnlyHint") is True
        read_only = server.trusted and claims_to_read and effect_of(tool) is Effect.READS
        return replace(tool, handler=_Handler(self, server.name, tool.original_name, read_only))

    async def _call(self, server: str, name: str, arguments: Json) -> "CallToolResult":
        link = self._links.get(server)
        if link is None:
            raise ToolError(
                f"The MCP server {server!r} is not open.", code="unavailable", fix="Tell the user."
            )
        if not link.server.offers(name):
            raise ToolError(
                f"The tool {name!r:.200} is turned off.", code="not_allowed", fix="Tell the user."
            )
        return await asyncio.wrap_future(submit(link.call(name, arguments)))


def _usable_tools(server: McpServer, definitions: list[Json]) -> list[Tool]:
    """The tools that are turned on and can be read. A flaw in one does not cost the others."""
    tools = []
    for definition in definitions:
        if not server.offers(definition["name"]):
            continue
        try:
            items = list(read_object([definition], server.name))
        except CatalogError as error:
            _log.warning("Left out a tool of the MCP server %r: %s", server.name, error)
            continue
        tools += [item for item in items if isinstance(item, Tool)]

    # A catalog refuses a tool that requires one that it lacks, as it does when that is turned off.
    names = {tool.name for tool in tools}
    for position, tool in enumerate(tools):
        if tool.requires:
            bare = (name.removeprefix(f"{server.name}/") for name in tool.requires)
            present = tuple(name for name in bare if name in names)
            tools[position] = replace(tool, requires=present)
    return tools


@dataclass(frozen=True)
class _Handler(RemoteHandler):
    servers: McpServers = field(repr=False)
    server: str
    name: str
    read_only: bool

    async def __call__(self, /, **arguments: Any) -> Any:
        """The result as a model that reads only text can take it."""
        result = await self.servers._call(self.server, self.name, arguments)
        text = "\n".join(filter(None, map(_text_of, result.content)))
        if result.is_error:
            raise ToolError(text or "The tool reported an error.")
        # Text beside structured content is, by the specification, that same content.
        has_text = any(block.type == "text" and block.text for block in result.content)
        if has_text or result.structured_content is None:
            return text
        if text:
            return {"content": text, "data": result.structured_content}
        return result.structured_content


def _text_of(block: Any) -> str:
    """A block's text, or a note in place of an image, a sound or a link."""
    holder = getattr(block, "resource", block)
    text = getattr(holder, "text", "")
    if text or block.type == "text":
        return text
    details = (getattr(holder, key, None) for key in ("mime_type", "uri"))
    about = " ".join(str(detail) for detail in details if detail)
    return f"[{block.type}, not shown: {about:.300}]"
