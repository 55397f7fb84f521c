import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main
from tests.provider import Reply, call
from tests.topics import TOPICS, conversation

from toolsift.cli import app

ROOT = Path(__file__).parents[2]
SUITE = ("tools.json", "cases.jsonl")


def test_json(cli):
    found = cli("eval", *SUITE, "--json").json
    assert [found["recall"][k] for k in ("1", "5", "10")] == [1, 1, 1]
    assert found["cases"] == found["tags"]["easy"]["cases"] == 12
    assert found["intervals"]["recall@5"] == pytest.approx([0.7575, 1], abs=1e-4)
    assert 5 <= found["selection"]["tools"] <= 10
    assert found["latency_ms"]["p95"] >= found["latency_ms"]["p50"] > 0


@pytest.mark.parametrize("width", [30, 80])
def test_a_narrow_terminal_loses_no_figure(cli, monkeypatch, width):
    wide = cli("eval", *SUITE).out
    monkeypatch.setattr("toolsift.cli._output._PIPED_WIDTH", width)
    narrow = cli("eval", *SUITE).out
    assert [narrow.count(text) for text in ("100.0", "(76-100)")] == [
        wide.count(text) for text in ("100.0", "(76-100)")
    ]
    assert max(map(len, narrow.splitlines())) <= max(width, 40)


@pytest.mark.parametrize("arguments", [["tools.json"], ["cases.csv", "tools.json"]])
def test_tools_come_before_cases(cli, arguments):
    assert "Name the tools and then the cases" in cli("eval", *arguments).err


def test_the_suite_examples_are_learned_only_on_request(cli):
    Path("examples.jsonl").write_text(
        '{"query": "look up THE weather!", "expected": ["get_weather"]}'
    )
    assert cli("eval", ".", "--json").json["seen"] == 0
    found = cli("eval", ".", "--examples", "--json").json
    assert (found["cases"], found["seen"], found["with_seen"]["cases"]) == (11, 1, 12)
    assert "training data: 1 case" in cli("eval", ".", "--trained-on", "examples.jsonl").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (
            ["--min", "recall@5=100%", "--max", "selection.tools=10", "--min", "easy:top1=0.9"],
            0,
            "",
        ),
        (
            ["--min", "recall@5=0.95", "--deny", "get_weather"],
            1,
            "recall@5 is 0.9167, below the limit of 0.95",
        ),
        (["--max", "easy:selection.tools=4"], 1, "selection.tools on easy is"),
        (["--min", "recall@5=80"], 2, "is not a share"),
        (["--min", "recall@5>=0.8"], 2, "is not a threshold"),
        (["--min", "recall@5=nan"], 2, "is not a share"),
        (["--min", "recal@5=0.8"], 2, "has no metric"),
        (["--min", "eazy:top1=0.8"], 2, "Did you mean 'easy'"),
        (["--examples"], 2, "has no examples.jsonl"),
        (["--learn", "cases.jsonl"], 2, "nothing can be measured"),
        (["--model", "m"], 2, "Set OPENAI_API_KEY"),
        (["--baseline", "tools.json"], 2, "is not a saved run"),
    ],
)
def test_gates_and_mistakes(cli, arguments, status, message):
    result = cli("eval", *SUITE, *arguments)
    assert result.status == status
    assert message in result.err


def test_baseline(cli):
    assert cli("eval", *SUITE, "--save", "runs/before.json").status == 0
    gated = ("eval", *SUITE, "--baseline", "runs/before.json")
    assert cli(*gated).status == 0
    worse = cli(*gated, "--deny", "get_weather")
    assert worse.status == 1
    assert "recall@5 went from 100.0% to 91.7%" in worse.err
    assert cli(*gated, "--deny", "get_weather", "--max-drop", "10%").status == 0
    assert cli(*gated, "--save", "runs/before.json").status == 2


def test_compare_a_run_with_a_configuration(cli):
    Path("before.json").write_text(cli("eval", *SUITE, "--json").out)
    denied = "tools.json cases.jsonl --deny get_weather"
    found = cli("compare", "before.json", denied, "--json").json
    assert found["changes"]["recall@10"]["difference"]["value"] == pytest.approx(-1 / 12)
    assert [pair["after"]["id"] for pair in found["worse"]] == ["line 1"]
    assert "1 -> >10" in cli("compare", "before.json", denied).out
    assert cli("compare", "before.json", denied, "--max-drop", "1%").status == 1
    assert cli("compare", denied, "before.json", "--max-drop", "1%").status == 0
    assert cli("compare", "before.json", "tools.json cases.jsonl --bogus").status == 2


@pytest.mark.parametrize("option", ["--html", "--csv", "--save"])
def test_a_report_replaces_only_a_report(cli, option):
    before = Path("tools.json").read_bytes()
    assert "would replace another file" in cli("eval", ".", option, "tools.json").err
    assert Path("tools.json").read_bytes() == before
    assert [cli("eval", ".", "--sample", 2, option, "out").status for _ in range(2)] == [0, 0]


def test_a_change_of_model_fails_the_gate(cli, provider):
    def model(body):
        topic = body["messages"][-1]["content"].split()[-1]
        return Reply(calls=[call(f"get_{topic}")]) if body["model"] == "old" else "No."

    provider.default = model
    asked = (
        "eval",
        *SUITE,
        "--base-url",
        provider.url,
        "--offer",
        "selected",
        "--sizes",
        "none",
        "--model",
    )
    assert re.search(r"selected +[\d.]+ +100.0", cli(*asked, "old", "--save", "old.json").out)
    assert (
        "llm.selected.accuracy went from 100.0% to 0.0%"
        in cli(*asked, "new", "--baseline", "old.json").err
    )
    assert "was not measured" in cli("eval", *SUITE, "--baseline", "old.json").err
    assert len(provider.requests) == 24


