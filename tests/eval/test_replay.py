"""Recorded runs: their steps, figures, gates and files, and the verdict on learning them."""

import csv
import io
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
from tests.messages.forms import FORMS
from tests.topics import TOPICS, ask, conversation, exchange

from toolsift import Router, SuiteError, Tool
from toolsift.agent import working_set
from toolsift.eval import (
    Result,
    Suite,
    Threshold,
    compare,
    csv_report,
    evaluate,
    evaluate_runs,
    prove,
    regressions,
)
from toolsift.eval._statistics import share

RUNS = Path(__file__).parents[2] / "eval/runs"


def run_of(topic, *calls, text=None, **fields):
    messages = [{"role": "user", "content": text} if text else ask(topic)]
    for name in (topic, *calls):
        messages += exchange(f"get_{name}")
    return {"messages": messages, **fields}


def habit(count, *calls):
    """Runs in which the same tools follow, though nothing in the request points to them."""
    return [run_of("taxi", *calls, text=f"Look up the taxi number {n}") for n in range(count)]


def test_the_figures_are_those_of_a_plain_replay():
    suite = Suite.load(RUNS).sample(8)
    router = Router(suite.catalog)
    rows = []
    for run in suite.runs:
        used = set()
        for index, message in enumerate(run.messages):
            called = {call["function"]["name"] for call in message.get("tool_calls", ())}
            new = called - used
            if new:
                listed = set(working_set(router, run.messages[:index]).names)
                selected = set(router.select(run.messages[:index], k=10).names)
                rows.append((new <= selected, new <= listed, len(listed - used)))
            used |= called
    figures = evaluate_runs(router, suite).figures
    metrics = ("selection.steps", "working_set.steps", "working_set.unused")
    expected = [mean(column) for column in zip(*rows, strict=True)]
    assert [figures[metric].value for metric in metrics] == pytest.approx(expected)
    assert figures["selection.steps"].cases == len(rows)


def test_the_shipped_runs_call_only_the_catalogs_tools():
    suite = Suite.load(RUNS)
    assert {name for run in suite.runs for name in run.calls()} <= set(suite.catalog.names)
    assert (len(suite.runs), sum("zh" in run.tags for run in suite.runs)) == (40, 10)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_the_same_steps(router, form):
    events = [
        ("system", "Be brief."),
        ("user", "Look up the taxi"),
        ("call", "get_taxi", {}, "ok"),
        ("call", "search_tools", {"query": "violin"}, "{}"),
        ("call", "call_tool", {"name": "get_violin"}, "ok"),
        ("call", "get_taxi", {}, "ok"),
        ("say", "Done."),
        ("user", "Look up the pizza"),
        ("call", "get_pizza", {}, "ok"),
    ]
    [outcome] = evaluate_runs(router, [{"messages": FORMS[form](events)}]).outcomes
    [in_chat] = evaluate_runs(router, [{"messages": FORMS["chat"](events)}]).outcomes
    needed = [name for step in outcome.steps for name in step.needed]
    assert needed == ["get_taxi", "get_violin", "get_pizza"]
    assert outcome == in_chat


def test_one_responses_reply_is_one_step_and_its_own_text_is_not_seen(router):
    taxi, taxi_result = exchange("get_taxi", "responses")
    violin, violin_result = exchange("get_violin", "responses", id="c2")
    said = {"role": "assistant", "content": "I will call get_violin too."}
    messages = [ask("taxi"), said, taxi, violin, taxi_result, violin_result]
    [step] = evaluate_runs(router, [{"messages": messages}]).steps
    assert list(step.needed) == ["get_taxi", "get_violin"]
    assert list(step.offered["selection"]) == router.select([ask("taxi")], k=10).names


def test_each_step_has_a_kind():
    names = ["find_order", "cancel_order", "send_email", "book_taxi", "delete_all"]
    router = Router([Tool(name=name) for name in names])
    first = [ask("order"), *exchange("find_order"), *exchange("cancel_order")]
    first += [*exchange("send_email"), ask("taxi"), *exchange("book_taxi")]
    second = [ask("taxi"), *exchange("book_taxi"), *exchange("delete_all"), *exchange("gone")]
    result = evaluate_runs(router, [{"messages": first}, {"messages": second}], deny="delete_all")
    kinds = [kind for step in result.steps for kind in step.needed.values()]
    assert kinds == ["lookup", "companion", "later step", "new turn", "first step", "filtered"]
    assert result.misses_by_kind() == {"filtered": 1}
    assert result.figures["working_set.steps"].value == pytest.approx(5 / 6)
    assert result.figures["working_set.runs"].value == 0.5
    assert result.unknown == {"gone": 1}


