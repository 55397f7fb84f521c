import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from tests.serve.support import COMMAND, bearer, key, names, ok, refused, tool, until, url_of

from toolsift.agent import McpServer
from toolsift.serve import ServeError, _gateway

FIXTURE = [str(Path(__file__).parents[1] / "agent/mcp_fixture.py"), "legacy"]
MCP_TOOLS = "/v1/catalogs/mcp/tools"
SEARCH, READ, CALL = "search_tools", "call_read_only_tool", "call_tool"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine, a server may take longer to start than the gateway waits for it."""
    monkeypatch.setattr(_gateway, "_START_SECONDS", 50)


def server(name, **options):
    return McpServer(name, command=sys.executable, args=FIXTURE, **options)


def session(client, test, *, headers=None, mode="auto"):
    @asynccontextmanager
    async def transport():
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            streamable_http_client(f"{url_of(client)}/mcp", http_client=http) as streams,
        ):
            yield streams

    async def run():
        async with Client(transport(), mode=mode, cache=None) as mcp:
            return await test(mcp)

    return asyncio.run(run())


async def call(mcp, name, through=CALL, **arguments):
    return await mcp.call_tool(through, {"name": name, "arguments": arguments})


async def search(mcp, query):
    return value(await mcp.call_tool(SEARCH, {"query": query, "limit": 10}))


def value(result):
    return json.loads(result.content[0].text)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_results_pass_whole_and_the_read_only_tool_runs_nothing_else(start, mode):
    async def test(mcp):
        listed = (await mcp.list_tools()).tools
        hints = [(each.name, each.annotations.read_only_hint) for each in listed]
        assert hints == [(SEARCH, True), (READ, True), (CALL, False)]
        through = {each["name"]: each["call_with"] for each in (await search(mcp, "echo"))["tools"]}
        assert (through["a__echo"], through["b__echo"]) == (READ, CALL)
        assert (await call(mcp, "a__echo", READ, text="你好")).content[0].text == "你好"
        pid = value(await call(mcp, "a__pid"))
        for name in ("a__die", "b__echo"):
            assert value(await call(mcp, name, READ))["error"] == "not_read_only"
        assert value(await call(mcp, "a__pid")) == pid
        picture = await call(mcp, "b__picture")
        assert (picture.content[0].data, picture.structured_content) == ("aGk=", {"width": 1})
        failed = await call(mcp, "b__fail", text="No.")
        assert (failed.is_error, failed.content[0].text) == (True, "No.")
        assert value(await call(mcp, "a__echo", text=1))["error"] == "invalid_arguments"
        assert "a__echo" in value(await call(mcp, "a__ech"))["did_you_mean"]
        assert (await mcp.call_tool(SEARCH, {})).is_error
        with pytest.raises(MCPError) as caught:
            await mcp.call_tool("a__echo", {})
        assert caught.value.code == -32602
        assert (await mcp.list_tools()).tools == listed

    session(start(mcp=[server("a", trusted=True), server("b")]), test, mode=mode)


def test_a_search_and_a_call_are_each_a_decision(start):
    async def test(mcp):
        found = await search(mcp, "echo")
        await call(mcp, "echo", text="Hello")
        return [each["name"] for each in found["tools"]]

    seen = []
    found = session(start(mcp=[server("a")], on_decision=seen.append), test)
    searched, called = seen
    assert [each.name for each in searched.offered] == found
    assert (searched.origin, searched.catalog, searched.searches) == ("gateway", "mcp", 1)
    assert (called.called, called.missed, called.revision) == (("echo",), None, searched.revision)


def test_it_follows_changes_and_outlives_its_servers(start, monkeypatch):
    monkeypatch.setattr(_gateway, "_START_SECONDS", 0.5)
    silent = McpServer(
        "silent", command=sys.executable, args=["-c", "import sys; sys.stdin.read()"]
    )
    client, path = start(mcp=[silent, server("a", timeout=4)]), "/v1/catalogs/mcp"
    until(lambda: names(client.get(f"{path}/tools")))
    ok(
        client.post(
            f"{path}/examples",
            json={"examples": [{"query": "zorblax frobnicator", "expected": "pid"}]},
        )
    )
    refused(client.post(f"{path}/tools", json=tool("whale")), 409)

    async def test(mcp):
        await call(mcp, "grow")
        await asyncio.to_thread(until, lambda: "translate" in names(client.get(f"{path}/tools")))
        assert not (await call(mcp, "translate")).is_error
        found = await search(mcp, "zorblax frobnicator")
        assert (names(found)[0], found["servers_down"]) == ("pid", ["silent"])
        first = value(await call(mcp, "pid"))
        assert value(await call(mcp, "hang"))["error"] == "timeout"
        assert value(await call(mcp, "die"))["error"] == "unavailable"
        assert psutil.pid_exists(second := value(await call(mcp, "pid")))
        assert second != first

    session(client, test)


def test_keys_limit_the_gateway(start):
    reader, limited, other = (
        key("reader"),
        key("limited", deny=("picture",), write=True),
        key("other", catalogs=("x",)),
    )
    client = start(mcp=[server("a", trusted=True)], keys=[reader, limited, other])
    refused(client.post("/mcp", json={}, headers=bearer(other)), 404)
    refused(
        client.post("/mcp", json={}, headers=bearer(reader) | {"origin": "http://evil.example"}),
        403,
    )

    async def reading(mcp):
        assert [each.name for each in (await mcp.list_tools()).tools] == [SEARCH, READ]
        assert (await call(mcp, "pid", READ)).is_error
        with pytest.raises(MCPError):
            await call(mcp, "pid")

    async def hidden(mcp):
        answers = [await mcp.list_tools(), await search(mcp, "picture"), await call(mcp, "pictur")]
        assert "picture" not in str(answers)
        directory = answers[0].tools[0].description.partition("any of these: ")[2]
        assert "pid" in directory.split(", ")
        assert value(await call(mcp, "picture"))["error"] == "unknown_tool"

    session(client, reading, headers=bearer(reader))
    session(client, hidden, headers=bearer(limited))


def test_a_misspelt_deny_rule_stops_the_stdio_gateway(tmp_path):
    config = {"mcpServers": {"a": {"command": sys.executable, "args": FIXTURE}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    done = subprocess.run(
        [*COMMAND, "mcp", "config.json", "--deny", "pictrue"],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean 'picture'" in done.stderr


def test_a_deny_rule_waits_for_its_tools(start):
    misspelt = key("misspelt", deny=("pictrue",), write=True)
    down = McpServer("down", command=sys.executable, args=["-c", ""])

    async def test(mcp):
        assert value(await call(mcp, "picture"))["error"] == "unknown_tool"
        assert not (await call(mcp, "echo")).is_error

    # While a server is down the rule may be for its tools, so only names like it are hidden.
    client = start(mcp=[server("a"), down], keys=[misspelt])
    session(client, test, headers=bearer(misspelt))
    assert ok(client.get("/readyz")) == {"status": "degraded"}

    client = start(mcp=[server("a")], keys=[misspelt])
    assert "deny rule" in refused(client.post("/mcp", json={}, headers=bearer(misspelt)), 503)

    with pytest.raises(ServeError, match="'source:dwon' matches no tool"):
        start(mcp=[down], keys=[key("bot", deny=("source:dwon",))])


def test_a_server_with_the_same_tools_as_a_denied_one_is_served(start):
    staging = key("staging", deny=("source:prod",))
    client = start(mcp=[server("prod"), server("staging")], keys=[staging])
    client.headers = bearer(staging)
    until(lambda: ok(client.get("/readyz"))["status"] == "ok" and names(client.get(MCP_TOOLS)))
    assert {each["source"] for each in ok(client.get(MCP_TOOLS))["tools"]} == {"staging"}


LISTS = """
import anyio, mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def list_tools(context, params):
    tool = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    tools = [tool | {"name": name} for name in ("list_ids", "delete_ids")]
    return types.ListToolsResult.model_validate({"tools": tools})

