import copy
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.topics import TOPICS, ask, conversation, definitions, exchange

from toolsift import CatalogError, RequestError, Router, Tool
from toolsift.agent import RouterCache, ToolError, ToolSearch, Trimmer, check_arguments, working_set

APIS = ["chat", "responses", "anthropic"]
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


@pytest.fixture(scope="module")
def router():
    return Router(definitions())


def absent(working, count=1):
    return [topic for topic in TOPICS if f"get_{topic}" not in working.names][:count]


def test_the_list_is_stable_until_a_new_need_and_then_only_grows(router):
    first = working_set(router, [ask("weather")])
    selected = router.select([ask("weather")]).names
    assert first.names[: len(selected)] == selected
    assert working_set(router, [*conversation(["weather"]), ask("weather")]).names == first.names
    (new,) = absent(first)
    grown = working_set(router, [*conversation(["weather"]), ask(new)])
    assert grown.names[: len(first.names)] == first.names
    assert f"get_{new}" in grown.names


def test_every_message_form_gives_the_same_set(router):
    sets = [working_set(router, conversation(TOPICS[:5], api)).names for api in APIS]
    assert sets[0] == sets[1] == sets[2]
    assert (
        working_set(
            router, [each | {"role": each["role"].title()} for each in conversation(TOPICS[:5])]
        ).names
        == sets[0]
    )
    assert working_set(Router(definitions()), conversation(TOPICS[:5])).names == sets[0]


def test_a_request_costs_one_select_and_an_update_is_seen(monkeypatch):
    router, selects, select = Router(definitions()), [], Router.rank
    monkeypatch.setattr(
        Router, "rank", lambda *args, **options: selects.append(1) or select(*args, **options)
    )
    messages = conversation(TOPICS[:8])
    for end, message in enumerate(messages, 1):
        if message["role"] != "assistant":
            working_set(router, messages[:end])
    assert len(selects) == 16
    router.remove("get_weather")
    assert "get_weather" not in working_set(router, messages).names


def test_growth_is_bounded_but_called_and_chosen_tools_stay(router):
    messages = [*conversation(TOPICS[:3]), *conversation(TOPICS[3:30], calling=False)]
    choice = {"type": "function", "function": {"name": "get_violin"}}
    names = working_set(router, messages, max_tools=15, tool_choice=choice).names
    assert len(names) <= 15
    assert {"get_weather", "get_invoice", "get_flight", "get_violin", f"get_{TOPICS[29]}"} <= set(
        names
    )


def test_the_list_never_passes_the_providers_limit():
    router = Router([{"name": f"tool_{number}", "description": "A tool."} for number in range(200)])
    messages = [
        ask("tool"),
        *(each for number in range(200) for each in exchange(f"tool_{number}")),
    ]
    names = working_set(router, messages).names
    assert len(names) == 120
    assert "tool_199" in names


def test_a_filter_holds_against_history_choice_and_remembered_selections(router):
    messages = conversation(["weather"])
    assert "get_weather" in working_set(router, messages).names
    choice = {"type": "tool", "name": "get_weather"}
    assert (
        "get_weather"
        not in working_set(router, messages, deny="get_weather", tool_choice=choice).names
    )
    small = working_set(router, messages, allow=["get_violin", "get_poem"])
    assert (small.whole, small.names) == (True, ["get_poem", "get_violin"])


def test_a_frozen_list_gets_additions_once(router):
    first = working_set(router, [ask("weather")], freeze_after=0)
    (new,) = absent(first)
    later = working_set(router, conversation(["weather", new, new]), freeze_after=0)
    assert later.frozen
    assert later.names == first.names
    assert [
        index for index, tools in later.additions.items() if router.catalog[f"get_{new}"] in tools
    ] == [4]


def test_only_a_searchs_result_adds_more_than_a_few_tools(router):
    new = {f"get_{topic}" for topic in absent(working_set(router, [ask("weather")], k=5), 8)}
    found = json.dumps({"tools": [*({"name": name} for name in sorted(new)), {"name": "odd"}, 3]})
    for api in APIS:
        searched = [ask("weather"), *exchange("search_tools", api, result=found)]
        assert new <= set(working_set(router, searched, k=5).names)
        other = [ask("weather"), *exchange("get_weather", api, result=found)]
        assert len(new & set(working_set(router, other, k=5).names)) <= 4