def test_intervals_allow_for_steps_that_fail_together():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        steps = random.integers(1, 12, 40)
        figure = share(random.random(40) < 0.7, steps)
        covered.append(figure.low <= 0.7 <= figure.high)
    assert 0.92 < np.mean(covered) < 0.99


def test_saving_comparing_and_gating(router, suite_of, tmp_path):
    runs = [{"messages": conversation([topic]), "id": topic} for topic in TOPICS[:4]]
    before = evaluate_runs(router, runs)
    before.save(tmp_path / "before.json")
    assert Result.load(tmp_path / "before.json") == before

    after = evaluate_runs(router, runs, deny="get_weather")
    comparison = compare(before, after)
    assert [new.id for _, new in comparison.worse] == ["weather"]
    assert regressions(comparison)[0].startswith("working_set.steps went from 100.0% to 75.0%")
    assert "is 0.75" in Threshold.parse("working_set.steps=90%").failure(after)
    rows = list(csv.DictReader(io.StringIO(csv_report(after))))
    assert [row["working_set missed"] for row in rows] == ["get_weather", "", "", ""]

    cases = evaluate(router, suite_of({"query": "a cab", "expected": "get_taxi"}))
    with pytest.raises(SuiteError, match="Use one suite"):
        compare(before, cases)


def test_learning_or_removing_a_failing_run_passes_no_gate(router):
    runs = [{"messages": conversation([topic]), "id": topic} for topic in TOPICS[:4]]
    before = evaluate_runs(router, runs, deny="get_weather")
    taught = router.frozen()
    taught.learn(runs[0])
    after = evaluate_runs(taught, runs, deny="get_weather")
    assert (after.seen, after.figures["working_set.steps"].value) == (1, 1)
    assert "taught as failed: weather" in Threshold.parse("working_set.steps=90%").failure(after)
    for result in (after, evaluate_runs(router, runs[1:])):
        assert "1 run since removed" in regressions(compare(before, result))[0]


def test_runs_that_cannot_be_measured(router):
    with pytest.raises(SuiteError, match="They call get_nothing"):
        evaluate_runs(router, [run_of("nothing")])
    with pytest.raises(SuiteError, match="Run 1: Message 1 has a call with no name"):
        evaluate_runs(router, [{"messages": [ask("taxi"), *exchange("")]}])
    with pytest.raises(SuiteError, match="Run 1: a recorded run has `messages`"):
        evaluate_runs(router, [{"query": "a cab", "expected": "get_taxi"}])


def test_runs_that_help_are_kept(router):
    router = router.frozen()
    proof = prove(router, habit(20, "violin", "origami", "firewall"))
    assert proof.helps
    assert proof.gains["selection"].difference.low > 0
    assert [run.turns()[0].text[-1] for run in router.runs] == list("0123456789")


def test_runs_that_do_not_help_are_not(router):
    router = router.frozen()
    proof = prove(router, [run_of(topic) for topic in TOPICS[:14]])
    assert (proof.helps, router.runs) == (False, [])
    assert "no step lacked its tool on 7 later runs" in proof.verdict
    with pytest.raises(SuiteError, match="Too few runs"):
        prove(router, habit(6))


def test_times_decide_which_runs_are_earlier(router):
    runs = [run_of(topic, id=topic, time=1_800_000_000 + n) for n, topic in enumerate(TOPICS[:14])]
    runs[13]["time"] = "2020-01-01T08:00:00+08:00"
    runs[12]["time"] = 1_700_000_000_000
    learned = [run.id for run in prove(router, runs, keep=False).learned]
    assert learned == [TOPICS[13], TOPICS[12], *TOPICS[:5]]
    del runs[3]["time"]
    with pytest.raises(SuiteError, match="cannot be put in order"):
        prove(router, runs)
