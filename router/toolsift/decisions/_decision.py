"""One decision, and its delivery to a callback."""

import inspect
import logging
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from toolsift._errors import RequestError
from toolsift._json import Json
from toolsift.messages import Message, chat_messages

_log = logging.getLogger("toolsift")


@dataclass(frozen=True, slots=True)
class Offered:
    """A tool on offer, and why. It has a score if the latest selection picked it."""

    name: str
    reason: str
    score: float | None = None

    def to_dict(self) -> Json:
        score = None if self.score is None else round(self.score, 6)
        return {"name": self.name, "reason": self.reason, "score": score}


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The tools that one request was offered, and what the model did with them.

    Only `messages` holds users' text. `to_dict` and `repr` leave it out.

    Attributes:
        origin: "select", "wrap", "adapter", "agent", "proxy" or "gateway".
        time: When the request came, in seconds since 1970.
        seconds: How long choosing took, without the wait for the model.
        offered: What the model had before any search. Empty if the request was not trimmed.
        tool_count: How many tools there were to choose from.
        skipped: Why the request was not trimmed, such as "small". Otherwise empty.
        shadow: Every tool was sent, and the other fields say what trimming would have done.
        called: The tools that the model called. None if toolsift did not see its reply.
        missed: Those of them that were not on offer. None if that is not known.
        searches: How often the model had to search.
        tokens: The size of the schemas on offer.
        tokens_saved: The size of all other schemas, less the cost of asking again after a search.
        catalog: The catalog's name, on a server.
        revision: A digest of the tools and of what they were taught. Empty if none were indexed.
        messages: The conversation, with the reply's calls at its end.
        reply_id: The id of a reply that the provider stores.
        follows: The id of the stored reply that `messages` go on from.
    """

    origin: str
    time: float
    seconds: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    offered: tuple[Offered, ...] = ()
    tool_count: int = 0
    skipped: str = ""
    shadow: bool = False
    called: tuple[str, ...] | None = None
    missed: tuple[str, ...] | None = None
    searches: int = 0
    tokens: int = 0
    tokens_saved: int = 0
    model: str = ""
    catalog: str = ""
    revision: str = ""
    messages: tuple[Message, ...] = field(default=(), repr=False)
    reply_id: str = field(default="", repr=False)
    follows: str = field(default="", repr=False)

    def to_dict(self) -> Json:
        return {
            "id": self.id,
            "origin": self.origin,
            "time": self.time,
            "seconds": round(self.seconds, 6),
            "offered": [each.to_dict() for each in self.offered],
            "tool_count": self.tool_count,
            "skipped": self.skipped,
            "shadow": self.shadow,
            "called": None if self.called is None else list(self.called),
            "missed": None if self.missed is None else list(self.missed),
            "searches": self.searches,
            "tokens": self.tokens,
            "tokens_saved": self.tokens_saved,
            "model": self.model,
            "catalog": self.catalog,
            "revision": self.revision,
        }

    def to_run(self) -> Json:
        """The conversation so far as a recorded run, for `router.learn` or a JSON Lines file."""
        return {"messages": chat_messages(self.messages, str)}


OnDecision = Callable[[Decision], object]


def check_callback(callback: object) -> None:
    if callback is None:
        return
    # Nothing would await a coroutine, so its decisions would be lost in silence.
    if not callable(callback) or inspect.iscoroutinefunction(callback):
        raise RequestError(
            f"on_decision must be a plain function that takes a Decision, not {callback!r:.60}."
        )


def report(callback: OnDecision | None, build: Callable[[], Decision]) -> None:
    """Hand a decision to a callback, if there is one. A failure never reaches the request."""
    if callback is None:
        return
    try:
        callback(build())
    except Exception as error:
        # Its message may quote a request.
        where = "".join(traceback.format_tb(error.__traceback__))
        _log.error("Reporting a decision failed with %s at:\n%s", type(error).__name__, where)
