"""Decide what becomes of a model's calls: which reach the client, and which toolsift answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolsift._errors import EncoderError, ToolError
from toolsift._json import mapping
from toolsift._text import words_of
from toolsift.catalog import Tool
from toolsift.execution import check_arguments, read_arguments
from toolsift.messages import Answer, ToolCall
from toolsift.toolset._late_tools import Loading
from toolsift.toolset._marks import Mark, code_of
from toolsift.toolset._offer import Offer, Round, describe
from toolsift.toolset._outline import compact, search_result
from toolsift.toolset._search import ToolSearch, read_relayed

MAX_ROUNDS = 4
_NEAR_NAMES = 3


@dataclass(frozen=True, kw_only=True)
class Search:
    """A call that toolsift answered.

    Attributes:
        query: What the model searched for. It is empty if the model called a tool that it lacked.
        name: The tool that the model called.
    """

    name: str
    query: str
    found: tuple[Tool, ...]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What to do with one reply.

    Attributes:
        calls: For each call, what the client gets in its place, or None to hide it. The id may
            have a mark added, and a call through `call_tool` is the real one.
        answers: If the model is to be asked again, an answer to each call. Otherwise empty.
        unanswered: The hidden calls of a final reply.
    """

    calls: list[ToolCall | None]
    answers: list[Answer] = field(default_factory=list)
    unanswered: tuple[str, ...] = ()

    @property
    def call_ids(self) -> list[str | None]:
        return [call.id if call else None for call in self.calls]

    @property
    def is_final(self) -> bool:
        return not self.answers


@dataclass(frozen=True)
class _Finding:
    call: ToolCall
    tools: list[Tool]
    note: str


