"""The library reads and writes examples as the command line does."""

import json

import pytest

from toolsift import Catalog, Example, Router, SuiteError
from toolsift.eval import ExampleFile

TOOLS = [{"name": "search", "description": "Search."}, {"name": "archive"}]


def router_of(source):
    return Router(Catalog(TOOLS, source=source))


@pytest.fixture
def shared(tmp_path):
    path = tmp_path / "shared.jsonl"
    ExampleFile(path).add(
        [
            Example("red shoes", "search", "shop"),
            Example("pay for it", "checkout", "shop"),
            Example("who is on leave", "search", "hr"),
        ]
    )
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("examples.csv", "query,expected\nwho is on leave,search\n"),
        ("examples.jsonl", '{"query": "who is on leave", "any_of": ["search"]}'),
        ("examples.yaml", "examples:\n- {query: who is on leave, expected: search}\n"),
    ],
)
def test_every_format_of_the_command_line_is_learnt(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    router = router_of("hr")
    router.learn(tmp_path / name)
    assert router.examples == [Example("who is on leave", "search", "hr")]


def test_a_shared_file_gives_only_this_catalogs_lines(shared):
    router = router_of("hr")
    router.learn(shared)
    assert router.examples == [Example("who is on leave", "search", "hr")]


def test_saving_keeps_the_other_catalogs_lines(shared):
    router = router_of("hr")
    router.learn([{"query": "open roles", "expected": "search"}])
    router.save_examples(shared)
    queries = [example.query for example in ExampleFile(shared).read()]
    assert queries == ["red shoes", "pay for it", "open roles"]


def test_examples_follow_a_renamed_source(tmp_path):
    path = tmp_path / "examples.jsonl"
    ExampleFile(path).add([Example("who is on leave", "search", "hr")])
    router = router_of("people")
    router.learn(path)
    assert router.examples == [Example("who is on leave", "search", "people")]


def test_a_file_that_fits_no_tool_is_an_error(tmp_path):
    path = tmp_path / "examples.jsonl"
    path.write_text(json.dumps({"query": "who is on leave", "expected": "serch"}))
    with pytest.raises(SuiteError, match=r"line 1.*Did you mean 'search'"):
        router_of("hr").learn(path)


def test_the_examples_file_in_a_catalogs_folder_is_not_read_as_tools(tmp_path):
    (tmp_path / "hr.json").write_text(json.dumps(TOOLS))
    ExampleFile(tmp_path / "toolsift.examples.jsonl").add([Example("leave", "search", "hr")])
    assert list(Catalog.load(tmp_path).names) == ["search", "archive"]
