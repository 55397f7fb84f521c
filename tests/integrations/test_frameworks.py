"""The adapters without recovery, and those for a framework's own tool search."""

import asyncio

import pytest
from tests.integrations.frameworks import functions
from tests.provider import Reply, call, results, tool_names
from tests.topics import TOPICS, ask

from toolsift import RequestError

WEATHER = ask("weather")["content"]
VIOLIN = ask("violin")["content"]


def script_two_turns(provider):
    provider.script(Reply(calls=[call("get_weather", text="Oslo")]), "Cold.", "Strings.")


def check_two_turns(provider, own=0):
    first, second, third = provider.requests
    assert "get_weather" in tool_names(first)
    assert 5 <= len(first["tools"]) - own <= 10
    assert set(tool_names(first)) <= set(tool_names(second))
    assert results(second) == ["weather of Oslo"]
    assert {"get_weather", "get_violin"} <= set(tool_names(third))
    assert len(third["tools"]) - own <= 20


def langchain_agent(provider, middleware):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    return create_agent(
        ChatOpenAI(model="m", base_url=provider.url, api_key="t"),
        functions(),
        middleware=[middleware],
    )


def test_langchain_middleware(provider):
    from toolsift.integrations.langchain import ToolsiftMiddleware

    script_two_turns(provider)
    agent = langchain_agent(provider, ToolsiftMiddleware(search=False))
    messages = agent.invoke({"messages": WEATHER})["messages"]
    asyncio.run(agent.ainvoke({"messages": [*messages, ask("violin")]}))
    check_two_turns(provider)
    with pytest.raises(RequestError, match="do not give it"):
        ToolsiftMiddleware(deny="get_poem")


@pytest.mark.parametrize(
    "thinking",
    [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        # With `output_version="v1"`.
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}},
        {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "s"}},
        # On Bedrock.
        {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "s"}},
    ],
)
def test_langchain_leaves_out_thinking_that_another_list_signed(provider, thinking):
    from toolsift.integrations.langchain import ToolsiftMiddleware

    provider.script("Strings.")
    said = [
        thinking,
        {"type": "text", "text": "Cold."},
    ]
    seen = []

    class Spy(ToolsiftMiddleware):
        def wrap_model_call(self, request, handler):
            return super().wrap_model_call(
                request, lambda sifted: seen.append(sifted) or handler(sifted)
            )

    messages = [ask("weather"), {"role": "assistant", "content": said}, ask("violin")]
    state = langchain_agent(provider, Spy(k=1, search=False)).invoke({"messages": messages})
    assert (seen[0].messages[1].content, state["messages"][1].content) == (said[1:], said)


@pytest.mark.parametrize("search", [False, True])
def test_langchain_sends_every_deferred_tool(provider, search):
    from langchain.agents import create_agent
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    from toolsift.integrations.langchain import ToolsiftMiddleware

    loaded = functions()[:25]
    deferred = [tool(extras={"defer_loading": True})(each) for each in functions()[25:]]
    model = ChatOpenAI(model="m", base_url=provider.url, api_key="t", use_responses_api=True)
    middleware = ToolsiftMiddleware(k=2, search=search)
    provider.script("Cold.")
    create_agent(model, [*loaded, *deferred], middleware=[middleware]).invoke({"messages": WEATHER})
    [request] = provider.requests
    sent = [each["name"] for each in request["tools"] if each.get("defer_loading")]
    assert sent == [each.name for each in deferred]
    assert len(tool_names(request)) == (4 if search else 2)


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_langchain_retriever(provider):
    from langchain.agents.middleware import ToolSearchMiddleware

    from toolsift.integrations.langchain import ToolsiftRetriever

    provider.script(Reply(calls=[call("tool_search", query="will it rain")]), "Yes.")
    names = [f"get_{topic}" for topic in TOPICS]
    search = ToolSearchMiddleware(retriever=ToolsiftRetriever(), searchable_tools=names)
    langchain_agent(provider, search).invoke({"messages": "Hello"})
    assert "get_weather" in tool_names(provider.requests[1])
    assert len(provider.requests[1]["tools"]) == 6


@pytest.mark.parametrize("by_name", [False, True])
def test_openai_agents(provider, by_name):
    import agents

    from toolsift.integrations.openai_agents import ToolsiftProvider, sift_model

    async def main():
        async with provider.async_client() as client:
            model = (
                "m"
                if by_name
                else sift_model(agents.OpenAIChatCompletionsModel("m", client), search=False)
            )
            models = ToolsiftProvider(agents.OpenAIProvider(openai_client=client), search=False)
            config = agents.RunConfig(tracing_disabled=True, model_provider=models)
            tools = [*map(agents.function_tool, functions())]
            agent = agents.Agent(
                name="a", model=model, tools=tools, handoffs=[agents.Agent(name="billing")]
            )
            first = await agents.Runner.run(agent, WEATHER, run_config=config)
            second = agents.Runner.run_streamed(
                agent, [*first.to_input_list(), ask("violin")], run_config=config
            )
            assert [event async for event in second.stream_events()]
            assert second.final_output == "Strings."

    script_two_turns(provider)
    asyncio.run(main())
    check_two_turns(provider, own=1)
    assert "transfer_to_billing" in tool_names(provider.requests[2])


def test_openai_agents_leaves_out_thinking_that_another_list_signed(provider):
    import agents

    from toolsift.integrations.openai_agents import sift_model

    async def main():
        async with provider.async_client() as client:
            model = sift_model(agents.OpenAIResponsesModel("m", client), k=1, search=False)
            agent = agents.Agent(
                name="a", model=model, tools=[*map(agents.function_tool, functions())]
            )
            await agents.Runner.run(
                agent, history, run_config=agents.RunConfig(tracing_disabled=True)
            )

    provider.script("Strings.")
    thought = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "format": "anthropic-claude-v1",
        "signature": "s",
    }
    history = [ask("weather"), thought, {"role": "assistant", "content": "Cold."}, ask("violin")]
    asyncio.run(main())
    assert [item.get("role") for item in provider.requests[0]["input"]] == [
        "user",
        "assistant",
        "user",
    ]


def pydantic_run(provider, capability, talk):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def main():
        async with provider.async_client() as client:
            model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
            return await talk(Agent(model, tools=functions(), capabilities=[capability]))

    return asyncio.run(main())


def test_pydantic_ai(provider):
    from toolsift.integrations.pydantic_ai import Toolsift

    async def talk(agent):
        first = await agent.run(WEATHER)
        async with agent.run_stream(VIOLIN, message_history=first.all_messages()) as second:
            return await second.get_output()

    script_two_turns(provider)
    assert pydantic_run(provider, Toolsift(search=False), talk) == "Strings."
    check_two_turns(provider)


def test_pydantic_ai_search_strategy(provider):
    from pydantic_ai.capabilities import ToolSearch

    from toolsift.integrations.pydantic_ai import search_strategy

    provider.script(
        Reply(calls=[call("search_tools", queries=["will it rain", "get_poem"])]), "Yes."
    )
    pydantic_run(
        provider,
        ToolSearch(strategy=search_strategy(k=3), tools="all"),
        lambda agent: agent.run("Hello"),
    )
    assert {"get_weather", "get_poem"} <= set(tool_names(provider.requests[1]))
    assert len(provider.requests[1]["tools"]) <= 7
