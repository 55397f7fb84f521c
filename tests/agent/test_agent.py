import asyncio
import contextvars
import datetime
import json
import random
import threading
from functools import partial

import pytest
from pydantic import BaseModel
from tests.provider import Raw, Reply, call, failure, refusal, results, tool_names
from tests.topics import TOPICS, ask, definitions

from toolsift import Agent, AgentError, Router, Tool, ToolsiftError
from toolsift.agent import Call, Outcome, Result, Selected, Text, ToolError

ran = []


@pytest.fixture(autouse=True)
def _forget_calls():
    ran.clear()


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture(scope="module")
def router():
    return Router(definitions())


@pytest.fixture
def small(provider, api):
    """An agent over a few functions."""
    return lambda *tools, **options: Agent(
        Router(tools), client=provider.client(), model="m", api=api, **options
    )


@pytest.fixture
def large(provider, api, router):
    handlers = {f"get_{topic}": partial(look_up, topic) for topic in TOPICS}
    return partial(Agent, router, client=provider.client(), model="m", api=api, handlers=handlers)


def look_up(topic, text=""):
    ran.append(topic)
    return f"The {topic}."


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    ran.append((a, b))
    return a + b


def now() -> str:
    """The time."""
    ran.append("now")
    return "noon"


def errors(result):
    return [outcome.error for outcome in result.outcomes]


def outside(request):
    return next(topic for topic in reversed(TOPICS) if f"get_{topic}" not in tool_names(request))


@pytest.mark.parametrize("way", ["run", "arun", "stream", "astream"])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_every_way_to_run_gives_the_same_history(provider, api, way, asynchronous):
    provider.script(Reply("Adding.", [call("add", a=1, b=2), call("add", a=5)]), "3 and 6, 好的。")
    client = provider.async_client() if asynchronous else provider.client()
    agent = Agent(Router([add]), client=client, model="m", api=api, instructions="Be brief.")

    async def main():
        return (
            [await agent.arun("Add")]
            if way == "arun"
            else [event async for event in agent.stream("Add")]
        )

    events = (
        asyncio.run(main())
        if way[0] == "a"
        else [agent.run("Add")]
        if way == "run"
        else list(agent.stream("Add"))
    )
    result = events[-1]
    assert (result.text, results(provider.requests[1])) == ("3 and 6, 好的。", ["3", "6"])
    assert result.usage.output_tokens == 10
    assert tool_names(provider.requests[0]) == ["add"]
    system, *history = provider.requests[1]["messages" if api == "chat" else "input"]
    assert (system["content"], history) == (
        "Be brief.",
        json.loads(json.dumps(result.messages[:-1])),
    )
    if "stream" in way:
        assert (
            "".join(event.text for event in events if isinstance(event, Text))
            == "Adding.3 and 6, 好的。"
        )
        kinds = [type(event) for event in events if not isinstance(event, Text)]
        assert kinds == [Selected, Call, Call, Outcome, Outcome, Selected, Result]


@pytest.mark.parametrize("stream", [False, True])
def test_unknown_fields_are_replayed(provider, api, small, stream):
    signed = call("now") | {"extra_content": {"google": {"thought_signature": "abc"}}}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "xyz"}
    provider.script(
        Reply(calls=[signed], extra={"reasoning_content": "Hm."}, items=[reasoning]), "Noon."
    )
    agent = small(now)
    list(agent.stream("Time?")) if stream else agent.run("Time?")
    if api == "chat":
        message = provider.requests[1]["messages"][1]
        assert (message["reasoning_content"], message["tool_calls"][0]["extra_content"]) == (
            "Hm.",
            signed["extra_content"],
        )
    else:
        _, thought, made, _ = provider.requests[1]["input"]
        assert (thought, made["extra_content"]) == (reasoning, signed["extra_content"])


