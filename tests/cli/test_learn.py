import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
from tests.topics import exchange

FILE = Path("toolsift.examples.jsonl")
ODD = "zorblat the quux"


def test_add_use_list_remove(cli):
    assert (
        "Added 2 examples"
        in cli("learn", "tools.json", "-t", "get_tattoo", "-q", ODD, "-q", "纹身").out
    )
    assert "It had 1 already" in cli("learn", "tools.json", "-t", "get_tattoo", "-q", ODD).out
    taught = cli("select", "tools.json", ODD, "--json")
    assert "get_tattoo" in [tool["name"] for tool in taught.json["tools"]]
    assert taught.err == f"Using 2 examples from {FILE}.\n"
    assert cli("select", "tools.json", ODD, "--json", "--no-examples").json != taught.json
    assert [each["query"] for each in cli("learn", "--list", "--json").json] == [ODD, "纹身"]
    assert cli("learn", "--remove", "-q", ODD).out == "Removed 1 example.\n"
    assert cli("learn", "--remove", "-t", "get_tattoo").out == "Removed 1 example.\n"
    assert cli("learn", "--list", "--json").json == []
    assert cli("select", "tools.json", ODD).status == 0


def test_from_a_spreadsheet(cli):
    Path("new.csv").write_text("问题,工具\n明天下雨吗,get_weather\n", "gbk")
    assert "--encoding gbk" in cli("learn", "tools.json", "--from", "new.csv").err
    assert cli("learn", "tools.json", "--from", "new.csv", "--encoding", "gbk", "--json").json == {
        "added": 1
    }
    assert json.loads(FILE.read_text("utf-8")) == {
        "query": "明天下雨吗",
        "expected": ["get_weather"],
        "source": "tools",
        "origin": "new.csv",
        **dict.fromkeys(("id", "time", "batch"), ANY),
    }


def test_each_alternative_of_a_case_learns_it(cli):
    Path("new.csv").write_text(
        "query,expected,any_of\nride,get_taxi|get_subway,\nfood,,get_pizza\n"
    )
    cli("learn", "tools.json", "--from", "new.csv")
    assert [each["expected"] for each in cli("learn", "--list", "--json").json] == [
        ["get_taxi"],
        ["get_subway"],
        ["get_pizza"],
    ]


def test_other_lines_are_kept_as_they_were(cli):
    own = '{"expected": "get_pizza",   "query": "hungry", "note": "keep"}\n'
    FILE.write_text(own + '{"query": "x", "expected": ["elsewhere"], "source": "other"}\n')
    before = FILE.read_text()
    cli("learn", "tools.json", "-t", "get_taxi", "-q", "a ride")
    cli("learn", "--remove", "-t", "get_taxi")
    assert FILE.read_text() == before
    assert cli("select", "tools.json", "hi").err == f"Using 1 example from {FILE}.\n"


def test_examples_of_a_renamed_tool_are_reported(cli):
    FILE.write_text('{"query": "x", "expected": ["get_rain"], "source": "tools"}\n')
    assert "no single tool is tools/get_rain" in cli("select", "tools.json", "hi").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tools.json", "-t", "get_wether", "-q", "rain"], "Did you mean 'get_weather'"),
        (["tools.json", "-t", "get_weather", "-q", " "], "empty"),
        (["tools.json", "-t", "get_weather"], "Give the tools and an example"),
        (
            ["tools.json", "-t", "get_weather", "-q", "rain", "--examples", "tools.json"],
            "must end in .jsonl",
        ),
        (["--remove"], "Say what to remove"),
        (["--remove", "-q", "absent"], "has no such example"),
    ],
)
def test_bad_input_changes_nothing(cli, arguments, message):
    FILE.write_text(before := '{"query": "hungry", "expected": ["get_pizza"]}\n')
    result = cli("learn", *arguments)
    assert (result.status, FILE.read_text()) == (2, before)
    assert message in result.err


def test_a_damaged_file_is_left_alone(cli):
    FILE.write_text(before := '{"query": "hungry", "expected": ["get_pizza"]}\n{"query": ')
    assert "line 2" in cli("learn", "tools.json", "-t", "get_taxi", "-q", "a ride").err
    assert FILE.read_text() == before


def test_concurrent_writers_lose_nothing(cli):
    code = (
        "import sys; from toolsift import Example; from toolsift.eval import ExampleFile\n"
        "print(flush=True); input()\n"
        "for n in range(15):\n"
        f"    ExampleFile('{FILE}').add([Example(f'{{sys.argv[1]}} {{n}}', 'get_taxi')])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", code, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    assert [writer.communicate() and writer.returncode for writer in writers] == [0, 0, 0]
    assert len({each["query"] for each in cli("learn", "--list", "--json").json}) == 45


def write_runs(count, name="runs.jsonl"):
    """Runs in which three tools follow that nothing in the request points to."""
    lines = []
    for number in range(count):
        messages = [{"role": "user", "content": f"Look up the taxi number {number}"}]
        for topic in ("taxi", "violin", "origami", "firewall"):
            messages += exchange(f"get_{topic}")
        lines.append(json.dumps({"id": f"r{number}", "messages": messages}))
    Path(name).write_text("\n".join(lines))


def test_a_folder_that_was_learned_in_still_selects(cli):
    Path("cases.jsonl").unlink()
    assert cli("learn", ".", "-t", "get_tattoo", "-q", ODD).status == 0
    assert cli("select", ".", ODD, "--json").json["tools"][0]["name"] == "get_tattoo"


def test_runs_are_added_used_listed_and_undone(cli):
    write_runs(3)
    cli("learn", "tools.json", "-t", "get_tattoo", "-q", ODD)
    before = FILE.read_text()
    assert "Added 3 runs" in cli("learn", "tools.json", "--from", "runs.jsonl").out
    assert "It had 3 already" in cli("learn", "tools.json", "--from", "runs.jsonl").out
    assert cli("select", "tools.json", "hi").err == f"Using 1 example and 3 runs from {FILE}.\n"
    listed = cli("learn", "--list", "--json").json
    assert [each["origin"] for each in listed] == ["command line", *["runs.jsonl"] * 3]
    assert "4 calls" in cli("learn", "--list").out
    assert cli("learn", "--remove", "--id", "r1").out == "Removed 1 run.\n"
    first, second = cli("learn", "--batches", "--json").json
    assert (first["examples"], second["runs"]) == (1, 2)
    assert cli("learn", "--undo").out.startswith(f"Removed 2 runs: batch {second['id']}")
    assert FILE.read_text() == before
    assert cli("learn", "--undo", "--batch", first["id"]).status == 0
    assert "no such batch" in cli("learn", "--undo").err


def test_a_verdict_keeps_only_what_helps(cli):
    write_runs(20)
    proving = ("learn", "tools.json", "--from", "runs.jsonl", "--prove")
    useless = cli(*proving, "--allow", "get_taxi")
    assert (useless.status, FILE.exists()) == (1, False)
    assert "Nothing was added" in useless.out
    assert f"helped on 10 later runs. Added 10 runs to {FILE}." in cli(*proving).out
    assert cli("eval", "tools.json", "runs.jsonl", "--json").json["seen"] == 10
