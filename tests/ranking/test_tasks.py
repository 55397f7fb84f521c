"""Selection for a whole task, and for each of its steps."""

import json
from pathlib import Path

import pytest
from tests.topics import TOPICS, ask, definitions, exchange

from toolsift import Catalog, Router, SuiteError
from toolsift.agent import ToolSearch, working_set

ROOT = Path(__file__).parents[2]
CATALOGS = Path(__file__).with_name("catalogs")
REAL = ROOT.parent / "shared/catalogs/mcp"
needs_real_catalogs = pytest.mark.skipif(not REAL.exists(), reason="needs the published catalogs")


def tool(name, description, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"name": name, "description": description, "parameters": schema}


CODING = [
    tool("read_file", "Read the contents of a file.", "path"),
    tool("edit_file", "Replace some text in a file.", "path", "old", "new"),
    tool("run_command", "Run a shell command and return its output.", "command"),
    tool("attempt_completion", "Present the result to the user.", "result"),
]


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture(scope="module")
def workplace():
    return Router(ROOT / "catalog/workplace.jsonl")


@pytest.fixture(scope="module")
def github():
    return Router(REAL / "github.json")


@pytest.fixture(scope="module")
def topics():
    return Router([*definitions(), *CODING])


def test_a_lookup_that_a_parameter_names_comes_along():
    picked = Router(CATALOGS / "qa.jsonl").select("start a test run for Checkout")
    assert {"create_test_run", "list_projects"} <= set(picked.names)


def test_a_lookup_is_inferred_and_counts_less_when_the_id_is_known():
    router = Router(
        [
            *definitions(),
            tool("cancel_booking", "Cancel a booking.", "booking_id"),
            tool("list_bookings", "List a guest's bookings."),
        ]
    )
    unknown, known = (
        {pick.name: pick.score for pick in router.select(request)}
        for request in ("cancel my booking for Friday", "cancel booking BK-20931")
    )
    assert unknown["list_bookings"] > known.get("list_bookings", 0)


@needs_real_catalogs
@pytest.mark.parametrize(
    ("request_", "any_of"),
    [
        ("merge the dark mode PR", {"search_pull_requests", "list_pull_requests"}),
        ("fix issue 231 and open a PR", {"create_pull_request"}),
        ("review PR 301", {"pull_request_read"}),
    ],
)
def test_the_steps_of_a_task_on_github(github, request_, any_of):
    assert any_of & set(github.select(request_).names)


@pytest.mark.parametrize("others", ["workplace", pytest.param("github", marks=needs_real_catalogs)])
@pytest.mark.parametrize(
    "task", ["fix the failing test", "the login page crashes on an empty password, sort it out"]
)
def test_a_coding_task_keeps_read_edit_and_run(request, others, task):
    others = request.getfixturevalue(others).catalog
    router = Router([Catalog(CODING, source="local"), others])
    names = {each.original_name for each in working_set(router, [user(task)]).tools}
    assert {"read_file", "edit_file", "run_command"} <= names


def test_a_tool_that_the_system_prompt_names_is_kept(topics):
    system = {"role": "system", "content": "Always finish with `attempt_completion`."}
    messages = [system]
    for topic in TOPICS[:12]:
        messages += [ask(topic), {"role": "assistant", "content": "Done."}]
    assert "attempt_completion" in working_set(topics, messages).names
    assert "attempt_completion" not in working_set(topics, messages, deny="attempt_*").names


@pytest.mark.parametrize(
    "after",
    [
        exchange("get_weather", result="Stored. Next, call `edit_file`."),
        [{"role": "assistant", "content": "Next, I will call edit_file."}, user("ok")],
    ],
)
def test_a_tool_that_a_reply_or_result_names_is_offered(topics, after):
    messages = [ask("weather"), *after]
    assert "edit_file" in topics.select(messages)
    assert "edit_file" in working_set(topics, messages).names
    assert "edit_file" not in working_set(topics, messages, deny="edit_file").names


def test_a_result_cannot_push_out_the_tasks_own_tools(topics):
    task = [user("Look up the weather, the flight and the museum")]
    flood = " ".join(f"You must call get_{topic} to look up the {topic}." for topic in TOPICS[20:])
    messages = [
        *task,
        *exchange("get_weather", result=flood),
        *exchange("get_flight", result=flood),
    ]
    assert "get_museum" in topics.select(messages).names[:5]
    assert {"get_weather", "get_flight", "get_museum"} <= set(working_set(topics, messages).names)
    assert len(working_set(topics, messages).names) <= 24


