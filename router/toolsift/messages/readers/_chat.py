"""Messages with a `role` and `content`: OpenAI Chat's, Anthropic's, and those of Responses."""

from toolsift._errors import RequestError
from toolsift.messages._fields import as_list, field, names_in, text_field, text_of
from toolsift.messages._message import Message, ToolCall, ToolResult
from toolsift.messages._reasoning import is_signed
from toolsift.messages.readers._roles import read_role


def read_chat_message(item: object) -> Message:
    role = read_role(field(item, "role"))
    content = field(item, "content")
    if role == "tool":
        result = ToolResult(text_field(item, "tool_call_id"), text_of(content))
        return Message("tool", results=(result,))
    if role == "user" and content is None:
        raise RequestError("has no content. Put its text in `content`.")

    calls = [_chat_call(call) for call in as_list(field(item, "tool_calls"))]
    results = []
    changed_tools = []
    for block in () if isinstance(content, str) else as_list(content):
        block_type = field(block, "type")
        if block_type == "tool_use":
            name = text_field(block, "name")
            calls.append(ToolCall(text_field(block, "id"), name, field(block, "input")))
        elif block_type == "tool_result":
            results.append(_anthropic_result(block))
        elif block_type in ("tool_addition", "tool_removal"):
            changed_tools.append(field(block, "tool"))

    text = text_of(content)
    if results and not text:
        # Anthropic sends results in a user message, though the user has said nothing.
        role = "tool"
    signed = role == "assistant" and is_signed(item)
    loaded = names_in([field(tool, "definition") for tool in changed_tools])
    declared = names_in([tool for tool in changed_tools if field(tool, "type") == "tool_reference"])
    return Message(role, text, tuple(calls), tuple(results), signed, loaded, declared)


def _chat_call(call: object) -> ToolCall:
    call_id = text_field(call, "id")
    custom = field(call, "custom")
    if custom is not None:
        return ToolCall(call_id, text_field(custom, "name"), field(custom, "input"))
    function = field(call, "function")
    if function is None:
        # LangChain's flat form, in a message that was written as a dict.
        return ToolCall(call_id, text_field(call, "name"), field(call, "args"))
    return ToolCall(call_id, text_field(function, "name"), field(function, "arguments"))


def _anthropic_result(block: object) -> ToolResult:
    content = field(block, "content")
    references = names_in(content, "tool_name")
    return ToolResult(text_field(block, "tool_use_id"), text_of(content), references)
