"""Signed reasoning: Claude binds its thinking to the tool list, and refuses it under another."""

from collections.abc import Container, Sequence
from typing import Any

from toolsift._json import Json
from toolsift.messages._fields import as_dict, as_list, field

# Anthropic's two blocks, and langchain-aws's name for them on Bedrock.
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning_content")
# LiteLLM's and OpenRouter's names for the same blocks, in a Chat message.
THINKING_FIELDS = ("thinking_blocks", "reasoning_details")


def is_signed(message: object) -> bool:
    """Whether a message holds Claude's thinking, as Anthropic or a go-between writes it."""
    # LangChain writes Gemini's signatures as it does Claude's, but those must always go back.
    if str(field(field(message, "response_metadata"), "model_provider")).startswith("google"):
        return False
    content = field(message, "content")
    if not isinstance(content, str) and any(map(is_thinking, as_list(content))):
        return True
    if field(message, "thinking_blocks"):
        return True
    # The OpenAI Agents SDK keeps the blocks in a Responses item.
    if field(field(message, "provider_data"), "thinking_blocks"):
        return True
    # OpenRouter names the format, on a Responses item or on each detail of a Chat message.
    for holder in (message, *as_list(field(message, "reasoning_details"))):
        if str(field(holder, "format")).startswith("anthropic"):
            return True
    return False


def without_outdated(messages: Sequence[Any], outdated: Container[int]) -> dict[int, Any]:
    """The messages by index, with the signed reasoning taken out of those that are `outdated`.

    A message that held nothing else is left out.
    """
    kept = {}
    for index, message in enumerate(messages):
        if index in outdated:
            message = _unsigned(as_dict(message))
        if message is not None:
            kept[index] = message
    return kept


def is_thinking(block: object) -> bool:
    """Whether a content block is Claude's thinking."""
    kind = field(block, "type")
    # LangChain's standard blocks, which `output_version="v1"` turns on.
    if kind == "reasoning":
        return bool(field(field(block, "extras"), "signature"))
    if kind == "non_standard":
        return is_thinking(field(block, "value"))
    # Bedrock's own blocks have no type.
    return kind in _THINKING_BLOCKS or field(block, "reasoningContent") is not None


def _unsigned(message: Json) -> Json | None:
    if message.get("type") == "reasoning":
        return None
    kept = {key: value for key, value in message.items() if key not in THINKING_FIELDS}
    if isinstance(kept.get("content"), list):
        kept["content"] = [block for block in kept["content"] if not is_thinking(block)]
    if kept.get("content") or kept.get("tool_calls"):
        return kept
    return None