def test_mistakes_go_back_to_the_model_and_spare_the_other_calls(provider, small):
    def broken():
        raise KeyError("city")

    def refuses():
        raise ToolError("No such city.", fix="Ask the user.")

    def exits():
        raise SystemExit(2)

    wrong = [
        call("add", '{"a": 1'),
        call("add", a="x", c=1),
        call("add", "[1]"),
        call("ad"),
        call("broken"),
    ]
    provider.script(
        Reply(calls=[*wrong, call("refuses"), call("exits"), call("add", a=2)]), "Sorry."
    )
    result = small(add, broken, refuses, exits).run("Go")
    assert errors(result) == [
        "invalid_json",
        *["invalid_arguments"] * 2,
        "unknown_tool",
        *["tool_failed"] * 3,
        "",
    ]
    assert ran == [(2, 1)]
    told = [json.loads(text) for text in results(provider.requests[1])[:-1]]
    assert all(each["fix"] and "Traceback" not in each["message"] for each in told)
    assert sorted(problem[:2] for problem in told[1]["problems"]) == ["a:", "c:"]
    assert (told[3]["did_you_mean"], told[4]["message"], told[5]["fix"]) == (
        ["add"],
        "KeyError: 'city'",
        "Ask the user.",
    )


def test_no_arguments_has_many_forms_and_ids_are_made_unique(provider, small):
    provider.script(
        Reply(calls=[call("now", text) | {"id": "same"} for text in ("", "null", "{}", " ")]),
        "Noon.",
    )
    assert errors(small(now).run("Time?")) == [""] * 4
    assert ran == ["now"] * 4


def test_a_name_that_a_server_would_refuse_is_not_replayed(provider, small):
    provider.script(
        Reply(calls=[call("multi_tool_use.parallel"), call(""), call("x" * 99)]), "Sorry."
    )
    assert errors(small(now).run("Time?")) == ["unknown_tool"] * 3


def test_an_interrupt_in_a_handler_stops_that_run_and_no_other(provider, small):
    def stop():
        raise KeyboardInterrupt

    provider.script(Reply(calls=[call("stop"), call("now")]), Reply(calls=[call("add", a=1)]), "2")
    agent = small(stop, now, add, parallel_tool_calls=False)
    run = agent.stream("Go")
    with pytest.raises(KeyboardInterrupt):
        list(run)
    assert [json.loads(text)["error"] for text in results({"messages": run.messages})] == [
        "interrupted",
        "not_run",
    ]
    assert (agent.run(run.messages).text, ran) == ("2", [(1, 1)])


def test_handlers_get_typed_values_and_the_hook_sees_them(provider, small):
    class Booking(BaseModel):
        day: datetime.date

    def remove(day: datetime.date, json: bool = False):
        return [day.year, json]

    seen = []
    provider.script(
        Reply(
            calls=[call("Booking", day="2030-01-02"), call("remove", day="2031-01-01", json="yes")]
        ),
        "Ok",
    )
    handlers = {"Booking": lambda booking: booking.day.year}
    small(
        Booking, remove, handlers=handlers, approve=lambda call: not seen.append(call.arguments)
    ).run("Go")
    assert results(provider.requests[1]) == ["2030", "[2031,true]"]
    assert seen[1]["json"] is True


def test_calls_overlap_up_to_the_limit_and_keep_their_context(provider, small):
    barrier, user, running, most = (
        threading.Barrier(2, timeout=20),
        contextvars.ContextVar("user"),
        [],
        [],
    )

    def blocking():
        running.append(1)
        barrier.wait()
        most.append(len(running))
        barrier.wait()
        running.pop()
        return user.get()

    async def awaiting():
        return await asyncio.to_thread(blocking)

    user.set("kim")
    provider.script(Reply(calls=[call(name) for name in ("blocking", "awaiting") * 2]), "Done.")
    small(blocking, awaiting, max_parallel=2).run("Go")
    assert (results(provider.requests[1]), max(most)) == (["kim"] * 4, 2)


def test_a_time_out_ends_one_call(provider, small):
    release = threading.Event()

    def stuck():
        release.wait()

    async def asleep():
        await asyncio.sleep(600)

    provider.script(Reply(calls=[call("stuck"), call("asleep"), call("now")]), "Done.")
    assert errors(small(stuck, asleep, now, timeout=0.5).run("Go")) == ["timeout", "timeout", ""]
    release.set()


def test_without_parallel_calls_they_run_in_order(provider, small):
    async def step(number: int):
        await asyncio.sleep(0.03 - number / 100)
        ran.append(number)

    provider.script(Reply(calls=[call("step", number=number) for number in range(3)]), "Done.")
    small(step).run("Go", parallel_tool_calls=False)
    assert (ran, provider.requests[0]["parallel_tool_calls"]) == ([0, 1, 2], False)


def test_a_cut_off_call_never_runs(provider, small):
    provider.script(Reply(calls=[call("now", "")], cut=True), Reply("It is", cut=True))
    result = small(now).run("Time?")
    assert (errors(result), ran, result.cut_off) == (["cut_off"], [], True)


