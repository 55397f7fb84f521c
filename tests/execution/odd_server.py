"""An MCP server on stdio that answers one request at a time, from a script given as JSON.

`pages` has the answer to tools/list for each cursor, and "first" for none. A call returns its
`result` argument, once the file named by its `wait_for` argument exists.
"""

import json
import sys
import time
from pathlib import Path


def answer(method, params, pages):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "odd", "version": "1"}}
        return {"protocolVersion": "2025-11-25", **about}
    if method == "tools/list":
        return pages.get(params.get("cursor", "first"))
    if method == "tools/call":
        arguments = params["arguments"]
        while not Path(arguments.get("wait_for", ".")).exists():
            time.sleep(0.02)
        return arguments["result"]
    return None


def main():
    pages = json.loads(sys.argv[1])
    for message in map(json.loads, sys.stdin):
        if "id" not in message:
            continue
        result = answer(message["method"], message.get("params") or {}, pages)
        reply = {"result": result}
        if result is None:
            reply = {"error": {"code": -32601, "message": "Not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
