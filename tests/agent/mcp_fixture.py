"""An MCP server that misbehaves on request.

Run `mcp_fixture.py legacy` on stdio, or `mcp_fixture.py http FD`.
"""

import json
import os
import subprocess
import sys
import time

NAMES = ["echo", "pid", "hang", "freeze", "die", "grow", "shrink", "picture", "fail", "spawn"]
PAGE = 4


def page(cursor):
    """The second page's cursor is the empty string."""
    start = 0 if cursor is None else int(cursor or PAGE)
    tools = [
        {
            "name": name,
            "description": f"The {name} tool.",
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            "annotations": {"readOnlyHint": name == "echo"},
        }
        for name in NAMES[start : start + PAGE]
    ]
    return {"tools": tools} | (
        {"nextCursor": str(start + PAGE) if start else ""} if NAMES[start + PAGE :] else {}
    )


def run(name, arguments):
    text = arguments.get("text", "")
    if name == "die":
        os._exit(1)
    elif name == "freeze":
        time.sleep(600)
    elif name == "grow":
        NAMES.append("translate")
    elif name == "shrink":
        NAMES.remove("picture")
    elif name == "pid":
        text = str(os.getpid())
    elif name == "spawn":
        text = str(subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL).pid)
    elif name == "picture":
        image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
        return {"content": [image], "structuredContent": {"width": 1}}
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


def answer(message):
    """Revision 2025-11-25, without the SDK, which makes it quick to start."""
    method, params = message.get("method"), message.get("params") or {}
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        about = {
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "x", "version": "1"},
        }
        return reply | {"result": {"protocolVersion": "2025-11-25", **about}}
    if method == "tools/list":
        return reply | {"result": page(params.get("cursor"))}
    if method == "tools/call":
        return reply | {"result": run(params["name"], params.get("arguments") or {})}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


def legacy():
    for message in map(json.loads, sys.stdin):
        name = (message.get("params") or {}).get("name")
        if "id" in message and name != "hang":
            print(json.dumps(answer(message)), flush=True)
        if name in ("grow", "shrink"):
            print(
                json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}),
                flush=True,
            )


def modern():
    import mcp_types
    from mcp.server import Server
    from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

    bus = InMemorySubscriptionBus()

    async def list_tools(_, params):
        return mcp_types.ListToolsResult.model_validate(page(params and params.cursor))

    async def call_tool(context, params):
        arguments = params.arguments or {}
        if arguments.get("text") == "header":
            arguments = {"text": context.request.headers["x-key"]}
        result = run(params.name, arguments)
        if params.name in ("grow", "shrink"):
            await bus.publish(ToolsListChanged())
        return mcp_types.CallToolResult.model_validate(result)

    return Server(
        "x",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(bus),
    )


if __name__ == "__main__" and sys.argv[1] == "legacy":
    legacy()
elif __name__ == "__main__":
    import uvicorn

    uvicorn.run(modern().streamable_http_app(), fd=int(sys.argv[2]), log_level="critical")