@pytest.mark.parametrize(
    ("api", "limit"),
    [("responses", "max_output_tokens"), ("chat", "max_completion_tokens"), ("chat", "max_tokens")],
)
def test_a_reply_that_used_every_token_counts_as_cut_off(provider, small, limit):
    provider.script(Reply(calls=[call("now", "")]), "Sorry.")
    assert errors(small(now, request={limit: 5}).run("Time?")) == ["cut_off"]


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize(
    ("written", "reasoning", "error"), [(1230, 1200, ""), (1230, None, ""), (2224, 1200, "cut_off")]
)
def test_a_limit_may_leave_reasoning_out(provider, small, written, reasoning, error):
    function = {"name": "now", "arguments": "{}"}
    message = {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}
    details = {"reasoning_tokens": reasoning}
    usage = {"completion_tokens": written, "completion_tokens_details": details}
    choice = {"message": message, "finish_reason": "tool_calls"}
    provider.script(Raw({"choices": [choice], "usage": usage}), "Noon.")
    assert errors(small(now, request={"max_tokens": 1024}).run("Time?")) == [error]


def test_a_call_beside_its_prerequisite_goes_back(provider, small):
    provider.script(
        Reply(calls=[call("add", a=1), call("now")]), Reply(calls=[call("add", a=12)]), "Done."
    )
    assert errors(small(now, Tool.from_function(add, requires=["now"])).run("Go")) == [
        "prerequisite_pending",
        "",
        "",
    ]
    assert ran == ["now", (12, 1)]


def test_large_and_odd_results_are_made_fit(provider, small):
    values = iter(["好" * 500, "\ud800", object, float("nan"), b"\xff"])

    def give():
        return next(values)

    provider.script(Reply(calls=[call("give") for _ in range(5)]), "Done.")
    assert (
        errors(small(give, max_result_chars=100, parallel_tool_calls=False).run("Go")) == [""] * 5
    )
    assert results(provider.requests[1])[0].startswith(
        "好" * 100 + "\n[The result was cut to its first 100 of 500"
    )


@pytest.mark.parametrize(
    "choice",
    [
        "get_violin",
        {"type": "function", "name": "get_violin"},
        {"type": "function", "function": {"name": "get_violin"}},
        {
            "type": "allowed_tools",
            "mode": "required",
            "tools": [{"type": "function", "name": "get_violin"}],
        },
    ],
)
def test_a_forced_choice_is_offered_held_to_and_then_let_go(provider, large, choice):
    provider.script(Reply(calls=[call("get_violin"), call("get_weather")]), "Done.")
    assert errors(large(k=1).run([ask("weather")], tool_choice=choice)) == ["", "not_allowed"]
    first, second = provider.requests
    assert "get_violin" in json.dumps(first["tool_choice"])
    assert "auto" in json.dumps(second["tool_choice"])
    assert first["tools"] == second["tools"]


def test_required_and_none(provider, small):
    provider.script(Reply(calls=[call("now")]), "Noon.", Reply(calls=[call("now")]), "No.")
    small(now, tool_choice="required").run("Time?")
    assert errors(small(now).run("Time?", tool_choice="none")) == ["not_allowed"]
    assert [request["tool_choice"] for request in provider.requests] == [
        "required",
        "auto",
        "none",
        "none",
    ]


def test_a_search_recovers_a_miss(provider, large):
    def search(request):
        ran.append(outside(request))
        return Reply(calls=[call("search_tools", query=ran[0])])

    provider.script(search, lambda _: Reply(calls=[call(f"get_{ran[0]}")]), "Done.")
    assert errors(large().run([ask("weather")])) == ["", ""]
    first, second, third = provider.requests
    assert tool_names(first)[0] == "search_tools"
    assert "There are 50" in json.dumps(first["tools"][0])
    assert f"get_{ran[0]}" in tool_names(second)
    assert second["tools"] == third["tools"]


