"""Time /v1/select, the proxy and the MCP gateway against the library, on the same cores.

    python -m eval.speed.server --tools 1000

No request is repeated. The paths take turns, in rounds, and each figure is the median round's. It
exits with 1 if a target is missed.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import uvloop
from eval.speed.load import (
    COMMAND,
    Connection,
    argument_parser,
    read_message,
    requests,
    server,
    tools,
)
from mcp import Client, StdioServerParameters

from toolsift import Router

CLIENTS = 8
THREADS = min(4, os.cpu_count() or 1)
WARM_UP_REQUESTS = 10

LIBRARY = "library"
LIBRARY_THREADED = f"library, {THREADS} threads"
SELECT = "/v1/select"
SELECT_TOGETHER = f"/v1/select, {CLIENTS} clients"
LIBRARY_ON_PROXIED = "library, the proxied tools"
MODEL = "model, direct"
MODEL_PROXIED = "model, through the proxy"

# It answers at once and without the SDK, so that only the gateway's time is measured.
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
        answer = {"error": {"code": -32601, "message": "Method not found"}}
        if message["method"] in results:
            answer = {"result": results[message["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


async def instant_model(reader, writer):
    reply = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
        while await read_message(reader):
            writer.write(reply)
    writer.close()


def write_files(folder, count):
    """Write the catalog, and the config of an MCP server that lists it. Gives that server."""
    listed = []
    for tool in tools(count - 1):
        listed.append(
            {
                "name": tool["name"],
                "description": tool["description"],
                "inputSchema": tool["parameters"],
            }
        )
    listed.append({"name": "ping", "inputSchema": {"type": "object"}})
    (folder / "tools.json").write_text(json.dumps(listed))
    behind = {"command": sys.executable, "args": ["-c", MCP_SERVER, str(folder / "tools.json")]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"tools": behind}}))
    return StdioServerParameters(**behind)


async def library(router, apply, batch):
    list(apply(router.select, batch))


async def post(connection, path, body):
    status, head, answer = await connection.send(path, body)
    assert status == 200, answer
    return head


async def select(connection, batch):
    for text in batch:
        await post(connection, "/v1/select", {"query": text})


async def select_together(connections, batch):
    shared = iter(batch)
    await asyncio.gather(*(select(connection, shared) for connection in connections))


async def chat(connection, tools_json, batch, *, proxied):
    for text in batch:
        # The tools are written once, as that is the client's time and not the proxy's.
        messages = json.dumps([{"role": "user", "content": text}])
        body = f'{{"messages": {messages}, "tools": {tools_json}}}'
        head = await post(connection, "/v1/chat/completions", body.encode())
        if proxied:
            assert "x-toolsift: trimmed" in head, head


async def search(client, batch):
    for text in batch:
        result = await client.call_tool("search_tools", {"query": text})
        assert not result.is_error, result


async def call(client, name, arguments, batch):
    for _ in batch:
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result


async def open_paths(stack, folder, options):
    """Start everything. Gives, for each path, a function that sends a batch of texts along it."""
    enter = stack.enter_async_context
    behind = write_files(folder, options.tools)
    router = Router(folder / "tools.json")
    sent = [{"type": "function", "function": each} for each in tools(options.proxy_tools)]
    pool = stack.enter_context(ThreadPoolExecutor(THREADS))

    model_server = await enter(await asyncio.start_server(instant_model, "127.0.0.1"))
    model_port = model_server.sockets[0].getsockname()[1]
    model = await enter(Connection(model_port))
    upstream = f"http://127.0.0.1:{model_port}/v1"
    _, port = stack.enter_context(
        server(folder, "tools.json", "--mcp-config", "mcp.json", "--upstream", upstream)
    )
    connections = [await enter(Connection(port)) for _ in range(CLIENTS)]

    gateway = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp", "mcp.json"], cwd=folder, env=dict(os.environ)
    )
    over_stdio = await enter(Client(gateway))
    over_http = await enter(Client(f"http://127.0.0.1:{port}/mcp"))
    direct = await enter(Client(behind))
    for client in (over_stdio, over_http):
        # A gateway answers before it has indexed a large server.
        while (await client.call_tool("call_tool", {"name": "ping"})).is_error:
            await asyncio.sleep(0.5)

    return {
        LIBRARY: partial(library, router, map),
        LIBRARY_THREADED: partial(library, router, pool.map),
        SELECT: partial(select, connections[0]),
        SELECT_TOGETHER: partial(select_together, connections),
        LIBRARY_ON_PROXIED: partial(library, Router(sent), map),
        MODEL: partial(chat, model, json.dumps(sent), proxied=False),
        MODEL_PROXIED: partial(chat, connections[0], json.dumps(sent), proxied=True),
        "gateway search, stdio": partial(search, over_stdio),
        "gateway search, HTTP": partial(search, over_http),
        "MCP call, direct": partial(call, direct, "ping", {}),
        "MCP call, through the gateway": partial(call, over_stdio, "call_tool", {"name": "ping"}),
    }


async def measure(folder, options):
    """Each path's milliseconds a request."""
    texts = requests()
    async with AsyncExitStack() as stack:
        paths = await open_paths(stack, folder, options)
        for send in paths.values():
            await send(list(islice(texts, WARM_UP_REQUESTS)))
        rounds = {name: [] for name in paths}
        for _ in range(options.rounds):
            for name, send in paths.items():
                batch = list(islice(texts, options.requests))
                started = time.perf_counter()
                await send(batch)
                rounds[name].append(1000 * (time.perf_counter() - started) / len(batch))
    return {name: statistics.median(times) for name, times in rounds.items()}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--proxy-tools", type=int, default=500, help="in a proxied request")
    parser.add_argument("--requests", type=int, default=200, help="for each path, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = uvloop.run(measure(Path(folder), options))

    print(f"| {options.tools:,} tools | ms a request | Requests a second |\n|---|---|---|")
    for name, each in times.items():
        print(f"| {name} | {each:.2f} | {1000 / each:,.0f} |")
    best_library = min(times[LIBRARY], times[LIBRARY_THREADED])
    share = best_library / min(times[SELECT], times[SELECT_TOGETHER])
    added = times[MODEL_PROXIED] - times[MODEL]
    selections = added / times[LIBRARY_ON_PROXIED]
    print(f"\n/v1/select has {share:.0%} of the library's best throughput. The target is 70%.")
    print(f"The proxy adds {added:.2f} ms, or {selections:.2f} selections. The limit is 3.")
    return share < 0.7 or selections > 3


if __name__ == "__main__":
    sys.exit(main())
