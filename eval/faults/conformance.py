"""Check the MCP gateway with the official conformance suite, in front of the reference server "everything".

    npm install --prefix /tmp/mcp @modelcontextprotocol/conformance@0.2.0-alpha.12 \\
        @modelcontextprotocol/server-everything@2026.8.31
    PATH=/tmp/mcp/node_modules/.bin:$PATH python -m eval.faults.conformance

It needs Node 22, and exits with 1 if a check fails. The suite's other scenarios call tools of fixed names, or need
prompts, resources or sessions. In their place, results through the gateway are compared with the server's own.
"""

import asyncio
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from eval.speed.load import server
from mcp import Client, StdioServerParameters

SCENARIOS = {
    "2026-07-28": [
        "tools-list",
        "dns-rebinding-protection",
        "http-header-validation",
        "server-stateless",
        "caching",
    ],
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
}
NOT_APPLICABLE = (
    "Not testable: server does not list the diagnostic tool",
    "prompts/list ",
    "resources/",
)
CALLS = {
    "echo": {"message": "北京"},
    "get-tiny-image": {},
    "get-structured-content": {"location": "Chicago"},
    "get-annotated-message": {"messageType": "error", "includeImage": True},
    "get-resource-links": {"count": 2},
    "get-resource-reference": {"resourceId": -1},
}


def failures(url, version, scenario):
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "--url",
            url,
            "--scenario",
            scenario,
            "--spec-version",
            version,
            "--output-dir",
            folder,
        ]
        subprocess.run(["conformance", "server", *options], capture_output=True, timeout=120)
        checks = [
            check
            for path in Path(folder).rglob("checks.json")
            for check in json.loads(path.read_text())
        ]
    passed = sum(check["status"] == "SUCCESS" for check in checks)
    failed = [check for check in checks if check["status"] == "FAILURE"]
    real = [
        check["id"]
        for check in failed
        if not check.get("errorMessage", "").startswith(NOT_APPLICABLE)
    ]
    print(
        f"{version} {scenario}: {passed} passed, {len(failed) - len(real)} not applicable, {len(real)} failed"
    )
    return real if passed else [scenario]


async def differences(url):
    differing = []
    async with (
        Client(url) as gateway,
        Client(StdioServerParameters(command="mcp-server-everything")) as direct,
    ):
        for name, arguments in CALLS.items():
            own = await direct.call_tool(name, arguments)
            passed = await gateway.call_tool("call_tool", {"name": name, "arguments": arguments})
            if any(
                getattr(own, part) != getattr(passed, part)
                for part in ("content", "structured_content", "is_error")
            ):
                differing.append(name)
    print(f"{len(CALLS) - len(differing)} of {len(CALLS)} results are the same through the gateway")
    return differing


def main():
    if not (shutil.which("conformance") and shutil.which("mcp-server-everything")):
        return __doc__
    with tempfile.TemporaryDirectory() as folder:
        config = {"mcpServers": {"everything": {"command": "mcp-server-everything"}}}
        Path(folder, "mcp.json").write_text(json.dumps(config))
        with server(folder, "--mcp-config", "mcp.json", "--trust", "everything") as (_, port):
            url = f"http://127.0.0.1:{port}/mcp"
            failed = asyncio.run(differences(url))
            for version, scenarios in SCENARIOS.items():
                failed += [
                    name for scenario in scenarios for name in failures(url, version, scenario)
                ]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
