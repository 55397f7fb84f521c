"""The tools of a conversation: a function of the router and the messages alone, so every process gets the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from toolsift._arguments import require_count
from toolsift.catalog import Tool
from toolsift.messages import (
    Message,
    RequestLike,
    RequestTracker,
    ToolCall,
    as_messages,
    read_choice,
    read_messages,
)
from toolsift.ranking import Options, Pick, Router
from toolsift.toolset._access import ToolAccess, TurnSelection

MAX_TOOLS = 20
WHOLE_UP_TO = 20
_CEILING = 120  # Chat takes 128 tools, some of which may be the provider's own or the search pair.
_EPOCH = 128  # Turns older than one or two of these are not selected for again; what they called still stays.
_NEED = 0.1  # The belief, held by tools that the model lacks, that is worth a change.
_WORTH_LOADING = (
    0.02  # Lower costs many more tokens for little recall. See eval/accuracy/tokens.py.
)


@dataclass(frozen=True, kw_only=True)
class WorkingSet:
    """What to send with the next request.

    Attributes:
        tools: The value of `tools=`, in an order that stays the same.
        frozen: Whether that list has had its last change.
        additions: Tools to define inside the conversation, by the index of the user message that they follow.
        defined: Every tool that is defined inside the conversation, by an addition or a search.
        picks: The latest turn's selection. Empty if no user message has text, or the catalog is sent whole.
        whole: Whether the catalog is so small that `tools` is all of it.
        used: The tools that were called, least recently first.
        outdated: The indexes of messages whose signed reasoning was made under another list, and would be refused.
    """

    tools: tuple[Tool, ...]
    frozen: bool = False
    additions: Mapping[int, tuple[Tool, ...]] = field(default_factory=dict)
    defined: frozenset[Tool] = frozenset()
    picks: tuple[Pick, ...] = ()
    whole: bool = False
    used: tuple[Tool, ...] = ()
    outdated: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        return [tool.name for tool in self.tools]


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How a list may change. See `working_set`."""

    max_tools: int = MAX_TOOLS
    whole_up_to: int = WHOLE_UP_TO
    freeze_after: int | None = None

    def __post_init__(self) -> None:
        require_count("max_tools", self.max_tools)
        require_count("whole_up_to", self.whole_up_to, 0)
        require_count("freeze_after", self.freeze_after or 0, 0)


def working_set(
    router: Router,
    messages: RequestLike,
    *,
    tool_choice: object = None,
    max_tools: int = MAX_TOOLS,
    whole_up_to: int = WHOLE_UP_TO,
    freeze_after: int | None = None,
    **options: Unpack[Options],
) -> WorkingSet:
    """The tools to send with a conversation. The list changes only when a turn needs a tool that it lacks.

    Selections are remembered, so a conversation costs one `select` for each new user turn.

    Args:
        tool_choice: In any provider's form. The tools that it names are included.
        max_tools: Past this, only the latest turn's tools and those that were called stay.
        whole_up_to: A catalog of this many permitted tools is sent whole.
        freeze_after: Once the model has replied at this many tokens of history, or has signed its reasoning, later
            needs become `additions`. 0 keeps the first list. Leave it out unless you can deliver additions.
    """
    growth = Growth(max_tools=max_tools, whole_up_to=whole_up_to, freeze_after=freeze_after)
    return derive(
        ToolAccess(router, options), as_messages(messages), growth, read_choice(tool_choice).names
    )