class Rounds:
    """The rounds of one request, whatever form its replies have.

    Send `current`, and pass the reply's calls to `judge`. Until a verdict is final, add the reply
    and the answers to the history, and send `current` again.

    Attributes:
        count: The number of the current round, from 1.
        found: The tools that the rounds have added, in order.
        newly_found: Those that the last verdict added.
        listed_finds: Those that went into the list, or will with the next request.
    """

    def __init__(self, offer: Offer, first: Round) -> None:
        self.offer = offer
        self.current = first
        self.count = 1
        self.searches: list[Search] = []
        self.found: list[Tool] = []
        self.newly_found: list[Tool] = []
        self.listed_finds: list[Tool] = []
        self._searcher = ToolSearch(offer.access, context=offer.context)
        self._is_signed = any(message.signed for message in offer.history)

    @property
    def is_last(self) -> bool:
        """The last round has no `search_tools`, so its history is the client's alone."""
        return self.count > 1 and self.current.is_whole

    @property
    def hides_thinking(self) -> bool:
        """Thinking that follows a hidden search is bound to it, and would be refused without it."""
        return self.count > 1 and self.offer.binds_thinking

    def judge(
        self,
        calls: Sequence[ToolCall],
        *,
        must_end: bool = False,
        signed: bool = False,
        stored_as: str = "",
    ) -> Verdict:
        """Run the searches among a reply's calls, and move to the next round if there is one.

        Args:
            must_end: The reply was cut off, or has something else for the client to answer.
            signed: The reply has signed thinking.
            stored_as: The reply's id, if the client knows it by an earlier round's.
        """
        self._is_signed = self._is_signed or (signed and self.offer.binds_thinking)
        self.newly_found = []
        shown = [self._for_client(call) for call in calls]
        hidden = [call for call, real in zip(calls, shown, strict=True) if real is None]
        answers = [self._look_up(call) for call in hidden]
        self.found += self.newly_found

        # A real call ends the rounds. What a search beside it found is in the next request.
        if must_end or self.is_last or any(shown) or not calls:
            if self.newly_found and self.offer.round_with(self.found, is_signed=self._is_signed):
                self.listed_finds = list(self.found)
            unanswered = tuple(call.id for call in hidden)
            marked = _with_mark(shown, self._mark(unanswered, stored_as))
            return Verdict(calls=marked, unanswered=unanswered)
        self._advance()
        return Verdict(calls=shown, answers=[self._written(answer) for answer in answers])

    def _advance(self) -> None:
        self.count += 1
        if self.count == MAX_ROUNDS:
            self.current = self.offer.last_round(self.found)
            return
        if not self.newly_found:
            return
        grown = self.offer.round_with(self.found, is_signed=self._is_signed)
        if grown is None:
            self.current = replace(self.current, late=(*self.current.late, *self.newly_found))
        else:
            self.current = grown
            self.listed_finds = list(self.found)

    def _for_client(self, call: ToolCall) -> ToolCall | None:
        if not self._is_relay(call):
            return call if self._is_for_client(call) else None
        try:
            real = self._unwrapped(call)
        except ToolError:
            return None
        tool = self.offer.tool_called(real)
        if tool is None:
            return real if self._is_fixed(real) else None
        return None if _problem_with(tool, real, has_seen_schema=self._has(tool)) else real

    def _is_relay(self, call: ToolCall) -> bool:
        return call.name == self.offer.declared.call_name and self.offer.loading is Loading.RELAY

    def _unwrapped(self, call: ToolCall) -> ToolCall:
        """The call inside a call to `call_tool`."""
        name, arguments = read_relayed(call.name, call.arguments)
        tool = self.offer.access.find(name)
        if tool is None:
            return ToolCall(call.id, name, arguments)
        declaration = self.offer.declared.of(tool)
        return ToolCall(call.id, declaration.name, arguments, declaration.namespace)

    def _is_fixed(self, call: ToolCall) -> bool:
        key = (self.offer.declared.namespace_of(call), call.name)
        return any(
            each.name and (each.namespace, each.name) == key for each in self.offer.declared.fixed
        )

    def _has(self, tool: Tool) -> bool:
        return tool in self.current.listed or tool in self.current.late

    def _is_for_client(self, call: ToolCall) -> bool:
        declared = self.offer.declared
        if call.name == declared.search_name and not call.namespace:
            return False
        tool = self.offer.tool_called(call)
        if tool is not None:
            is_declared = tool in self.current.listed or self.is_last
            if is_declared or (self._has(tool) and self.offer.loading is not Loading.RELAY):
                return True
            return _problem_with(tool, call, has_seen_schema=self._has(tool)) is None
        if self._is_fixed(call):
            return True
        key = (self.offer.declared.namespace_of(call), call.name)
        if any((each.namespace, each.name) == key for each in declared.all):
            return False  # It is outside the filter.
        # The provider's own tools, and those that a history defines, have names that we never saw.
        has_own_tools = not all(each.name for each in declared.fixed)
        is_defined = any(call.name in message.loaded for message in self.offer.history)
        return has_own_tools or is_defined or bool(self.offer.carried.listed)

    def _look_up(self, call: ToolCall) -> _Finding:
        """Find the tools that answer a hidden call."""
        query = ""
        try:
            if call.name == self.offer.declared.search_name:
                query = str(read_arguments(call.arguments).get("query"))
                found, note = self._search(call)
            else:
                found, note = self._load(self._unwrapped(call) if self._is_relay(call) else call)
        except ToolError as error:
            return _Finding(call, [], compact(error.to_dict()))
        except EncoderError:
            # The last round needs no encoder, and offers every tool that it can.
            self.count = max(self.count, MAX_ROUNDS - 1)
            return _Finding(call, [], "The search failed.")

        withdrawn = {name for message in self.offer.history for name in message.declared}
        found = [tool for tool in found if tool.original_name not in withdrawn]
        self.searches.append(Search(name=call.name, query=query, found=tuple(found)))
        for tool in found:
            if not self._has(tool) and tool not in self.newly_found:
                self.newly_found.append(tool)
        return _Finding(call, found, note)

    def _written(self, finding: _Finding) -> Answer:
        """The answer, once it is known how the next round gives the model these tools."""
        offer = self.offer
        unlisted = [tool for tool in finding.tools if tool not in self.current.listed]
        if unlisted and offer.loading is Loading.RELAY:
            listed = [tool.name for tool in self.current.listed]
            note = f"{finding.note} Use {offer.declared.call_name} for any that your list lacks."
            return Answer(finding.call, search_result(describe(finding.tools), listed, note))
        tools = [{"name": offer.declared.of(tool).name} for tool in finding.tools]
        text = compact({"tools": tools, "note": finding.note})
        if offer.loading is Loading.DEFER:
            return Answer(finding.call, text, tuple(tool.original_name for tool in unlisted))
        return Answer(finding.call, text)

    def _search(self, call: ToolCall) -> tuple[list[Tool], str]:
        result = self._searcher.result(call.arguments)
        if not result.fits_well:
            return result.tools, self._searcher.poor_fit_note
        return result.tools, "You can call these now."

    def _load(self, call: ToolCall) -> tuple[list[Tool], str]:
        """Answer a call that no provider has checked against a schema."""
        tool = self.offer.tool_called(call)
        if tool is not None:
            problem = _problem_with(tool, call, has_seen_schema=self._has(tool))
            return [tool], f"Nothing ran. Call it again with its own parameters. {problem}"
        # A tool outside the filter gets the same answer as one that does not exist.
        query = words_of(call.name[:200]).strip() or "tool"
        near = self._searcher.find(query, _NEAR_NAMES)
        return near, "There is no tool of that name, so nothing ran. These are the nearest."

    def _mark(self, unanswered: tuple[str, ...], stored_as: str) -> Mark:
        """What the next request has to know."""
        offer = self.offer
        were_listed = bool(self.listed_finds)
        if not were_listed:
            # The next request loads the tools that were called, and these beside them.
            found = self.newly_found
        elif self._is_signed and offer.loading is Loading.GROW:
            # The thinking that the client holds is bound to the first round's list.
            found = []
        else:
            found = self.listed_finds
        positions = [offer.access.router.position_of(tool) or 0 for tool in found]
        code = code_of(positions, len(offer.access.catalog), were_listed=were_listed)
        if offer.wire.name == "responses" and offer.request.get("store") is not False:
            return Mark(code, unanswered, stored_as)
        return Mark(code)


def _with_mark(calls: list[ToolCall | None], mark: Mark) -> list[ToolCall | None]:
    """The client's first call carries it."""
    marked = list(calls)
    for place, call in enumerate(calls):
        if call is not None:
            marked[place] = replace(call, id=mark.on(call.id))
            break
    return marked


def _problem_with(tool: Tool, call: ToolCall, *, has_seen_schema: bool) -> str | None:
    """Why a call that no provider has checked may not reach the client, if it may not."""
    # A client checks such a call as it does any other, unless it counts on the provider for that.
    if has_seen_schema and not tool.strict:
        return None
    try:
        arguments = read_arguments(call.arguments)
        check_arguments(tool, arguments)
    except ToolError as error:
        # Where we cannot use the schema, the model's reading of it stands.
        if error.code == "unavailable" and has_seen_schema:
            return None
        return "; ".join(error.details.get("problems") or [str(error)])
    # A schema may allow a guessed name, which the tool would then ignore.
    guessed = arguments.keys() - mapping(tool.parameters.get("properties")).keys()
    if guessed and not has_seen_schema:
        return f"It has no parameter {min(guessed)!r:.80}."
    return None
