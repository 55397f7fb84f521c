import asyncio

import anthropic
import openai
import pydantic
import pytest
from tests.clients import connect
from tests.provider import Reply, call, results, tool_names
from tests.topics import TOPICS, ask, definitions

from toolsift import CatalogError, RequestError, Router
from toolsift.agent import ToolError
from toolsift.integrations import wrap
from toolsift.integrations.anthropic import DeferredTools


@pytest.fixture
def claude(provider):
    with anthropic.Anthropic(base_url=provider.origin, api_key="test", max_retries=0) as client:
        yield client


def thinking(signature):
    return [{"type": "thinking", "thinking": "Hm.", "signature": signature}]


def test_every_way_to_call_chat_is_trimmed_and_the_original_is_not(provider):
    provider.default = "Hello."
    original = provider.client()
    client = wrap(original, search=False)
    request = {"model": "m", "messages": [ask("weather")], "tools": definitions()}
    assert isinstance(client, openai.OpenAI)
    assert client.chat.completions.create(**request).choices[0].message.content == "Hello."
    client.with_options(timeout=30).chat.completions.with_raw_response.create(**request)
    with client.chat.completions.stream(**request) as stream:
        stream.until_done()
    original.chat.completions.create(**request)
    *trimmed, whole = provider.requests
    assert len(whole["tools"]) == 50
    for sent in trimmed:
        assert 5 <= len(sent["tools"]) <= 10
        assert sent["tools"][0] == definitions()[0]
        assert all(tool in definitions() for tool in sent["tools"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_previous_response_id_keeps_the_list(provider, stream, asynchronous):
    provider.script(Reply(calls=[made := call("get_weather")]), "Cold.")
    client = wrap(provider.async_client() if asynchronous else provider.client(), whole_up_to=20)

    async def create(**request):
        answer = client.responses.create(
            model="m", tools=definitions("responses"), stream=stream, **request
        )
        answer = await answer if asynchronous else answer
        if not stream:
            return answer
        return ([event async for event in answer] if asynchronous else list(answer))[-1].response

    async def main():
        first = await create(input="Look up the weather")
        result = {"type": "function_call_output", "call_id": made["id"], "output": "2 C"}
        await create(input=[result], previous_response_id=first.id)
        if asynchronous:
            await client.close()

    asyncio.run(main())
    assert provider.requests[0]["tools"] == provider.requests[1]["tools"]
    assert len(provider.requests[1]["tools"]) <= 10


def test_tools_that_cannot_be_indexed_go_untrimmed_unless_there_is_a_filter(provider, caplog):
    provider.script("Hello.")
    tools = definitions()
    tools[3]["function"]["description"] = 3
    request = {"model": "m", "messages": [ask("weather")], "tools": tools}
    wrap(provider.client()).chat.completions.create(**request)
    assert provider.requests[0]["tools"] == tools
    assert "selection failed" in caplog.text
    with pytest.raises(CatalogError):
        wrap(provider.client(), deny="get_poem").chat.completions.create(**request)


@pytest.mark.parametrize("options", [{"kk": 3}, {"k": 0}, {"max_tools": "3"}])
def test_wrong_options_are_refused_at_once(provider, options):
    with pytest.raises(RequestError):
        wrap(provider.client(), **options)


def test_a_wrapped_claude_gets_a_new_tool_without_a_refusal(provider, claude):
    provider.script(Reply("Cold.", items=thinking("a")), "Done.")
    client, messages = wrap(claude, search=False), [ask("weather")]
    request = {
        "model": "m",
        "max_tokens": 9,
        "tools": definitions("anthropic"),
        "messages": messages,
    }
    messages.append({"role": "assistant", "content": client.messages.create(**request).content})
    new = next(
        topic
        for topic in ("violin", "poem", "chess")
        if f"get_{topic}" not in tool_names(provider.requests[0])
    )
    messages.append(ask(new))
    client.messages.create(**request)
    assert f"get_{new}" in tool_names(provider.requests[1])
    assert len(messages[1]["content"]) == 2


def test_a_wrapped_claude_can_keep_its_list_and_its_thinking(provider, claude):
    provider.script(Reply("Cold.", items=thinking("a")), "Done.")
    client = wrap(
        claude.with_options(default_headers={"Anthropic-Beta": "mine"}),
        k=1,
        additional_tools=True,
        search=False,
    )
    messages, tools = [ask("weather")], definitions("anthropic")
    request = {"model": "m", "max_tokens": 9, "tools": tools, "messages": messages}
    messages += [
        {"role": "assistant", "content": client.messages.create(**request).content},
        ask("violin"),
    ]
    assert client.messages.with_raw_response.create(**request).parse().content[0].text == "Done."
    first, second = provider.requests
    assert first["tools"] == second["tools"] == tools[:1]
    assert second["messages"][1]["content"][:1] == thinking("a")
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tools[-1]}}
    assert second["messages"][3] == {"role": "system", "content": [added]}
    betas = "mine,mid-conversation-tool-changes-2026-07-01,inline-tools-2026-09-15"
    assert [headers["anthropic-beta"] for headers in provider.headers] == [betas, betas]