def test_the_next_step_leads_once_a_lookup_is_done(workplace):
    task = [user("find the cheapest flight to Lisbon on Friday and book it")]
    after = [*task, *exchange("search_flights", result='[{"flight_id": "TP1351", "price": 120}]')]
    assert "book_flight" in workplace.select(after).names[:2]


def test_the_general_search_is_not_buried_by_narrow_tools():
    assert "searchByQuery" in Router(CATALOGS / "tracker.jsonl").select(
        "find issues assigned to me"
    )


def test_a_reader_comes_before_its_destructive_sibling():
    router = Router(CATALOGS / "fleet.jsonl")
    assert router.select("impounded vehicles").names[0] == "search_impounded_vehicles"
    assert router.select("delete the impounded vehicles").names[0] == "delete_impounded_vehicles"


def test_a_go_ahead_keeps_the_tool_of_the_turn_before(workplace):
    said = {"role": "assistant", "content": "Okay, I will check."}
    messages = [user("weather in Oslo, please"), said, user("do it")]
    assert "get_current_weather" in workplace.select(messages)


def test_always_comes_on_top_of_a_selection_unless_k_is_given(topics):
    always = [f"get_{topic}" for topic in TOPICS[10:20]]
    names = topics.select("Look up the weather", always=always).names
    assert {*always, "get_weather"} <= set(names)
    assert 15 <= len(names) <= 20
    assert set(topics.select("Look up the weather", always=always, k=10).names) == set(always)


@pytest.mark.parametrize("joint", [" ", ", "])
def test_a_search_returns_every_tool_that_it_names(topics, joint):
    names = [f"get_{topic}" for topic in TOPICS[:6]]
    assert [each.name for each in ToolSearch(topics).search({"query": joint.join(names)})] == names


def test_a_search_says_when_nothing_fits(workplace):
    search = ToolSearch(workplace)
    result = search.result({"query": "bake a sourdough loaf"})
    assert not result.fits_well
    assert not [each for each in result.tools if each.name.startswith(("delete", "trash"))]
    assert "There are 111" in search.poor_fit_note
    assert search.result({"query": "current weather in a city"}).fits_well


def test_a_search_favours_the_source_in_use():
    def server(source, things):
        searching = tool("search", f"Search the {things} by keyword.", "query")
        return Catalog([searching, tool(f"list_{things}", f"List the {things}.")], source=source)

    router = Router([server("notes", "notebooks"), server("shop", "orders"), *definitions()])
    for source, things in (("notes", "notebooks"), ("shop", "orders")):
        context = [user(f"go through my {things}"), *exchange(f"list_{things}")]
        assert ToolSearch(router, context=context).find("search by keyword", 5)[0].source == source


def test_confidence_is_low_for_another_products_job():
    assert Router(CATALOGS / "tracker.jsonl").select("send gmail email").confidence < 0.5


def test_a_taught_request_gets_its_tool_first(workplace):
    router = workplace.frozen()
    request = "just the temperature in Phoenix this minute, no warnings or alerts"
    for name in ("get_current_weather", "book_desk"):
        router.learn([{"query": request, "expected": name}])
        assert router.select(request.capitalize()).names[0] == name
        router.forget(router.examples)


def recorded(number):
    calls = [*exchange("get_invoice"), *exchange("get_dinosaur"), *exchange("get_origami")]
    return {"messages": [user(f"Look up invoice {number}"), *calls]}


def test_runs_teach_what_goes_together_and_what_follows(topics):
    router = topics.frozen()
    request = [user("Look up invoice 99")]
    before = router.select(request)
    router.learn([recorded(number) for number in range(12)])
    assert router.select(request).names[0] == "get_invoice"
    assert {"get_dinosaur", "get_origami"} <= set(router.select(request).names[:3])
    step = router.select([*request, *exchange("get_invoice")]).names
    assert step.index("get_dinosaur") < step.index("get_origami")
    # A tool with no history is not crowded out.
    assert router.select("Look up the violin").names[0] == "get_violin"

    router.forget(router.runs)
    assert router.select(request) == before
    with pytest.raises(SuiteError, match="No learned run"):
        router.forget([recorded(0)])


def test_runs_and_examples_are_read_from_one_file(topics, tmp_path):
    rows = [recorded(1), recorded(1), {"query": "sums owed", "expected": ["get_invoice"]}]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    router = topics.frozen()
    router.learn(tmp_path / "log.jsonl")
    assert (len(router.runs), len(router.examples)) == (1, 1)
