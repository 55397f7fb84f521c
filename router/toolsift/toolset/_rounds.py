"""Decide what becomes of a model's calls: which reach the client, and which toolsift answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolsift._errors import EncoderError, ToolError
from toolsift._json import Json, mapping
from toolsift._text import words_of
from toolsift.catalog import Tool
from toolsift.execution import check_arguments, read_arguments
from toolsift.messages import Answer, ToolCall
from toolsift.toolset._late_tools import Loading
from toolsift.toolset._marks import Mark, code_of
from toolsift.toolset._offer import Offer, Round
from toolsift.toolset._outline import compact
from toolsift.toolset._search import ToolSearch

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
        call_ids: For each call, the id under which the client gets it, or None to hide it.
        answers: If the model is to be asked again, an answer to each call. Otherwise empty.
        unanswered: The hidden calls of a final reply.
    """

    call_ids: list[str | None]
    answers: list[Answer] = field(default_factory=list)
    unanswered: tuple[str, ...] = ()

    @property
    def is_final(self) -> bool:
        return not self.answers


class Rounds:
    """The rounds of one request, whatever form its replies have.

    Send `current`, and pass the reply's calls to `judge`. Until a verdict is final, add the reply
    and the answers to the history, and send `current` again.

    Attributes:
        count: The number of the current round, from 1.
        found: The tools that the rounds have added, in order.
        newly_found: Those that the last verdict added.
    """

    def __init__(self, offer: Offer, first: Round) -> None:
        self.offer = offer
        self.current = first
        self.count = 1
        self.searches: list[Search] = []
        self.found: list[Tool] = []
        self.newly_found: list[Tool] = []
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
        call_ids: list[str | None] = []
        answers = []
        for call in calls:
            if self._is_for_client(call):
                call_ids.append(call.id)
            else:
                call_ids.append(None)
                answers.append(self._answer(call))
        self.found += self.newly_found

        # A real call ends the rounds. What a search beside it found is in the next request.
        if must_end or self.is_last or len(answers) < len(calls) or not calls:
            unanswered = tuple(answer.call.id for answer in answers)
            marked = _with_mark(call_ids, self._mark(unanswered, stored_as))
            return Verdict(call_ids=marked, unanswered=unanswered)
        self._advance()
        return Verdict(call_ids=call_ids, answers=answers)

    def _advance(self) -> None:
        self.count += 1
        if self.count == MAX_ROUNDS:
            self.current = self.offer.last_round(self.found)
        elif self.offer.loading is not Loading.GROW:
            self.current = replace(self.current, late=(*self.current.late, *self.newly_found))
        elif self.newly_found:
            self.current = self.offer.round_with(self.found)

    def _has(self, tool: Tool) -> bool:
        return tool in self.current.listed or tool in self.current.late

    def _is_for_client(self, call: ToolCall) -> bool:
        declared = self.offer.declared
        if call.name == declared.search_name and not call.namespace:
            return False
        tool = self.offer.tool_called(call)
        if tool is not None:
            return self._has(tool) or self.is_last or _fits(tool, call)
        key = (call.namespace, call.name)
        if any((each.namespace, each.name) == key for each in declared.fixed):
            return True
        if any((each.namespace, each.name) == key for each in declared.all):
            return False  # It is outside the filter.
        # The provider's own tools, and those that a history defines, have names that we never saw.
        has_own_tools = not all(each.name for each in declared.fixed)
        is_defined = any(call.name in message.loaded for message in self.offer.history)
        return has_own_tools or is_defined or bool(self.offer.carried.listed)

    def _answer(self, call: ToolCall) -> Answer:
        query = ""
        try:
            if call.name == self.offer.declared.search_name:
                query = str(read_arguments(call.arguments).get("query"))
                found, note = self._search(call)
            else:
                found, note = self._load(call)
        except ToolError as error:
            return Answer(call, compact(error.to_dict()))
        except EncoderError:
            # The last round needs no encoder, and offers every tool that it can.
            self.count = max(self.count, MAX_ROUNDS - 1)
            return Answer(call, compact({"error": "search_failed"}))

        withdrawn = {name for message in self.offer.history for name in message.declared}
        found = [tool for tool in found if tool.original_name not in withdrawn]
        self.searches.append(Search(name=call.name, query=query, found=tuple(found)))
        for tool in found:
            if not self._has(tool) and tool not in self.newly_found:
                self.newly_found.append(tool)

        names = [self.offer.declared.of(tool).name for tool in found]
        text = compact({"tools": [{"name": name} for name in names], "note": note})
        if self.offer.loading is Loading.DEFER:
            references = [tool.original_name for tool in found if tool not in self.current.listed]
            return Answer(call, text, tuple(references))
        return Answer(call, text)

    def _search(self, call: ToolCall) -> tuple[list[Tool], str]:
        result = self._searcher.result(call.arguments)
        if not result.fits_well:
            return result.tools, self._searcher.poor_fit_note
        return result.tools, "You can call these now."

    def _load(self, call: ToolCall) -> tuple[list[Tool], str]:
        """Answer a call to a tool that the model has not been shown."""
        tool = self.offer.tool_called(call)
        if tool is not None:
            return [tool], "Nothing ran. You now have this tool's parameters, so call it again."
        # A tool outside the filter gets the same answer as one that does not exist.
        query = words_of(call.name[:200]).strip() or "tool"
        near = self._searcher.find(query, _NEAR_NAMES)
        return near, "There is no tool of that name, so nothing ran. These are the nearest."

    def _mark(self, unanswered: tuple[str, ...], stored_as: str) -> Mark:
        """What the next request has to know."""
        offer = self.offer
        if offer.loading is not Loading.GROW:
            # The list is the same, and the next request loads the tools that were called.
            found = self.newly_found
        elif self._is_signed:
            # The thinking that the client holds is bound to the first round's list.
            found = []
        else:
            found = self.found
        positions = [offer.access.router.position_of(tool) or 0 for tool in found]
        code = code_of(positions, len(offer.access.catalog))
        if offer.wire.name == "responses" and offer.request.get("store") is not False:
            return Mark(code, unanswered, stored_as)
        return Mark(code)


def _with_mark(call_ids: list[str | None], mark: Mark) -> list[str | None]:
    """The client's first call carries it."""
    marked = list(call_ids)
    for place, call_id in enumerate(call_ids):
        if call_id is not None:
            marked[place] = mark.on(call_id)
            break
    return marked


def _fits(tool: Tool, call: ToolCall) -> bool:
    """Whether arguments that the model wrote without seeing the schema satisfy it."""
    try:
        arguments: Json = read_arguments(call.arguments)
        check_arguments(tool, arguments)
    except ToolError:
        return False
    # A schema may allow a guessed name, which the tool would then ignore.
    return arguments.keys() <= mapping(tool.parameters.get("properties")).keys()
