"""What a conversation asks for at one moment: all that ranking reads of it."""

from collections import deque
from collections.abc import Container
from dataclasses import dataclass

from toolsift._errors import RequestError
from toolsift._text import clip, words_of
from toolsift.messages._message import Message
from toolsift.messages.readers._dispatch import RequestLike, read_messages

MAX_REQUEST_CHARACTERS = 1_000_000
_TURNS_KEPT = 4


@dataclass(frozen=True)
class Request:
    """The latest user turn and what led to it.

    Attributes:
        asked: The user turns before the latest, newest first.
        reply: What the assistant said just before the latest user turn.
        called: The names of the tools called, as the model wrote them, newest first. Item 0 holds
            the calls since the latest user turn, item 1 those for the turn before, and so on.
    """

    latest: str
    asked: tuple[str, ...] = ()
    reply: str = ""
    called: tuple[tuple[str, ...], ...] = ()


class RequestTracker:
    """Follows a conversation, and gives the Request as of the last message that it was shown.

    Args:
        catalog_names: Tells a catalog's own `search_tools` or `call_tool` from toolsift's.
    """

    def __init__(self, catalog_names: Container[str] = ()) -> None:
        self._catalog_names = catalog_names
        self._turns: deque[str] = deque(maxlen=_TURNS_KEPT)
        self._called: deque[tuple[str, ...]] = deque([()], maxlen=_TURNS_KEPT)
        self._reply_before_turn = ""
        self._reply_since_turn = ""

    def add(self, message: Message) -> None:
        if message.is_user_turn:
            self._turns.appendleft(message.text)
            self._called.appendleft(())
            self._reply_before_turn = self._reply_since_turn
            self._reply_since_turn = ""
        elif message.role == "assistant" and message.text:
            self._reply_since_turn = message.text
        if message.calls:
            targets = [call.target(self._catalog_names) for call in message.calls]
            self._called[0] = (*filter(None, targets), *self._called[0])

    def request(self) -> Request:
        latest, *asked = self._turns or [""]
        return Request(latest, tuple(asked), self._reply_before_turn, tuple(self._called))


def read_request(given: RequestLike, catalog_names: Container[str] = ()) -> Request:
    """Read a string or a conversation, which must have a user turn with text."""
    tracker = RequestTracker(catalog_names)
    for message in read_messages(given):
        tracker.add(message)
    request = tracker.request()
    if not request.latest:
        raise RequestError(
            "The request is empty. Pass some text, or messages with a user turn that has text."
        )
    if len(request.latest) > MAX_REQUEST_CHARACTERS:
        raise RequestError(
            f"The request has {len(request.latest):,} characters and the limit is "
            f"{MAX_REQUEST_CHARACTERS:,}. Pass the part that says what is wanted."
        )
    return request


def context_text(request: Request) -> str:
    """The latest turn followed by what it may refer to, newest first."""
    last_calls = next(filter(None, request.called[1:]), ())
    reply = " ".join([*map(words_of, last_calls[:2]), clip(request.reply, 110)])
    parts = [clip(request.latest, 200), reply.strip()]
    # A user who repeats a turn adds nothing by it.
    asked = [turn for turn in dict.fromkeys(request.asked) if turn != request.latest]
    for turn, limit in zip(asked, (130, 80), strict=False):
        parts.append(clip(turn, limit))
    return " << ".join(filter(None, parts))
