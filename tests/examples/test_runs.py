"""Runs in the examples file, and the id, time, origin and batch of all that it holds."""

import json
from datetime import datetime

import pytest
from tests.messages.forms import FORMS
from tests.topics import ask, exchange

from toolsift import Catalog, Example, Router, SuiteError
from toolsift.examples import ExampleFile, read_runs

TOOLS = [{"name": "search", "description": "Search."}, {"name": "archive"}]
RUN = {"messages": [ask("shoes"), *exchange("search"), *exchange("archive")]}


def router_of(source):
    return Router(Catalog(TOOLS, source=source))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "examples.jsonl"


def test_stamps_survive_saving_and_loading(path):
    router = router_of("hr")
    given = {"id": "7", "time": "2026-03-01T10:00:00Z", "origin": "desk"}
    router.learn([{"query": "a", "expected": "search"}, RUN])
    router.learn({"query": "b", "expected": "search", **given})
    new, old = router.examples
    assert datetime.fromisoformat(new.time).tzinfo
    assert (new.origin, new.batch) == ("library", router.runs[0].batch)
    assert old.stamp() == given | {"batch": old.batch}
    assert (old, hash(old)) == (Example("b", "search", "hr"), hash(Example("b", "search", "hr")))

    router.save_examples(path)
    loaded = router_of("hr")
    loaded.learn(path)
    assert loaded.runs == router.runs
    stamps = [item.stamp() for item in (*router.examples, *router.runs)]
    assert [item.stamp() for item in (*loaded.examples, *loaded.runs)] == stamps


def test_lines_without_a_stamp_stay_as_they_are(path):
    text = '{"query": "a",  "expected": ["search"], "source": "hr", "time": ["mine"]}\n'
    path.write_text(text)
    router = router_of("hr")
    router.learn(path)
    router.save_examples(path)
    assert path.read_text() == text
    assert router.examples[0].stamp() == {"id": Example("a", "search", "hr").id}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_run_holds_no_prompt_argument_or_result(path, form):
    events = [
        ("system", "secret prompt"),
        ("user", "红色的鞋"),
        ("call", "search", {"token": "secret argument"}, "secret result"),
        ("call", "call_tool", {"name": "archive", "arguments": {"a": "secret"}}, "ok"),
        ("say", "secret reply"),
    ]
    router = router_of("shop")
    router.learn({"messages": FORMS[form](events)})
    router.save_examples(path)
    assert "secret" not in path.read_text("utf-8")
    [run] = ExampleFile(path).runs()
    assert (run, run.calls()) == (router.runs[0], ("search", "archive"))


def test_catalogs_that_share_a_file_keep_their_own_runs(path):
    shop = router_of("shop")
    shop.learn(RUN)
    shop.save_examples(path)
    hr = router_of("hr")
    hr.learn({"query": "leave", "expected": "search"})
    hr.save_examples(path)
    assert ExampleFile(path).runs() == shop.runs
    hr.learn(path)
    assert hr.runs == []

    shop.forget(shop.runs)
    shop.save_examples(path)
    assert ExampleFile(path).items() == hr.examples


def test_runs_of_two_logs_with_the_same_id_are_both_kept():
    router = router_of("shop")
    other = {"messages": [ask("hats"), *exchange("search")]}
    router.learn([RUN | {"id": 1}, other | {"id": 1}, RUN | {"id": 1}])
    assert len(router.runs) == 2


def test_a_batch_is_undone_alone(path):
    file = ExampleFile(path)
    first = file.add_batch([Example("a", "search")])
    before = path.read_text()
    file.add([Example("a", "search"), Example("b", "search"), *read_runs([RUN])], origin="log")
    assert [len(batch.items) for batch in file.batches()] == [1, 2]
    assert file.undo().origins == ["log"]
    assert path.read_text() == before
    with pytest.raises(SuiteError, match="no such batch"):
        file.undo("other")
    assert file.undo(first.id) == first


def test_undoing_for_one_catalog_leaves_the_others_batches(path):
    file = ExampleFile(path)
    file.add([Example("a", "search", "shop")])
    file.add([Example("b", "search", "hr")])
    file.undo(catalog=Catalog(TOOLS, source="shop"))
    assert file.read() == [Example("b", "search", "hr")]


def test_messages_with_no_label_and_no_call_are_not_passed_over_in_silence(caplog):
    router_of("shop").learn({"messages": [ask("shoes")]})
    assert "Add `expected`" in caplog.text


@pytest.mark.parametrize(
    ("key", "form"), [("messages", "anthropic"), ("input", "responses"), ("contents", "gemini")]
)
def test_a_logged_request_body_is_a_run(path, key, form):
    messages = FORMS[form]([("user", "shoes"), ("call", "search", {}, "ok")])
    path.write_text(json.dumps({"model": "m", key: messages, "tools": TOOLS, "system": "Hi."}))
    assert [run.calls() for run in read_runs(path)] == [("search",)]
