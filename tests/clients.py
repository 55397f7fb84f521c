"""Each provider's own SDK behind one interface, so that a test can run on every API."""

import asyncio
import inspect
import json
from dataclasses import dataclass

import anthropic
import openai
from google import genai

APIS = ["chat", "responses", "anthropic", "gemini"]


@dataclass
class Heard:
    """A reply as the SDK gave it. `messages` go into the history."""

    text: str
    calls: list
    messages: list
    input_tokens: int
    output_tokens: int

    @property
    def names(self):
        return [call["name"] for call in self.calls]


def connect(api, origin, *, asynchronous=False, key="test"):
    if api == "gemini":
        return genai.Client(api_key=key, http_options={"base_url": origin})
    if api == "anthropic":
        kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return kind(base_url=origin, api_key=key, max_retries=0)
    kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    return kind(base_url=f"{origin}/v1", api_key=key, max_retries=0)


def declare(api, tools):
    """`tools=` from plain definitions."""
    if api == "gemini":
        return [{"function_declarations": [_renamed(t, "parameters_json_schema") for t in tools]}]
    if api == "anthropic":
        return [_renamed(tool, "input_schema") for tool in tools]
    if api == "responses":
        return [{"type": "function", **tool} for tool in tools]
    return [{"type": "function", "function": tool} for tool in tools]


def _renamed(tool, schema_key):
    return {schema_key if key == "parameters" else key: value for key, value in tool.items()}


class Talk:
    """A conversation, kept as a client keeps it. `client` may be replaced between requests."""

    def __init__(self, api, client, tools, *, stream=False, loop=None, model="m", **request):
        self.api = api
        self.client = client
        self.tools = declare(api, tools)
        self.history = []
        self._stream = stream
        self._loop = loop
        self._request = {"model": model, **request}

    def say(self, text):
        if self.api == "gemini":
            self.history.append({"role": "user", "parts": [{"text": text}]})
        else:
            self.history.append({"role": "user", "content": text})
        return self.ask()

    def answer(self, heard, result="ok"):
        if self.api == "gemini":
            parts = []
            for call in heard.calls:
                response = {"id": call["id"], "name": call["name"], "response": {"output": result}}
                parts.append({"function_response": response})
            self.history.append({"role": "user", "parts": parts})
        elif self.api == "anthropic":
            block = {"type": "tool_result", "content": result}
            blocks = [{**block, "tool_use_id": call["id"]} for call in heard.calls]
            self.history.append({"role": "user", "content": blocks})
        elif self.api == "responses":
            item = {"type": "function_call_output", "output": result}
            self.history += [{**item, "call_id": call["id"]} for call in heard.calls]
        else:
            message = {"role": "tool", "content": result}
            self.history += [{**message, "tool_call_id": call["id"]} for call in heard.calls]
        return self.ask()

    def ask(self):
        heard = getattr(self, f"_ask_{self.api}")()
        self.history += heard.messages
        return heard

    def _wait(self, value):
        if not inspect.isawaitable(value):
            return value
        return self._loop.run_until_complete(asyncio.ensure_future(value, loop=self._loop))

    def _final(self, manager, getter):
        """What the SDK's own stream helper makes of a stream."""
        if self._loop is None:
            with manager as stream:
                return getattr(stream, getter)()

        async def read():
            async with manager as stream:
                return await getattr(stream, getter)()

        return self._wait(read())

    def _ask_chat(self):
        api = self.client.chat.completions
        request = {"messages": self.history, "tools": self.tools, **self._request}
        if self._stream:
            manager = api.stream(**request, stream_options={"include_usage": True})
            reply = self._final(manager, "get_final_completion")
        else:
            reply = self._wait(api.create(**request))
        message = reply.choices[0].message
        assert message.role == "assistant"
        assert reply.choices[0].finish_reason == ("tool_calls" if message.tool_calls else "stop")
        calls = []
        for call in message.tool_calls or ():
            arguments = json.loads(call.function.arguments)
            calls.append({"id": call.id, "name": call.function.name, "arguments": arguments})
        kept = [message.model_dump(exclude_none=True)]
        usage = reply.usage
        return Heard(
            message.content or "", calls, kept, usage.prompt_tokens, usage.completion_tokens
        )

    def _ask_responses(self):
        api = self.client.responses
        request = {"input": self.history, "tools": self.tools, **self._request}
        if self._stream:
            reply = self._final(api.stream(**request), "get_final_response")
        else:
            reply = self._wait(api.create(**request))
        calls = []
        for item in reply.output:
            if item.type == "function_call":
                arguments = json.loads(item.arguments)
                calls.append({"id": item.call_id, "name": item.name, "arguments": arguments})
        kept = [item.model_dump(exclude_none=True, warnings=False) for item in reply.output]
        usage = reply.usage
        return Heard(reply.output_text, calls, kept, usage.input_tokens, usage.output_tokens)

    def _ask_anthropic(self):
        api = self.client.messages
        request = {"messages": self.history, "tools": self.tools, "max_tokens": 99, **self._request}
        if self._stream:
            reply = self._final(api.stream(**request), "get_final_message")
        else:
            reply = self._wait(api.create(**request))
        text = "".join(block.text for block in reply.content if block.type == "text")
        blocks = [block for block in reply.content if block.type == "tool_use"]
        calls = [{"id": each.id, "name": each.name, "arguments": each.input} for each in blocks]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        kept = [{"role": "assistant", "content": reply.content}]
        return Heard(text, calls, kept, reply.usage.input_tokens, reply.usage.output_tokens)

    def _ask_gemini(self):
        api = self.client.aio.models if self._loop else self.client.models
        config = {"tools": self.tools, "automatic_function_calling": {"disable": True}}
        config |= {key: value for key, value in self._request.items() if key != "model"}
        request = {"model": self._request["model"], "contents": self.history, "config": config}

        async def read():
            return [chunk async for chunk in await api.generate_content_stream(**request)]

        if not self._stream:
            chunks = [self._wait(api.generate_content(**request))]
        elif self._loop:
            chunks = self._wait(read())
        else:
            chunks = list(api.generate_content_stream(**request))
        assert [bool(each.candidates[0].finish_reason) for each in chunks].count(True) == 1
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        called = [part.function_call for part in parts if part.function_call]
        calls = [{"id": each.id, "name": each.name, "arguments": each.args} for each in called]
        text = "".join(part.text or "" for part in parts)
        kept = [genai.types.Content(role="model", parts=parts)]
        usage = chunks[-1].usage_metadata
        return Heard(text, calls, kept, usage.prompt_token_count, usage.candidates_token_count)
