import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from tests.topics import TOPICS, definitions

from toolsift.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with tools.json, and twelve easy cases in cases.jsonl."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("toolsift.eval._model.cache_folder", lambda: tmp_path / "cache")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    Path("tools.json").write_text(json.dumps(definitions()))
    cases = [
        {"query": f"Look up the {topic}", "expected": [f"get_{topic}"], "tags": ["easy"]}
        for topic in TOPICS[:12]
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Result(stopped.value.code, *capsys.readouterr())

    return run
