"""The docs' examples run, their links lead somewhere, and the package imports lightly."""

import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import toolsift

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/*.md", "router/training/*.md")
    for path in sorted(ROOT.glob(pattern))
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python\n" in text])
def test_the_examples_run(page, tmp_path, monkeypatch):
    for folder in ("catalog", "eval/workplace", "eval/runs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL):
        exec(compile(block, page, "exec"), names)
    assert any(getattr(value, "__module__", "").startswith("toolsift") for value in names.values())


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", PAGES[page])
    ):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_public_name_exists():
    assert len(toolsift.__all__) <= 20
    assert [getattr(toolsift, name).__name__ for name in toolsift.__all__] == toolsift.__all__


def test_importing_loads_no_model_server_or_sdk():
    heavy = {"torch", "onnxruntime", "onnx", "openai", "fastapi", "mcp", "huggingface_hub"}
    code = "import sys; from toolsift import Agent, Catalog, Router; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_every_name_on_the_api_page_exists():
    rows = re.findall(r"(?m)^\| `(toolsift[\w.]*)` \| ([^|]*) \|", PAGES["docs/api.md"])
    assert len(rows) > 20
    for module, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert hasattr(import_module(module), name), f"{module}.{name}"


def test_every_file_on_the_architecture_page_exists():
    paths = re.findall(r"`(\w+/[\w/]*\.py)`", PAGES["docs/architecture.md"])
    assert len(paths) > 20
    for path in paths:
        assert (ROOT / "router/toolsift" / path).exists() or (ROOT / path).exists(), path
