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
    Relaying,
    ToolCall,
    ToolResult,
    Wire,
    read_messages,
    without_outdated,
)
from toolsift.ranking import estimate_tokens
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._cost import trimming_pays
from toolsift.toolset._declared import Declared
from toolsift.toolset._directory import directory, opening_of, with_directory
from toolsift.toolset._late_tools import LateTools, Loading, deferred
from toolsift.toolset._marks import read_mark
from toolsift.toolset._outline import compact, note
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
        tokens: The size of the stored history.
    """

    listed: tuple[str, ...] = ()
    used: tuple[str, ...] = ()
    loaded: tuple[str, ...] = ()
    directory: tuple[str, ...] | None = None
    unanswered: tuple[str, ...] = ()
    stored_as: str = ""
    tokens: int = 0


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
        named = directory(self.access, self._opening, set(self._first_list))
        return tuple(self.declared.of(tool).name for tool in named)

    @cached_property
    def search_tool(self) -> Tool:
        name = self.declared.search_name
        tool = replace(ToolSearch(self.access).search_tool, name=name, original_name=name)
        return with_directory(tool, self.directory, self.wire.provider)

    @property
    def tokens(self) -> int:
        """The size of the history, the provider's part of it included."""
        own = self.history if self.carried.listed else self.context
        return self.carried.tokens + sum(message.estimated_tokens() for message in own)

    @property
    def own_tokens(self) -> int:
        """The size of `search_tools` and `call_tool`, where the model has them."""
        return self._tokens(self._own_tools)

    @property
    def context(self) -> list[Message]:
        """The conversation, with its system prompt."""
        return [*self._preamble, *self.history]

    def tool_called(self, call: ToolCall) -> Tool | None:
        """The permitted, ranked tool that a call names."""
        namespace = self.declared.namespace_of(call)
        if not self.declared.is_ranked(namespace, call.name):
            return None
        if namespace:
            return self.access.find(f"{namespace}/{call.name}")
        # The bare name is ambiguous if a namespace has it too.
        return self.access.find(call.name) or self.access.find(f"/{call.name}")

    def is_cheaper_whole(self) -> bool:
        if not self.weighs_cost or len(self.access) > self._room or self.carried.listed:
            return False
        first_list = self._tokens(self.declared.of(tool) for tool in self._first_list)
        first_list += self._tokens(self._own_tools)
        whole = self.access.options.permitted_tokens
        if self.loading is not Loading.GROW:
            # The list freezes before a change would have a long opening billed again.
            return not trimming_pays(whole, first_list, 0)
        opening = sum(message.estimated_tokens() for message in self._opening)
        # A host's own tools are billed again at a change, as the opening is.
        opening += self._tokens(each for each in self.declared.fixed if not each.is_deferred)
        return not trimming_pays(whole, first_list, opening)

    def first_round(self) -> Round:
        return self._round(self.working)

    def round_with(self, found: Sequence[Tool], *, is_signed: bool) -> Round | None:
        """The first round again, with these tools listed too. None if the list is not to change.

        Args:
            is_signed: The history or a reply has thinking that is bound to the present list.
        """
        if self.loading not in (Loading.GROW, Loading.RELAY):
            return None
        working = self._derive(found)
        if self.loading is Loading.RELAY and (working.frozen or is_signed):
            return None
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
        # The last to go are those that the conversation has just come to need.
        listed = working.tools[-max(1, self._room - len(self._own_tools)) :]
        declarations = [*self.declared.fixed, *self._own_tools, *map(self.declared.of, listed)]
        if self.loading is Loading.DEFER:
            rest = [tool for tool in self.access.tools if tool not in listed]
            declarations += [deferred(self.declared.of(tool)) for tool in rest]
        request = self.wire.with_tools(self.request, declarations)

        needed = self._late_needs(working)
        tools_of = {self.declared.of(tool): tool for tools in needed.values() for tool in tools}

        def note_for(declarations: list[Declaration]) -> str:
            return note(
                describe([tools_of[each] for each in declarations]), self.declared.call_name
            )

        late = LateTools(self.wire, self.loading, self.declared.search_name, note_for)
        if needed or working.outdated:
            messages = without_outdated(self.wire.history(request), working.outdated)
            if self.loading is Loading.RELAY and not self.carried.listed:
                self._relay_calls(messages, list(tools_of.values()))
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
            hidden = self._hidden_search(self._marked(message, listed=True))
            replayed[reply_start:reply_start] = hidden
            origins[reply_start:reply_start] = [origins[reply_start - 1]] * len(hidden)
            if self.loading is not Loading.GROW:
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
        )

    def _with_late_tools(self, message: Message) -> Message:
        """A tool that was found or called counts as loaded, so that the list need not take it."""
        names = [*message.loaded, *(call.name for call in message.calls)]
        names += [tool.name for tool in self._marked(message, listed=False)]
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
            found = self._marked(message, listed=False)
            for tool in (*called, *found, *working.additions.get(index, ())):
                if tool not in held:
                    held.add(tool)
                    needs.setdefault(index, []).append(tool)
        return needs

    def _relay_calls(self, messages: dict[int, Any], tools: Sequence[Tool]) -> None:
        """Show the model its calls to these tools as it has to make them, through `call_tool`."""
        names = {}
        for tool in tools:
            declaration = self.declared.of(tool)
            names[declaration.namespace, declaration.name] = tool.name
        relaying = Relaying(self.declared.call_name, names)
        for index, message in messages.items():
            read = self.history[index]
            # Gemini's results name their call's function.
            if read.calls or (read.results and self.wire.name == "gemini"):
                messages[index] = self.wire.with_relayed_calls(message, relaying)

    def _marked(self, message: Message, *, listed: bool) -> list[Tool]:
        """The tools that a hidden search found for this reply, and that it did or did not list."""
        tools: list[Tool] = []
        for mark in filter(None, (read_mark(call.id) for call in message.calls)):
            positions, were_listed = mark.found(len(self.access.catalog))
            if were_listed == listed:
                tools += map(self.access.router.tool_at, positions)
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
        return opening_of(self.context)

    @cached_property
    def _first_list(self) -> tuple[Tool, ...]:
        return derive(self.access, self._opening, self.growth).tools

    @cached_property
    def _own_tools(self) -> list[Declaration]:
        tools = [self.search_tool] if self.search else []
        if self.loading is Loading.RELAY:
            # It is there from the start, as any reply may freeze the list.
            name = self.declared.call_name
            tools.append(replace(ToolSearch(self.access).call_tool, name=name, original_name=name))
        write = self.access.exporter.definition
        return [Declaration(write(tool, self.wire.provider), tool.name) for tool in tools]

    @cached_property
    def _signed(self) -> tuple[int, ...]:
        return tuple(index for index, message in enumerate(self.history) if message.signed)

    @property
    def _room(self) -> int:
        """How many ranked tools the API takes beside the fixed ones."""
        loaded = [each for each in self.declared.fixed if not each.is_deferred]
        return max(1, self.wire.max_tools - len(loaded))


def describe(tools: Iterable[Tool]) -> list[Json]:
    """With the client's own parameters, since a relayed call goes to it unchanged."""
    return [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
