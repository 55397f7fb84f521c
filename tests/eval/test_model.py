import os
import threading

import pytest
from tests.provider import Raw, Reply, call, failure, tool_names
from tests.topics import TOPICS, ask, conversation

from toolsift import Router, Tool
from toolsift.eval import ChatModel, ModelError, Trial, evaluate
from toolsift.eval._reply_cache import ReplyCache


def case(topic):
    return {"query": f"Look up the {topic}", "expected": [f"get_{topic}"]}


def oracle(body):
    name = f"get_{body.get('messages', body.get('input'))[-1]['content'].split()[3]}"
    return Reply(calls=[call(name)]) if name in tool_names(body) else "I have no such tool."


@pytest.fixture
def trial(provider, tmp_path):
    def make(offers=("selected",), sizes=(), seed=0, **options):
        model = ChatModel(
            "m",
            client=provider.client(),
            cache=tmp_path / "replies",
            **{"concurrency": 1} | options,
        )
        return Trial(model, offers=offers, sizes=sizes, seed=seed)

    return make


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_verdicts(router, suite_of, provider, trial, api):
    provider.script(
        Reply(calls=[call("get_taxi", text="now")]),
        Reply(calls=[call("get_yoga", text=3)]),
        Reply(calls=[call("get_poem", "{")]),
        Reply(calls=[call("get_chess"), call("get_violin")]),
        "Which one?",
        Reply(calls=[call("get_pizza")]),
        Reply(calls=[call("get_violin")]),
        "Hello.",
    )
    greetings = ({"query": text, "expected": []} for text in ("hi", "hello"))
    suite = suite_of(*map(case, ["taxi", "yoga", "poem", "chess", "whale", "pizza"]), *greetings)
    run = evaluate(router, suite, trial=trial(api=api), deny="get_pizza", always="get_violin")
    assert [
        ((made := outcome.decisions["selected"]).verdict, made.valid) for outcome in run.outcomes
    ] == [
        *(
            ("right", True),
            ("right", False),
            ("right", False),
            ("not_chosen", True),
            ("not_chosen", None),
        ),
        *(("not_retrieved", False), ("needless_call", True), ("right", None)),
    ]
    figures = run.to_dict()["llm"]["selected"]
    assert (figures["accuracy"], figures["no_tool"], figures["valid_arguments"]) == (0.5, 0.5, 0.5)
    assert figures["tokens"] > 100


def test_offers_sizes_and_order(router, suite_of, provider, trial):
    provider.default = oracle
    suite = suite_of(*map(case, TOPICS[:6]))
    run = evaluate(
        router, suite, trial=trial(("all", "lookalikes"), (4, 20, 500)), deny="get_violin"
    )
    assert {
        offer: made.verdict for offer, made in run.outcomes[0].decisions.items()
    } == dict.fromkeys(("all", "lookalikes", "random4", "random20"), "right")
    offers = [tool_names(body) for body in provider.requests]
    everything, close, small, large = offers[:4]
    assert (len(everything), len(small), len(large)) == (49, 4, 20)
    assert {"get_weather"} < set(close) < set(everything)
    assert {"get_weather"} < set(small) < set(large)
    assert len({tuple(offer) for offer in offers[::4]}) == 6
    evaluate(router, suite, trial=trial(("all",), seed=1), deny="get_violin")
    assert tool_names(provider.requests[24]) != everything


def test_an_interrupted_run_resumes(router, suite_of, provider, trial):
    suite = suite_of(*map(case, TOPICS[:5]))
    provider.script(oracle, oracle, failure(500, "Overloaded."))
    with pytest.raises(ModelError, match=r"Overloaded.*goes on where it stopped"):
        evaluate(router, suite, trial=trial())
    assert len(provider.requests) == 3
    provider.default = oracle
    for options, requests in (({}, 6), ({}, 6), ({"refresh": True}, 11)):
        assert (
            evaluate(router, suite, trial=trial(**options)).figures["llm.selected.accuracy"].value
            == 1
        )
        assert len(provider.requests) == requests


def test_concurrency_is_bounded(router, suite_of, provider, trial):
    together, flying, peaks = threading.Barrier(3, timeout=30), [], []

    def slow(body):
        flying.append(None)
        together.wait()
        peaks.append(len(flying))
        together.wait()
        flying.pop()
        return oracle(body)

    provider.default = slow
    evaluate(router, suite_of(*map(case, TOPICS[:9])), trial=trial(concurrency=3))
    assert peaks == [3] * 9


def test_refusals(router, suite_of, provider, trial):
    provider.default = lambda body: (
        failure(400, "Too many tools.") if len(body["tools"]) > 20 else oracle(body)
    )
    suite = suite_of(case("taxi"))
    run = evaluate(router, suite, trial=trial(("selected", "all")))
    assert (run.outcomes[0].faults, run.figures["llm.all.refused"].value) == ([], 1)
    assert "llm.all.accuracy" not in run.figures
    made = run.outcomes[0].decisions
    assert (made["selected"].verdict, made["all"].verdict, made["all"].refusal) == (
        "right",
        "refused",
        "Too many tools",
    )
    with pytest.raises(ModelError, match="refused every request: Too many tools"):
        evaluate(router, suite, trial=trial(("all",)))
    provider.script(Raw({"hello": "world"}))
    with pytest.raises(ModelError, match="did not answer"):
        evaluate(router, suite_of(case("yoga")), trial=trial())


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_every_form_of_conversation_is_sent_alike(router, suite_of, provider, trial, api):
    provider.default = oracle
    talks = [
        [*conversation(["yoga"], form), ask("taxi")] for form in ("chat", "responses", "anthropic")
    ]
    suite = suite_of(*({"messages": talk, "expected": "get_taxi"} for talk in talks))
    evaluate(router, suite, trial=trial(("all",), api=api))
    first, *others = (body.get("messages", body.get("input")) for body in provider.requests)
    assert len(first) == 5
    assert others == [first, first]


def test_renamed_tools_map_back_and_never_run(suite_of, provider, trial):
    ran = []
    router = Router([Tool(name="天气.查询", description="Weather.", handler=lambda: ran.append(1))])
    provider.default = lambda body: Reply(calls=[call(tool_names(body)[0])])
    run = evaluate(
        router,
        suite_of({"query": "rain?", "expected": "天气.查询"}, catalog=router.catalog),
        trial=trial(),
    )
    assert (run.outcomes[0].decisions["selected"].called, ran) == (("天气.查询",), [])


def test_the_cache_of_replies_is_bounded_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("toolsift.eval._reply_cache.MAX_BYTES", 100_000)
    (tmp_path / "ab").mkdir()
    (tmp_path / "ab/mine.txt").write_text("not the cache's")
    cache = ReplyCache(tmp_path)
    for request in ("old", "used"):
        cache.put(request, b"x" * 10_000)
    for path in tmp_path.glob("*/*"):
        os.utime(path, (0, 0))
    cache.get("used")
    for number in range(7):
        cache.put(str(number), b"x" * 10_000)
    ReplyCache(tmp_path).put("6", b"x" * 10_000)
    assert (cache.get("old"), len(cache.get("used"))) == (None, 10_000)

    for number in range(30):
        cache.put(str(number), b"x" * 10_000)
        assert sum(path.stat().st_size for path in tmp_path.glob("*/*")) <= 100_000
    assert (tmp_path / "ab/mine.txt").exists()
