"""A working set, or a trimmed request with its reply, as a Decision."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from toolsift.catalog import Tool
from toolsift.decisions import Decision, Offered
from toolsift.messages import Message, ToolCall, read_messages
from toolsift.ranking import offered_as
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._offer import Offer, Round
from toolsift.toolset._recovery import Recovery
from toolsift.toolset._rounds import Rounds
from toolsift.toolset._working_set import WorkingSet

# A model's reply has one of these. A count of tokens has none, and is no decision.
_REPLY_KEYS = ("choices", "output", "content", "candidates", "promptFeedback")


def offered_in(
    access: ToolAccess, working: WorkingSet, tools: Iterable[Tool], name_of: Callable[[Tool], str]
) -> tuple[Offered, ...]:
    """Why each of a working set's tools is in it."""
    picks = {pick.tool.id: pick for pick in working.picks}
    offered = []
    for tool in tools:
        name = name_of(tool)
        pick = picks.get(tool.id)
        if pick is not None:
            offered.append(offered_as(name, pick))
        elif tool in working.used:
            offered.append(Offered(name, "called earlier"))
        elif tool in access.always:
            offered.append(Offered(name, "always included"))
        else:
            offered.append(Offered(name, "in the conversation's working set"))
    return tuple(offered)


@dataclass(kw_only=True)
class Trace:
    """What is known of a request by the time that it is sent.

    Attributes:
        messages: The client's history.
        offer: None if the request had too few tools to rank.
        first: The first round that trimming made. In shadow mode it is not sent.
    """

    origin: str
    model: str
    shadow: bool
    started: float = field(default_factory=time.time)
    seconds: float = 0
    messages: Sequence[object] = ()
    follows: str = ""
    tool_count: int = 0
    skipped: str = ""
    offer: Offer | None = None
    first: Round | None = None

    def decision_after(self, recovery: Recovery) -> Decision:
        if recovery.reply is None:
            return self.decision(None, recovery.rounds)
        decision = self.decision(recovery.wire.calls(recovery.reply), recovery.rounds)
        if recovery.wire.name == "responses":
            return replace(decision, reply_id=recovery.shown_id)
        return decision

    def decision(self, calls: Sequence[ToolCall] | None, rounds: Rounds | None = None) -> Decision:
        """`calls` are those of the final reply, or None if there was none."""
        messages = self.offer.context if self.offer else read_messages(self.messages)
        called = None
        missed = None
        if calls is not None:
            messages = [*messages, Message("assistant", calls=tuple(calls))]
            called = tuple(dict.fromkeys(call.name for call in calls))
            missed = self._missed(calls)
        untrimmed = Decision(
            origin=self.origin,
            time=self.started,
            seconds=self.seconds,
            tool_count=self.tool_count,
            skipped=self.skipped,
            shadow=self.shadow,
            called=called,
            missed=missed,
            searches=len(rounds.searches) if rounds else 0,
            model=self.model,
            messages=tuple(messages),
            follows=self.follows,
        )
        if self.offer is None or self.first is None:
            return untrimmed
        return self._with_offer(untrimmed, self.offer, self.first, rounds)

    def _missed(self, calls: Sequence[ToolCall]) -> tuple[str, ...]:
        if self.offer is None or self.first is None:
            return ()
        on_offer = {*self.first.listed, *self.first.late}
        missed = []
        for call in calls:
            tool = self.offer.tool_called(call)
            if tool is not None and tool not in on_offer:
                missed.append(call.name)
        return tuple(dict.fromkeys(missed))

    def _with_offer(
        self, decision: Decision, offer: Offer, first: Round, rounds: Rounds | None
    ) -> Decision:
        access = offer.access
        whole = access.options.permitted_tokens
        if self.skipped:
            return replace(decision, tokens=whole, revision=access.router.revision)

        tools = [*first.listed, *first.late]
        tokens = access.router.tokens_of(tools) + offer.own_tokens
        more_rounds = rounds.count - 1 if rounds else 0
        if self.shadow and decision.missed and offer.search:
            # The model would have had to search.
            more_rounds = 1
        saved = whole - tokens
        if more_rounds:
            history = sum(message.estimated_tokens() for message in offer.context)
            saved -= more_rounds * (history + tokens)
        if rounds and rounds.is_last:
            saved -= whole - tokens
        return replace(
            decision,
            offered=offered_in(access, offer.working, tools, lambda tool: tool.original_name),
            tokens=tokens,
            tokens_saved=saved,
            revision=access.router.revision,
        )


def is_token_count(recovery: Recovery) -> bool:
    return recovery.reply is not None and recovery.reply.keys().isdisjoint(_REPLY_KEYS)