async def call_tool(context, params):
    return types.CallToolResult(content=[], structured_content=[1, 2])

async def main():
    server = Server("lists", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


def test_a_list_reaches_hosts_of_both_revisions_and_a_hint_excuses_no_delete(start):
    client = start(mcp=[McpServer("a", command=sys.executable, args=["-c", LISTS], trusted=True)])

    async def listed(mcp):
        assert value(await call(mcp, "delete_ids", READ))["error"] == "not_read_only"
        return await call(mcp, "list_ids", READ)

    assert session(client, listed).structured_content == [1, 2]
    older = session(client, listed, mode="legacy")
    assert (older.structured_content, value(older)) == ({"result": [1, 2]}, [1, 2])


def test_reference_servers_over_stdio_leave_no_process_behind(tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "trunk", tmp_path], check=True)
    servers = {
        name: {"command": sys.executable, "args": ["-m", f"mcp_server_{name}"]}
        for name in ("time", "git")
    }
    (tmp_path / "config.json").write_text(json.dumps({"mcpServers": servers}))
    arguments = [*COMMAND[1:], "mcp", "config.json", "--trust", "git", "--deny", "git_reset"]
    before = set(psutil.Process().children(recursive=True))

    async def test(log):
        command = StdioServerParameters(
            command=COMMAND[0], args=arguments, cwd=tmp_path, env=dict(os.environ)
        )
        async with Client(stdio_client(command, log)) as mcp, asyncio.timeout(90):
            while "servers_down" in (
                found := await search(mcp, "get the current time in a timezone")
            ):
                await asyncio.sleep(0.2)
            assert "get_current_time" in names(found)
            assert (
                value(await call(mcp, "get_current_time", timezone="Asia/Tokyo"))["timezone"]
                == "Asia/Tokyo"
            )
            assert (
                "trunk"
                in (await call(mcp, "git_status", READ, repo_path=str(tmp_path))).content[0].text
            )
            assert value(await call(mcp, "git_commit", READ))["error"] == "not_read_only"
            assert value(await call(mcp, "git_reset"))["error"] == "unknown_tool"
            return set(psutil.Process().children(recursive=True)) - before

    with (tmp_path / "log").open("w") as log:
        started = asyncio.run(test(log))
    assert len(started) >= 3
    until(lambda: not any(map(alive, started)))
    assert "Traceback" not in (tmp_path / "log").read_text()
