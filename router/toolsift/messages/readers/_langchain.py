"""LangChain's messages: its objects, and the dicts that it saves them as."""

from toolsift.messages._fields import as_list, field, text_field, text_of
from toolsift.messages._message import Message, Role, ToolCall, ToolResult
from toolsift.messages._reasoning import is_signed

LANGCHAIN_TYPES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
    "SystemMessageChunk": "system",
    "HumanMessageChunk": "user",
    "AIMessageChunk": "assistant",
    "ToolMessageChunk": "tool",
}


def read_langchain_message(item: object) -> Message:
    role = LANGCHAIN_TYPES[field(item, "type")]
    # `messages_to_dict` puts the fields under "data".
    body = field(item, "data") or item
    text = text_of(field(body, "content"))
    if role == "tool":
        return Message("tool", results=(ToolResult(text_field(body, "tool_call_id"), text),))
    # The content may repeat the calls as the provider's own blocks, so only `tool_calls` is read.
    calls = []
    for call in as_list(field(body, "tool_calls")):
        calls.append(
            ToolCall(text_field(call, "id"), text_field(call, "name"), field(call, "args"))
        )
    return Message(role, text, tuple(calls), signed=role == "assistant" and is_signed(body))
