"""Pydantic AI's messages, as an Exchange reads and changes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from toolsift._json import Json
from toolsift.integrations._exchange import Edit
from toolsift.messages import Answer, Message, ToolCall, ToolResult


class PydanticAiForm:
    def read(self, message: ModelMessage) -> Message:
        if isinstance(message, ModelResponse):
            return _read_reply(message)
        return _read_request(message)

    def edited(self, message: ModelMessage, edit: Edit) -> ModelMessage:
        if isinstance(message, ModelResponse):
            return _edited_reply(message, edit)
        parts: list[Any] = list(message.parts)
        for place, part in enumerate(parts):
            call_id = getattr(part, "tool_call_id", "")
            if call_id in edit.result_ids:
                parts[place] = replace(part, tool_call_id=edit.result_ids[call_id])
        if edit.note:
            _add_note(parts, edit.note)
        return replace(message, parts=parts)

    def results(self, answers: Sequence[Answer]) -> list[ModelMessage]:
        parts = [ToolReturnPart(each.call.name, each.text, each.call.id) for each in answers]
        return [ModelRequest(parts)]

    def must_end(self, reply: ModelMessage) -> bool:
        assert isinstance(reply, ModelResponse)
        return reply.state != "complete" or reply.finish_reason in ("length", "content_filter")

    def joined(self, earlier: ModelMessage, later: ModelMessage) -> ModelMessage:
        assert isinstance(earlier, ModelResponse) and isinstance(later, ModelResponse)
        # Other reasoning led to a hidden call, and OpenAI refuses it without that call.
        kept = [
            part for part in earlier.parts if is_signed(part) or not isinstance(part, ThinkingPart)
        ]
        return replace(later, parts=[*kept, *later.parts], usage=earlier.usage + later.usage)


def is_from_claude(part: object) -> bool:
    """Whether a part is Claude's thinking, whose signature may be still to come."""
    if not isinstance(part, ThinkingPart):
        return False
    # OpenRouter names the format of what it relays.
    relayed_format = str((part.provider_details or {}).get("format"))
    return relayed_format.startswith("anthropic") or part.provider_name in ("anthropic", "bedrock")


def is_signed(part: object) -> bool:
    return is_from_claude(part) and bool(getattr(part, "signature", None))


def system_prompt(history: Sequence[ModelMessage]) -> list[str]:
    """The system prompts, which a conversation's first request holds beside the user's words."""
    if not history:
        return []
    return [part.content for part in history[0].parts if isinstance(part, SystemPromptPart)]


def _read_reply(reply: ModelResponse) -> Message:
    texts = []
    calls = []
    for part in reply.parts:
        if isinstance(part, TextPart):
            texts.append(part.content)
        elif isinstance(part, ToolCallPart):
            calls.append(ToolCall(part.tool_call_id, part.tool_name, part.args))
    signed = any(map(is_signed, reply.parts))
    return Message("assistant", "\n".join(texts).strip(), tuple(calls), signed=signed)


def _read_request(request: ModelRequest) -> Message:
    texts = []
    results = []
    for part in request.parts:
        if isinstance(part, UserPromptPart):
            texts += _texts_of(part)
        elif isinstance(part, ToolReturnPart):
            results.append(ToolResult(part.tool_call_id, part.model_response_str()))
        elif part.part_kind == "retry-prompt" and part.tool_name:
            results.append(ToolResult(part.tool_call_id, part.model_response()))
    text = "\n".join(texts).strip()
    return Message("user" if text else "tool", text, results=tuple(results))


def _texts_of(prompt: UserPromptPart) -> list[str]:
    if isinstance(prompt.content, str):
        return [prompt.content]
    pieces = [getattr(piece, "content", piece) for piece in prompt.content]
    return [piece for piece in pieces if isinstance(piece, str)]


def _edited_reply(reply: ModelResponse, edit: Edit) -> ModelResponse:
    calls = iter(edit.calls)
    parts = []
    for part in reply.parts:
        if edit.unsigned and is_signed(part):
            continue
        if isinstance(part, ToolCallPart):
            call = next(calls)
            if call is None:
                continue
            changes: Json = {"tool_call_id": call.id}
            if call.name != part.tool_name:
                changes |= {"tool_name": call.name, "args": call.arguments_json}
            part = replace(part, **changes)
        parts.append(part)
    if None in edit.calls:
        # The stored response awaits a result for the hidden call, so nothing may follow on from it.
        return replace(reply, parts=parts, provider_response_id=None)
    return replace(reply, parts=parts)


def _add_note(parts: list[Any], note: str) -> None:
    """Many chat templates refuse a user's message after another, so the note joins a part."""
    for place in reversed(range(len(parts))):
        part = parts[place]
        if isinstance(part, ToolReturnPart) and not part.files:
            content = part.content
            if not isinstance(content, str):
                content = part.model_response_str()
            parts[place] = replace(part, content=content + note)
            return
        if isinstance(part, UserPromptPart) and isinstance(part.content, str):
            parts[place] = replace(part, content=part.content + note)
            return
        if isinstance(part, UserPromptPart):
            parts[place] = replace(part, content=[*part.content, note])
            return
    parts.append(UserPromptPart(note))
