"""Gemini's contents: a `role` and `parts`."""

import json
from typing import Any

from toolsift._json import camel
from toolsift.messages._fields import as_list, field, text_field
from toolsift.messages._message import Message, ToolCall, ToolResult
from toolsift.messages.readers._roles import read_role


def read_gemini_content(item: object) -> Message:
    # The API takes a content with no role for the user's.
    role = read_role(field(item, "role") or "user")
    texts = []
    calls = []
    results = []
    for part in as_list(field(item, "parts")):
        call = _either_spelling(part, "function_call")
        response = _either_spelling(part, "function_response")
        if call is not None:
            calls.append(ToolCall(_call_id(call), text_field(call, "name"), field(call, "args")))
        elif response is not None:
            results.append(ToolResult(_call_id(response), _result_text(response)))
        elif isinstance(part, str):
            texts.append(part)
        elif text_field(part, "text") and not field(part, "thought"):
            texts.append(text_field(part, "text"))

    text = "\n".join(texts).strip()
    if results and not text:
        role = "tool"
    # A thought signature must always go back, whatever the tools are, so it is not `signed`.
    return Message(role, text, tuple(calls), tuple(results))


def _either_spelling(part: object, name: str) -> Any:
    """The REST API writes camelCase, and the Python SDK writes snake_case."""
    value = field(part, name)
    if value is None:
        return field(part, camel(name))
    return value


def _call_id(call_or_response: object) -> str:
    # Ids are optional. Without them, a response answers the call of the same name.
    return text_field(call_or_response, "id") or text_field(call_or_response, "name")


def _result_text(function_response: object) -> str:
    """A response must be an object, so SDKs wrap plain text in one with a single key."""
    response = field(function_response, "response")
    if isinstance(response, dict) and len(response) == 1:
        for wrapper in ("output", "result", "error"):
            if isinstance(response.get(wrapper), str):
                return text_field(response, wrapper).strip()
    return json.dumps(response, ensure_ascii=False, default=str)
