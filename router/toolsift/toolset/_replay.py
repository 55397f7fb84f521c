"""Go through a conversation as it happened, and change the tool list as each request would have."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolsift._arguments import require_count
from toolsift.catalog import Tool
from toolsift.messages import Message, RequestTracker, ToolCall
from toolsift.ranking import Pick
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._needs import Needs, named_by_instructions, needs_of

MAX_TOOLS = 20
WHOLE_UP_TO = 20
# Chat takes 128 tools, some of which may be the provider's own or the search pair.
CEILING = 120
# User turns older than one or two of these are not selected for again. What they called stays.
_EPOCH = 128
# The best tools for a user's turn stay through all its steps, whatever the results say.
_KEPT_FOR_THE_TURN = 5
_MIN_GAIN = 0.04


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How a list may change. See `working_set`.

    Attributes:
        min_gain: The chance of a miss at which a change is worth the loss of the cached prefix.
        fill_to: Whenever the list is paid for anew, the likeliest tools fill it up to this many.
        max_changes: A list that may freeze does so after this many, however short the history.
        is_frozen: The list froze in a part of the conversation that the provider holds.
    """

    max_tools: int = MAX_TOOLS
    whole_up_to: int = WHOLE_UP_TO
    freeze_after: int | None = None
    min_gain: float = _MIN_GAIN
    fill_to: int = 0
    is_frozen: bool = False
    max_changes: int | None = None

    def __post_init__(self) -> None:
        require_count("max_tools", self.max_tools)
        require_count("whole_up_to", self.whole_up_to, 0)
        require_count("freeze_after", self.freeze_after or 0, 0)


