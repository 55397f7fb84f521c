"""One conversation through each framework's real agent, behind one interface."""

from dataclasses import dataclass, field

from tests.topics import TOPICS

from toolsift.toolset import RouterCache

ROUTERS = RouterCache()
MODELS = {"chat": "m", "responses": "m", "anthropic": "claude-sonnet-4-6"}
THINKING = {"type": "enabled", "budget_tokens": 1024}


def functions():
    def make(topic):
        def function(text: str) -> str:
            return f"{topic} of {text}"

        function.__name__ = f"get_{topic}"
        function.__doc__ = f"Look up the {topic}."
        return function

    return [make(topic) for topic in TOPICS]


@dataclass
class Heard:
    """What a user of the framework got for one turn. A call is its id and its name."""

    answer: object = None
    calls: list = field(default_factory=list)
    output_tokens: int = 0
    streamed_text: str = ""
    streamed_calls: list = field(default_factory=list)


class Talk:
    """`mode` is "sync", "async" or "stream". `output` is a class for a structured answer."""

    def __init__(self, provider, runner, api, mode, *, output=None, thinks=False, **options):
        self.provider = provider
        self.runner = runner
        self.api = api
        self.mode = mode
        self.output = output
        self.thinks = thinks
        self.history = []
        self.client = None
        self.start({"routers": ROUTERS, **options})

    def close(self):
        if self.client:
            self.runner.run(self.client.close())


class LangChain(Talk):
    def start(self, options):
        from langchain.agents import create_agent

        from toolsift.integrations.langchain import ToolsiftMiddleware

        self.model = self._model(options.pop("output_version", None))
        self.agent = create_agent(
            self.model,
            functions(),
            middleware=[ToolsiftMiddleware(**options)],
            response_format=self.output,
        )

    def say(self, text):
        given = {"messages": [*self.history, {"role": "user", "content": text}]}
        heard = Heard()
        if self.mode == "sync":
            state = self.agent.invoke(given)
        elif self.mode == "async":
            state = self.runner.run(self.agent.ainvoke(given))
        else:
            state = self._stream(given, heard)
        for message in state["messages"][len(self.history) :]:
            if message.type == "ai":
                heard.calls += [(call["id"], call["name"]) for call in message.tool_calls]
                heard.output_tokens += message.usage_metadata["output_tokens"]
        self.history = state["messages"]
        heard.answer = state.get("structured_response") or self.history[-1].text
        return heard

    def _stream(self, given, heard):
        for mode, part in self.agent.stream(given, stream_mode=["messages", "values"]):
            if mode == "values":
                state = part
            elif part[0].type != "tool":
                heard.streamed_text += part[0].text
                named = [call for call in part[0].tool_calls if call["name"]]
                heard.streamed_calls += [(call["id"], call["name"]) for call in named]
        return state

    def _model(self, version):
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI

        settings = {"model": MODELS[self.api], "api_key": "t", "max_retries": 0}
        settings |= {"stream_usage": True, "output_version": version}
        if self.api == "anthropic":
            thinking = THINKING if self.thinks else None
            return ChatAnthropic(base_url=self.provider.origin, thinking=thinking, **settings)
        uses_responses = self.api == "responses"
        return ChatOpenAI(base_url=self.provider.url, use_responses_api=uses_responses, **settings)


class AgentsSdk(Talk):
    def start(self, options):
        import agents

        from toolsift.integrations.openai_agents import sift_model

        self.client = self.provider.async_client()
        model = agents.OpenAIChatCompletionsModel("m", self.client)
        if self.api == "responses":
            model = agents.OpenAIResponsesModel("m", self.client)
        self.agent = agents.Agent(
            name="helper",
            model=sift_model(model, **options),
            model_settings=agents.ModelSettings(include_usage=True),
            tools=[agents.function_tool(function) for function in functions()],
            output_type=self.output,
        )

    def say(self, text, **options):
        heard = Heard()
        result = self.runner.run(self._run(text, heard, options))
        for item in result.new_items:
            if item.type == "tool_call_item":
                heard.calls.append((item.raw_item.call_id, item.raw_item.name))
        heard.answer = result.final_output
        heard.output_tokens = result.context_wrapper.usage.output_tokens
        self.history = result.to_input_list()
        return heard

    async def _run(self, text, heard, options):
        import agents

        given = [*self.history, {"role": "user", "content": text}]
        options["run_config"] = agents.RunConfig(tracing_disabled=True)
        if self.mode != "stream":
            return await agents.Runner.run(self.agent, given, **options)
        result = agents.Runner.run_streamed(self.agent, given, **options)
        async for event in result.stream_events():
            if event.type != "raw_response_event":
                continue
            data = event.data
            if data.type == "response.output_text.delta":
                heard.streamed_text += data.delta
            elif data.type == "response.output_item.added" and data.item.type == "function_call":
                heard.streamed_calls.append((data.item.call_id, data.item.name))
        return result


class PydanticAi(Talk):
    def start(self, options):
        from pydantic_ai import Agent

        from toolsift.integrations.pydantic_ai import Toolsift

        self.agent = Agent(
            self._model(),
            tools=functions(),
            capabilities=[Toolsift(**options)],
            output_type=self.output or str,
            model_settings={"anthropic_thinking": THINKING} if self.thinks else None,
        )

    def say(self, text):
        heard = Heard()

        async def listen(_, events):
            async for event in events:
                if event.event_kind == "part_delta" and event.delta.part_delta_kind == "text":
                    heard.streamed_text += event.delta.content_delta
                elif event.event_kind == "part_start" and event.part.part_kind == "text":
                    heard.streamed_text += event.part.content
                elif event.event_kind == "part_start" and event.part.part_kind == "tool-call":
                    heard.streamed_calls.append((event.part.tool_call_id, event.part.tool_name))

        handler = listen if self.mode == "stream" else None
        result = self.runner.run(
            self.agent.run(text, message_history=self.history, event_stream_handler=handler)
        )
        for message in result.new_messages():
            if message.kind == "response":
                heard.calls += [(call.tool_call_id, call.tool_name) for call in message.tool_calls]
                heard.output_tokens += message.usage.output_tokens
        heard.answer = result.output
        self.history = result.all_messages()
        return heard

    def _model(self):
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        if self.api == "anthropic":
            self.client = AsyncAnthropic(base_url=self.provider.origin, api_key="t", max_retries=0)
            provider = AnthropicProvider(anthropic_client=self.client)
            return AnthropicModel(MODELS["anthropic"], provider=provider)
        self.client = self.provider.async_client()
        kind = OpenAIChatModel if self.api == "chat" else OpenAIResponsesModel
        return kind("m", provider=OpenAIProvider(openai_client=self.client))