def derive(
    access: ToolAccess,
    messages: Sequence[Any],
    growth: Growth,
    chosen: Iterable[str] = (),
    listed: Iterable[str] = (),
    used: Iterable[str] = (),
) -> WorkingSet:
    """`listed` and `used` carry on from an earlier part of the conversation that the provider holds."""
    if access.budget is None and len(access) <= min(
        access.k or growth.whole_up_to, growth.whole_up_to, _CEILING
    ):
        return WorkingSet(tools=tuple(access.tools), whole=True)
    replay = _Replay(access, growth)
    replay.listed = dict.fromkeys([*replay.known(listed), *access.always])
    replay.used = dict.fromkeys(replay.known(used))
    history = read_messages(messages)
    turns = [index for index, message in enumerate(history) if message.is_user_turn]
    replay.skip = max(0, len(turns) // _EPOCH - 1) * _EPOCH if growth.freeze_after is None else 0
    # A choice takes effect where the latest turn starts, so that it is no change to the later requests of that turn.
    start = turns[-1] + 1 if turns else 0
    for index, message in enumerate(history[:start]):
        replay.read(index, message)
    replay.chosen = replay.known(chosen)
    replay.extend(replay.chosen)
    for index, message in enumerate(history[start:], start):
        replay.read(index, message)
    return WorkingSet(
        tools=tuple(replay.listed),
        frozen=replay.frozen,
        additions=replay.additions,
        defined=frozenset(replay.loaded),
        picks=replay.picks,
        used=tuple(replay.used),
        outdated=tuple(replay.outdated),
    )


class _Replay:
    """Goes through a conversation as it happened. What it does at a message depends on no later one."""

    def __init__(self, access: ToolAccess, growth: Growth) -> None:
        self.access, self.growth = access, growth
        self.listed: dict[Tool, None] = {}
        self.chosen: list[Tool] = []
        self.used: dict[Tool, None] = {}
        self.loaded: set[Tool] = set()
        self.waiting: list[Tool] = []
        self.additions: dict[int, tuple[Tool, ...]] = {}
        self.picks: tuple[Pick, ...] = ()
        self.signed: list[int] = []
        self.outdated: list[int] = []
        self.frozen = False
        self.turn = self.size = self.skip = 0
        self.tracker = RequestTracker(access.catalog)
        self.search_ids: set[str] = set()

    def known(self, names: Iterable[str]) -> list[Tool]:
        return [tool for name in names if (tool := self.access.find(name))]

    def read(self, index: int, message: Message) -> None:
        self.tracker.add(message)
        if message.signed:
            self.signed.append(index)
        if self.growth.freeze_after is not None and not self.frozen:
            self.size += message.estimated_tokens()
            if self.turn and message.role == "assistant":
                self.frozen = message.signed or self.size >= self.growth.freeze_after
        self.loaded.update(self.known(message.loaded))
        for result in message.results:
            if result.call_id in self.search_ids:
                self._discover(self.known(result.found_tools()), defined=self.frozen)
            # Anthropic refuses a reference to a tool that the request does not declare.
            self._note_use(result.references, needs_listing=True)
        for call in message.calls:
            self._read_call(call)
        if message.is_user_turn:
            self._turn(index, message)

    def _read_call(self, call: ToolCall) -> None:
        catalog = self.access.catalog
        if call.is_search(catalog):
            self.search_ids.add(call.id)
            return
        # Some servers give the same id to the calls of every reply.
        self.search_ids.discard(call.id)
        if not call.namespace:
            self._note_use([call.target(catalog)], needs_listing=not call.is_relayed(catalog))

    def _note_use(self, names: Iterable[str], *, needs_listing: bool) -> None:
        for tool in self.known(names):
            # The most recently used tool goes last.
            self.used.pop(tool, None)
            self.used[tool] = None
            if needs_listing and tool not in self.loaded:
                self._discover([tool], defined=False)

    def _discover(self, tools: list[Tool], *, defined: bool) -> None:
        if defined:
            self.loaded.update(tools)
        elif self.signed:
            # The reasoning of a turn that is under way must go back with it, so the list waits for the next.
            self.waiting += tools
        else:
            self.extend(tools)

    def _turn(self, index: int, message: Message) -> None:
        self.turn += 1
        if self.turn <= self.skip:
            return
        selection = self.access.turn_selection(self.tracker.request())
        self.picks = selection.picks
        if self.skip and self.turn == self.skip + _EPOCH:
            self._outdate()  # Here the oldest turns stopped counting, which may have changed the list.
        needed, self.waiting = self._needed(selection), []
        if self.frozen:
            if needed:
                self.additions[index] = needed
                self.loaded.update(needed)
        elif message.results and self.signed:
            self.waiting += needed
        elif self.turn == 1 or (needed and self.growth.freeze_after is None):
            # The cache is lost anyway, and a list that never freezes can shed these again.
            self.extend([*(pick.tool for pick in selection.picks), *needed])
        else:
            self.extend(needed)

    def _needed(self, selection: TurnSelection) -> tuple[Tool, ...]:
        lacking = [
            pick
            for pick in selection.picks
            if pick.tool not in self.listed and pick.tool not in self.loaded
        ]
        tools = [pick.tool for pick in lacking if pick.tool in selection.named]
        if tools or selection.confidence * sum(pick.score for pick in lacking) >= _NEED:
            tools += (
                pick.tool for pick in lacking if pick.score >= _WORTH_LOADING or pick is lacking[0]
            )
        tools += [
            *(needed for tool in tools for needed in self.access.prerequisites(tool)),
            *self.waiting,
        ]
        return tuple(
            tool
            for tool in dict.fromkeys(tools)
            if tool not in self.listed and tool not in self.loaded
        )

    def extend(self, tools: Sequence[Tool]) -> None:
        if all(tool in self.listed for tool in tools):
            return
        self.listed |= dict.fromkeys(tools)
        self._outdate()
        if len(self.listed) > min(self.growth.max_tools, _CEILING):
            # All the idle tools go at once: each is billed anew at every change, and is seldom wanted again.
            staying = {
                *tools,
                *self.chosen,
                *self.access.always,
                *(pick.tool for pick in self.picks),
            }
            self.listed = {
                tool: None for tool in self.listed if tool in staying or tool in self.used
            }
            oldest = [tool for tool in self.used if tool in self.listed and tool not in staying]
            for tool in oldest[: max(0, len(self.listed) - _CEILING)]:
                del self.listed[tool]

    def _outdate(self) -> None:
        self.outdated += self.signed
        self.signed = []
