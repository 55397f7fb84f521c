"""LangChain's messages, as an Exchange reads and changes them."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.messages.ai import add_usage

from toolsift._json import Json, mapping
from toolsift.integrations._exchange import BETWEEN_ROUNDS, Edit
from toolsift.messages import (
    Answer,
    Message,
    ToolCall,
    is_thinking,
    json_object,
    read_messages,
    with_text,
    without,
)

# A reply's content repeats its calls as blocks: Anthropic's and Bedrock's, those of Responses, and
# LangChain's own. Each keeps the call's id and its arguments under these keys.
_CALL_BLOCKS = {
    "tool_use": ("id", "input"),
    "function_call": ("call_id", "arguments"),
    "tool_call": ("id", "args"),
}
# The provider's own copies of the calls, which are sent if `tool_calls` is empty.
_RAW_CALLS = ("tool_calls", "function_call")
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_OFF = ("length", "max_tokens", "content_filter", "incomplete")


class LangChainForm:
    def read(self, message: AnyMessage) -> Message:
        return read_messages([message])[0]

    def edited(self, message: AnyMessage, edit: Edit) -> AnyMessage:
        if isinstance(message, AIMessage):
            return _edited_reply(message, edit)
        changes: Json = {}
        if edit.note:
            changes["content"] = with_text(message.content, edit.note, "text")
        if isinstance(message, ToolMessage) and message.tool_call_id in edit.result_ids:
            changes["tool_call_id"] = edit.result_ids[message.tool_call_id]
        return message.model_copy(update=changes)

    def results(self, answers: Sequence[Answer]) -> list[AnyMessage]:
        return [
            ToolMessage(answer.text, tool_call_id=answer.call.id, name=answer.call.name)
            for answer in answers
        ]

    def must_end(self, reply: AnyMessage) -> bool:
        endings = [str(reply.response_metadata.get(key)).lower() for key in _ENDING_KEYS]
        is_cut_off = any(ending in _CUT_OFF for ending in endings)
        return is_cut_off or bool(getattr(reply, "invalid_tool_calls", None))

    def joined(self, earlier: AnyMessage, later: AnyMessage) -> AnyMessage:
        assert isinstance(earlier, AIMessage) and isinstance(later, AIMessage)
        # A stream has shown the reply under the first round's id.
        changes: Json = {"id": earlier.id, "content": _joined_content(earlier, later)}
        if earlier.usage_metadata or later.usage_metadata:
            changes["usage_metadata"] = add_usage(earlier.usage_metadata, later.usage_metadata)
        return later.model_copy(update=changes)


def _edited_reply(reply: AIMessage, edit: Edit) -> AIMessage:
    replacements: dict[str | None, ToolCall | None] = {}
    calls = []
    for call, shown in zip(reply.tool_calls, edit.calls, strict=True):
        replacements[call["id"]] = shown
        if shown is not None:
            arguments = json_object(shown.arguments)
            calls.append({**call, "id": shown.id, "name": shown.name, "args": arguments})

    content = reply.content
    if isinstance(content, list):
        blocks = [_edited_block(block, replacements) for block in content]
        content = [block for block in blocks if block is not None]
        if edit.unsigned:
            content = [block for block in content if not is_thinking(block)]

    changes: Json = {"content": content, "tool_calls": calls}
    if calls != reply.tool_calls:
        changes["additional_kwargs"] = without(reply.additional_kwargs, *_RAW_CALLS)
    if None in edit.calls:
        # The stored response awaits a result for the hidden call, so nothing may follow on from it.
        changes["response_metadata"] = without(reply.response_metadata, "id")
    return reply.model_copy(update=changes)


def _edited_block(block: Any, replacements: dict[str | None, ToolCall | None]) -> Any:
    """None for the block of a call that is taken out."""
    kind = mapping(block).get("type")
    if kind not in _CALL_BLOCKS:
        return block
    id_key, arguments_key = _CALL_BLOCKS[kind]
    if block.get(id_key) not in replacements:
        return block
    call = replacements[block.get(id_key)]
    if call is None:
        return None
    if call.name == block.get("name"):
        return {**block, id_key: call.id}
    arguments = call.arguments_json if kind == "function_call" else json_object(call.arguments)
    # A streamed block also has the arguments as they came.
    block = without(block, "partial_json")
    return {**block, id_key: call.id, "name": call.name, arguments_key: arguments}


def _joined_content(earlier: AIMessage, later: AIMessage) -> str | list[Any]:
    thinking = []
    if read_messages([earlier])[0].signed and isinstance(earlier.content, list):
        thinking = [block for block in earlier.content if is_thinking(block)]
    said = str(earlier.text)
    if said and later.text:
        said += BETWEEN_ROUNDS
    if isinstance(later.content, str) and not thinking:
        return said + later.content

    blocks = list(thinking)
    if said:
        blocks.append({"type": "text", "text": said})
    if isinstance(later.content, list):
        blocks += later.content
    elif later.content:
        blocks.append({"type": "text", "text": later.content})
    return blocks