class Replay:
    """What it does at a request depends on no later message. Its dicts are ordered sets.

    Attributes:
        listed: The tools in `tools=`.
        defined: The tools that are defined inside the conversation.
        used: The tools that were called, least recently first.
    """

    def __init__(
        self, access: ToolAccess, growth: Growth, listed: Iterable[str], used: Iterable[str]
    ) -> None:
        self._access = access
        self._growth = growth
        self.listed = dict.fromkeys([*self._known(listed), *access.always])
        self.used = dict.fromkeys(self._known(used))
        self.defined: dict[Tool, None] = {}
        self.additions: dict[int, tuple[Tool, ...]] = {}
        self.picks: tuple[Pick, ...] = ()
        self.outdated: list[int] = []
        self.frozen = growth.is_frozen

        self._tracker = RequestTracker(access.catalog)
        self._digest = hashlib.blake2b(digest_size=16)  # Of the messages so far, as a cache key.
        self._pinned = set(access.always)
        self._for_this_turn: list[Tool] = []
        self._wanted: Iterable[Tool] = ()
        self._waiting: list[Tool] = []  # For a moment at which the list may change.
        self._signed: list[int] = []  # The messages whose reasoning is bound to the present list.
        self._search_ids: set[str] = set()
        self._turns = 0
        self._turns_skipped = 0
        self._tokens = 0
        self._changes = 0
        self._has_selected = False
        # What has come since the model last spoke.
        self._has_new_turn = False
        self._has_results = False

    def run(self, history: Sequence[Message], chosen: Iterable[str]) -> None:
        turns = [index for index, message in enumerate(history) if message.is_user_turn]
        if self._growth.freeze_after is None:
            self._turns_skipped = max(0, len(turns) // _EPOCH - 1) * _EPOCH
        # A choice takes effect at the latest turn's first request, so that it is no change to the
        # later requests of that turn.
        choice_from = turns[-1] if turns else 0
        pending_choice = self._known(chosen)
        last_input = 0
        for index, message in enumerate(history):
            self._read(index, message)
            if message.role in ("user", "tool"):
                last_input = index
            is_last = index == len(history) - 1
            if is_last or (message.role != "assistant" and history[index + 1].role == "assistant"):
                self._before_request(last_input)
                if index >= choice_from:
                    self._pin(pending_choice)
        self._pin(pending_choice)

    def _read(self, index: int, message: Message) -> None:
        self._tracker.add(message)
        self._digest.update(_bytes_of(message))
        self._follow_freezing(index, message)
        self.defined.update(dict.fromkeys(self._known(message.loaded)))
        for result in message.results:
            self._has_results = True
            if result.call_id in self._search_ids:
                self._take_found(self._known(result.found_tools()))
            # Anthropic refuses a reference to a tool that the request does not declare.
            self._declare(result.references)
        self._declare(message.declared)
        for call in message.calls:
            self._read_call(call)
        if message.is_user_turn:
            self._turns += 1
            self._has_new_turn = True
        elif message.role == "system" and not self._turns:
            named = self._access.cached(
                b"instructions" + self._digest.digest(),
                lambda: named_by_instructions(self._access, message.text),
            )
            self._pin(named)

    def _follow_freezing(self, index: int, message: Message) -> None:
        if message.signed:
            self._signed.append(index)
        if self._growth.freeze_after is None or self.frozen:
            return
        self._tokens += message.estimated_tokens()
        if self._turns and message.role == "assistant":
            is_long = self._tokens >= self._growth.freeze_after
            most = self._growth.max_changes
            self.frozen = message.signed or is_long or (most is not None and self._changes >= most)

    def _read_call(self, call: ToolCall) -> None:
        catalog = self._access.catalog
        if call.is_search(catalog):
            self._search_ids.add(call.id)
            return
        # Some servers give the same id to the calls of every reply.
        self._search_ids.discard(call.id)
        # Responses gives a function that was loaded late its own name as its namespace.
        if call.namespace in ("", call.name):
            self._note_use([call.target(catalog)], needs_listing=not call.is_relayed(catalog))

    def _note_use(self, names: Iterable[str], *, needs_listing: bool) -> None:
        for tool in self._known(names):
            # The most recently used tool goes last.
            self.used.pop(tool, None)
            self.used[tool] = None
            if needs_listing and tool not in self.defined:
                self._list_when_allowed([tool])

    def _declare(self, names: Sequence[str]) -> None:
        if not names:
            return
        self._note_use(names, needs_listing=False)
        self._pin([tool for tool in self._known(names) if tool not in self.defined])

    def _take_found(self, tools: list[Tool]) -> None:
        if self.frozen:
            self.defined.update(dict.fromkeys(tools))
        else:
            # The model has yet to call what it searched for, so the next step must not shed it.
            self._for_this_turn += tools
            self._list_when_allowed(tools)

    def _list_when_allowed(self, tools: list[Tool]) -> None:
        if self._signed:
            # The reasoning of a turn that is under way must go back with it, so the list waits.
            self._waiting += tools
        else:
            self._extend(tools)

    def _before_request(self, last_input: int) -> None:
        """Select for the request that the model is about to answer."""
        is_new_turn = self._has_new_turn
        is_mid_turn = self._has_results
        self._has_new_turn = False
        self._has_results = False
        if self._turns <= self._turns_skipped:
            return
        if is_new_turn and self._turns_skipped and self._turns == self._turns_skipped + _EPOCH:
            # Here the oldest turns stopped counting, which may have changed the list.
            self._outdate()
        must_wait = is_mid_turn and bool(self._signed) and not self.frozen
        if must_wait and not is_new_turn:
            return

        needs = self._access.cached(
            self._digest.digest(), lambda: needs_of(self._access, self._tracker.request())
        )
        self.picks = needs.picks
        self._wanted = needs.wanted
        if is_new_turn:
            self._for_this_turn = [pick.tool for pick in needs.picks[:_KEPT_FOR_THE_TURN]]
        lacking = self._lacking(needs)
        self._waiting = []
        if must_wait:
            self._waiting = lacking
        elif self.frozen:
            self._define(last_input, lacking)
        elif not self._has_selected or (lacking and self._growth.freeze_after is None):
            # The cache is lost anyway, and a list that never freezes can shed these again.
            self._extend([*needs.wanted, *lacking, *self._spare(needs)])
        else:
            self._extend(lacking)
        self._has_selected = True

    def _spare(self, needs: Needs) -> list[Tool]:
        if self._growth.fill_to <= len(needs.wanted):
            return []
        return self._access.likeliest(self._tracker.request(), self._growth.fill_to)

    def _lacking(self, needs: Needs) -> list[Tool]:
        held = self.listed | self.defined
        # A definition in the conversation loses no cache, so less belief is enough for one.
        min_gain = min(self._growth.min_gain, _MIN_GAIN) if self.frozen else self._growth.min_gain
        tools = needs.lacking(held, min_gain)
        for tool in list(tools):
            tools += self._access.prerequisites(tool)
        return [tool for tool in dict.fromkeys([*tools, *self._waiting]) if tool not in held]

    def _define(self, index: int, tools: list[Tool]) -> None:
        if tools:
            self.additions[index] = (*self.additions.get(index, ()), *tools)
            self.defined.update(dict.fromkeys(tools))

    def _pin(self, tools: list[Tool]) -> None:
        self._pinned.update(tools)
        self._extend(tools)

    def _extend(self, tools: Sequence[Tool]) -> None:
        if all(tool in self.listed for tool in tools):
            return
        self.listed.update(dict.fromkeys(tools))
        if self._has_selected:
            self._changes += 1
        self._outdate()
        if len(self.listed) > min(self._growth.max_tools, CEILING):
            self._shed({*tools, *self._pinned, *self._wanted, *self._for_this_turn})

    def _shed(self, staying: set[Tool]) -> None:
        """All the idle tools go at once: each is billed anew at every change."""
        for tool in list(self.listed):
            if tool not in staying and tool not in self.used:
                del self.listed[tool]
        oldest = [tool for tool in self.used if tool in self.listed and tool not in staying]
        for tool in oldest[: max(0, len(self.listed) - CEILING)]:
            del self.listed[tool]

    def _outdate(self) -> None:
        self.outdated += self._signed
        self._signed = []

    def _known(self, names: Iterable[str]) -> list[Tool]:
        tools = [self._access.find(name) for name in names]
        return [tool for tool in tools if tool is not None]


def _bytes_of(message: Message) -> bytes:
    """All of a message that selection depends on, with lengths so that no two read alike."""
    parts = [message.role, message.text]
    for call in message.calls:
        parts += [call.id, call.name, call.target(())]
    for result in message.results:
        parts += [result.call_id, result.text]
    lengths = ",".join(str(len(part)) for part in parts)
    return f"{lengths};{''.join(parts)}".encode(errors="surrogatepass")