@pytest.mark.parametrize("seed", range(12))
def test_what_was_sent_never_changes_afterwards(router, seed):
    rng = random.Random(seed)
    api, freeze_after = rng.choice(APIS), rng.choice([None, 0, 30])
    messages, before = [], None
    for topic in rng.choices(TOPICS[:12], k=8):
        messages.append(ask(topic))
        now = working_set(router, messages, freeze_after=freeze_after, max_tools=14)
        held = {*now.tools, *(tool for tools in now.additions.values() for tool in tools)}
        assert {router.catalog[f"get_{topic}"], *now.used} <= held
        if before:
            assert before.additions.items() <= now.additions.items()
            assert not before.frozen or now.tools == before.tools
            assert [name for name in now.names if name in before.names] == [
                name for name in before.names if name in now.names
            ]
        messages += exchange(f"get_{topic}", api) * rng.randrange(3)
        # A step may bring more tools, but only to a list that has not frozen.
        after = working_set(router, messages, freeze_after=freeze_after, max_tools=14)
        assert now.additions.items() <= after.additions.items()
        assert not after.frozen or after.tools == now.tools
        messages.append({"role": "assistant", "content": "Done."})
        before = after


@pytest.mark.parametrize("bad", [3, ["hello"], [{"content": "x"}]])
def test_what_is_no_conversation_is_refused(router, bad):
    with pytest.raises(RequestError):
        working_set(router, bad)


def test_routers_are_built_once_and_bounded():
    built = []
    routers = RouterCache(size=2, build=lambda tools: built.append(1) or Router(tools))
    tools = definitions()[:3]
    with ThreadPoolExecutor(4) as pool:
        assert (
            len(set(pool.map(routers.get, [copy.deepcopy(tools) for _ in range(4)])))
            == len(built)
            == 1
        )
    tools[0]["function"]["description"] = "Changed in place."
    assert tools not in routers
    assert routers.get(tools).catalog["get_weather"].description == "Changed in place."
    with pytest.raises(CatalogError):
        routers.get([{"type": "function", "function": {"description": "No name."}}])
    assert definitions()[:3] in routers
    routers.get(tools[:1])
    assert len(routers) == 2
    assert definitions()[:3] not in routers


@pytest.mark.parametrize("api", APIS)
def test_trimming_keeps_the_callers_own_objects_and_other_tools(api):
    native = {"type": "web_search"}
    request = {
        "input" if api == "responses" else "messages": [ask("weather")],
        "tools": [*definitions(api), native],
    }
    before = copy.deepcopy(request := request | {"unknown": 1})
    trimmed = Trimmer().trim(request)
    assert request == before
    assert (trimmed.offered, trimmed.kept[0], trimmed.request["unknown"]) == (50, "get_weather", 1)
    assert trimmed.request["tools"][0] is native
    assert trimmed.request["tools"][1] is request["tools"][0]
    assert 5 <= len(trimmed.kept) == len(trimmed.request["tools"]) - 1 <= 10


def test_when_trimming_is_skipped_the_filter_still_holds():
    trimmer, tools = Trimmer(), definitions("responses")
    for more, reason in [
        ({"input": "weather", "previous_response_id": "unknown"}, "unknown-history"),
        ({"input": "weather", "conversation": "c"}, "unknown-history"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "no-text"),
        ({"input": "weather", "tools": tools[:3]}, "small"),
    ]:
        request = {"tools": tools, **more}
        assert (trimmer.trim(request).skipped, trimmer.trim(request).request) == (reason, request)
        assert trimmer.trim(request, deny="get_weather").request["tools"] == request["tools"][1:]


def test_deferred_tools_stay_unless_they_are_denied():
    tools = [tool | {"defer_loading": True} for tool in definitions("responses")]
    assert Trimmer().trim({"input": "weather", "tools": tools}).request["tools"] == tools
    assert (
        Trimmer(deny="get_weather").trim({"input": "weather", "tools": tools}).request["tools"]
        == tools[1:]
    )


def test_a_remembered_response_carries_its_set_on():
    trimmer, tools = Trimmer(), definitions("responses")
    first = trimmer.trim({"input": "Look up the weather", "tools": tools})
    made, answer = exchange("get_weather", "responses")
    trimmer.remember(first, {"id": "r1", "output": [made]}, caller="a")
    following = {"input": [answer], "tools": tools, "previous_response_id": "r1"}
    assert trimmer.trim(following, caller="a").request["tools"] == first.request["tools"]
    assert trimmer.trim(following, caller="b").skipped == "unknown-history"


def test_additional_tools_leave_the_prefix_alone(router):
    trimmer, tools = Trimmer(additional_tools=True), definitions("responses")
    (new,) = absent(working_set(router, [ask("weather")]))
    messages = conversation(["weather", new], "responses")
    first, second, third = (
        trimmer.trim({"input": messages[:end], "tools": tools}).request for end in (1, 5, 7)
    )
    assert first["tools"] == second["tools"] == third["tools"]
    assert third["input"][:6] == second["input"]
    assert second["input"][5]["tools"][0]["name"] == f"get_{new}"