@pytest.mark.parametrize("options", [{"loading": "fixed"}, {}, {"instructions": "Be kind. " * 500}])
def test_a_fixed_list_gets_tools_through_the_conversation(provider, api, large, options):
    seen = []
    agent = large(approve=lambda call: not seen.append((call.name, call.arguments)), **options)
    thought = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "format": "anthropic-claude-v1",
        "signature": "s",
    }
    signed = Reply(
        "Cold.",
        extra={"thinking_blocks": [{"type": "thinking", "signature": "s"}]},
        items=[thought],
    )
    provider.script("Cold." if options else signed)
    messages = agent.run([ask("weather")]).messages
    new = outside(provider.requests[0])
    provider.script(
        Reply(calls=[call("call_tool", name=f"get_{new}", arguments={"text": "x"})]), "Done."
    )
    result = agent.run([*messages, ask(new)])
    first, second, third = provider.requests
    field = "messages" if api == "chat" else "input"
    assert first["tools"] == second["tools"] == third["tools"]
    assert f"\nget_{new}({{text?: string}}): Look up the {new}." in second[field][-1]["content"]
    assert all(message in third[field] for message in messages)
    assert third[field][: len(second[field])] == second[field]
    assert (seen, ran, result.messages[len(messages)]) == (
        [(f"get_{new}", {"text": "x"})],
        [new],
        ask(new),
    )


@pytest.mark.parametrize("api", ["chat"])
def test_a_search_under_signed_thinking_changes_nothing_and_defines_each_tool_once(provider, large):
    search = [call("search_tools", query="get_violin", limit=1) for _ in range(2)]
    signed = {"thinking_blocks": [{"type": "thinking", "signature": "s"}]}
    relayed = call("call_tool", name="get_violin")
    provider.script(
        Reply(calls=search[:1], extra=signed), Reply(calls=[search[1], relayed]), "Done."
    )
    assert errors(large(k=1).run([ask("weather")])) == ["", "", ""]
    assert {tuple(tool_names(each)) for each in provider.requests} == {
        ("search_tools", "get_weather", "call_tool")
    }
    first, again = (json.loads(text)["tools"] for text in results(provider.requests[2])[:2])
    assert first == [
        {
            "name": "get_violin",
            "description": "Look up the violin.",
            "parameters": "{text?: string}",
        }
    ]
    assert again == [{"name": "get_violin", "see": "above"}]


@pytest.mark.parametrize("api", ["responses"])
def test_native_loading(provider, large):
    search = {
        "type": "tool_search_call",
        "execution": "client",
        "call_id": "s1",
        "arguments": {"query": "poem"},
    }
    provider.script("Cold.", Reply(items=[search]), Reply(calls=[call("get_poem")]), "Done.")
    agent = large(loading="native")
    messages = agent.run([ask("weather")]).messages
    agent.run([*messages, ask(new := outside(provider.requests[0]))])
    last = provider.requests[-1]
    assert all(request["tools"] == last["tools"] for request in provider.requests)
    assert last["tools"][0]["type"] == "tool_search"
    added, _, found = last["input"][3:6]
    assert (added["type"], added["tools"][0]["name"]) == ("additional_tools", f"get_{new}")
    assert (found["call_id"], found["tools"][0]["name"], ran) == ("s1", "get_poem", ["poem"])


@pytest.mark.parametrize("api", ["responses"])
def test_a_late_tool_is_called_in_a_namespace_of_its_own_name(provider, large):
    late = call("get_poem") | {"namespace": "get_poem", "created_by": "model"}
    foreign = call("get_violin") | {"namespace": "crm"}
    provider.script(Reply(calls=[late, foreign]), "Done.")
    result = large(loading="grow", k=1).run([ask("weather")])
    assert (errors(result), ran) == (["", "unavailable"], ["poem"])
    assert "get_poem" in tool_names(provider.requests[1])
    assert provider.requests[1]["input"][1]["namespace"] == "get_poem"


@pytest.mark.parametrize("api", ["responses"])
def test_native_search_cannot_be_forced(large):
    with pytest.raises(AgentError, match="Use 'required'"):
        large(loading="native").run("Go", tool_choice="search_tools")


@pytest.mark.parametrize("api", ["responses"])
def test_no_call_is_left_unanswered(provider, small):
    custom = {"type": "custom_tool_call", "call_id": "c1", "name": "now", "input": "text"}
    shell = {"type": "shell_call", "call_id": "c2", "action": {"commands": ["ls"]}}
    hosted = [shell, {"type": "shell_call_output", "call_id": "c2", "output": []}]
    provider.script(Reply(items=[custom]), Reply("Sorry.", items=hosted), Reply(items=[shell]))
    result = small(now).run("Time?")
    assert (errors(result), result.text) == (["unavailable"], "Sorry.")
    answer = provider.requests[1]["input"][-1]
    assert (answer["type"], answer["call_id"]) == ("custom_tool_call_output", "c1")
    with pytest.raises(AgentError, match="shell_call") as caught:
        small(now).run("Time?")
    assert len(caught.value.messages) == 1


