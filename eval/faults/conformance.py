"""Check the MCP gateway with the official conformance suite, in front of the server "everything".

    npm install --prefix /tmp/mcp @modelcontextprotocol/conformance@0.2.0-alpha.12 \\
        @modelcontextprotocol/server-everything@2026.8.31
    PATH=/tmp/mcp/node_modules/.bin:$PATH python -m eval.faults.conformance

It needs Node 22, and exits with 1 if a check fails. The suite's other scenarios call tools of fixed
names, or need prompts, resources or sessions. In their place, results through the gateway are
compared with the server's own.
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


def run_scenario(url, version, scenario):
    """The suite's record of each check."""
    checks = []
    with tempfile.TemporaryDirectory() as folder:
        command = ["conformance", "server", "--url", url, "--scenario", scenario]
        command += ["--spec-version", version, "--output-dir", folder]
        subprocess.run(command, capture_output=True, timeout=120)
        for path in Path(folder).rglob("checks.json"):
            checks += json.loads(path.read_text())
    return checks


def failures(url, version, scenario):
    passed = 0
    not_applicable = 0
    failed = []
    for check in run_scenario(url, version, scenario):
        if check["status"] == "SUCCESS":
            passed += 1
        elif check["status"] != "FAILURE":
            continue
        elif check.get("errorMessage", "").startswith(NOT_APPLICABLE):
            not_applicable += 1
        else:
            failed.append(check["id"])
    print(
        f"{version} {scenario}: {passed} passed, {not_applicable} not applicable, "
        f"{len(failed)} failed"
    )
    if not passed:
        # The suite did not run at all.
        return [scenario]
    return failed


def payload(result):
    return (result.content, result.structured_content, result.is_error)


async def differences(url):
    differing = []
    async with (
        Client(url) as gateway,
        Client(StdioServerParameters(command="mcp-server-everything")) as direct,
    ):
        for name, arguments in CALLS.items():
            own = await direct.call_tool(name, arguments)
            passed = await gateway.call_tool("call_tool", {"name": name, "arguments": arguments})
            if payload(own) != payload(passed):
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
                for scenario in scenarios:
                    failed += failures(url, version, scenario)
    if failed:
        return f"Failed: {', '.join(failed)}"
    return 0


if __name__ == "__main__":
    sys.exit(main())
