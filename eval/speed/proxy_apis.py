"""The requests of each API that the proxy serves, and a model that answers them at once."""

import asyncio
import json
from contextlib import suppress

from eval.speed.load import read_message


class Chat:
    """Each API has a `path`, its request's `history` field, and a `reply` in plain text."""

    label = "Chat Completions"
    path = "/v1/chat/completions"
    history = "messages"

    def reply(self):
        message = {"role": "assistant", "content": "Done."}
        return {"id": "1", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    def tools(self, definitions):
        return [{"type": "function", "function": each} for each in definitions]

    def user_turn(self, text):
        return {"role": "user", "content": text}

    def step(self, call_id, name, result):
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]


class Responses(Chat):
    label = "Responses"
    path = "/v1/responses"
    history = "input"

    def reply(self):
        content = [{"type": "output_text", "text": "Done."}]
        message = {"type": "message", "role": "assistant", "content": content}
        return {"id": "resp_1", "object": "response", "status": "completed", "output": [message]}

    def tools(self, definitions):
        return [{"type": "function", **each} for each in definitions]

    def step(self, call_id, name, result):
        return [
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": "{}"},
            {"type": "function_call_output", "call_id": call_id, "output": result},
        ]


class Anthropic(Chat):
    label = "Anthropic Messages"
    path = "/v1/messages"

    def reply(self):
        content = [{"type": "text", "text": "Done."}]
        return {
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": "end_turn",
        }

    def tools(self, definitions):
        tools = []
        for definition in definitions:
            tool = dict(definition)
            tool["input_schema"] = tool.pop("parameters")
            tools.append(tool)
        return tools

    def step(self, call_id, name, result):
        call = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


class Gemini:
    label = "Gemini"
    path = "/v1beta/models/bench:generateContent"
    history = "contents"

    def reply(self):
        content = {"role": "model", "parts": [{"text": "Done."}]}
        return {"candidates": [{"content": content, "finishReason": "STOP"}]}

    def tools(self, definitions):
        return [{"functionDeclarations": definitions}]

    def user_turn(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def step(self, call_id, name, result):
        call = {"functionCall": {"name": name, "args": {}}}
        answer = {"functionResponse": {"name": name, "response": {"output": result}}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]


APIS = (Chat(), Responses(), Anthropic(), Gemini())


def body_of(api, history, tools_json):
    """The tools come as JSON, as writing them is the client's time and not the proxy's."""
    fields = f'"model": "bench", "{api.history}": {json.dumps(history)}, "tools": {tools_json}'
    return f"{{{fields}}}".encode()


async def instant_model(reader, writer):
    answers = {}
    for api in APIS:
        body = json.dumps(api.reply())
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        answers[api.path.rpartition("/")[2].lower()] = f"{head}\r\n\r\n{body}".encode()
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
        while True:
            head, _ = await read_message(reader)
            path = head.split()[1]
            writer.write(answers[path.rpartition("/")[2]])
    writer.close()