def test_lint(cli):
    tools = [{"name": name, "description": "", "parameters": {}} for name in ("alpha", "omega")]
    Path("bare.json").write_text(json.dumps(tools))
    assert cli("lint", "bare.json").out.startswith("1. no-description (high): alpha, omega\n")
    assert cli("lint", "bare.json", "--fail-on", "high").status == 1
    assert (
        cli("lint", "bare.json", "--fail-on", "low", "--kind", "deprecated", "--json").json[
            "findings"
        ]
        == []
    )


def test_enrich_and_generate_feed_the_eval(cli, provider):
    provider.script(
        '["will it rain", "umbrella?"]', '["Will it rain?", "is it cold out"]', "I cannot."
    )
    model = ("tools.json", "--model", "m", "--base-url", provider.url, "-t")
    assert "Wrote 2 examples for 1 tool" in cli("enrich", *model, "get_weather").out
    assert (
        "Wrote 1 model-labelled case"
        in cli("generate", *model, "get_weather", "-o", "new.jsonl").out
    )
    found = cli("eval", "tools.json", "new.jsonl", "--json").json
    assert (found["setup"]["examples"], found["tags"]["model-labelled"]["cases"]) == (2, 1)
    assert "Nothing was written for get_taxi" in cli("enrich", *model, "get_taxi").err


def test_tune_needs_examples(cli):
    assert "at least 50 examples" in cli("tune", "tools.json", "--examples", "cases.jsonl").err


def test_the_guide_runs(cli):
    for part in ("catalog", "eval/workplace"):
        shutil.copytree(ROOT / part, part)
    commands = re.findall(
        r"^\$ toolsift (.*)", (ROOT / "docs/fixing-lookalikes.md").read_text("utf-8"), re.MULTILINE
    )
    results = [cli(*shlex.split(command)) for command in commands]
    assert [result.status for result in results] == [0] * 4
    assert re.search(r"^recall@1 +[\d.]+ +[\d.]+ +\+", results[-1].out, re.MULTILINE)


@pytest.mark.parametrize(
    "name", ["select", "learn", "lint", "eval", "compare", "enrich", "generate", "tune"]
)
def test_every_option_is_documented(name):
    manual = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("cli.md", "eval.md"))
    options = [
        each.opts
        for each in typer.main.get_command(app).commands[name].params
        if each.opts[0][0] == "-"
    ]
    assert [
        names
        for names in options
        if not any(re.search(rf"{each}\b(?!-)", manual) for each in names)
    ] == []


def test_a_file_after_examples_is_not_read_as_tools(cli):
    assert "Write: --learn cases.jsonl" in cli("eval", "--examples", "cases.jsonl", ".").err


def test_a_gate_is_not_passed_by_learning_removing_or_unlabelling_its_failures(cli):
    failing = ("eval", *SUITE, "--deny", "get_weather")
    cli(*failing, "--save", "before.json")
    gates = (["--baseline", "before.json"], ["--min", "selection.recall=99%"])
    cli("learn", "tools.json", "-t", "get_pizza", "-q", "Look up the weather")
    assert [cli(*failing, *gate).status for gate in gates] == [1, 1]

    cli("learn", "--undo")
    assert cli(*failing, *gates[0]).status == 0
    _, *passing = Path("cases.jsonl").read_text().splitlines()
    Path("cases.jsonl").write_text("\n".join(passing))
    assert "1 case since removed" in cli(*failing, *gates[0]).err
    assert "cases is 11, below" in cli(*failing, "--min", "cases=12").err
    unlabelled = '{"query": "Look up the weather", "expected": []}'
    Path("cases.jsonl").write_text("\n".join([unlabelled, *passing]))
    assert cli(*failing, *gates[0]).status == 1


def test_a_folder_of_runs(cli):
    Path("cases.jsonl").unlink()
    runs = [{"messages": conversation([topic])} for topic in TOPICS[:4]]
    Path("runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    found = cli("eval", ".", "--json", "--save", "out/before.json", "--html", "out/a.html").json
    assert (found["runs"], found["steps"], found["working_set"]["steps"]) == (4, 4, 1)
    worse = cli("eval", ".", "--deny", "get_weather", "--baseline", "out/before.json")
    assert worse.status == 1
    assert re.search(r"filtered +1 +1", worse.out)
    assert "1 -> 0 of 1" in cli("compare", "out/before.json", ". --deny get_weather").out


def test_lint_with_filters_and_a_baseline(cli):
    def lint(names, *options):
        tools = [{"name": name, "description": "", "parameters": {}} for name in names.split()]
        Path("bare.json").write_text(json.dumps(tools))
        return cli("lint", "bare.json", "--kind", "no-description", *options)

    [finding] = lint("whale violin", "--deny", "whale", "--json").json["findings"]
    assert finding["tools"] == ["violin"]
    assert lint("whale violin pizza", "--save", "lint.json").status == 0
    assert lint("whale violin", "--baseline", "lint.json").out == "0 new findings in 2 tools.\n"
    grown = lint("whale violin pizza taxi", "--baseline", "lint.json")
    assert (grown.status, grown.out.splitlines()[0]) == (1, "1. no-description (high): taxi")
    assert lint("whale taxi", "--baseline", "lint.json", "--deny", "taxi").status == 0
    assert "not a lint baseline" in lint("whale", "--baseline", "tools.json").err
    assert "would replace another file" in lint("whale", "--save", "tools.json").err
