"""What a conversation asks for at one moment: all that ranking reads of it."""

from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass

from toolsift._errors import RequestError
from toolsift._text import clip, words_of
from toolsift.messages._message import Message
from toolsift.messages.readers._dispatch import RequestLike, read_messages

MAX_REQUEST_CHARACTERS = 1_000_000
_TURNS_KEPT = 4
_RESULT_CHARACTERS = 4_000


@dataclass(frozen=True)
class Request:
    """The latest user turn, what led to it, and what the agent has done since.

    Tools are named as the model wrote them. A call through `call_tool` counts as a direct one.

    Attributes:
        asked: The last few user turns before the latest, newest first.
        reply: What the assistant said just before the latest user turn.
        called: The tools called for the last few turns, newest first and once each. Item 0 holds
            the calls since the latest user turn, item 1 those for the turn before, and so on.
        first: The user's first turn, if it is older than those in `asked`.
        used: Every tool that was called, the most recent last.
        plan: What the assistant has last said since the latest user turn.
        result: The start of what the last calls gave back.
        instructions: The system prompt.
    """

    latest: str
    asked: tuple[str, ...] = ()
    reply: str = ""
    called: tuple[tuple[str, ...], ...] = ((),)
    first: str = ""
    used: tuple[str, ...] = ()
    plan: str = ""
    result: str = ""
    instructions: str = ""

    @property
    def is_under_way(self) -> bool:
        """Whether the agent has begun on the latest turn, so that the need is for its next step."""
        return bool(self.called[0] or self.plan)


class RequestTracker:
    """Follows a conversation, and gives the Request as of the last message that it was shown.

    Args:
        catalog_names: Tells a catalog's own `search_tools` or `call_tool` from toolsift's.
    """

    def __init__(self, catalog_names: Container[str] = ()) -> None:
        self._catalog_names = catalog_names
        self._turns: deque[str] = deque(maxlen=_TURNS_KEPT)
        self._called: deque[tuple[str, ...]] = deque([()], maxlen=_TURNS_KEPT)
        self._first = ""
        self._used: dict[str, None] = {}
        self._reply = ""
        self._plan = ""
        self._result = ""
        self._instructions = ""
        self._search_ids: set[str] = set()

    def add(self, message: Message) -> None:
        for result in message.results:
            # A search's result lists tools, and says nothing of the task.
            if result.call_id not in self._search_ids and len(self._result) < _RESULT_CHARACTERS:
                self._result = f"{self._result}\n{result.text[:_RESULT_CHARACTERS]}".strip()
        if message.is_user_turn:
            self._start_turn(message.text)
        elif message.role == "assistant":
            self._add_reply(message)
        elif message.role == "system" and message.text and not self._turns:
            self._instructions = f"{self._instructions}\n{message.text}".strip()

    def request(self) -> Request:
        latest, *asked = self._turns or [""]
        return Request(
            latest=latest,
            asked=tuple(asked),
            reply=self._reply,
            called=tuple(self._called),
            first=self._first,
            used=tuple(self._used),
            plan=self._plan,
            result=self._result,
            instructions=self._instructions,
        )

    def _start_turn(self, text: str) -> None:
        if len(self._turns) == _TURNS_KEPT and not self._first:
            self._first = self._turns[-1]
        self._turns.appendleft(text)
        self._called.appendleft(())
        self._reply = self._plan
        self._plan = ""

    def _add_reply(self, message: Message) -> None:
        if message.text:
            self._plan = message.text
        for call in message.calls:
            if call.is_search(self._catalog_names):
                self._search_ids.add(call.id)
                continue
            self._search_ids.discard(call.id)
            self._result = ""
            name = call.target(self._catalog_names)
            if name:
                self._called[0] = tuple(dict.fromkeys((name, *self._called[0])))
                self._used.pop(name, None)
                self._used[name] = None


def request_after(messages: Iterable[Message], catalog_names: Container[str]) -> Request:
    """The Request as of the last message. Its `latest` is empty if the user has said nothing."""
    tracker = RequestTracker(catalog_names)
    for message in messages:
        tracker.add(message)
    return tracker.request()


def read_request(given: RequestLike, catalog_names: Container[str] = ()) -> Request:
    """Read a string or a conversation, which must have a user turn with text."""
    request = request_after(read_messages(given), catalog_names)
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


def step_text(request: Request) -> str:
    """The task, then the last steps taken on it, then what came of them."""
    task = clip(request.latest, 230)
    if request.asked and len(task) < 120:
        # A short turn, such as "yes" or an email address, leaves the task in the one before.
        task = f"{task} << {clip(request.asked[0], 110)}"
    steps = [words_of(name)[-40:] for name in reversed(request.called[0][:3])]
    parts = [task, ", ".join(steps), clip(request.plan, 90)]
    if request.called[0]:
        parts.append(clip(request.result[:200], 70))
    return " >> ".join(filter(None, parts))
