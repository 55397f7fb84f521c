"""Nothing destructive runs unasked, in the loop or in `toolsift chat`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tests.provider import Reply, call, results

from toolsift import Agent, Router
from toolsift.agent import OpenApi, is_read_only

GETS = {
    "/conversations.list": "conversations_list",
    "/apps.uninstall": "apps_uninstall",
    "/pods/web/exec": "connectCoreV1GetNamespacedPodExec",
    "/views.frob": "views_frob",
}
API = {
    "openapi": "3.0.0",
    "paths": {path: {"get": {"operationId": name}} for path, name in GETS.items()},
}
# Imports of the `serve` extra fail, as they do where it is not installed.
WITHOUT_THE_SERVER = """
import sys
for name in ("fastapi", "aiohttp", "msgspec", "prometheus_client", "psycopg", "sqlalchemy"):
    sys.modules[name] = None
from toolsift.cli import main
main(sys.argv[1:])
"""


def errors(provider, tools, names, **options):
    provider.script(Reply(calls=[call(name) for name in names]), "Done.")
    result = Agent(Router(tools), client=provider.client(), model="m", **options).run("Go on")
    return [outcome.error for outcome in result.outcomes]


def test_get_alone_does_not_let_a_call_run(provider, recorder):
    catalog = OpenApi(recorder.url).bind(API)
    assert errors(provider, catalog, GETS.values()) == ["", *["needs_approval"] * 3]
    assert [request.target for request in recorder.seen] == ["/conversations.list"]


def test_safe_methods_is_the_users_word_but_not_for_what_destroys(recorder):
    catalog = OpenApi(recorder.url, safe_methods=["get"]).bind(API)
    assert [tool.name for tool in catalog if not is_read_only(tool)] == ["apps_uninstall"]
    assert not any(map(is_read_only, OpenApi(recorder.url, safe_methods=()).bind(API)))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, "needs_approval"),
        ({"auto_approve": "is:destructive"}, ""),
        ({"approve": lambda _: True}, ""),
    ],
)
def test_a_destructive_tool_with_a_python_handler_needs_approval(provider, options, error):
    ran = []

    def delete_notes():
        """Delete every note."""
        ran.append("delete_notes")

    def add_note():
        """Add a note."""

    tidy = {"name": "tidy", "parameters": {}, "annotations": {"destructiveHint": True}}
    handlers = {"tidy": lambda: ran.append("tidy")}
    names = ["tidy", "delete_notes", "add_note"]
    found = errors(provider, [tidy, delete_notes, add_note], names, handlers=handlers, **options)
    assert found == [error, error, ""]
    assert sorted(ran) == ([] if error else ["delete_notes", "tidy"])


def test_chat_asks_before_a_get_that_acts_and_needs_no_server_extra(provider, recorder, tmp_path):
    fixture = str(Path(__file__).with_name("mcp_fixture.py"))
    server = {"command": sys.executable, "args": [fixture, "legacy"], "disabledTools": ["die"]}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"old": server}}))
    (tmp_path / "api.json").write_text(json.dumps(API))
    calls = [call("apps_uninstall"), call("echo", text="hi"), call("die")]
    provider.script(Reply(calls=calls), "Done.")

    arguments = ["chat", "api.json", "--openapi-url", recorder.url, "--mcp-config", "mcp.json"]
    arguments += ["--trust", "old", "--model", "m", "--base-url", provider.url]
    ended = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_SERVER, *arguments],
        input="go\nn\n",
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "OPENAI_API_KEY": "none"},
    )
    assert (ended.returncode, ended.stdout) == (0, "Done.\n"), ended.stderr
    assert "apps_uninstall may change something. Run it?" in ended.stderr
    declined, echoed, disabled = results(provider.requests[1])
    assert (json.loads(declined)["error"], echoed, recorder.seen) == ("declined", "hi", [])
    assert json.loads(disabled)["error"] == "unknown_tool"
