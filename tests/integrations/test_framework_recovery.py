"""Recovery in each framework's real agent, against the strict provider."""

import asyncio
import json
from contextlib import ExitStack

import pytest
from pydantic import BaseModel
from tests.integrations.frameworks import AgentsSdk, LangChain, PydanticAi
from tests.provider import Reply, call, failure, results, search, thinking, tool_names
from tests.provider_rules import functions_of, history_of, signatures_of
from tests.topics import TOPICS

from toolsift.toolset import MAX_ROUNDS

WEATHER = "Look up the weather for me"
APIS = {
    LangChain: ("chat", "responses", "anthropic"),
    AgentsSdk: ("chat", "responses"),
    PydanticAi: ("chat", "responses", "anthropic"),
}
WAYS = [(LangChain, "chat", "sync")]
for framework, apis in APIS.items():
    WAYS += [(framework, api, mode) for api in apis for mode in ("async", "stream")]

every_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: f"{way[0].__name__}{way[1:]}")
every_framework = pytest.mark.parametrize("framework", APIS)
streamed_or_not = pytest.mark.parametrize("mode", ["async", "stream"])


class City(BaseModel):
    name: str


@pytest.fixture
def begin(provider):
    with asyncio.Runner() as runner, ExitStack() as stack:

        def begin(framework, api, mode, **options):
            talk = framework(provider, runner, api, mode, **{"k": 2, **options})
            stack.callback(talk.close)
            return talk

        yield begin


def names(calls):
    return [name for _, name in calls]


@every_way
def test_a_search_is_answered_behind_one_reply(begin, provider, way):
    violin = call("get_violin", text="a long, long argument")
    provider.script(
        Reply("One moment.", calls=[search("violin")]), Reply("Here.", calls=[violin]), "Done."
    )
    talk = begin(*way)
    heard = talk.say(WEATHER)
    first, second, third = provider.requests
    assert tool_names(first)[:3] == ["search_tools", "call_tool", "get_weather"]
    assert len(tool_names(first)) == 4
    assert "Search by name" in functions_of(first)[0]["description"]
    assert "get_violin" in tool_names(second)
    assert (heard.answer, names(heard.calls)) == ("Done.", ["get_violin"])
    assert heard.output_tokens == 5 * len(provider.requests)

    # The next request keeps the cached list, and has the provider's own id and no search.
    assert third["tools"] == second["tools"]
    history = json.dumps(history_of(third))
    assert f'"{violin["id"]}"' in history
    assert "search_tools" not in history
    assert "One moment." in history
    assert "violin of a long, long argument" in history
    if talk.mode == "stream":
        assert heard.streamed_calls == heard.calls
        assert heard.streamed_text.replace("\n", "") == "One moment.Here.Done."


@every_way
def test_a_search_beside_a_real_call_takes_no_round(begin, provider, way):
    provider.script(Reply(calls=[search("violin"), call("get_weather", text="Oslo")]), "Cold.")
    talk = begin(*way)
    heard = talk.say(WEATHER)
    assert names(heard.calls) == ["get_weather"]
    assert "get_violin" in tool_names(provider.requests[1])
    assert len(results(provider.requests[1])) == 1
    if talk.mode == "stream":
        assert heard.streamed_calls == heard.calls


@every_way
def test_a_long_conversation_keeps_its_list_and_relays_later_tools(begin, provider, way):
    relayed = call("call_tool", name="get_violin", arguments={"text": "Cremona"})
    provider.script("Cold. " * 1_000, Reply(calls=[relayed]), "Strings.")
    talk = begin(*way)
    talk.say(WEATHER)
    heard = talk.say("Look up the violin for me")
    first, second, third = provider.requests
    assert first["tools"] == second["tools"] == third["tools"]
    assert "Look up the violin." in json.dumps(history_of(second)[-1])
    assert history_of(third)[: len(history_of(second))] == history_of(second)
    assert "call_tool" in json.dumps(history_of(third)[-2])
    assert "violin of Cremona" in json.dumps(history_of(third)[-1])
    assert names(heard.calls) == ["get_violin"]
    assert "Look up the violin." not in str(talk.history)
    if talk.mode == "stream":
        assert heard.streamed_calls == heard.calls


