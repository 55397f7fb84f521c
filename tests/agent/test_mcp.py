import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from tests.agent.mcp_fixture import answer

from toolsift import Router
from toolsift.agent import McpError, McpServer, McpServers, ToolError, is_read_only

FIXTURE = str(Path(__file__).with_name("mcp_fixture.py"))


def legacy(name="old", **options):
    return McpServer(name, command=sys.executable, args=[FIXTURE, "legacy"], **options)


def call(servers, name, **arguments):
    return asyncio.run(servers.call(servers.catalog[name], arguments))


def text(servers, name, **arguments):
    return call(servers, name, **arguments).content[0].text


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout
    return bool(state.strip()) and "Z" not in state


def test_pages_are_joined_and_results_come_whole():
    with McpServers(legacy()) as servers:
        assert len(servers.catalog) == 10
        assert text(servers, "echo", text="你好") == "你好"
        picture = call(servers, "picture")
        assert (picture.content[0].data, picture.structured_content) == ("aGk=", {"width": 1})
        assert call(servers, "fail", text="no").is_error
        assert asyncio.run(servers.catalog["picture"].handler()) == {
            "content": "[image, not shown: image/png]",
            "data": {"width": 1},
        }
    with pytest.raises(ToolError, match="is not open"):
        call(servers, "echo")


def test_only_a_trusted_servers_hint_counts():
    async def main():
        async with McpServers([legacy("a", trusted=True), legacy("b")]) as servers:
            assert [tool.name for tool in servers.catalog if is_read_only(tool)] == ["a__echo"]
            assert await servers.catalog["b__echo"].handler(text="hi") == "hi"

    asyncio.run(main())


def test_a_router_follows_list_changes_and_keeps_its_own_tools():
    with McpServers(legacy()) as servers:
        router = servers.follow(Router([{"name": "mine", "description": "Mine."}]))
        call(servers, "grow")
        eventually(lambda: "translate" in router.catalog)
        call(servers, "shrink")
        eventually(lambda: "picture" not in router.catalog)
        assert "mine" in router.catalog


def test_a_server_that_dies_is_restarted_and_the_call_is_not_repeated():
    with McpServers(legacy()) as servers:
        first = text(servers, "pid")
        with pytest.raises(ToolError) as caught:
            call(servers, "die")
        assert "may or may not" in caught.value.fix
        assert text(servers, "pid") != first
        assert not servers.problems


def test_a_slow_call_times_out_and_only_a_frozen_server_is_restarted():
    with McpServers(legacy(timeout=1, connect_timeout=3)) as servers:
        first = text(servers, "pid")
        with pytest.raises(ToolError, match="no answer in 1 s"):
            call(servers, "hang")
        assert text(servers, "pid") == first
        with pytest.raises(ToolError, match="no answer"):
            call(servers, "freeze")
        eventually(lambda: not alive(first))
        assert text(servers, "pid") != first


def test_closing_ends_the_server_and_its_children():
    with McpServers(legacy()) as servers:
        pids = [text(servers, "pid"), text(servers, "spawn")]
        assert all(map(alive, pids))
    eventually(lambda: not any(map(alive, pids)))


def test_a_frozen_server_ends_when_its_owner_is_killed():
    script = f"""
import asyncio, sys
from toolsift.agent import McpServer, McpServers
with McpServers(McpServer("old", command=sys.executable, args=[{FIXTURE!r}, "legacy"])) as servers:
    async def main():
        pid = await servers.catalog["pid"].handler()
        asyncio.get_running_loop().call_later(0.3, lambda: print(pid, flush=True))
        await servers.catalog["freeze"].handler()
    asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as owner:
        pid = int(owner.stdout.readline())
        owner.kill()
    eventually(lambda: not alive(pid))


def test_a_server_that_cannot_start_is_an_error_or_a_problem():
    missing = McpServer("gone", command="no-such-program --flag")
    with pytest.raises(McpError, match=r"'gone'.*was not found"), McpServers([missing]):
        pass
    with McpServers([missing, legacy()], require_all=False) as servers:
        assert list(servers.problems) == ["gone"]
        assert text(servers, "echo", text="up") == "up"


@pytest.mark.parametrize(
    "options",
    [{}, {"command": "x", "url": "http://x"}, {"url": "ftp://x"}, {"command": "x", "args": "-v"}],
)
def test_a_wrong_description_is_refused(options):
    with pytest.raises(McpError, match="needs"):
        McpServer("x", **options)


def test_http_with_headers_changes_and_a_restart():
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            command = [sys.executable, FIXTURE, "http", str(listener.fileno())]
            return subprocess.Popen(command, pass_fds=[listener.fileno()])

        process = start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        try:
            with McpServers(
                McpServer("web", url=url, headers={"X-Key": "secret"}, connect_timeout=60)
            ) as servers:
                assert len(servers.catalog) == 10
                assert text(servers, "echo", text="header") == "secret"
                call(servers, "grow")
                eventually(lambda: "translate" in servers.catalog)
                with pytest.raises(ToolError, match="closed the connection"):
                    call(servers, "die")
                process.wait()
                process = start()
                assert text(servers, "echo", text="back") == "back"
        finally:
            process.kill()
            process.wait()


def test_an_older_http_server_that_forgets_its_session_runs_the_call_once():
    session, called = ["first"], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            known = self.headers.get("Mcp-Session-Id", session[0]) == session[0]
            called.extend([session[0]] * (known and message["method"] == "tools/call"))
            self.send_response(404 if not known else 200 if "id" in message else 202)
            if known and "id" in message:
                self.send_header("Content-Type", "application/json")
            if message["method"] == "initialize":
                self.send_header("Mcp-Session-Id", session[0])
            self.end_headers()
            self.wfile.write(
                json.dumps(answer(message)).encode() if known and "id" in message else b""
            )

        def do_GET(self):
            self.send_error(405)

        do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with McpServers(
            McpServer("web", url=f"http://127.0.0.1:{server.server_port}/mcp")
        ) as servers:
            assert text(servers, "echo", text="a") == "a"
            session[0] = "second"
            assert text(servers, "echo", text="b") == "b"
        server.shutdown()
    assert called == ["first", "second"]
