"""The streams to one MCP server: a process's pipes, or Streamable HTTP."""

import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolsift._errors import McpError
from toolsift.execution.mcp._server import McpServer

_MAX_EVENT_BYTES = 64 * 2**20


@asynccontextmanager
async def http_transport(server: McpServer) -> AsyncIterator[Any]:
    # A call has a deadline of its own, so reading has none.
    timeout = httpx2.Timeout(server.connect_timeout, read=None)
    async with (
        httpx2.AsyncClient(headers=server.headers, timeout=timeout) as http,
        streamable_http_client(
            str(server.url),
            http_client=http,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def stdio_transport(server: McpServer, exited: Callable[[], None]) -> AsyncIterator[Any]:
    """Start the server, and call `exited` when its output ends.

    The SDK would notice an exit only at the next call, which would then fail for no good reason.
    """
    async with stdio_client(_command(server), sys.__stderr__ or sys.stderr) as (read, write):
        forward, relayed = anyio.create_memory_object_stream[Any]()

        async def relay() -> None:
            with forward, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in read:
                    await forward.send(message)
            exited()

        with forward, relayed:
            async with anyio.create_task_group() as group:
                group.start_soon(relay)
                try:
                    yield relayed, write
                finally:
                    group.cancel_scope.cancel()


def _command(server: McpServer) -> StdioServerParameters:
    program, *args = map(str, (server.command, *server.args))
    located = program
    if os.sep in program:
        located = str(Path(server.cwd or ".", program).absolute())
    if not shutil.which(located, path=server.env.get("PATH")):
        raise McpError(
            f"the command {program!r} was not found "
            "(put only the program there, and the rest in args)"
        )
    if os.name == "posix":  # On Windows, the SDK's job object does the same.
        guard = str(Path(__file__).with_name("_guard.py"))
        args = ["-I", "-S", guard, str(os.getpid()), program, *args]
        program = sys.executable
    return StdioServerParameters(
        command=program, args=args, env=dict(server.env), cwd=Path(server.cwd or ".")
    )
