"""Each recipe of docs/recipes.md, as it stands. `.ci/compatibility recipes` runs this."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tests.provider import Reply, call, results, tool_names
from tests.serve.support import as_process, url_of
from tests.topics import TOPICS

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
PROXY_ON_THE_PAGE = "http://localhost:8765"
# More tools than Chat Completions takes, so the provider refuses a request that was not trimmed.
NAMES = [f"{verb}_{topic}" for verb in ("get", "rate", "draw") for topic in TOPICS]
MY_TOOLS = """
def make(name):
    def function(text: str) -> str:
        return f"{name} ran on {text}"

    function.__name__ = name
    function.__doc__ = name.replace("_", " the ")
    return function


functions = [make(name) for name in NAMES]
"""
# These keep the frameworks from calling home.
OFFLINE = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def definition(name):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    function = {"name": name, "description": name.replace("_", " the "), "parameters": schema}
    return {"type": "function", "function": function}


def recipe(heading):
    return re.search(rf"(?s)## {heading}\n.*?```[a-z ]+\n(.*?)```", PAGE)[1]


@pytest.fixture
def run(provider, tmp_path):
    """Runs a command beside the user's tools, and returns what it prints."""
    (tmp_path / "tools.json").write_text(json.dumps([definition(name) for name in NAMES]))
    (tmp_path / "my_tools.py").write_text(f"NAMES = {NAMES}\n{MY_TOOLS}")
    provider.script(
        Reply(calls=[call("search_tools", query="draw_violin")]),
        Reply(calls=[call("draw_violin", text="Oslo")]),
    )
    provider.default = "It is cold."
    settings = {"OPENAI_API_KEY": "test", "OPENAI_BASE_URL": provider.url}
    settings |= {"OPENAI_API_BASE": provider.url, "XDG_DATA_HOME": str(tmp_path)}

    def run(*command):
        environment = os.environ | OFFLINE | settings
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run


@pytest.fixture
def proxy(provider, tmp_path):
    with as_process(tmp_path, "--upstream", provider.url) as client:
        yield url_of(client)


def check_recovery(provider):
    first, second, *_ = provider.requests
    assert {"search_tools", "get_weather"} <= set(tool_names(first))
    assert len(tool_names(first)) < 30
    assert "draw_violin" not in tool_names(first)
    assert "draw_violin" in tool_names(second)


def check_agent(provider, printed):
    check_recovery(provider)
    [result] = results(provider.requests[2])
    assert "draw_violin ran on Oslo" in result
    assert "It is cold." in printed


def test_typescript(provider, run, proxy, tmp_path):
    (tmp_path / "node_modules").symlink_to(os.environ["NODE_MODULES"])
    (tmp_path / "recipe.mts").write_text(recipe("TypeScript").replace(PROXY_ON_THE_PAGE, proxy))
    options = ["--strict", "--module", "nodenext", "--types", "node", "--skipLibCheck"]
    run("node_modules/.bin/tsc", *options, "recipe.mts")
    [called] = json.loads(run("node", "recipe.mjs"))
    check_recovery(provider)
    assert called["function"]["name"] == "draw_violin"
    assert json.loads(called["function"]["arguments"]) == {"text": "Oslo"}


def test_litellm(provider, run):
    printed = run(sys.executable, "-c", recipe("LiteLLM"))
    check_recovery(provider)
    assert "draw_violin" in printed
    assert "search_tools" not in printed


def test_llamaindex(provider, run):
    check_agent(provider, run(sys.executable, "-c", recipe("LlamaIndex")))


def test_crewai(provider, run, proxy):
    code = recipe("CrewAI").replace(PROXY_ON_THE_PAGE, proxy)
    check_agent(provider, run(sys.executable, "-c", code))
