import json
from dataclasses import replace

import pytest
from tests.provider import failure

from toolsift import Router, SuiteError, Tool
from toolsift.eval import ChatModel, ModelError, Suite
from toolsift.tuning import enrich, generate
from toolsift.tuning._prompts import requests_in

TOOLS = [
    Tool(name="search_docs", description="Search the public docs.", source="work"),
    Tool(name="search_wiki", description="Search the internal wiki.", source="work"),
    Tool(name="get_weather", description="The forecast.", source="work"),
]


def facts(body):
    return json.loads(body["messages"][1]["content"])


def writer(body):
    return json.dumps(
        [f"{facts(body)['tool']['description']} {word}" for word in ("one", "two", "three")]
    )


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.fixture
def model(provider, tmp_path):
    provider.default = writer
    return ChatModel("m", client=provider.client(), cache=tmp_path / "replies", concurrency=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "examples.jsonl"


def test_examples_are_written_with_siblings_in_view(model, provider, path):
    router = Router(TOOLS)
    assert enrich(router, model, path, count=2, language="Chinese").requests == 6
    assert facts(provider.requests[0])["look_alikes"][0] == {
        "name": "search_wiki",
        "description": TOOLS[1].description,
    }
    assert "2 strings, in Chinese" in provider.requests[0]["messages"][0]["content"]
    router.learn(path)
    assert [each.query for each in router.examples if each.tool == "get_weather"] == [
        "The forecast. one",
        "The forecast. two",
    ]


def test_only_changed_tools_are_redone_and_edits_are_kept(model, provider, path):
    enrich(Router(TOOLS), model, path)
    foreign = json.dumps({"query": "mine", "expected": ["search_docs"]}) + "\n"
    path.write_text(
        path.read_text().replace("public docs. two", "public docs, as I put it") + foreign
    )
    before = path.read_text()
    assert len(enrich(Router(TOOLS), model, path).unchanged) == 3
    assert (path.read_text(), len(provider.requests)) == (before, 3)

    done = enrich(Router([replace(TOOLS[0], description="The manual."), TOOLS[1]]), model, path)
    assert (done.written, done.unchanged, done.removed, len(provider.requests)) == (
        ("search_docs",),
        ("search_wiki",),
        5,
        4,
    )
    assert [row["query"] for row in rows(path) if row["expected"] != ["search_wiki"]] == [
        *("Search the public docs, as I put it", "mine"),
        *("The manual. one", "The manual. two", "The manual. three"),
    ]


def test_another_catalog_can_share_the_file(model, path):
    enrich(Router(TOOLS), model, path)
    assert (
        enrich(
            Router([Tool(name="search_docs", description="Other.", source="home")]), model, path
        ).removed
        == 0
    )
    assert len(rows(path)) == 12


def test_a_failure_keeps_the_old_examples_and_is_retried(model, provider, path):
    enrich(Router(TOOLS), model, path)
    before, changed = (
        path.read_text(),
        Router([replace(tool, description=f"New {tool.name}.") for tool in TOOLS]),
    )
    provider.script(writer, failure(401, "Bad key."))
    with pytest.raises(ModelError, match="Bad key"):
        enrich(changed, model, path)
    assert path.read_text() == before
    provider.script("Sorry, no.", writer)
    assert enrich(changed, model, path).failed == {"search_wiki": "the model said 'Sorry, no.'"}
    assert "Search the internal wiki. one" in path.read_text()
    assert enrich(changed, model, path).written == ("search_wiki",)


def test_a_file_that_cannot_be_saved_costs_no_request(model, provider, tmp_path):
    with pytest.raises(SuiteError, match=r"must end in \.jsonl"):
        enrich(Router(TOOLS), model, tmp_path / "examples.yaml")
    assert not provider.requests


def test_cases_are_marked_and_never_repeat_examples(model, path):
    router = Router(TOOLS)
    router.learn({"query": "the forecast one", "expected": "get_weather"})
    generate(router, model, path, only="get_weather", avoid=["The forecast. two"])
    (case,) = Suite.load(path, router.catalog).cases
    assert (case.request, case.needs, case.tags) == (
        "The forecast. three",
        (("get_weather",),),
        ("model-labelled",),
    )


@pytest.mark.parametrize(
    "answer",
    [
        '["a", "b [1]"]',
        'Here [as asked]:\n```json\n[\n "a",\n "b [1]", "", 3]\n```',
        '<think>maybe ["x"]</think>{"requests": ["a", "b [1]"]}',
    ],
)
def test_answers_as_models_give_them(answer):
    assert requests_in(answer) == ["a", "b [1]"]
