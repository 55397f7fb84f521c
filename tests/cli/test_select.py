import json
import subprocess
import sys
from pathlib import Path

import pytest
from tests.topics import conversation, definitions

from toolsift import Router

ASK = "Look up the weather"


def names(result):
    return [tool["name"] for tool in result.json["tools"]]


def test_help_loads_nothing_heavy():
    code = (
        "import sys, toolsift.cli as cli\n"
        "try: cli.main(['eval', '--help'])\n"
        "except SystemExit:\n"
        "    print(sorted({'numpy', 'openai', 'onnxruntime', 'torch'} & set(sys.modules)))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "--html" in printed
    assert printed.endswith("[]\n")


def test_json_is_the_library_selection(cli):
    assert (
        cli("select", "tools.json", ASK, "--json").json
        == Router("tools.json").select(ASK).to_dict()
    )


def test_table(cli):
    lines = cli("select", "tools.json", ASK, "-k", 2).out.splitlines()
    assert lines[0].split() == ["#", "Tool", "Score", "Why"]
    assert lines[1].split()[:2] == ["1", "get_weather"]
    assert lines[3].startswith("2 of 50 tools: about ")


def test_provider_array(cli):
    assert cli("select", "tools.json", ASK, "-k", 1, "--format", "openai").json == definitions()[:1]
    (tool,) = cli("select", "tools.json", ASK, "-k", 1, "--format", "anthropic", "--strict").json
    assert (tool["name"], tool["strict"]) == ("get_weather", True)


def test_options(cli):
    found = names(
        cli(
            "select", "tools.json", ASK, "--json", "--deny", "get_weather", "--always", "get_violin"
        )
    )
    assert "get_violin" in found
    assert "get_weather" not in found
    assert set(names(cli("select", "tools.json", ASK, "--json", "--allow", "get_pi*"))) == {
        "get_pizza"
    }
    assert 0 < cli("select", "tools.json", ASK, "--json", "--budget", 80).json["tokens"] <= 80


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_conversation_from_a_file_or_stdin(cli, encoding):
    messages = conversation(["guitar", "volcano"])[:-3]
    expected = Router("tools.json").select(messages).names
    Path("talk.json").write_text(json.dumps({"model": "m", "messages": messages}), encoding)
    piped = json.dumps(messages).encode(encoding)
    assert names(cli("select", "tools.json", "--messages", "talk.json", "--json")) == expected
    assert names(cli("select", "tools.json", "--messages", "-", "--json", stdin=piped)) == expected
    assert names(cli("select", "tools.json", "-", "--json", stdin=piped)) == expected


def test_a_long_paste_is_a_request(cli):
    paste = "The minutes were read and approved. " * 1400 + "Look up the volcano for me."
    assert "get_volcano" in names(cli("select", "tools.json", paste, "--json"))
    assert "get_volcano" in names(cli("select", "tools.json", "-", "--json", stdin=paste.encode()))


def test_the_load_report_goes_to_stderr(cli):
    Path("messy.json").write_text(
        json.dumps([{"name": f"tool_{n}", "description": "Weather."} for n in range(5)])
    )
    brief, full = (
        cli("select", "messy.json", ASK, "--json", *extra) for extra in ([], ["--report"])
    )
    assert len(brief.json["tools"]) == 5
    assert (brief.err.count("Note:"), full.err.count("Note:")) == (3, 5)
    assert "2 more notes" in brief.err


def test_names_stay_text(cli):
    Path("odd.json").write_text(
        json.dumps([{"name": "[red]x\x1b[2J\u202e", "description": "a", "parameters": {}}])
    )
    assert "[red]x\\u001b[2J\\u202e" in cli("select", "odd.json", ASK).out
    assert names(cli("select", "odd.json", ASK, "--json")) == ["[red]x\x1b[2J\u202e"]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ('[{"name": "a",]', ["bad.json", ASK], "bad.json, line 1, column 15: invalid JSON"),
        ("", ["bad.json", ASK], "bad.json is empty"),
        ('[{"description": "a"}]', ["bad.json", ASK], "bad.json, at [0]: this has no name"),
        ('[{"name": "a", "parameters": false}]', ["bad.json", ASK], "is false"),
        ("", ["absent.json", ASK], "Cannot read absent.json"),
        ("", ["tools.json", " "], "The request is empty"),
        ("", ["tools.json"], "Give the tools and then the request"),
        ("", ["tools.json", "bad.json"], "Give the tools and then the request"),
        ("", ["tools.json", "look", "up", "weather"], "put the request in quotes"),
        ("", ["tools.json", ASK, "-k", 0], "k must be a whole number"),
        ("", ["tools.json", ASK, "--deny", "get_wether"], "Did you mean 'get_weather'"),
        ("", ["tools.json", ASK, "--budget", 1], "No tool fits"),
        ("", ["tools.json", ASK, "--strict"], "need --format"),
        ("", ["tools.json", ASK, "--examples", "absent.jsonl"], "Cannot read absent.jsonl"),
        ("{", ["tools.json", "--messages", "bad.json"], "bad.json is not valid JSON"),
        ("[1]", ["tools.json", "--messages", "bad.json"], "bad.json holds no conversation"),
    ],
)
def test_bad_input(cli, content, arguments, message):
    Path("bad.json").write_text(content)
    result = cli("select", *arguments)
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("Error: ")
    assert message in result.err


def test_no_network_and_no_model(cli, tmp_path, monkeypatch):
    for name, value in {
        "HF_HUB_OFFLINE": 1,
        "HF_HUB_CACHE": tmp_path,
        "TOOLSIFT_CACHE": tmp_path,
        "TOOLSIFT_MODELS": "",
    }.items():
        monkeypatch.setenv(name, str(value))
    done = subprocess.run(
        [sys.executable, "-m", "toolsift.cli", "select", "tools.json", ASK],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "is not cached and could not be downloaded" in done.stderr
    assert "Traceback" not in done.stderr
