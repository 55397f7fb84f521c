"""Tell which form each message has, and hand it to that form's reader."""

from collections.abc import Sequence
from typing import Any

from toolsift._errors import RequestError
from toolsift.messages._fields import field, text_field
from toolsift.messages._message import Message
from toolsift.messages.readers._chat import read_chat_message
from toolsift.messages.readers._gemini import read_gemini_content
from toolsift.messages.readers._langchain import LANGCHAIN_TYPES, read_langchain_message
from toolsift.messages.readers._responses import read_responses_item

RequestLike = str | Sequence[Any]


def as_messages(request: object) -> Sequence[Any]:
    """A request as a list of messages, still in the caller's own form."""
    if isinstance(request, str):
        return [{"role": "user", "content": request}]
    if not isinstance(request, Sequence) or isinstance(request, bytes | bytearray):
        raise RequestError(
            f"A request is a string or a list of messages, not {type(request).__name__}."
        )
    return request


def read_messages(request: object) -> list[Message]:
    """One Message for each item of a conversation, in order. A string is one user turn."""
    messages = []
    for index, item in enumerate(as_messages(request)):
        try:
            messages.append(_read_message(item))
        except RequestError as error:
            raise RequestError(f"Message {index} {error}") from None
    return messages


def _read_message(item: object) -> Message:
    if isinstance(item, Message):
        return item
    kind = text_field(item, "type")
    has_role = field(item, "role") is not None
    if has_role and kind != "additional_tools" and field(item, "parts") is None:
        return read_chat_message(item)
    # Pydantic AI's messages have parts too, and say what `kind` they are.
    if field(item, "parts") is not None and field(item, "kind") is None:
        return read_gemini_content(item)
    if kind in LANGCHAIN_TYPES:
        return read_langchain_message(item)
    if _is_responses_item(item, kind):
        return read_responses_item(item)
    raise RequestError(
        "has no role. A message looks like {'role': 'user', 'content': '...'}, or has the form of "
        "Responses, Anthropic, Gemini or LangChain. For several separate requests, use select_many."
    )


def _is_responses_item(item: object, kind: str) -> bool:
    if kind:
        # A message needs a role, and "constructor" is an object that LangChain has serialized.
        return kind not in ("message", "constructor")
    # A reference to a stored item may be its id alone.
    return bool(text_field(item, "id")) and field(item, "content") is None
