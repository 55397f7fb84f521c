"""The pages whose examples need a model. Each runs as a script, against the scripted provider."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.provider import Reply, call, results, tool_names

ROOT = Path(__file__).parents[2]
PETS = """
openapi: 3.0.3
info: {title: Pets, version: "1"}
paths:
  /pets:
    get:
      operationId: list_pets
      parameters: [{name: api_key, in: query, schema: {type: string}}]
"""
CALLS = {
    "get_weather": {"city": "Oslo"},
    "get_current_time": {"timezone": "Asia/Shanghai"},
    "search_wiki": {"query": "runbook"},
}


def model(request):
    name = next((name for name in tool_names(request) if name in CALLS), None)
    return Reply(calls=[call(name, **CALLS[name])]) if name and not results(request) else "Done."


@pytest.mark.parametrize(
    ("page", "heard"),
    [("agent", "Sunny in Oslo."), ("running-tools", "+08:00"), ("integrations", "in the handbook")],
)
def test_the_examples_run(provider, tmp_path, page, heard):
    provider.default = model
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    (tmp_path / "page.py").write_text(
        "\n".join(re.findall(r"```python notest\n(.*?)```", text, re.DOTALL)), "utf-8"
    )
    shutil.copytree(ROOT / "catalog", tmp_path / "catalog")
    (tmp_path / "openapi.yaml").write_text(PETS, "utf-8")
    settings = {"OPENAI_BASE_URL": provider.url, "ANTHROPIC_BASE_URL": provider.origin}
    settings |= {
        "OPENAI_API_KEY": "test",
        "ANTHROPIC_API_KEY": "test",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=os.environ | settings, check=True)
    assert any(heard in str(results(request)) for request in provider.requests)
    assert all(len(tool_names(request)) <= 24 for request in provider.requests)
