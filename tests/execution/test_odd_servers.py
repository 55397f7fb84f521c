"""MCP servers that are busy or slightly wrong, and tools that are turned off."""

import asyncio
import copy
import json
import pickle
import sys
import threading
from pathlib import Path

import pytest

from toolsift import Tool
from toolsift.agent import McpError, McpServer, McpServers, ToolError, is_read_only

SCRIPT = str(Path(__file__).with_name("odd_server.py"))
DONE = {"content": [{"type": "text", "text": "done"}]}


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


def serving(pages, **options):
    arguments = [SCRIPT, json.dumps(pages)]
    return McpServers(McpServer("odd", command=sys.executable, args=arguments, **options))


def listing(*tools, **options):
    return serving({"first": {"tools": tools}}, **options)


def run(servers, name, **arguments):
    return asyncio.run(servers.catalog[name].handler(**arguments))


def test_one_flawed_tool_does_not_cost_the_others(caplog):
    flawed = [
        tool("empty", inputSchema={}, description="Takes nothing."),
        {"name": "bare"},
        tool("typed", inputSchema={"city": "string"}, outputSchema={"type": "array"}, icons=3),
        tool("hinted", annotations={"destructiveHint": "true"}, description=None),
        tool("needy", _meta={"toolsift": {"requires": ["good", "absent"]}}),
        tool("good", description="A second one of this name."),
        tool(" "),
        {"description": "Nameless"},
    ]
    with listing(tool("good"), *flawed) as servers:
        catalog = servers.catalog
        assert catalog.names == ("good", "empty", "bare", "typed", "hinted", "needy")
        assert catalog["empty"].description == "Takes nothing."
        assert catalog["typed"].parameters["properties"] == {"city": {"type": "string"}}
        assert catalog["hinted"].annotations == {"destructiveHint": True}
        assert catalog["needy"].requires == ("good",)
        assert run(servers, "empty", result=DONE) == "done"
    assert "Nameless" in caplog.text


FIRST = {"tools": [tool("a")], "nextCursor": "2"}
LAST = {"tools": [tool("b")], "nextCursor": ""}


@pytest.mark.parametrize("after_the_end", [None, FIRST, LAST, {"tools": [], "nextCursor": ""}])
def test_a_list_that_ends_with_an_empty_cursor(after_the_end):
    with serving({"first": FIRST, "2": LAST, "": after_the_end}) as servers:
        assert servers.catalog.names == ("a", "b")


def test_a_flawed_result_still_reaches_the_model():
    with listing(tool("a")) as servers:
        assert run(servers, "a", result={"content": [], "structuredContent": [1, 2]}) == "[1, 2]"
        assert run(servers, "a", result={"structuredContent": {"n": 1}}) == {"n": 1}
        assert run(servers, "a", result={"content": "done"}) == "done"
        with pytest.raises(ToolError, match="refused"):
            run(servers, "a", result={"content": ["refused"], "isError": True})


def test_a_long_call_outlasts_the_deadline_of_a_listing(tmp_path, monkeypatch):
    monkeypatch.setattr("toolsift.execution.mcp._link._POLL_SECONDS", 0.05)
    finished = tmp_path / "finished"
    with listing(tool("a"), connect_timeout=2) as servers:
        threading.Timer(5, finished.touch).start()
        assert run(servers, "a", result=DONE, wait_for=str(finished)) == "done"
        assert servers.problems == {}


def test_a_tool_that_is_turned_off_is_neither_listed_nor_called():
    tools = [tool("read"), tool("Wipe"), tool("other")]
    with listing(*tools, include_tools=["read", "Wipe"], exclude_tools=["wipe"]) as servers:
        assert servers.catalog.names == ("read",)
        with pytest.raises(ToolError, match="turned off"):
            asyncio.run(servers.call(Tool(name="Wipe", source="odd"), {"result": DONE}))


def test_a_trusted_hint_does_not_outweigh_a_destructive_name():
    hint = {"readOnlyHint": True}
    tools = [tool("get_file", annotations=hint), tool("delete_file", annotations=hint)]
    with listing(*tools, trusted=True) as servers:
        assert [each.name for each in servers.catalog if is_read_only(each)] == ["get_file"]


def test_a_copy_of_live_tools_shares_their_connection():
    with listing(tool("a")) as servers:
        assert asyncio.run(copy.deepcopy(servers.catalog)["a"].handler(result=DONE)) == "done"
        with pytest.raises(McpError, match="cannot be pickled"):
            pickle.dumps(servers.catalog)
