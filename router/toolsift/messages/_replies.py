"""What differs between Chat Completions and Responses."""

import json
import re
import secrets
from dataclasses import dataclass
from typing import Any

from toolsift._errors import AgentError
from toolsift._json import Json, mapping, sequence
from toolsift.messages._choice import Choice
from toolsift.messages._fields import text_of
from toolsift.messages._stream import ChatStream, ResponsesStream, is_whole


@dataclass(frozen=True)
class Usage:
    """Tokens, as the provider counted them. `cached_tokens` are among `input_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True)
class Asked:
    """A call as the model wrote it.

    Attributes:
        native: It is a `tool_search_call`, which has no name.
        custom: It is a `custom_tool_call`, whose input is free text.
    """

    id: str
    name: str
    arguments: object
    native: bool = False
    custom: bool = False
    namespace: str = ""

    @property
    def is_foreign(self) -> bool:
        """Whether it is for a tool that toolsift cannot have declared."""
        # Responses gives a function that was loaded late its own name as its namespace.
        return self.custom or self.namespace not in ("", self.name)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """`items` go into the history. `reasoning_tokens` are among the usage's output tokens."""

    items: list[Json]
    calls: list[Asked]
    text: str
    cut_off: bool
    usage: Usage
    reasoning_tokens: int = 0


class Chat:
    provider = "openai"
    history = "messages"
    text_part = "text"
    stream = ChatStream

    def create(self, client: Any, request: Json) -> Any:
        if request.get("stream"):
            # A stream reports its usage only if it is asked to.
            request = {"stream_options": {"include_usage": True}, **request}
        return client.chat.completions.create(**request)

    def nest(self, kind: str, **fields: Any) -> Json:
        return {"type": kind, kind: fields}

    def read(self, body: Json) -> Reply:
        if not sequence(body.get("choices")):
            raise AgentError(f"the reply has no choices: {body.get('error', body)!s:.300}")
        choice = body["choices"][0]
        message = {**choice["message"], "role": "assistant"}
        written = [
            {"type": "function", **call} for call in sequence(message.pop("tool_calls", None))
        ]
        calls: list[Asked] = []
        for call in written:
            calls.append(_asked(call, "id", mapping(call.get("function")), calls))
        if written:
            message["tool_calls"] = written
        elif message.get("content") is None:
            # A message with neither content nor calls is refused in a history.
            message["content"] = ""
        return Reply(
            items=[message],
            calls=calls,
            text=_said([message]),
            cut_off=choice.get("finish_reason") in ("length", "content_filter"),
            usage=_usage(body, "prompt", "completion"),
            reasoning_tokens=_reasoning_tokens(body, "completion"),
        )

    def answer(self, call: Asked, content: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": content}


class Responses:
    provider = "responses"
    history = "input"
    text_part = "input_text"
    stream = ResponsesStream

    def create(self, client: Any, request: Json) -> Any:
        return client.responses.create(**request)

    def nest(self, kind: str, **fields: Any) -> Json:
        return {"type": kind, **fields}

    def read(self, body: Json) -> Reply:
        if body.get("error") or body.get("status") not in (None, "completed", "incomplete"):
            reason = mapping(body.get("error")).get("message")
            raise AgentError(f"the response is {body.get('status')}: {reason!s:.300}")
        items = []
        for item in body["output"]:
            # The API writes `created_by`, and refuses to read it.
            items.append({key: value for key, value in item.items() if key != "created_by"})
        while items and items[-1].get("type") == "reasoning":
            items.pop()  # It is refused in a history unless the item that it led to follows.
        calls: list[Asked] = []
        for item in items:
            if item.get("type") == "function_call":
                calls.append(_asked(item, "call_id", item, calls))
            elif item.get("type") == "tool_search_call" and item.get("execution") != "server":
                calls.append(Asked(item["call_id"], "", item.get("arguments"), native=True))
            elif item.get("type") == "custom_tool_call":
                calls.append(Asked(item["call_id"], item["name"], item.get("input"), custom=True))
        return Reply(
            items=items,
            calls=calls,
            text=_said([item for item in items if item.get("type") == "message"]),
            cut_off=any(each.get("status") == "incomplete" for each in (body, *items)),
            usage=_usage(body, "input", "output"),
            reasoning_tokens=_reasoning_tokens(body, "output"),
        )

    def answer(self, call: Asked, content: str) -> Json:
        if call.native:
            found = json.loads(content).get("tools", [])
            tools = [{"type": "function", **tool, "strict": False} for tool in found]
            return {
                "type": "tool_search_output",
                "execution": "client",
                "call_id": call.id,
                "tools": tools,
            }
        kind = "custom_tool_call_output" if call.custom else "function_call_output"
        return {"type": kind, "call_id": call.id, "output": content}


Api = Chat | Responses
APIS: dict[str, Api] = {"chat": Chat(), "responses": Responses()}


def write_choice(api: Api, choice: Choice) -> object:
    functions = [api.nest("function", name=name) for name in choice.names]
    if choice.subset:
        return api.nest("allowed_tools", mode=choice.mode, tools=[*functions, *choice.native])
    forced = [*functions, *choice.native]
    if forced:
        return forced[0]
    return choice.mode


def _asked(call: Json, id_key: str, function: Json, earlier: list[Asked]) -> Asked:
    """Read a call, and put right in place what a server would refuse when it comes back."""
    if not call.get(id_key) or any(call[id_key] == each.id for each in earlier):
        call[id_key] = f"call_{secrets.token_hex(8)}"
    given = function.get("arguments")
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    # llama.cpp and vLLM parse the history's arguments.
    function["arguments"] = text if is_whole(text) else "{}"
    name = str(function.get("name") or "")
    function["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
    return Asked(call[id_key], name, given, namespace=str(call.get("namespace") or ""))


def _said(messages: list[Json]) -> str:
    """The messages' text, or else their refusal."""
    texts = [text_of(message.get("content")) for message in messages]
    if any(texts):
        return "\n".join(filter(None, texts))
    refusal = ""
    for message in messages:
        # Chat has it on the message, and Responses in a part.
        for holder in (message, *sequence(message.get("content"))):
            refusal += holder.get("refusal") or ""
    return refusal


def _reasoning_tokens(body: Json, output_word: str) -> int:
    details = mapping(mapping(body.get("usage")).get(f"{output_word}_tokens_details"))
    return details.get("reasoning_tokens") or 0


def _usage(body: Json, input_word: str, output_word: str) -> Usage:
    usage = mapping(body.get("usage"))
    details = mapping(usage.get(f"{input_word}_tokens_details"))
    return Usage(
        input_tokens=usage.get(f"{input_word}_tokens") or 0,
        output_tokens=usage.get(f"{output_word}_tokens") or 0,
        cached_tokens=details.get("cached_tokens") or 0,
    )