@streamed_or_not
@pytest.mark.parametrize(
    ("framework", "options"),
    [(LangChain, {}), (LangChain, {"output_version": "v1"}), (PydanticAi, {})],
)
def test_thinking_stays_valid_through_searches_and_turns(begin, provider, framework, options, mode):
    relayed = call("call_tool", name="get_violin", arguments={"text": "Cremona"})
    provider.script(
        Reply(items=thinking("first"), calls=[search("violin")]),
        Reply(items=thinking("hidden"), calls=[relayed]),
        Reply("Strings.", items=thinking("second")),
        "Tasty.",
    )
    talk = begin(framework, "anthropic", mode, thinks=True, **options)
    assert names(talk.say(WEATHER).calls) == ["get_violin"]
    talk.say("Look up the pizza for me")
    history = history_of(provider.requests[-1])
    assert [each for message in history for each in signatures_of(message)] == ["first", "second"]


@streamed_or_not
@pytest.mark.parametrize("framework", [LangChain, PydanticAi])
def test_thinking_that_is_refused_after_all_is_left_out(begin, provider, framework, mode):
    refusal = failure(400, "The thinking is bound to a different conversation.")
    provider.script(Reply("Cold.", items=thinking("old")), refusal, "Strings.")
    talk = begin(framework, "anthropic", mode)
    talk.say(WEATHER)
    assert talk.say("Look up the violin for me").answer == "Strings."
    assert "signature" not in json.dumps(history_of(provider.requests[-1]))


@every_framework
@streamed_or_not
def test_the_last_round_offers_every_tool(begin, provider, framework, mode):
    provider.script(*(Reply(calls=[search("violin")]) for _ in range(MAX_ROUNDS - 1)), "No.")
    assert begin(framework, "chat", mode).say(WEATHER).answer == "No."
    assert tool_names(provider.requests[-1]) == [f"get_{topic}" for topic in TOPICS]


@every_framework
@streamed_or_not
def test_an_error_in_a_later_round_is_raised(begin, provider, framework, mode):
    provider.script(Reply(calls=[search("violin")]), failure(400, "Too long."))
    with pytest.raises(Exception, match="Too long"):
        begin(framework, "chat", mode).say(WEATHER)


@every_framework
def test_a_name_from_the_directory_can_be_called_at_once(begin, provider, framework):
    provider.script(
        Reply(calls=[call("get_violin", guess="x")]),
        Reply(calls=[call("get_violin", text="x"), call("get_poem", text="y")]),
        "Done.",
    )
    heard = begin(framework, "chat", "async").say(WEATHER)
    assert "Nothing ran" in results(provider.requests[1])[0]
    assert names(heard.calls) == ["get_violin", "get_poem"]


@every_framework
@streamed_or_not
def test_structured_output_follows_a_search(begin, provider, framework, mode):
    def answer(request):
        output_tools = {"City", "final_result"} & set(tool_names(request))
        if output_tools:
            return Reply(calls=[call(output_tools.pop(), name="Oslo")])
        return '{"name": "Oslo"}'

    provider.script(Reply(calls=[search("violin")]), answer)
    assert begin(framework, "chat", mode, output=City).say(WEATHER).answer == City(name="Oslo")


def test_langchain_can_make_our_tools_strict(begin, provider):
    from langchain.agents.structured_output import ProviderStrategy

    relayed = call("call_tool", name="get_violin", arguments='{"text": "Cremona"}')
    provider.script(Reply(calls=[relayed]), '{"name": "Oslo"}')
    heard = begin(LangChain, "chat", "sync", output=ProviderStrategy(City)).say(WEATHER)
    assert heard.answer == City(name="Oslo")
    assert results(provider.requests[1])[0].startswith("violin of Cremona")
    for function in functions_of(provider.requests[0]):
        assert function["strict"]
        assert function["parameters"]["required"] == list(function["parameters"]["properties"])


