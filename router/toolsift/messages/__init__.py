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
)
from toolsift.messages._reasoning import without_outdated
from toolsift.messages._replies import APIS, Api, Asked, Reply, Usage, write_choice
from toolsift.messages._request import (
    Request,
    RequestTracker,
    context_text,
    read_request,
    step_text,
)
from toolsift.messages._write import chat_messages, responses_input
from toolsift.messages.readers._dispatch import RequestLike, as_messages, read_messages

__all__ = [
    "APIS",
    "CALL_TOOL",
    "OWN_TOOL_PREFIX",
    "SEARCH_TOOL",
    "Api",
    "Asked",
    "Choice",
    "Message",
    "Reply",
    "Request",
    "RequestLike",
    "RequestTracker",
    "ToolCall",
    "ToolResult",
    "Usage",
    "as_dict",
    "as_messages",
    "chat_messages",
    "context_text",
    "function_name",
    "read_choice",
    "read_messages",
    "read_request",
    "responses_input",
    "step_text",
    "without_outdated",
    "write_choice",
]
