"""Recovery through each provider's real SDK: wrapped, sync and async, and through the proxy."""

import asyncio
import json
import threading
from contextlib import ExitStack

import pytest
from tests.clients import APIS, Talk, connect
from tests.provider import (
    Provider,
    Raw,
    Reply,
    call,
    failure,
    results,
    search,
    thinking,
    tool_names,
)
from tests.provider_rules import functions_of, history_of
from tests.serve.support import in_thread, url_of
from tests.topics import TOPICS, plain_definitions

from toolsift.integrations import wrap
from toolsift.serve import ProxyOptions, Settings
from toolsift.toolset import MAX_ROUNDS, RouterCache

TOOLS = plain_definitions()
WEATHER = "Look up the weather for me"
ROUTERS = RouterCache()

# google-genai subclasses aiohttp's session.
pytestmark = pytest.mark.filterwarnings("ignore:Inheritance class:DeprecationWarning")
every_api = pytest.mark.parametrize("api", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A provider, and a proxy in front of it."""
    provider = Provider()
    database = tmp_path_factory.mktemp("proxy") / "toolsift.db"
    options = ProxyOptions(k=2, deny=("get_poem",))
    with in_thread(Settings(upstream=provider.url, database=database, proxy=options)) as proxy:
        yield provider, url_of(proxy)
    provider.close()


@pytest.fixture
def provider(served):
    provider, _ = served
    provider.reset()
    yield provider
    provider.verify()


@pytest.fixture(params=["wrap", "async wrap", "proxy"])
def begin(request, served, provider):
    """Starts a conversation in which two tools are selected, and `get_poem` is denied."""
    with ExitStack() as stack:
        loop = None
        if request.param == "async wrap":
            loop = stack.enter_context(asyncio.Runner()).get_loop()

        def client_for(api):
            origin = served[1] if request.param == "proxy" else provider.origin
            client = connect(api, origin, asynchronous=bool(loop))
            if loop:
                close = client.aio.aclose if api == "gemini" else client.close
                stack.callback(lambda: loop.run_until_complete(close()))
            else:
                stack.callback(client.close)
            if request.param == "proxy":
                return client
            return wrap(client, k=2, deny="get_poem", routers=ROUTERS)

        def begin(api, tools=TOOLS, **options):
            talk = Talk(api, client_for(api), tools, loop=loop, **options)
            talk.another_client = lambda: client_for(api)
            return talk

        yield begin


def billed(requests):
    return sum(len(json.dumps(body)) // 4 for body in requests)


@every_api
@streamed_or_not
def test_a_search_is_answered_behind_one_reply(begin, provider, api, stream):
    provider.script(
        Reply("One moment.", calls=[search("violin")]),
        Reply("Here.", calls=[call("get_violin", text="a long, long argument")]),
        "Done.",
    )
    talk = begin(api, stream=stream)
    heard = talk.say(WEATHER)
    first, second = provider.requests
    assert tool_names(first)[:3] == ["search_tools", "call_tool", "get_weather"]
    assert len(tool_names(first)) == 4
    assert "get_violin" in json.dumps(functions_of(first)[0])
    assert "get_violin" in tool_names(second)
    assert "get_violin" in results(second)[0]
    assert heard.names == ["get_violin"]
    assert heard.calls[0]["arguments"] == {"text": "a long, long argument"}
    assert heard.text.replace("\n", "") == "One moment.Here."
    assert (heard.input_tokens, heard.output_tokens) == (billed([first, second]), 10)

    # Another process goes on from the client's history alone, with the prefix that is cached.
    talk.client = talk.another_client()
    assert talk.answer(heard).text == "Done."
    third = provider.requests[2]
    assert third["tools"] == second["tools"]
    assert "-_-" not in json.dumps(third)


@every_api
@streamed_or_not
def test_a_search_beside_a_real_call_takes_no_round(begin, provider, api, stream):
    provider.script(Reply(calls=[search("violin"), call("get_weather")]), "Done.")
    talk = begin(api, stream=stream)
    heard = talk.say(WEATHER)
    assert heard.names == ["get_weather"]
    talk.answer(heard)
    assert "get_violin" in tool_names(provider.requests[1])


@every_api
@streamed_or_not
def test_a_long_conversation_keeps_its_list_and_relays_later_tools(begin, provider, api, stream):
    provider.script(
        Reply(calls=[call("get_weather")]),
        Reply(calls=[search("violin")]),
        Reply(calls=[call("call_tool", name="get_violin", arguments="{broken")]),
        Reply(calls=[call("call_tool", name="get_violin", arguments={"text": "小提琴"})]),
        Reply(calls=[call("call_tool", name="get_poem"), call("get_weather")]),
        "Done.",
        "Here.",
    )
    talk = begin(api, stream=stream)
    heard = talk.answer(talk.say(WEATHER), "Cold. " * 1000)
    assert [(each["name"], each["arguments"]) for each in heard.calls] == [
        ("get_violin", {"text": "小提琴"})
    ]
    assert "{text?: string}" in results(provider.requests[2])[-1]
    assert "not valid JSON" in results(provider.requests[3])[-1]

    talk.client = talk.another_client()
    heard = talk.answer(heard)
    assert heard.names == ["get_weather"]
    talk.answer(heard)
    talk.say("Look up the origami for me")
    *_, following, later, last = provider.requests
    assert all(body["tools"] == last["tools"] for body in provider.requests)
    assert history_of(later)[: len(history_of(following))] == history_of(following)
    assert "call_tool" in json.dumps(history_of(following)[-2])
    assert "get_violin({text?: string})" in json.dumps(history_of(following))
    assert "get_origami({text?: string})" in json.dumps(history_of(last)[-1])


@every_api
def test_a_listed_name_can_be_called_at_once(begin, provider, api):
    provider.script(
        Reply(calls=[call("get_violin", text="fits")]),
        Reply(calls=[call("get_origami", guessed=1)]),
        Reply(calls=[call("get_origami", text="fits")]),
    )
    talk = begin(api)
    heard = talk.say(WEATHER)
    assert (heard.names, len(provider.requests)) == (["get_violin"], 1)
    assert talk.answer(heard).calls[0]["arguments"] == {"text": "fits"}
    assert "get_origami" in tool_names(provider.requests[2])


@every_api
@streamed_or_not
def test_the_last_round_offers_every_permitted_tool(begin, provider, api, stream):
    provider.default = Reply("Hm.", calls=[search("get_poem"), call("get_poem")])
    heard = begin(api, stream=stream).say("Look up the poem for me")
    assert heard.calls == []
    assert len(provider.requests) == MAX_ROUNDS
    permitted = [f"get_{topic}" for topic in TOPICS if topic != "poem"]
    assert tool_names(provider.requests[-1]) == permitted
    for body in provider.requests:
        assert "get_poem" not in json.dumps([body["tools"], results(body)])


@every_api
@streamed_or_not
def test_an_error_in_a_later_round_is_the_answer(begin, provider, api, stream):
    provider.script(Reply(calls=[search("violin")]), failure(429, "Slow down."))
    with pytest.raises(Exception, match="Slow down") as caught:
        begin(api, stream=stream).say(WEATHER)
    assert getattr(caught.value, "status_code", None) == 429 or caught.value.code == 429


@every_api
def test_an_error_after_some_text_ends_the_stream(begin, provider, api):
    provider.script(Reply("One moment.", calls=[search("violin")]), failure(429, "Slow down."))
    with pytest.raises(Exception, match="Slow down"):
        begin(api, stream=True).say(WEATHER)


@every_api
def test_a_clients_own_search_tools_is_left_alone(begin, provider, api):
    own = {
        "name": "search_tools",
        "description": "Find a hammer.",
        "parameters": {"type": "object"},
    }
    provider.script(
        Reply(calls=[call("toolsift_search_tools", query="hammer")]),
        Reply(calls=[call("search_tools")]),
    )
    assert begin(api, [*TOOLS, own]).say(WEATHER).names == ["search_tools"]


@streamed_or_not
@pytest.mark.parametrize("model", ["claude-opus-5-5", "deepseek-v4", "an-alias"])
def test_thinking_stays_valid_through_searches_and_turns(begin, provider, model, stream):
    provider.script(
        Reply(items=thinking("a"), calls=[call("get_weather")]),
        Reply(items=thinking("b"), calls=[search("violin")]),
        Reply(items=thinking("c"), calls=[call("get_violin")]),
        Reply("Done.", items=thinking("d")),
        Reply(items=thinking("e"), calls=[search("origami")]),
        Reply("There is nothing to do.", items=thinking("f")),
        Reply("Bye.", items=thinking("g")),
    )
    talk = begin("anthropic", stream=stream, model=model)
    heard = talk.answer(talk.say(WEATHER))
    assert heard.names == ["get_violin"]
    assert heard.messages[0]["content"][0].signature == "b"
    talk.client = talk.another_client()
    talk.answer(heard)
    talk.say("Look up the dinosaur for me")
    talk.say("Thanks")

    def signatures(body):
        return [block["signature"] for block in blocks(body) if block["type"] == "thinking"]

    assert signatures(provider.requests[3])[:2] == ["a", "b"]
    assert {"a", "b", "d", "e"} <= set(signatures(provider.requests[-1]))
    if model.startswith("claude"):
        assert all(body["tools"] == provider.requests[0]["tools"] for body in provider.requests)
        assert "get_violin" in referenced(provider.requests[2])
        assert "get_violin" in referenced(provider.requests[3])


def blocks(body):
    contents = [message["content"] for message in history_of(body)]
    return [block for content in contents if isinstance(content, list) for block in content]


def referenced(body):
    loads = [result for result in results(body) if isinstance(result, list)]
    return [block["tool_name"] for result in loads for block in result]


def test_claude_gets_a_later_turns_tool_without_a_change_or_a_search(begin, provider):
    provider.default = "Done."
    talk = begin("anthropic", model="claude-sonnet-4-6")
    for topic in ("weather", "violin", "violin"):
        talk.say(f"Look up the {topic} for me")
    first, second, third = provider.requests
    assert first["tools"] == second["tools"] == third["tools"]
    assert "get_violin" in referenced(second)
    assert third["messages"][: len(second["messages"])] == second["messages"]


def test_thinking_that_is_refused_after_all_is_left_out(begin, provider):
    provider.script(Reply("Cold.", items=thinking("a")), "Done.")
    talk = begin("anthropic", model="claude-opus-5-5")
    talk.say(WEATHER)
    talk.tools = talk.tools[:-1]
    assert talk.say("Thanks").text == "Done."
    assert provider.refused.pop().endswith("different conversation")


@streamed_or_not
def test_reasoning_that_led_to_a_search_is_hidden_with_it(begin, provider, stream):
    def reasoning(number):
        return [{"type": "reasoning", "id": f"rs_{number}", "summary": []}]

    provider.script(
        Reply(items=reasoning(1), calls=[search("violin") | {"created_by": "someone"}]),
        Reply(items=reasoning(2), calls=[call("get_violin")]),
    )
    heard = begin("responses", stream=stream).say(WEATHER)
    assert [item["id"] for item in heard.messages if item["type"] == "reasoning"] == ["rs_2"]
    assert provider.requests[1]["input"][1]["id"] == "rs_1"


@pytest.mark.parametrize("same_process", [False, True])
def test_a_stored_response_gets_the_result_of_its_hidden_search(provider, same_process):
    provider.script(Reply(calls=[search("violin"), call("get_weather")]), "Done.")
    client = wrap(provider.client(), k=2)
    request = {"model": "m", "tools": Talk("responses", None, TOOLS).tools}
    first = client.responses.create(input=WEATHER, **request)
    (made,) = first.output
    result = {"type": "function_call_output", "call_id": made.call_id, "output": "Cold."}
    if not same_process:
        client = wrap(provider.client(), k=2)
    client.responses.create(input=[result], previous_response_id=first.id, **request)
    names = tool_names(provider.requests[1])
    assert "get_violin" in names
    assert (len(names) < 12) == same_process


@pytest.mark.parametrize("same_process", [False, True])
def test_a_stream_that_kept_its_first_id_is_followed_from_its_last_round(provider, same_process):
    provider.script(
        Reply("Wait.", calls=[search("violin")]), Reply(calls=[call("get_violin")]), "Ok."
    )
    client = wrap(provider.client(), k=2)
    request = {"model": "m", "tools": Talk("responses", None, TOOLS).tools}
    with client.responses.stream(input=WEATHER, **request) as stream:
        first = stream.get_final_response()
    result = {"type": "function_call_output", "call_id": first.output[1].call_id, "output": "Here."}
    if not same_process:
        client = wrap(provider.client(), k=2)
    client.responses.create(input=[result], previous_response_id=first.id, **request)
    assert provider.requests[2]["previous_response_id"] != first.id


@pytest.mark.parametrize("through_proxy", [False, True])
def test_text_streams_at_once_and_leaving_ends_a_later_round(served, provider, through_proxy):
    has_left = threading.Event()

    def events():
        yield {"choices": [{"index": 0, "delta": {"content": "a"}}]}
        has_left.wait(30)
        while True:
            yield {"choices": [{"index": 0, "delta": {"content": "b"}}]}

    provider.script(Reply(calls=[search("violin")]), Raw(events=events()))
    with connect("chat", served[1] if through_proxy else provider.origin) as client:
        create = (client if through_proxy else wrap(client, k=2)).chat.completions.create
        tools = Talk("chat", None, TOOLS).tools
        messages = [{"role": "user", "content": WEATHER}]
        with create(model="m", messages=messages, tools=tools, stream=True) as stream:
            assert next(each for each in stream if each.choices[0].delta.content)
        has_left.set()
        assert provider.disconnected.wait(30)


def test_raw_and_parsed_helpers_get_the_joined_reply(provider):
    client = wrap(provider.client(), k=2)
    request = {"model": "m", "messages": [{"role": "user", "content": WEATHER}]}
    request["tools"] = Talk("chat", None, TOOLS).tools
    provider.script(*[Reply(calls=[search("violin")]), "Here."] * 2)
    key = {"Idempotency-Key": "one"}
    raw = client.chat.completions.with_raw_response.create(**request, extra_headers=key)
    assert raw.parse().usage.completion_tokens == 10
    assert [each.get("idempotency-key") == "one" for each in provider.headers] == [True, False]
    with client.chat.completions.with_streaming_response.create(**request) as response:
        assert response.parse().choices[0].message.content == "Here."


@every_api
def test_without_search_no_tool_is_added(provider, api):
    provider.script("Cold.")
    with connect(api, provider.origin) as client:
        Talk(api, wrap(client, search=False, k=2), TOOLS, stream=True).say(WEATHER)
    assert tool_names(provider.requests[0])[0] == "get_weather"
    assert len(tool_names(provider.requests[0])) == 2
