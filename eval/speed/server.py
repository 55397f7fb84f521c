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
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice
from pathlib import Path

import uvloop
from eval.speed.load import (
    COMMAND,
    Connection,
    argument_parser,
    requests,
    server,
    tools,
)
from eval.speed.proxy_apis import APIS, body_of, instant_model
from eval.speed.report import note, row, table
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
DIRECT = "{}, direct"
PROXIED = "{}, through the proxy"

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


async def ask_model(connection, api, tools_json, batch, *, proxied):
    for text in batch:
        head = await post(connection, api.path, body_of(api, [api.user_turn(text)], tools_json))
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


async def open_paths(stack, folder, tool_count, proxied_count):
    """Start everything. Gives, for each path, a function that sends a batch of texts along it."""
    enter = stack.enter_async_context
    behind = write_files(folder, tool_count)
    router = Router(folder / "tools.json")
    sent = tools(proxied_count)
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

    paths = {
        LIBRARY: partial(library, router, map),
        LIBRARY_THREADED: partial(library, router, pool.map),
        SELECT: partial(select, connections[0]),
        SELECT_TOGETHER: partial(select_together, connections),
        LIBRARY_ON_PROXIED: partial(library, Router(sent), map),
        "gateway search, stdio": partial(search, over_stdio),
        "gateway search, HTTP": partial(search, over_http),
        "MCP call, direct": partial(call, direct, "ping", {}),
        "MCP call, through the gateway": partial(call, over_stdio, "call_tool", {"name": "ping"}),
    }
    for api in APIS:
        tools_json = json.dumps(api.tools(sent))
        paths[DIRECT.format(api.label)] = partial(ask_model, model, api, tools_json, proxied=False)
        paths[PROXIED.format(api.label)] = partial(
            ask_model, connections[0], api, tools_json, proxied=True
        )
    return paths


async def measure(folder, tool_count, proxied_count, requests_in_a_round, rounds):
    """Each path's milliseconds a request."""
    texts = requests()
    async with AsyncExitStack() as stack:
        paths = await open_paths(stack, folder, tool_count, proxied_count)
        for send in paths.values():
            await send(list(islice(texts, WARM_UP_REQUESTS)))
        times = {name: [] for name in paths}
        for _ in range(rounds):
            for name, send in paths.items():
                batch = list(islice(texts, requests_in_a_round))
                started = time.perf_counter()
                await send(batch)
                times[name].append(1000 * (time.perf_counter() - started) / len(batch))
    return {name: statistics.median(taken) for name, taken in times.items()}


def report(tool_count=1000, proxied_count=500, requests_in_a_round=200, rounds=5):
    """Print the figures, and say whether they meet the targets."""
    with tempfile.TemporaryDirectory() as folder:
        work = measure(Path(folder), tool_count, proxied_count, requests_in_a_round, rounds)
        times = uvloop.run(work)

    table(
        f"{tool_count:,} tools, or {proxied_count:,} proxied", "ms a request", "Requests a second"
    )
    for name, each in times.items():
        row(name, f"{each:.2f}", f"{1000 / each:,.0f}")
    best_library = min(times[LIBRARY], times[LIBRARY_THREADED])
    share = best_library / min(times[SELECT], times[SELECT_TOGETHER])
    added = max(times[PROXIED.format(api.label)] - times[DIRECT.format(api.label)] for api in APIS)
    selections = added / times[LIBRARY_ON_PROXIED]
    note(f"/v1/select has {share:.0%} of the library's best throughput. The target is 70%.")
    note(f"The proxy adds up to {added:.2f} ms, or {selections:.2f} selections. The limit is 3.")
    return share >= 0.7 and selections <= 3


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--proxy-tools", type=int, default=500, help="in a proxied request")
    parser.add_argument("--requests", type=int, default=200, help="for each path, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not report(options.tools, options.proxy_tools, options.requests, options.rounds):
        sys.exit(1)


if __name__ == "__main__":
    main()