def test_signed_thinking_is_never_sent_under_another_list(router):
    trimmer, tools = Trimmer(), definitions("anthropic")
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    new, guessed = absent(working_set(router, [ask("weather")]), 2)
    messages = [ask("weather"), *exchange(f"get_{guessed}", "anthropic")]
    messages[1]["content"].insert(0, THINKING)
    first, during = (
        trimmer.trim({"messages": sent, "tools": tools}).request
        for sent in (messages[:1], messages)
    )
    assert (during["tools"], during["messages"]) == (first["tools"], messages)
    assert ["cache_control" in tool for tool in first["tools"]][-2:] == [False, True]
    after = trimmer.trim(
        {
            "messages": [*messages, {"role": "assistant", "content": "Done."}, ask(new)],
            "tools": tools,
        }
    )
    assert {f"get_{new}", f"get_{guessed}"} <= set(after.kept)
    assert after.request["messages"][1]["content"] == messages[1]["content"][1:]


def test_a_subset_that_holds_for_a_whole_turn_costs_it_no_thinking():
    trimmer, tools = Trimmer(k=1), definitions()
    choice = {
        "type": "allowed_tools",
        "allowed_tools": {"mode": "auto", "tools": [tools[0], tools[-1]]},
    }
    messages = [ask("weather"), *exchange("get_weather")]
    messages[1]["thinking_blocks"] = [THINKING]
    first, second = (
        trimmer.trim({"messages": messages[:end], "tools": tools, "tool_choice": choice})
        for end in (1, 3)
    )
    assert first.kept == second.kept == ("get_weather", "get_violin")
    assert second.request["messages"] == messages


def test_thinking_is_outdated_where_old_turns_stop_counting(router, monkeypatch):
    monkeypatch.setattr("toolsift.toolset._replay._EPOCH", 2)
    messages, signed_under = [], {}
    for topic in ["violin", "poem", *["weather"] * 7]:
        working = working_set(router, messages := [*messages, ask(topic)], k=1)
        assert all(
            names == working.names
            for at, names in signed_under.items()
            if at not in working.outdated
        )
        signed_under[len(messages)] = working.names
        messages.append(
            {"role": "assistant", "content": [THINKING, {"type": "text", "text": "Done."}]}
        )


def test_a_referenced_tool_stays():
    messages = [
        ask("weather"),
        *exchange(
            "find", "anthropic", result=[{"type": "tool_reference", "tool_name": "get_poem"}]
        ),
    ]
    assert (
        "get_poem"
        in Trimmer(k=1).trim({"messages": messages, "tools": definitions("anthropic")}).kept
    )


def test_a_cache_mark_outlives_a_denied_deferred_tool():
    first, *deferred = definitions("anthropic")[:3]
    tools = [
        first | {"cache_control": {"type": "ephemeral"}},
        *(tool | {"defer_loading": True} for tool in deferred),
    ]
    sent = (
        Trimmer(deny="get_invoice")
        .trim({"messages": [ask("weather")], "tools": tools})
        .request["tools"]
    )
    assert sent == [tools[0], tools[2]]


def test_the_summary_cuts_no_name_in_two():
    sources = [f"server_number_{number:03}" for number in range(40)]
    tools = [
        Tool(name=f"get_{topic}", source=source)
        for topic, source in zip(TOPICS, sources, strict=False)
    ]
    named = (
        ToolSearch(Router(tools))
        .search_tool.description.partition("from ")[2]
        .partition(" more.")[0]
    )
    assert {*named.replace(",", "").split()} < {*sources}


def test_the_pair_finds_and_unwraps_only_permitted_tools(router):
    pair = ToolSearch(router, deny="get_weather")
    search, call = pair.definitions()
    assert (search["name"], call["name"]) == ("search_tools", "call_tool")
    assert "invoice" in search["description"]
    assert pair.describe(pair.search({"query": "invoice", "limit": 1}))[0]["name"] == "get_invoice"
    assert "weather" not in json.dumps(
        [search, pair.describe(pair.search('{"query": "get_weather"}'))]
    )
    tool, arguments = pair.unwrap({"name": "get_poem", "arguments": '{"text": 3}'})
    assert (tool.name, arguments) == ("get_poem", {"text": 3})
    with pytest.raises(ToolError) as caught:
        check_arguments(tool, arguments)
    assert caught.value.to_dict()["problems"] == ["text: 3 is not of type 'string'"]
    for name in ("get_weather", "get_wether"):
        with pytest.raises(ToolError, match="no tool named") as caught:
            pair.unwrap({"name": name})
        assert "get_weather" not in caught.value.details["did_you_mean"]


def test_the_pair_gives_way_to_a_tool_of_the_same_name():
    pair = ToolSearch(Router([{"name": "search_tools", "description": "Hardware."}]))
    assert (pair.search_name, pair.call_name) == ("toolsift_search_tools", "call_tool")
