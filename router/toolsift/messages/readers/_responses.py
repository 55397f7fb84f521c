"""The items of a Responses history that are not messages."""

from toolsift.messages._fields import field, names_in, text_field, text_of
from toolsift.messages._message import Message, ToolCall, ToolResult
from toolsift.messages._reasoning import is_signed


def read_responses_item(item: object) -> Message:
    kind = text_field(item, "type")
    call_id = text_field(item, "call_id")
    if kind in ("function_call", "custom_tool_call"):
        arguments = field(item, "arguments") or field(item, "input")
        call = ToolCall(call_id, text_field(item, "name"), arguments, text_field(item, "namespace"))
        return Message("assistant", calls=(call,))
    if kind in ("function_call_output", "custom_tool_call_output"):
        return Message("tool", results=(ToolResult(call_id, text_of(field(item, "output"))),))
    if kind == "tool_search_output":
        return Message("tool", loaded=names_in(field(item, "tools")))
    if kind == "additional_tools":
        return Message("system", loaded=names_in(field(item, "tools")))
    if kind == "reasoning":
        return Message("assistant", signed=is_signed(item))
    if kind.endswith("_call"):
        # One of the provider's own tools, such as web search.
        return Message("assistant")
    # The API gains kinds of item often, and none of the others says anything about our tools.
    return Message("other")
