"""Tell which API a request is for."""

from collections.abc import Mapping
from typing import Any

from toolsift._json import mapping, sequence
from toolsift.messages.wire._anthropic import AnthropicWire
from toolsift.messages.wire._base import Wire
from toolsift.messages.wire._chat import ChatWire
from toolsift.messages.wire._gemini import GeminiWire
from toolsift.messages.wire._responses import ResponsesWire

WIRES: dict[str, Wire] = {
    "chat": ChatWire(),
    "responses": ResponsesWire(),
    "anthropic": AnthropicWire(),
    "gemini": GeminiWire(),
}
_ENDS_OF_PATHS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/input_tokens": "responses",
    "/messages": "anthropic",
    "/messages/count_tokens": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    ":countTokens": "gemini",
}


def api_of_path(path: str) -> str | None:
    """The API whose requests go to a path, or None if those declare no tools."""
    for end, api in _ENDS_OF_PATHS.items():
        if path.partition("?")[0].endswith(end):
            return api
    return None


def api_of_request(request: Mapping[str, Any]) -> str:
    if "contents" in request:
        return "gemini"
    if "messages" not in request:
        return "responses"
    if any("input_schema" in mapping(tool) for tool in sequence(request.get("tools"))):
        return "anthropic"
    return "chat"