@pytest.mark.parametrize("model_streams", [True, False])
def test_langchain_streams_one_message_to_async_code(begin, provider, model_streams):
    async def listen():
        stream = talk.agent.astream({"messages": WEATHER}, stream_mode="messages")
        return [message async for message, _ in stream]

    provider.script(
        Reply("One moment.", calls=[search("violin")]),
        Reply("Here.", calls=[call("get_violin", text="x")]),
        "Done.",
    )
    talk = begin(LangChain, "chat", "stream")
    talk.model.disable_streaming = not model_streams
    messages = talk.runner.run(listen())
    result_at = [message.type for message in messages].index("tool")
    chunks = messages[:result_at]
    assert len({chunk.id for chunk in chunks}) == 1
    assert "".join(chunk.text for chunk in chunks) == "One moment.\n\nHere."
    [called] = [called for chunk in chunks for called in chunk.tool_calls]
    assert (called["name"], called["id"]) == ("get_violin", messages[result_at].tool_call_id)


@pytest.mark.parametrize("leaves_early", [False, True])
def test_pydantic_ai_streams_the_text_of_a_later_round(begin, provider, leaves_early):
    async def listen():
        pieces = []
        async with talk.agent.run_stream(WEATHER) as run:
            async for piece in run.stream_text(delta=True, debounce_by=None):
                pieces.append(piece)
                if leaves_early:
                    await run.cancel()
                    break
        return pieces

    provider.script(Reply(calls=[search("violin")]), "There is no such tool.")
    talk = begin(PydanticAi, "chat", "stream")
    pieces = talk.runner.run(listen())
    assert pieces[0] == "There i"
    assert "".join(pieces) == ("There i" if leaves_early else "There is no such tool.")


@streamed_or_not
def test_the_agents_sdk_follows_on_from_stored_responses(begin, provider, mode):
    provider.script(
        Reply("One moment.", calls=[search("violin")]),
        Reply(calls=[search("poem"), call("get_violin", text="x")]),
        "Done.",
    )
    heard = begin(AgentsSdk, "responses", mode).say(WEATHER, auto_previous_response_id=True)
    assert (heard.answer, names(heard.calls)) == ("Done.", ["get_violin"])
    last = provider.requests[-1]
    assert last["previous_response_id"]
    assert {"get_violin", "get_poem"} <= set(tool_names(last))
    assert len(last["tools"]) < len(TOPICS)


@every_framework
@streamed_or_not
def test_without_search_no_tool_is_added(begin, provider, framework, mode):
    decisions = []
    provider.script(Reply(calls=[call("get_weather", text="Oslo")]), "Cold.")
    begin(framework, "chat", mode, search=False, on_decision=decisions.append).say(WEATHER)
    assert len(tool_names(provider.requests[0])) == 2
    assert [decision.called for decision in decisions] == [("get_weather",), ()]


@every_framework
@streamed_or_not
@pytest.mark.parametrize("shadow", [False, True])
def test_a_miss_is_reported(begin, provider, framework, mode, shadow):
    decisions = []
    if not shadow:
        provider.script(Reply(calls=[search("violin")]))
    provider.script(Reply(calls=[call("get_violin", text="x")]), "Done.")
    begin(framework, "chat", mode, shadow=shadow, on_decision=decisions.append).say(WEATHER)
    first, second = decisions
    assert (first.origin, first.shadow, first.missed) == ("adapter", shadow, ("get_violin",))
    assert (first.searches, second.called) == (0 if shadow else 1, ())
    assert len(provider.requests[0]["tools"]) == (len(TOPICS) if shadow else 4)
