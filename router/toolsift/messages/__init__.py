"""Conversations, replies and streams, in the form of each provider."""

from toolsift.messages._choice import Choice, function_name, read_choice
from toolsift.messages._fields import as_dict
from toolsift.messages._message import (
    CALL_TOOL,
    OWN_TOOL_PREFIX,
    SEARCH_TOOL,
    Message,
    ToolCall,
    ToolResult,
    json_object,
)
from toolsift.messages._reasoning import is_thinking, without_outdated
from toolsift.messages._replies import APIS, Api, Asked, Reply, Usage, write_choice
from toolsift.messages._request import (
    Request,
    RequestTracker,
    context_text,
    read_request,
    request_after,
    step_text,
)
from toolsift.messages._write import chat_messages, responses_input
from toolsift.messages.readers._dispatch import RequestLike, as_messages, read_messages
from toolsift.messages.wire._anthropic import tool_result
from toolsift.messages.wire._base import (
    Answer,
    Declaration,
    Relaying,
    Splice,
    Wire,
    with_text,
    without,
)
from toolsift.messages.wire._dispatch import WIRES, api_of_path, api_of_request
from toolsift.messages.wire._events import (
    DONE,
    KEEP_ALIVE,
    Event,
    EventReader,
    error_event,
    write_event,
)
from toolsift.messages.wire._responses import FOR_THE_CLIENT

__all__ = [
    "APIS",
    "CALL_TOOL",
    "DONE",
    "FOR_THE_CLIENT",
    "KEEP_ALIVE",
    "OWN_TOOL_PREFIX",
    "SEARCH_TOOL",
    "WIRES",
    "Answer",
    "Api",
    "Asked",
    "Choice",
    "Declaration",
    "Event",
    "EventReader",
    "Message",
    "Relaying",
    "Reply",
    "Request",
    "RequestLike",
    "RequestTracker",
    "Splice",
    "ToolCall",
    "ToolResult",
    "Usage",
    "Wire",
    "api_of_path",
    "api_of_request",
    "as_dict",
    "as_messages",
    "chat_messages",
    "context_text",
    "error_event",
    "function_name",
    "is_thinking",
    "json_object",
    "read_choice",
    "read_messages",
    "read_request",
    "request_after",
    "responses_input",
    "step_text",
    "tool_result",
    "with_text",
    "without",
    "without_outdated",
    "write_choice",
    "write_event",
]