def test_the_directory_names_tools_left_out_and_stays_the_same(provider, large):
    provider.script("Cold.", Reply(calls=[call("get_violin")]), "Strings.")
    agent = large(k=2, deny="get_poem")
    agent.run([*agent.run([ask("weather")]).messages, ask("pizza")])
    first, *later = [json.dumps(request["tools"][0]) for request in provider.requests]
    assert "get_violin" in first
    assert "get_weather" not in first
    assert "get_poem" not in first
    assert (later, ran) == ([first, first], ["violin"])


def test_a_tool_outside_the_filter_does_not_exist(provider, large):
    tries = [
        call("get_weather"),
        call("call_tool", name="get_weather"),
        call("get_invoice"),
        call("get_wether"),
    ]
    provider.script(Reply(calls=[*tries, call("search_tools", query="weather invoice")]), "Sorry.")
    agent = large(deny="get_weather")
    result = agent.run([ask("weather")], allow="get_*", deny="get_invoice")
    assert (errors(result), ran) == ([*["unknown_tool"] * 4, ""], [])
    shown = json.dumps([provider.requests[1]["tools"], results(provider.requests[1])[3:]])
    assert "weather" not in shown
    assert "invoice" not in shown
    with pytest.raises(AgentError, match="not a tool that this agent may use"):
        agent.run("Go", tool_choice="get_weather")


def test_only_true_approves(provider, small):
    async def approve(call):
        return {1: True, 2: False, 3: "no"}[call.arguments["a"]]

    provider.script(Reply(calls=[*(call("add", a=a) for a in (1, 2, 3)), call("now")]), "Done.")
    assert errors(small(add, now, approve=approve, auto_approve="now").run("Go")) == [
        "",
        "declined",
        "declined",
        "",
    ]


def test_the_step_limit_and_a_provider_error_can_be_resumed(provider, small):
    provider.script(
        Reply(calls=[call("add", a=1)]), Reply(calls=[call("add", a=2)]), failure(503), "Done."
    )
    agent = small(add, tool_choice="required")
    with pytest.raises(AgentError, match="max_steps=1") as limit:
        agent.run("Go", max_steps=1)
    with pytest.raises(AgentError, match="503") as outage:
        agent.run(limit.value.messages)
    assert outage.value.__cause__.status_code == 503
    assert agent.run(outage.value.messages).text == "Done."
    assert ran == [(1, 1), (2, 1)]


def test_a_stream_that_stops_short_runs_nothing(provider, small):
    delta = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "now", "arguments": ""}}]}
    provider.script(Raw(events=[{"choices": [{"index": 0, "delta": delta}]}]))
    with pytest.raises(AgentError, match="ended before") as caught:
        list(small(now).stream("Time?"))
    assert (ran, len(caught.value.messages)) == ([], 1)


def test_a_cancelled_run_says_what_became_of_each_call(provider, api, small):
    async def main():
        async def cancel():
            task.cancel()
            await asyncio.sleep(600)

        async def consume():
            async for _ in run:
                pass

        run = small(now, cancel, parallel_tool_calls=False, auto_approve="cancel").stream("Go")
        task = asyncio.create_task(consume())
        await asyncio.wait([task])
        return results({"messages": run.messages})

    provider.script(Reply(calls=[call("now"), call("cancel"), call("now")]))
    done, during, never = asyncio.run(main())
    assert (done, json.loads(during)["error"], json.loads(never)["error"]) == (
        "noon",
        "interrupted",
        "not_run",
    )
    assert ran == ["now"]


def test_successful_calls_are_recorded_only_when_asked(provider, small):
    recorded = []
    provider.script(Reply(calls=[call("add", a=1), call("now", "{")]), "2")
    small(add, now, record=recorded.extend).run("one more than one")
    assert [(example.query, example.tool) for example in recorded] == [("one more than one", "add")]


