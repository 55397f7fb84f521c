"""One request's way to the provider and back, with no I/O, so that any client can drive it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolsift._json import Json
from toolsift.messages import (
    DONE,
    KEEP_ALIVE,
    Event,
    EventReader,
    Wire,
    error_event,
    read_messages,
    without_outdated,
    write_event,
)
from toolsift.toolset._late_tools import Loading, addition
from toolsift.toolset._offer import Carried
from toolsift.toolset._rounds import Rounds, Search, Verdict

# While calls are held back, the client hears from us once in this many events.
_EVENTS_BETWEEN_SIGNS_OF_LIFE = 100
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_STALE_THINKING = "bound to a different conversation"
# What reading a stream raises if its events do not have the API's form.
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


@dataclass(frozen=True, kw_only=True)
class Trimmed:
    """A request to send in place of the one given.

    Attributes:
        kept: The names of the client's functions that the model is shown at once.
        offered: How many such functions the request came with.
        skipped: Why it was not trimmed: "no-tools", "small", "cheaper-whole", "no-text",
            "unknown-history", "single-round" or "shadow". Otherwise empty.
        used: The names of the tools called so far.
        outdated: The indexes of the messages that lost their signed reasoning, as the list had to
            change after it.
        betas: What Anthropic's `anthropic-beta` header must include for this request.
    """

    request: Json
    kept: tuple[str, ...]
    offered: int
    skipped: str = ""
    used: tuple[str, ...] = ()
    outdated: tuple[int, ...] = ()
    betas: tuple[str, ...] = ()
    carried: Carried = field(default=Carried(), repr=False)


class Recovery:
    """Answers the model's searches, and makes one reply of all the rounds. See `Trimmer.begin`.

    Until it `is_done`, send `request` and hand over what comes back: a whole reply to `read`, or
    a stream's bytes to `feed` and then `end_stream`. An HTTP error is the caller's to pass on.
    `read` and `end_stream` may search, so keep them off an event loop.

    Attributes:
        trimmed: The first round.
        rounds: None if the model has no `search_tools`. Then replies pass unchanged.
        request: The body to send next.
        reply: All that the client gets, with the usage of every round. None if a stream broke off.
        changed_reply: Whether that is anything but the first round's reply, as it came.
        unanswered: The ids of the hidden calls in the last round.
    """

    def __init__(
        self,
        wire: Wire,
        trimmed: Trimmed,
        rounds: Rounds | None,
        when_done: Callable[["Recovery"], None],
    ) -> None:
        self.wire = wire
        self.trimmed = trimmed
        self.rounds = rounds
        self.request = trimmed.request
        self.reply: Json | None = None
        self.unanswered: tuple[str, ...] = ()
        self.changed_reply = False
        self.is_done = False
        self._when_done = when_done
        self._hidden_messages: list[Any] = []
        self._splice = wire.splice()
        self._events = EventReader()
        self._quiet_events = 0
        self._saw_done = False
        self._is_broken = False
        self._sheds_thinking = False

    @property
    def searches(self) -> Sequence[Search]:
        return self.rounds.searches if self.rounds else ()

    @property
    def shown_id(self) -> str:
        """The reply's id as a Responses client has it. A stream keeps the one it opens with."""
        return self._splice.first_id or str((self.reply or {}).get("id") or "")

    def read(self, reply: Json) -> Json | None:
        """Take a round's reply, and return the client's, or None if there is another round."""
        if self.rounds is None:
            self.reply = reply
        elif not self._judge(self.rounds, reply).is_final:
            return None
        self._finish()
        return self.reply

    def feed(self, piece: bytes) -> bytes:
        """Take the next bytes of a round's stream, and return those to send the client now."""
        events = self._events.feed(piece)
        if self.rounds is None:
            self._watch(events)
            return piece
        return b"".join(map(self._pass, events))

    def end_stream(self) -> bytes:
        """Say that a round's stream has ended, and get the bytes that were held back."""
        if self.rounds is None:
            self._watch([*self._events.close(), Event(b"", None, is_done=True)])
            self._finish()
            return b""
        passed = b"".join(map(self._pass, self._events.close()))
        reply = None if self._is_broken else self._splice.whole(done=self._saw_done)
        if reply is None:
            # The client sees the stream stop short, as it would have without us.
            self.reply = None
            self._finish()
            return passed + _written(self._splice.open())

        verdict = self._judge(self.rounds, reply)
        held = self._splice.end_round(verdict.calls, self.reply or {}, final=verdict.is_final)
        passed += _written(held)
        if verdict.is_final:
            self._finish()
            return passed + DONE if self._saw_done else passed
        self._splice.start_round(unsigned=self.rounds.hides_thinking)
        self._saw_done = False
        return passed

    def end_unseen(self) -> None:
        """Say that the reply will not be handed over."""
        self._finish()

    def mend(self, refusal: str) -> bool:
        """Whether to send `request` again after an HTTP error with this text.

        An earlier request of the conversation may have had another list than we work out now,
        such as before an upgrade. Claude then refuses its thinking, and accepts its absence.
        """
        if _STALE_THINKING not in refusal or self.trimmed.skipped in ("no-tools", "small"):
            return False
        history = list(self.wire.history(self.request))
        mended = _without_thinking(history)
        self.request = {**self.request, self.wire.history_key: mended}
        self._sheds_thinking = True
        return mended != history

    def fail(self, status: int, body: bytes) -> bytes:
        """The event that ends an open stream, after a later round's HTTP error."""
        self.reply = None
        self._is_broken = True
        self._finish()
        return write_event(error_event(self.wire.name, status, body))

    def _judge(self, rounds: Rounds, reply: Json) -> Verdict:
        wire = self.wire
        unsigned = rounds.hides_thinking
        calls = wire.calls(reply)
        stored_as = ""
        if self._splice.first_id not in ("", reply.get("id")):
            stored_as = str(reply.get("id"))
        verdict = rounds.judge(
            calls, must_end=wire.must_end(reply), signed=wire.is_signed(reply), stored_as=stored_as
        )

        if self.reply is not None:
            shown = wire.visible(reply, verdict.calls, unsigned=unsigned)
            self.reply = wire.join(self.reply, shown)
        elif verdict.calls == calls:
            self.reply = reply
        else:
            self.reply = wire.visible(reply, verdict.calls, unsigned=False)

        self.changed_reply = self.reply is not reply
        self.unanswered = verdict.unanswered
        if not verdict.is_final:
            self.request = self._next_request(rounds, reply, verdict)
        return verdict

    def _next_request(self, rounds: Rounds, reply: Json, verdict: Verdict) -> Json:
        request = rounds.current.request
        if rounds.is_last:
            return request
        offer = rounds.offer
        self._hidden_messages += self.wire.follow_up(request, reply, verdict.answers)
        if rounds.newly_found and offer.loading is Loading.ADD:
            declarations = [offer.declared.of(tool) for tool in rounds.newly_found]
            self._hidden_messages.append(addition(self.wire, declarations))
        elif rounds.newly_found and offer.loading is Loading.GROW and offer.binds_thinking:
            self._hidden_messages = _without_thinking(self._hidden_messages)
        history = [*self.wire.history(request), *self._hidden_messages]
        if self._sheds_thinking:
            history = _without_thinking(history)
        return {**request, self.wire.history_key: history}

    def _pass(self, event: Event) -> bytes:
        if self._is_broken:
            return b""
        if event.is_done:
            self._saw_done = True
            return b""
        if event.data is None:
            return event.raw if self._splice.is_open else b""
        if event.data.get("error") or event.data.get("type") == "error":
            self._is_broken = True
            return _written(self._splice.open()) + event.raw

        passed = self._splice.feed(event.data)
        self._quiet_events = 0 if passed else self._quiet_events + 1
        # Clients give up on a silent stream, and a call that writes a file can take minutes.
        if self._quiet_events == _EVENTS_BETWEEN_SIGNS_OF_LIFE and self.wire.name != "gemini":
            self._quiet_events = 0
            return _written(self._splice.open()) + KEEP_ALIVE
        return _written(passed)

    def _watch(self, events: list[Event]) -> None:
        """Follow a stream that passes unchanged, to know its reply before the client does."""
        for event in events:
            if self.is_done:
                return
            # A client may hang up at the last event, before the stream has ended.
            is_last = event.is_done or (event.data or {}).get("type") in _LAST_EVENTS
            try:
                if event.data is not None:
                    self._splice.feed(event.data)
                if is_last:
                    self.reply = self._splice.whole(done=bool(event.raw))
            except _MALFORMED:
                is_last = True
            if is_last:
                self._finish()

    def _finish(self) -> None:
        if self.is_done:
            return
        self.is_done = True
        self._when_done(self)


def with_betas(header: str, betas: Sequence[str]) -> str:
    """The value of an `anthropic-beta` header, with these betas added."""
    return ",".join(dict.fromkeys([*header.replace(",", " ").split(), *betas]))


def _written(events: list[Json]) -> bytes:
    return b"".join(map(write_event, events))


def _without_thinking(messages: list[Any]) -> list[Any]:
    signed = [index for index, message in enumerate(read_messages(messages)) if message.signed]
    return list(without_outdated(messages, signed).values())
