import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from tests.topics import definitions

from toolsift import Catalog, Router, SuiteError, Tool
from toolsift.eval import Run, Suite, compare, evaluate
from toolsift.eval._diagnosis import diagnose
from toolsift.eval._lookalikes import Lookalikes, is_destructive
from toolsift.eval._outcome import Outcome

WORKPLACE = Path(__file__).parents[2] / "eval/workplace"


def case(topic, query=None, **fields):
    return {"query": query or f"Look up the {topic}", "expected": [f"get_{topic}"], **fields}


def test_the_best_ten_are_those_of_select():
    suite = Suite.load(WORKPLACE).sample(50)
    named = replace(suite.cases[0], request="the weather, then trash_file and get_trace")
    suite = replace(suite, cases=(*suite.cases, named))
    router = Router(suite.catalog)
    for options in ({}, {"always": "book_desk", "deny": "search_*"}, {"k": 3}):
        for each, outcome in zip(
            suite.cases, evaluate(router, suite, **options).outcomes, strict=True
        ):
            assert list(outcome.ranked) == router.select(each.request, **options | {"k": 10}).names
            assert list(outcome.selected) == router.select(each.request, **options).names


def test_figures_tags_and_no_tool(router, suite_of):
    cases = (
        case("taxi", tags=["a"]),
        case("pizza", tags=["a", "b"]),
        {"query": "thanks!", "expected": []},
    )
    run = evaluate(router, suite_of(*cases), deny="get_pizza")
    assert (run.figures["recall@10"].value, run.figures["recall@10"].cases) == (0.5, 2)
    assert {tag: figures["top1"].value for tag, figures in run.tags.items()} == {"a": 0.5, "b": 0}
    assert run.figures["no_tool.auroc"].cases == run.figures["selection.tools"].cases == 3
    assert run.diagnosis.never_found == {"get_pizza": 1}


def test_examples_in_the_catalog_or_learned_are_left_out(suite_of):
    router = Router([*definitions(), Tool(name="get_rain", examples=["Where's my umbrella?"])])
    router.learn([case("taxi", "ＣＡＢ  please")])
    cases = case("rain", "wheres my umbrella"), case("taxi", "cab, please."), case("pizza")
    run = evaluate(router, suite_of(*cases, catalog=router.catalog))
    assert [outcome.seen for outcome in run.outcomes] == [True, True, False]
    assert (run.figures["top1"].cases, run.with_seen["top1"].cases) == (1, 3)


def test_a_saved_run_loads_as_it_was(router, suite_of, tmp_path):
    run = evaluate(
        router,
        suite_of(case("taxi", "出租\u2028车 \x1b", forbidden=["get_pizza"])),
        deny="get_taxi",
    )
    run.save(path := tmp_path / "run.json")
    assert Run.load(path) == run
    for change, message in (
        ({"toolsift_run": 2}, "format 2"),
        ({"outcomes": [{}]}, "damaged at outcomes.0"),
    ):
        path.write_text(json.dumps(run.to_dict() | change))
        with pytest.raises(SuiteError, match=message):
            Run.load(path)


def test_compare_pairs_by_request(router, suite_of):
    before = evaluate(
        router, suite_of(case("taxi"), case("pizza"), case("yoga"), case("chess")), deny="get_taxi"
    )
    taught = router.frozen()
    taught.learn([case("yoga")])
    after = evaluate(taught, suite_of(case("yoga"), case("pizza"), case("taxi")), deny="get_pizza")
    found = compare(before, after)
    assert (found.cases, found.seen, found.unpaired) == (2, 1, 1)
    assert [(old.id, new.id) for old, new in found.better] == [("line 1", "line 3")]
    assert [new.request for _, new in found.worse] == ["Look up the pizza"]
    with pytest.raises(SuiteError, match="share no case"):
        compare(before, evaluate(router, suite_of(case("poem"))))


def test_groups_are_found():
    tools = [
        Tool(name="query_staging_db", description="Run SQL on the staging database."),
        Tool(name="query_production_db", description="Run SQL on the production database."),
        Tool(name="tune_guitar", description="Get the pitch of each string."),
        Tool(name="order_pizza", description="Have dinner delivered."),
    ]
    assert set(Lookalikes(Router(tools)).group_of.values()) == {
        ("query_production_db", "query_staging_db")
    }


def test_diagnosis():
    group = ("archive_mail", "delete_mail")
    catalog = Catalog(Tool(name=name) for name in (*group, "hub", *"abcdefghijklmnop"))
    lookalikes = SimpleNamespace(
        catalog=catalog, group_of=dict.fromkeys(group, group), siblings=lambda name: group
    )

    def outcome(request, needs, *ranked):
        needs = tuple((name,) for name in needs)
        return Outcome(id="", key="", request=request, needs=needs, ranked=ranked, selected=ranked)

    found = diagnose(
        [
            outcome("right", ["archive_mail"], "archive_mail", "delete_mail", "hub"),
            outcome("risky", ["archive_mail"], "delete_mail", "archive_mail", "hub"),
            outcome("outsider", ["archive_mail"], "hub", "archive_mail"),
            outcome("both", ["archive_mail", "delete_mail"], "delete_mail", "archive_mail", "hub"),
            outcome("lost", ["delete_mail", "a"], "hub"),
        ],
        lookalikes,
    )
    assert found.groups[0].counts == ((3, 1, 0), (0, 1, 1))
    assert found.groups[0].accuracy.value == pytest.approx(4 / 6)
    assert [(each.expected, each.instead, each.requests) for each in found.destructive] == [
        (*group, ("risky",))
    ]
    assert {each.requests[0] for each in found.confusions} == {"risky", "outsider", "lost"}
    assert (found.never_found, found.crowding) == ({"a": 1}, {"hub": 1})


@pytest.mark.parametrize(
    ("name", "annotations", "expected"),
    [
        ("deleteUser", {}, True),
        ("删除订单", {}, True),
        ("list_trash", {}, False),
        ("dropbox_upload", {}, False),
        ("tidy", {"destructiveHint": True}, True),
        ("remove_label", {"destructiveHint": False}, False),
    ],
)
def test_destructive(name, annotations, expected):
    assert is_destructive(Tool(name=name, annotations=annotations)) is expected