def test_deferred_tools_never_change_and_are_loaded_by_reference(provider, claude):
    provider.script(
        Reply("Cold.", items=thinking("a")),
        Reply(
            items=thinking("b"), calls=[call("search_tools", query="violin"), call("search_tools")]
        ),
        Reply(calls=[call("get_violin", text="x"), call("get_poem")]),
    )
    deferred, messages = (
        DeferredTools(Router(definitions("anthropic")), deny="get_poem"),
        [ask("weather")],
    )

    def step():
        reply = claude.messages.create(
            model="m", max_tokens=9, tools=deferred.tools(messages), messages=messages
        )
        messages.append({"role": "assistant", "content": reply.content})
        return reply.content

    step()
    messages.append(ask("violin"))
    found, wrong = filter(None, map(deferred.answer, step()))
    assert found["content"][0] == {"type": "tool_reference", "tool_name": "get_violin"}
    assert wrong["is_error"]
    messages.append({"role": "user", "content": [found, wrong]})
    allowed, denied = step()
    assert (deferred.answer(allowed), deferred.resolve(allowed)[1]) == (None, {"text": "x"})
    with pytest.raises(ToolError):
        deferred.resolve(denied)
    first, _, last = provider.requests
    assert first["tools"] == last["tools"]
    assert len(first["tools"]) == 50
    assert tool_names(first)[:2] == ["search_tools", "get_weather"]
    assert len(tool_names(first)) <= 11


def test_a_thread_takes_its_tools_once_and_so_gets_them_all(provider, claude):
    provider.script("Cold.")
    messages = wrap(claude, k=2).beta.messages
    thread = messages.thread(model="m", max_tokens=9, tools=definitions("anthropic"))
    thread.send(ask("weather"))
    assert len(provider.requests[0]["tools"]) == 50


def test_parse_and_a_client_with_middleware_recover_too(provider, claude):
    class Forecast(pydantic.BaseModel):
        degrees: int

    def middleware(request, call_next):
        seen.append(request)
        return call_next(request)

    seen = []
    provider.script(*[Reply(calls=[call("search_tools", query="violin")]), '{"degrees": 3}'] * 2)
    parsed = wrap(provider.client(), k=2).responses.parse(
        model="m", input="Look up the weather", tools=definitions("responses"), text_format=Forecast
    )
    assert parsed.output_parsed == Forecast(degrees=3)
    reply = wrap(claude.with_options(middleware=[middleware]), k=2).messages.create(
        model="m", max_tokens=9, messages=iter([ask("weather")]), tools=definitions("anthropic")
    )
    assert (reply.content[0].text, len(seen)) == ('{"degrees": 3}', 2)


def test_gemini_runs_python_functions_that_a_search_found(provider):
    def function_for(topic):
        def look_up(text: str) -> str:
            return f"The {topic}."

        look_up.__name__ = f"get_{topic}"
        look_up.__doc__ = f"Look up the {topic}."
        return look_up

    provider.script(
        Reply(calls=[call("search_tools", query="violin")]),
        Reply(calls=[call("get_violin", text="x")]),
        "Found.",
    )
    functions = [function_for(topic) for topic in TOPICS]
    with connect("gemini", provider.origin) as client:
        chat = wrap(client, k=2).chats.create(model="m", config={"tools": functions})
        assert chat.send_message("Look up the weather").text == "Found."
    assert results(provider.requests[2]) == ["The violin."]
