"""A scripted model on loopback. It speaks Chat, Responses and Anthropic Messages, and refuses what providers refuse.

    provider.script(Reply(calls=[call("get_weather", city="Oslo")]), "It is cold.")
    provider.client().chat.completions.create(...)
    provider.requests[0]["tools"]

A scripted item is a text, a Reply, a Raw, or a function from the request's body to one of those. `provider.default`
answers once the script is used up. The `provider` fixture fails a test that leaves a reply unused, or that makes a
request which is refused or has no reply; a test that expects one clears `provider.refused`.
"""

import itertools
import json
import re
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_numbers = itertools.count(1)


def call(name, arguments=None, /, **values):
    """A call. `arguments` is the exact text to send, for when it is not to be plain JSON."""
    text = json.dumps(values, ensure_ascii=False) if arguments is None else arguments
    return {"id": f"call_{next(_numbers)}", "name": name, "arguments": text}


@dataclass
class Reply:
    """`extra` holds more fields of a Chat message. `items` are output items or content blocks that come first."""

    text: str = ""
    calls: list = field(default_factory=list)
    cut: bool = False
    extra: dict = field(default_factory=dict)
    items: list = field(default_factory=list)


@dataclass
class Raw:
    """An exact answer: a JSON body, or server-sent events, which may come from a generator."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    events: Iterable | None = None


def failure(status=500, message="The server had an error.", **headers):
    return Raw({"error": {"message": message, "type": "error"}}, status, headers)


def tool_names(body):
    """The names of the tools that a request offers at once."""
    tools = (tool for tool in body.get("tools", ()) if not tool.get("defer_loading"))
    return [tool.get("function", tool).get("name", tool.get("type")) for tool in tools]


def results(body):
    """The text of each tool result in a request, in order."""
    found = []
    for message in _history(body):
        if message.get("role") == "tool" or message.get("type") == "function_call_output":
            found.append(message.get("content", message.get("output")))
        found += [block.get("content") for block in _blocks(message, "tool_result")]
    return found


class Provider:
    def __init__(self):
        self.requests, self.headers, self.refused = [], [], []
        self.default = None
        self.disconnected = threading.Event()
        self._script, self._clients, self._signed = deque(), [], {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self._script.extend(replies)

    def client(self):
        from openai import OpenAI

        self._clients.append(OpenAI(base_url=self.url, api_key="test", max_retries=0))
        return self._clients[-1]

    def async_client(self):
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=self.url, api_key="test", max_retries=0)

    def close(self):
        for client in self._clients:
            client.close()
        self._server.shutdown()
        self._server.server_close()

    def verify(self):
        assert not self.refused, f"The provider refused: {self.refused}"
        assert not self._script, f"Replies were not used: {list(self._script)}"

    def answer(self, path, body, headers):
        self.requests.append(body)
        self.headers.append(headers)
        api = path.partition("?")[0].rpartition("/")[2]
        problem = (
            "no such path" if api not in _WRITERS else refusal(body, api) or self._unbound(body)
        )
        if problem or not (self._script or self.default):
            self.refused.append(problem or "no reply was scripted")
            return failure(400, self.refused[-1])
        reply = self._script.popleft() if self._script else self.default
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        self._signed |= dict.fromkeys(
            _signatures({"content": reply.items, **reply.extra}), body.get("tools")
        )
        whole, events = _WRITERS[api](reply, body)
        return Raw(events=events) if body.get("stream") else Raw(whole)

    def _unbound(self, body):
        for signature in (each for message in _history(body) for each in _signatures(message)):
            if self._signed.get(signature, body.get("tools")) != body.get("tools"):
                return "a thinking block was replayed after the tools changed"
        return None


def refusal(body, api):
    """Why a provider would answer 400, or None. `api` is completions, responses or messages."""
    tools = body.get("tools")
    functions = [
        tool.get("function", tool)
        for tool in tools or ()
        if tool.get("type", "function") == "function"
    ]
    names = [function.get("name", "") for function in functions]
    if tools == [] or (api == "completions" and len(tools or ()) > 128):
        return f"tools has {len(tools)} items"
    if not tools and api == "completions" and body.keys() & {"tool_choice", "parallel_tool_calls"}:
        return "tool_choice and parallel_tool_calls need tools"
    for function, name in zip(functions, names, strict=True):
        schema = function.get("parameters") or function.get("input_schema") or {"type": "object"}
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or names.count(name) > 1:
            return f"the tool name {name!r} is bad or repeated"
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
            return f"the schema of {name} has no plain object at its root"
    if isinstance(choice := body.get("tool_choice"), dict):
        nested = api == "completions"
        if choice["type"] in ("function", "allowed_tools") and (choice["type"] in choice) != nested:
            return "tool_choice has another API's form"
        for each in choice.get("allowed_tools", choice).get("tools", [choice]):
            if (
                each["type"] in ("function", "tool")
                and each.get("function", each)["name"] not in names
            ):
                return "tool_choice names a tool that is not in tools"
    return _broken_history(body, api, names)


def _broken_history(body, api, names):
    waiting = []
    for message in _history(body):
        kind = message.get("type")
        answers = [block["tool_use_id"] for block in _blocks(message, "tool_result")]
        if message.get("role") == "tool" or kind in ("function_call_output", "tool_search_output"):
            answers.append(message.get("tool_call_id", message.get("call_id")))
        for answered in answers:
            if answered in waiting:
                waiting.remove(answered)
            elif not body.get("previous_response_id"):
                return f"the result for {answered!r} follows no such call"
        for result in _blocks(message, "tool_result"):
            if any(block["tool_name"] not in names for block in _blocks(result, "tool_reference")):
                return "a tool_reference names a tool that is not in tools"
        if waiting and message.get("role") in (
            "user",
            "system",
            "assistant" if api != "responses" else "user",
        ):
            break
        calls = [*(message.get("tool_calls") or ()), *_blocks(message, "tool_use")]
        calls += (
            [{**message, "id": message["call_id"]}]
            if kind in ("function_call", "tool_search_call")
            else []
        )
        is_empty = message.get("tool_calls") == [] or (not calls and message.get("content") is None)
        if api == "completions" and message.get("role") == "assistant" and is_empty:
            return "an assistant message has neither content nor calls"
        for each in calls:
            if not each.get("id") or each["id"] in waiting:
                return f"the call id {each.get('id')!r} is missing or repeated"
            if each.get("type") in ("function", "function_call"):
                if not re.fullmatch(
                    r"[A-Za-z0-9_-]{1,64}", each.get("function", each).get("name") or ""
                ):
                    return "a call in the history has a bad name"
                try:
                    json.loads(each.get("function", each)["arguments"])
                except (KeyError, TypeError, ValueError):
                    return "a call's arguments are not a JSON string"
            waiting.append(each["id"])
    return f"the calls {waiting} have no result" if waiting else None


def _history(body):
    history = body.get("messages", body.get("input"))
    return history if isinstance(history, list) else []


def _blocks(message, kind):
    content = message.get("content")
    return (
        [block for block in content if block.get("type") == kind]
        if isinstance(content, list)
        else []
    )


def _signatures(message):
    return [
        block["signature"]
        for block in (*_blocks(message, "thinking"), *message.get("thinking_blocks", ()))
    ]


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _tokens(body):
    return len(json.dumps(body)) // 4


def _chat(reply, body):
    calls = [
        {key: value for key, value in each.items() if key not in ("name", "arguments")}
        | {"type": "function", "function": {"name": each["name"], "arguments": each["arguments"]}}
        for each in reply.calls
    ]
    finish = "length" if reply.cut else "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": reply.text or None, **reply.extra}
    head = {"id": f"chatcmpl-{next(_numbers)}", "created": 1, "model": body.get("model")}
    usage = {
        "prompt_tokens": _tokens(body),
        "completion_tokens": 5,
        "total_tokens": _tokens(body) + 5,
    }
    deltas = [
        {"role": "assistant", **reply.extra},
        *({"content": piece} for piece in _pieces(reply.text)),
    ]
    for index, each in enumerate(calls):
        deltas.append(
            {
                "tool_calls": [
                    {**each, "index": index, "function": {**each["function"], "arguments": ""}}
                ]
            }
        )
        pieces = _pieces(each["function"]["arguments"])
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces
        ]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    events = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append({**events[0], "choices": [], "usage": usage})
    choice = {
        "index": 0,
        "message": message | ({"tool_calls": calls} if calls else {}),
        "finish_reason": finish,
    }
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [
        *events,
        "[DONE]",
    ]


def _responses(reply, body):
    status = "incomplete" if reply.cut else "completed"
    output = list(reply.items)
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {
            "type": "message",
            "id": f"msg_{next(_numbers)}",
            "role": "assistant",
            "status": status,
        }
        output.append({**item, "content": content})
    for each in reply.calls:
        output.append(
            {**each, "type": "function_call", "id": f"fc_{next(_numbers)}", "call_id": each["id"]}
        )
        output[-1]["status"] = status
    usage = {"input_tokens": _tokens(body), "output_tokens": 5, "total_tokens": _tokens(body) + 5}
    usage |= {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {
        "id": f"resp_{next(_numbers)}",
        "object": "response",
        "created_at": 1,
        "model": body.get("model"),
    }
    whole |= {
        "status": status,
        "output": output,
        "usage": usage,
        "parallel_tool_calls": True,
        "tools": [],
    }
    whole |= {
        "tool_choice": "auto",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut else None,
    }
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(output):
        place = {"output_index": index, "item_id": item.get("id"), "content_index": 0}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(
            item["type"], {}
        )
        events.append(
            {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        )
        if item["type"] == "message":
            events.append(
                {
                    "type": "response.content_part.added",
                    **place,
                    "part": item["content"][0] | {"text": ""},
                }
            )
        if empty:
            kind = "output_text" if item["type"] == "message" else "function_call_arguments"
            pieces = _pieces(item.get("arguments", reply.text))
            events += [
                {"type": f"response.{kind}.delta", **place, "delta": piece} for piece in pieces
            ]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{status}", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(reply, body):
    content = [*reply.items, *([{"type": "text", "text": reply.text}] if reply.text else [])]
    for each in reply.calls:
        content.append({"type": "tool_use", "id": each["id"], "name": each["name"]})
        content[-1]["input"] = json.loads(each["arguments"])
    stop = {"stop_reason": "max_tokens" if reply.cut else "tool_use" if reply.calls else "end_turn"}
    whole = {
        "id": f"msg_{next(_numbers)}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
    }
    whole["usage"] = {"input_tokens": _tokens(body), "output_tokens": 5}
    events = [{"type": "message_start", "message": whole | {"content": []}}]
    for index, block in enumerate(content):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return whole | stop | {"content": content}, events


_WRITERS = {"completions": _chat, "responses": _responses, "messages": _messages}


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        raw = provider.answer(
            self.path, body, {name.lower(): value for name, value in self.headers.items()}
        )
        try:
            self.send_response(raw.status)
            self.send_header(
                "Content-Type", "application/json" if raw.events is None else "text/event-stream"
            )
            for name, value in raw.headers.items():
                self.send_header(name, value)
            self.end_headers()
            if raw.events is None:
                self.wfile.write(json.dumps(raw.body).encode())
            for event in raw.events or ():
                name = (
                    f"event: {event['type']}\n"
                    if isinstance(event, dict) and "type" in event
                    else ""
                )
                self.wfile.write(
                    f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
                )
        except OSError:
            provider.disconnected.set()

    def log_message(self, *_):
        pass