@pytest.mark.parametrize(
    "options",
    [
        {"api": "completions"},
        {"loading": "native"},
        {"model": None},
        {"client": "key"},
        {"max_steps": 0},
        {"timeout": -1},
        {"temperature": 0},
        {"handlers": {"nothing": now}},
        {"handlers": {"get_poem": "now"}},
        {"deny": "get_nothing"},
        {"auto_approve": "get_nothing"},
        {"request": {"stream": True}},
    ],
)
def test_a_developers_mistake_raises_at_once(provider, router, options):
    with pytest.raises(ToolsiftError):
        Agent(router, **{"client": provider.client(), "model": "m", **options})


@pytest.mark.parametrize("seed", range(10))
def test_whatever_happens_the_history_is_valid_and_no_call_runs_twice(provider, api, small, seed):
    rng, tickets = random.Random(seed), iter(range(10_000))

    def any_call():
        good = call("add", a=next(tickets))
        odd = [
            call("add", '{"a'),
            call("nothing"),
            call("call_tool", "3"),
            call("search_tools", query="x"),
        ]
        return rng.choice([good] * 4 + odd) | rng.choice([{}, {}, {"id": "same"}, {"id": ""}])

    def model(_):
        if rng.random() < 0.2:
            return failure(500)
        return Reply(
            rng.choice(["", "Hm."]),
            [any_call() for _ in range(rng.randrange(4))],
            cut=rng.random() < 0.15,
        )

    provider.default = model
    agent, messages = small(add, approve=lambda _: rng.random() < 0.8, max_steps=3), [ask("sum")]
    for _ in range(6):
        run = agent.stream(messages)
        try:
            for event in run:
                assert (
                    refusal({"messages": run.messages}, "completions" if api == "chat" else api)
                    is None
                )
                if not isinstance(event, Result) and rng.random() < 0.08:
                    break
        except AgentError as error:
            assert error.messages == run.messages
        assert run.messages[: len(messages)] == messages
        messages = run.messages + [ask("sum")] * rng.randrange(2)
    told = [int(text) for text in results({"messages": messages}) if text.isdigit()]
    assert told == sorted(a + b for a, b in ran)
    assert len(told) == len(set(told))


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize("loading", ["auto", "fixed", "grow"])
@pytest.mark.parametrize("seed", range(4))
def test_signed_thinking_always_comes_back_under_the_prefix_that_it_signed(
    provider, large, loading, seed
):
    rng, prefixes = random.Random(seed), {}

    def model(request):
        for at, message in enumerate(request["messages"]):
            for block in message.get("thinking_blocks", ()):
                kept.append(
                    prefixes[block["signature"]] == (request["tools"], request["messages"][:at])
                )
        prefixes[signature := str(len(prefixes))] = request["tools"], request["messages"]
        name = f"get_{rng.choice(TOPICS)}"
        calls = rng.choice(
            [
                [],
                [],
                [call(name)],
                [call("search_tools", query=name)],
                [call("call_tool", name=name)],
            ]
        )
        signed = {"thinking_blocks": [{"type": "thinking", "signature": signature}]}
        return Reply("Hm.", calls, extra=signed if rng.random() < 0.7 else {})

    provider.default, agent, messages, kept = model, large(loading=loading, max_steps=50), [], []
    for topic in rng.choices(TOPICS, k=5):
        messages = agent.run([*messages, ask(topic)]).messages
    assert kept
    assert all(kept)
    if loading != "grow":
        sent = provider.requests[-1]["messages"]
        assert [each.get("thinking_blocks") for each in sent] == [
            each.get("thinking_blocks") for each in messages[:-1]
        ]


def test_a_result_that_cannot_be_read_spares_the_other_calls(provider, small):
    class Mute:
        def __repr__(self):
            raise KeyError("no words")

    def mute():
        return Mute()

    def pages():
        yield "one"
        raise OSError("page two is gone")

    async def stream():
        yield "one"

    provider.script(
        Reply(calls=[call("mute"), call("pages"), call("stream"), call("now")]), "Done."
    )
    assert errors(small(mute, pages, stream, now).run("Go")) == ["", "tool_failed", "", ""]
    assert "page two is gone" in results(provider.requests[1])[1]
    assert results(provider.requests[1])[2:] == ['["one"]', "noon"]


@pytest.mark.parametrize("stream", [False, True])
def test_half_a_character_from_the_model_does_not_spoil_the_history(provider, small, stream):
    provider.script(Reply("Hm \ud83d", [call("add", '{"a": "\ud83d"}')]), "Done.")
    agent = small(add)
    assert (list(agent.stream("Go"))[-1] if stream else agent.run("Go")).text == "Done."
