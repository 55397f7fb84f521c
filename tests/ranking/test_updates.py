import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolsift import Catalog, EncoderError, Example, OnnxEncoder, Router, SuiteError

LESSON = {"query": "the llamas have escaped again", "expected": ["frobnicate"]}


class Counting(OnnxEncoder):
    def __init__(self):
        super().__init__()
        self.seen, self.broken = [], False

    def encode(self, texts):
        if self.broken:
            raise OSError("gone")
        self.seen += texts
        return super().encode(texts)


def test_only_changed_tools_are_embedded(tools):
    router = Router(tools, encoder=(encoder := Counting()), cache=False)
    encoder.seen.clear()
    router.add([{"name": "frobnicate", "description": "Water the plants."}], replace=True)
    router.remove("help")
    assert encoder.seen == ["frobnicate: Water the plants."]
    assert router.select("the garden is dry").names[0] == "frobnicate"
    fresh = Router(router.catalog)
    assert router.select("weather", k=30) == fresh.select("weather", k=30)


def test_a_second_start_embeds_nothing(tools, tmp_path):
    Router(tools, encoder=Counting(), cache=tmp_path)
    Router(tools, encoder=(second := Counting()), cache=tmp_path)
    assert second.seen == []


def test_a_failed_update_changes_nothing(tools):
    router = Router(tools, encoder=(encoder := Counting()), cache=False)
    encoder.broken = True
    with pytest.raises(EncoderError, match="gone"):
        router.add([{"name": "new", "description": "Something new."}])
    assert len(router.catalog) == len(tools)


def test_searches_see_one_state_of_the_catalog(tools):
    states = [
        Catalog([tool | {"name": f"{mark}_{tool['name']}"} for tool in tools]) for mark in "ab"
    ]
    router, done = Router(states[0]), threading.Event()

    def search():
        seen = []
        while not done.is_set() or not seen:
            seen.append({name[0] for name in router.select("send an email", k=10).names})
        return seen

    with ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search) for _ in range(3)]
        for turn in range(30):
            router.reload(states[turn % 2])
        done.set()
    assert all(len(marks) == 1 for future in searches for marks in future.result())


def test_examples_act_at_once_and_never_reach_the_model(router, tmp_path):
    before = router.select("our llamas got out")
    router.learn([LESSON])
    picked = router.select("our llamas got out")
    assert (picked.names[0], picked[0].reason.split(";")[0]) == ("frobnicate", "like its examples")
    assert "llamas" not in str(picked.to_openai())
    assert router.examples == [Example(LESSON["query"], "frobnicate")]

    router.save_examples(path := tmp_path / "examples.jsonl")
    router.forget(router.examples)
    assert router.select("our llamas got out") == before
    router.learn(path)
    assert router.select("our llamas got out") == picked


def test_examples_in_the_catalog(tools):
    tools[-1]["examples"] = [LESSON["query"]]
    picked = Router(tools).select("our llamas got out")
    assert picked.names[0] == "frobnicate"
    assert all(
        "llamas" not in str(picked.export(name))
        for name in ("openai", "responses", "anthropic", "gemini", "mcp")
    )


def test_examples_follow_a_tool_that_gains_a_prefix(tools):
    router = Router(Catalog(tools, source="one"))
    router.learn([LESSON])
    router.add(tools[-1:], source="two")
    assert router.select("our llamas got out").names[0] == "one__frobnicate"


def test_a_bad_example_teaches_nothing(router):
    with pytest.raises(SuiteError, match=r"Example 2.*Did you mean 'frobnicate'"):
        router.learn([LESSON, {"query": "x", "expected": ["frobnicat"]}])
    assert router.examples == []
