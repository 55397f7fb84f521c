"""What one request offers the model, in its first round and in later ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from toolsift._json import Json
from toolsift.catalog import Tool
from toolsift.messages import (
    Declaration,
    Message,
    RequestTracker,
    ToolCall,
    ToolResult,
    Wire,
    read_messages,
    without_outdated,
)
from toolsift.ranking import estimate_tokens
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._cost import change_pays, trimming_pays
from toolsift.toolset._declared import Declared
from toolsift.toolset._directory import directory, with_directory
from toolsift.toolset._late_tools import LateTools, Loading, deferred
from toolsift.toolset._marks import read_mark
from toolsift.toolset._outline import compact
from toolsift.toolset._replay import Growth
from toolsift.toolset._search import ToolSearch
from toolsift.toolset._working_set import WorkingSet, derive

_HIDDEN_SEARCH = "toolsift-hidden-search"


@dataclass(frozen=True, kw_only=True)
class Carried:
    """What a stored response leaves to the request that follows on from it. Tools go by name.

    Attributes:
        loaded: The tools that the stored history defines.
        unanswered: The ids of the hidden calls that the response ends with.
        stored_as: The id of its last round.
    """

    listed: tuple[str, ...] = ()
    used: tuple[str, ...] = ()
    loaded: tuple[str, ...] = ()
    directory: tuple[str, ...] | None = None
    unanswered: tuple[str, ...] = ()
    stored_as: str = ""


@dataclass(frozen=True, kw_only=True)
class Round:
    """One request to the provider.

    Attributes:
        listed: The ranked tools in its list, other than deferred ones.
        late: The ranked tools that its history loads.
        outdated: The indexes of the client's messages that lost their signed reasoning.
        is_whole: Whether it has no `search_tools`, as it lists all the tools that it can.
    """

    request: Json
    listed: tuple[Tool, ...]
    late: tuple[Tool, ...] = ()
    outdated: tuple[int, ...] = ()
    is_whole: bool = False


@dataclass(kw_only=True)
class Offer:
    """Builds the rounds of a request. Each follows from the request alone, and what was found.

    Attributes:
        request: With the provider's own call ids.
        messages: The history as the client sent it, with the marks in its call ids.
        search: Whether the model gets `search_tools`.
        weighs_cost: Whether to send every tool where that costs less.
    """

    wire: Wire
    request: Mapping[str, Any]
    messages: Sequence[Any]
    declared: Declared
    access: ToolAccess
    growth: Growth
    loading: Loading
    carried: Carried
    binds_thinking: bool
    search: bool
    weighs_cost: bool

    @cached_property
    def history(self) -> list[Message]:
        """One Message for each of the client's, with calls under the catalog's names."""
        history = []
        for message in read_messages(self.messages):
            if message.signed and not self.binds_thinking:
                message = replace(message, signed=False)
            if any(call.namespace for call in message.calls):
                message = replace(message, calls=tuple(map(self._unnested, message.calls)))
            history.append(message)
        return history

    @cached_property
    def working(self) -> WorkingSet:
        """The working set, with indexes that count the client's messages."""
        return self._derive(())

    @cached_property
    def directory(self) -> tuple[str, ...]:
        if self.carried.directory is not None:
            return self.carried.directory
        tracker = RequestTracker(self.access.catalog)
        for message in self._opening:
            tracker.add(message)
        if not tracker.request().latest:
            return ()
        named = directory(self.access, tracker.request(), set(self._first_list))
        return tuple(self.declared.of(tool).name for tool in named)

    @cached_property
    def search_tool(self) -> Tool:
        name = self.declared.search_name
        tool = replace(ToolSearch(self.access).search_tool, name=name, original_name=name)
        return with_directory(tool, self.directory, self.wire.provider)

    @property
    def context(self) -> list[Message]:
        """The conversation, with its system prompt."""
        return [*self._preamble, *self.history]

    def tool_called(self, call: ToolCall) -> Tool | None:
        """The permitted, ranked tool that a call names."""
        if not self.declared.is_ranked(call.namespace, call.name):
            return None
        if call.namespace:
            return self.access.find(f"{call.namespace}/{call.name}")
        # The bare name is ambiguous if a namespace has it too.
        return self.access.find(call.name) or self.access.find(f"/{call.name}")

    def is_cheaper_whole(self) -> bool:
        if not self._may_go_whole or self.carried.listed:
            return False
        first_list = self._tokens(self.declared.of(tool) for tool in self._first_list)
        first_list += self._tokens([self._search_declaration])
        whole = self.access.options.permitted_tokens
        if self.loading is not Loading.GROW:
            # The list never changes, so it is paid for once and the opening never again.
            return not trimming_pays(whole, first_list, 0)
        opening = sum(message.estimated_tokens() for message in self._opening)
        # A host's own tools are billed again at a change, as the opening is.
        opening += self._tokens(each for each in self.declared.fixed if not each.is_deferred)
        return not trimming_pays(whole, first_list, opening)

    def first_round(self) -> Round:
        return self._round(self.working)

    def round_with(self, found: Sequence[Tool]) -> Round:
        """The first round again, with these tools listed too. It is for a list that may grow."""
        working = self._derive(found)
        if set(found) <= set(working.tools):
            return self._round(working)
        # The working set does not change under signed thinking. This round alone departs from it.
        listed = tuple(dict.fromkeys([*working.tools, *found]))
        return self._round(replace(working, tools=listed, outdated=self._signed))

    def last_round(self, found: Sequence[Tool]) -> Round:
        """As many tools as the API takes, and no search."""
        tools = self.access.tools
        if len(tools) > self._room:
            likeliest = [self.access.find(name) for name in self.directory]
            ordered = [*self.working.tools, *found, *filter(None, likeliest), *tools]
            tools = list(dict.fromkeys(ordered))[: self._room]
        return self.whole_round(tools, self._signed)

    def whole_round(self, tools: Sequence[Tool], outdated: tuple[int, ...] = ()) -> Round:
        declarations = self.declared.in_order(map(self.declared.of, tools))
        request = dict(self.request)
        if declarations != self.declared.given:
            request = self.wire.with_tools(request, declarations)
        if outdated:
            messages = without_outdated(self.wire.history(request), outdated)
            request[self.wire.history_key] = list(messages.values())
        return Round(request=request, listed=tuple(tools), outdated=outdated, is_whole=True)

    def _round(self, working: WorkingSet) -> Round:
        costly = self._first_costly_change(working)
        if costly is not None:
            outdated = tuple(index for index in self._signed if index < costly)
            return self.whole_round(self.access.tools, outdated)

        # The last to go are those that the conversation has just come to need.
        listed = working.tools[-max(1, self._room - self.search) :]
        declarations = list(self.declared.fixed)
        if self.search:
            declarations.append(self._search_declaration)
        declarations += map(self.declared.of, listed)
        if self.loading is Loading.DEFER:
            rest = [tool for tool in self.access.tools if tool not in listed]
            declarations += [deferred(self.declared.of(tool)) for tool in rest]
        request = self.wire.with_tools(self.request, declarations)

        needed = self._late_needs(working)
        tools_of = {self.declared.of(tool): tool for tools in needed.values() for tool in tools}
        late = LateTools(self.wire, self.loading, self.declared.search_name)
        if needed or working.outdated:
            messages = without_outdated(self.wire.history(request), working.outdated)
            wanted = {index: list(map(self.declared.of, tools)) for index, tools in needed.items()}
            request[self.wire.history_key] = late.write(messages, self.history, wanted)
        loaded = [*self._known(self.carried.loaded), *(tools_of[each] for each in late.loaded)]
        return Round(request=request, listed=listed, late=tuple(loaded), outdated=working.outdated)

    def _derive(self, found: Sequence[Tool]) -> WorkingSet:
        """Replay the history with its hidden searches put back, and one for `found` at its end."""
        replayed = list(self._preamble)
        # For each replayed message, the index of the client's message that it is or follows.
        origins = [-1] * len(replayed)
        reply_start = len(replayed)
        for index, message in enumerate(self.history):
            if self.loading is Loading.GROW:
                hidden = self._hidden_search(self._marked(message))
                replayed[reply_start:reply_start] = hidden
                origins[reply_start:reply_start] = [origins[reply_start - 1]] * len(hidden)
            else:
                message = self._with_late_tools(message)
            replayed.append(message)
            origins.append(index)
            # A Responses reply is several items, and its search came before them all.
            if message.role != "assistant":
                reply_start = len(replayed)
        last_step = self._hidden_search(found)
        replayed += last_step
        origins += [len(self.history) - 1] * len(last_step)

        chosen = self.wire.chosen(self.request)
        carried = self.carried
        working = derive(self.access, replayed, self.growth, chosen, carried.listed, carried.used)
        additions: dict[int, tuple[Tool, ...]] = {}
        for index, tools in working.additions.items():
            additions[origins[index]] = (*additions.get(origins[index], ()), *tools)
        return replace(
            working,
            additions=additions,
            outdated=tuple(origins[index] for index in working.outdated),
            changes=tuple(origins[index] for index in working.changes),
        )

    def _with_late_tools(self, message: Message) -> Message:
        """A tool that was found or called counts as loaded, so that the list need not take it."""
        names = [*message.loaded, *(call.name for call in message.calls)]
        names += [tool.name for tool in self._marked(message)]
        if self.loading is Loading.DEFER:
            # Every tool is declared, so a reference to one changes nothing.
            names += message.declared
            names += [name for result in message.results for name in result.references]
        return replace(message, loaded=tuple(names))

    def _hidden_search(self, found: Sequence[Tool]) -> list[Message]:
        names = [tool.name for tool in found]
        if not names:
            return []
        call = ToolCall(_HIDDEN_SEARCH, self.declared.search_name)
        result = ToolResult(call.id, compact({"tools": [{"name": name} for name in names]}))
        return [Message("assistant", calls=(call,)), Message("tool", results=(result,))]

    def _late_needs(self, working: WorkingSet) -> dict[int, list[Tool]]:
        """By a message's index, the tools that a frozen list first lacks there."""
        needs: dict[int, list[Tool]] = {}
        if self.loading is Loading.GROW:
            return needs
        held = {*working.tools, *self._known(self.carried.loaded)}
        for index, message in enumerate(self.history):
            # What the client adds or withdraws itself is left to it.
            held.update(self._known([*message.loaded, *message.declared]))
            for result in message.results:
                held.update(self._known(result.references))
            called = self._known(call.name for call in message.calls)
            for tool in (*called, *self._marked(message), *working.additions.get(index, ())):
                if tool not in held:
                    held.add(tool)
                    needs.setdefault(index, []).append(tool)
        return needs

    def _first_costly_change(self, working: WorkingSet) -> int | None:
        """The index of the first message to be sent with every tool, if the list gave way."""
        if not self._may_go_whole or self.loading is not Loading.GROW or self.carried.listed:
            return None
        size = sum(message.estimated_tokens() for message in self._preamble)
        for index, message in enumerate(self.history):
            size += message.estimated_tokens()
            pays = change_pays(self.access.options.permitted_tokens, size)
            if not pays and index in working.changes:
                return index + 1
        return None

    def _marked(self, message: Message) -> list[Tool]:
        """The tools that a hidden search found before this reply."""
        tools: list[Tool] = []
        for mark in filter(None, (read_mark(call.id) for call in message.calls)):
            tools += map(self.access.router.tool_at, mark.positions(len(self.access.catalog)))
        return [tool for tool in tools if self.access.permits(tool)]

    def _unnested(self, call: ToolCall) -> ToolCall:
        tool = self.tool_called(call)
        if tool is None:
            return call
        return replace(call, name=tool.name, namespace="")

    def _known(self, names: Iterable[str]) -> list[Tool]:
        return list(filter(None, map(self.access.find, names)))

    def _tokens(self, declarations: Iterable[Declaration]) -> int:
        return sum(estimate_tokens(compact(each.definition)) for each in declarations)

    @cached_property
    def _preamble(self) -> list[Message]:
        instructions = self.wire.instructions(self.request)
        return [Message("system", instructions, loaded=self.carried.loaded)]

    @cached_property
    def _opening(self) -> list[Message]:
        """The messages up to the first reply to a user, which every later request starts with."""
        opening = list(self._preamble)
        was_asked = False
        for message in self.history:
            if was_asked and message.role == "assistant":
                break
            was_asked = was_asked or message.is_user_turn
            opening.append(message)
        return opening

    @cached_property
    def _first_list(self) -> tuple[Tool, ...]:
        return derive(self.access, self._opening, self.growth).tools

    @cached_property
    def _search_declaration(self) -> Declaration:
        definition = self.access.exporter.definition(self.search_tool, self.wire.provider)
        return Declaration(definition, self.declared.search_name)

    @cached_property
    def _signed(self) -> tuple[int, ...]:
        return tuple(index for index, message in enumerate(self.history) if message.signed)

    @property
    def _room(self) -> int:
        """How many ranked tools the API takes beside the fixed ones."""
        loaded = [each for each in self.declared.fixed if not each.is_deferred]
        return max(1, self.wire.max_tools - len(loaded))

    @property
    def _may_go_whole(self) -> bool:
        return self.weighs_cost and len(self.access) <= self._room
