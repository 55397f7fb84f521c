"""What is kept of a conversation, and which run its requests belong to."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from toolsift._errors import RequestError
from toolsift._json import Json
from toolsift._text import clip
from toolsift.decisions import Decision
from toolsift.examples import example_text
from toolsift.messages import Message, ToolCall, ToolResult, chat_messages, read_request

MOST_MESSAGES = 1_000
_TEXT_CHARACTERS = 6_000
_RESULT_CHARACTERS = 1_500

Redact = Callable[[str], str]


def redactor(*patterns: str) -> Redact:
    """A `redact` function that replaces what any of these regular expressions matches."""
    try:
        compiled = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise RequestError(
            f"{error.pattern!r:.100} is not a regular expression: {error}. Correct it."
        ) from None

    def redact(text: str) -> str:
        for pattern in compiled:
            text = pattern.sub("[redacted]", text)
        return text

    return redact


def run_id(caller: str, decision: Decision) -> str:
    """The same for every request of a conversation from its first call on. Before that, empty.

    Each request repeats the history, and the provider gave the first call an id of its own. So
    replicas agree on the run without asking each other, and a retry joins it too.
    """
    opening = [caller]
    for message in decision.messages:
        if message.is_user_turn:
            opening.append(message.text)
        if message.calls:
            return digest(*opening, message.calls[0].id, message.calls[0].name)
    return ""


def transcript(messages: Sequence[Message], redact: Redact | None) -> list[Json]:
    """Chat messages with every text redacted and cut. Calls lose their arguments."""

    def kept(text: str) -> str:
        if redact is None or not text:
            return text
        redacted = redact(text)
        if not isinstance(redacted, str):
            raise TypeError("redact must return text")
        return redacted

    # Redacting comes first, since a cut could leave half of a secret that no pattern matches.
    written = []
    for message in messages[:MOST_MESSAGES]:
        results = []
        for result in message.results:
            results.append(ToolResult(result.call_id, kept(result.text)[:_RESULT_CHARACTERS]))
        text = kept(message.text)
        if len(text) > _TEXT_CHARACTERS:
            text = clip(text, _TEXT_CHARACTERS)
        calls = tuple(map(_without_arguments, message.calls))
        written.append(replace(message, text=text, calls=calls, results=tuple(results)))
    return chat_messages(written, str)


def request_in(messages: list[Json]) -> str:
    """What teaching the latest turn would store as an example, or nothing if it has no text."""
    try:
        return example_text(read_request(messages))
    except RequestError:
        return ""


def digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _without_arguments(call: ToolCall) -> ToolCall:
    # A call through `call_tool` has its tool's name among its arguments.
    return ToolCall(call.id, call.target(()) or call.name)
