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
            *(
                mine + theirs
                for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )


@dataclass(frozen=True)
class Asked:
    """A call as the model wrote it. `native` marks a `tool_search_call`, which has no name."""

    id: str
    name: str
    arguments: object
    native: bool = False


@dataclass(frozen=True, kw_only=True)
class Reply:
    """`items` go into the history."""

    items: list[Json]
    calls: list[Asked]
    text: str
    cut_off: bool
    usage: Usage


class Chat:
    provider, history, text_part = "openai", "messages", "text"
    stream = ChatStream

    def create(self, client: Any, request: Json) -> Any:
        usage = {"stream_options": {"include_usage": True}} if request.get("stream") else {}
        return client.chat.completions.create(**(usage | request))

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
        if written or message.get("content") is None:
            message |= {"tool_calls": written} if written else {"content": ""}
        return Reply(
            items=[message],
            calls=calls,
            text=_said([message]),
            cut_off=choice.get("finish_reason") in ("length", "content_filter"),
            usage=_usage(body, "prompt", "completion"),
        )

    def answer(self, call: Asked, content: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": content}


class Responses:
    provider, history, text_part = "responses", "input", "input_text"
    stream = ResponsesStream

    def create(self, client: Any, request: Json) -> Any:
        return client.responses.create(**request)

    def nest(self, kind: str, **fields: Any) -> Json:
        return {"type": kind, **fields}

    def read(self, body: Json) -> Reply:
        if body.get("error") or body.get("status") not in (None, "completed", "incomplete"):
            raise AgentError(
                f"the response is {body.get('status')}: {mapping(body.get('error')).get('message')!s:.300}"
            )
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
        return Reply(
            items=items,
            calls=calls,
            text=_said([item for item in items if item.get("type") == "message"]),
            cut_off=any(each.get("status") == "incomplete" for each in (body, *items)),
            usage=_usage(body, "input", "output"),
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
        return {"type": "function_call_output", "call_id": call.id, "output": content}


Api = Chat | Responses
APIS: dict[str, Api] = {"chat": Chat(), "responses": Responses()}


def write_choice(api: Api, choice: Choice) -> object:
    functions = [api.nest("function", name=name) for name in choice.names]
    if choice.subset:
        return api.nest("allowed_tools", mode=choice.mode, tools=[*functions, *choice.native])
    return next(iter((*functions, *choice.native)), choice.mode)


def _asked(call: Json, id_key: str, function: Json, earlier: list[Asked]) -> Asked:
    """Read a call, and put right in place what a server would refuse when it comes back."""
    if not call.get(id_key) or any(call[id_key] == each.id for each in earlier):
        call[id_key] = f"call_{secrets.token_hex(8)}"
    given = function.get("arguments")
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    function["arguments"] = (
        text if is_whole(text) else "{}"
    )  # llama.cpp and vLLM parse the history's arguments.
    name = str(function.get("name") or "")
    function["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
    return Asked(call[id_key], name, given)


def _said(messages: list[Json]) -> str:
    holders = (
        each for message in messages for each in (message, *sequence(message.get("content")))
    )
    return "\n".join(filter(None, (text_of(each.get("content")) for each in messages))) or "".join(
        each.get("refusal") or "" for each in holders
    )


def _usage(body: Json, read: str, written: str) -> Usage:
    usage = mapping(body.get("usage"))
    cached = mapping(usage.get(f"{read}_tokens_details")).get("cached_tokens")
    return Usage(usage.get(f"{read}_tokens") or 0, usage.get(f"{written}_tokens") or 0, cached or 0)
