import io
import json
import runpy
import sys
from pathlib import Path

import pytest
from tests.provider import Reply, call, failure, results

from toolsift.cli import main

FUNCTIONS = '''
from os.path import join

def shout(text: str) -> str:
    """Say it loudly."""
    return text.upper() + "\\x1b[2J"
'''


@pytest.fixture
def chat(provider, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    Path("mine.py").write_text(FUNCTIONS)

    def run(typed, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main(["chat", "--model", "m", "--base-url", provider.url, *arguments])
        return ended.value.code, *capsys.readouterr()

    return run


def test_it_shows_asks_remembers_and_records(provider, chat):
    provider.script(
        Reply(calls=[call("shout", text="a"), call("shout", text="b")]), "Loud\x1b[2J.", "Bye."
    )
    code, out, err = chat("be loud\ny\n\n\nthanks\n", "--functions", "mine.py", "--record")
    assert (code, out) == (0, "Loud\\u001b[2J.\nBye.\n")
    assert (
        '[selected] shout\n[call] shout {"text": "a"}\n'
        "shout may change something. Run it? [y/N] y\n" in err
    )
    assert "[result] shout: A\\u001b[2J\n[declined] shout" in err
    assert len(provider.requests[2]["messages"]) == 6
    recorded = json.loads(Path("toolsift.examples.jsonl").read_text())
    assert (recorded["query"], recorded["expected"]) == ("be loud", ["shout"])


def test_only_a_trusted_read_runs_unasked(provider, chat):
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("mcp_fixture.py")), "legacy"],
    }
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"old": server}}))
    provider.script(Reply(calls=[call("echo", text="hi"), call("die")]), "Done.")
    code, _, err = chat("go\n", "--mcp-config", "mcp.json", "--trust", "old")
    told = results(provider.requests[1])
    assert (code, told[0], json.loads(told[1])["error"], err.count("Run it?")) == (
        0,
        "hi",
        "declined",
        1,
    )
    assert not Path("toolsift.examples.jsonl").exists()


def test_a_providers_error_fails_a_piped_chat(provider, chat):
    provider.script(failure(401, "Wrong key."))
    code, _, err = chat("go\n", "--functions", "mine.py")
    assert code == 2
    assert "Wrong key." in err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Give some tools"),
        (["--functions", "none.py"], "cannot be run"),
        (["--functions", "mine.py", "--header", "a=b"], "need --openapi-url"),
        (
            [
                "--functions",
                "mine.py",
                "--openapi-url",
                "http://127.0.0.1",
                "--header",
                "Key=hunter2",
            ],
            "NAME=VARIABLE",
        ),
    ],
)
def test_wrong_arguments(chat, arguments, said):
    code, _, err = chat("", *arguments)
    assert code == 2
    assert said in err
    assert "hunter2" not in err


def test_the_example_that_needs_no_key(capsys):
    result = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "weather.py"))[
        "result"
    ]
    assert [outcome.error for outcome in result.outcomes] == ["", "invalid_arguments", ""]
    assert result.text == "北京晴，3°C；上海小雨，11°C。"
    assert "get_temperature" in capsys.readouterr().out.splitlines()[1]
