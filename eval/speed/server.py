"""Time /v1/select, the proxy and the MCP gateway against the library, on the same cores and with no repeated request.

    python -m eval.speed.server --tools 1000

The paths take turns, in rounds, and each figure is the median round's. It exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from itertools import islice
from pathlib import Path

import uvloop
from eval.speed.load import COMMAND, Connection, read_message, requests, server, tools
from mcp import Client, StdioServerParameters

from toolsift import Router

CLIENTS = 8
THREADS = min(4, os.cpu_count() or 1)
MCP_SERVER = """
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "bench", "version": "1"}},
    "tools/list": {"tools": json.load(open(sys.argv[1]))},
    "tools/call": {"content": [{"type": "text", "text": "ok"}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


async def instant_model(reader, writer):
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
        while await read_message(reader):
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"
            )
    writer.close()


async def measure(folder, options):
    catalog, texts = tools(options.tools), requests()
    listed = [
        {
            "name": each["name"],
            "description": each["description"],
            "inputSchema": each["parameters"],
        }
        for each in catalog
    ]
    listed[-1] = {"name": "ping", "inputSchema": {"type": "object"}}
    (folder / "tools.json").write_text(json.dumps(listed))
    behind = {"command": sys.executable, "args": ["-c", MCP_SERVER, str(folder / "tools.json")]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"tools": behind}}))
    sent = [{"type": "function", "function": each} for each in tools(options.proxy_tools)]
    router, proxied, sent = Router(folder / "tools.json"), Router(sent), json.dumps(sent)

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        model_port = (
            (await enter(await asyncio.start_server(instant_model, "127.0.0.1")))
            .sockets[0]
            .getsockname()[1]
        )
        arguments = (
            "tools.json",
            "--mcp-config",
            "mcp.json",
            "--upstream",
            f"http://127.0.0.1:{model_port}/v1",
        )
        _, port = stack.enter_context(server(folder, *arguments))
        connections = [await enter(Connection(port)) for _ in range(CLIENTS)]
        model, pool = (
            await enter(Connection(model_port)),
            stack.enter_context(ThreadPoolExecutor(THREADS)),
        )
        command = StdioServerParameters(
            command=COMMAND[0],
            args=[*COMMAND[1:], "mcp", "mcp.json"],
            cwd=folder,
            env=dict(os.environ),
        )
        stdio, http = (
            await enter(Client(command)),
            await enter(Client(f"http://127.0.0.1:{port}/mcp")),
        )
        direct = await enter(Client(StdioServerParameters(**behind)))

        async def post(connection, path, body):
            status, head, answer = await connection.send(path, body)
            assert status == 200, answer
            return head

        async def select(batch, connection=connections[0]):
            for text in batch:
                await post(connection, "/v1/select", {"query": text})

        async def chat(batch, connection):
            for text in batch:
                body = f'{{"messages": [{{"role": "user", "content": {json.dumps(text)}}}], "tools": {sent}}}'
                head = await post(connection, "/v1/chat/completions", body.encode())
                assert connection is model or "x-toolsift: trimmed" in head, head

        async def call(batch, client, name, arguments=None):
            for text in batch:
                result = await client.call_tool(
                    name, {"query": text} if arguments is None else arguments
                )
                assert not result.is_error, result

        async def library(batch, router, apply=map):
            list(apply(router.select, batch))

        async def select_together(batch):
            shared = iter(batch)
            await asyncio.gather(*(select(shared, connection) for connection in connections))

        paths = {
            "library": lambda batch: library(batch, router),
            f"library, {THREADS} threads": lambda batch: library(batch, router, pool.map),
            "/v1/select": select,
            f"/v1/select, {CLIENTS} clients": select_together,
            f"library, {options.proxy_tools} tools": lambda batch: library(batch, proxied),
            "model, direct": lambda batch: chat(batch, model),
            "model, through the proxy": lambda batch: chat(batch, connections[0]),
            "gateway search, stdio": lambda batch: call(batch, stdio, "search_tools"),
            "gateway search, HTTP": lambda batch: call(batch, http, "search_tools"),
            "MCP call, direct": lambda batch: call(batch, direct, "ping", {}),
            "MCP call, through the gateway": lambda batch: call(
                batch, stdio, "call_tool", {"name": "ping"}
            ),
        }
        for client in (stdio, http):
            while (await client.call_tool("call_tool", {"name": "ping"})).is_error:
                await asyncio.sleep(0.5)
        rounds = {name: [] for name in paths}
        for count in (10, *[options.requests] * options.rounds):
            for name, run in paths.items():
                batch, started = list(islice(texts, count)), time.perf_counter()
                await run(batch)
                rounds[name].append(1000 * (time.perf_counter() - started) / count)
    return {name: statistics.median(times[1:]) for name, times in rounds.items()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument(
        "--proxy-tools", type=int, default=500, help="the tools in a proxied request"
    )
    parser.add_argument("--requests", type=int, default=200, help="for each path, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = uvloop.run(measure(Path(folder), options))
    print(f"| {options.tools:,} tools | ms a request | Requests a second |\n|---|---|---|")
    for name, each in times.items():
        print(f"| {name} | {each:.2f} | {1000 / each:,.0f} |")
    alone, threaded, served, together, own, direct, through = list(times.values())[:7]
    share, added = min(alone, threaded) / min(served, together), (through - direct) / own
    print(
        f"\n/v1/select has {share:.0%} of the library's best throughput. The target is 70% or more."
    )
    print(
        f"The proxy adds {through - direct:.2f} ms, or {added:.2f} library selections. The target is 3 at most."
    )
    return share < 0.7 or added > 3


if __name__ == "__main__":
    sys.exit(main())
