"""Which of a catalog's tools a key sees, as files and MCP servers change under its rules.

Rules name sources, tools and tags, and an edit can change all three. So what was hidden is
remembered, and stays hidden wherever it turns up. A tool that is sent through the API is a writer's
deliberate change, and only the rules apply to it.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass

from toolsift.catalog import Catalog, Tool, ToolFilter, check_deny_rule, folded
from toolsift.serve._keys import Access
from toolsift.serve.storage._contents import Contents


@dataclass(frozen=True)
class Visible:
    """The outcome for one state of a catalog.

    Attributes:
        withheld: The names of the tools that pass the rules and are hidden all the same.
    """

    positions: frozenset[int]
    withheld: tuple[str, ...]


@dataclass(frozen=True)
class _Marks:
    """What a tool is recognised by after an edit. A rename keeps one, and a copy keeps both."""

    name: str
    content: str
    # Many tools have no description and no parameters, and are no copies of each other.
    distinctive: bool


def _marks_of(tool: Tool) -> _Marks:
    # Files are renamed and copied, but two MCP servers with the same tools are two systems.
    scope = tool.source if tool.handler else ""
    content = json.dumps(
        [scope, tool.description, tool.parameters, repr(tool.http)], sort_keys=True, default=repr
    )
    return _Marks(
        name=f"{scope}/{folded(tool.original_name)}",
        content=hashlib.sha256(content.encode()).hexdigest()[:32],
        distinctive=bool(tool.description),
    )


class Visibility:
    """One set of rules over the successive states of one catalog. Not safe across threads."""

    def __init__(self, access: Access) -> None:
        self._filter = ToolFilter(access.allow, access.deny)
        self._deny_rules = access.deny
        self._deny = ToolFilter(deny=access.deny)
        # Naming a source in `allow` says that its look-alikes of denied tools are meant.
        self._vouched = ToolFilter(
            rule for rule in access.allow or () if rule.startswith("source:")
        )
        self._resolved_rules: set[str] = set()
        self._denied: set[_Marks] = set()
        self._hidden: set[_Marks] = set()
        self._hidden_names: set[str] = set()
        self._hidden_contents: set[str] = set()
        self._shown: dict[tuple[str, str], _Marks] = {}
        self._ever_shown: set[_Marks] = set()
        self._marks: dict[tuple[str, str], tuple[Tool, _Marks]] = {}

    def update(self, contents: Contents, unresolved: Collection[str]) -> Visible:
        """What is visible in the next state.

        Args:
            unresolved: The deny rules that have yet to name a tool in any catalog.
        """
        catalog = contents.catalog
        tools = list(catalog)
        marks = self._marks_by_position(contents)
        permitted = _passing(self._filter, catalog)
        not_denied = _passing(self._deny, catalog)
        vouched = _passing(self._vouched, catalog)
        suspects, rule_lapsed = self._check_rules(catalog, unresolved)

        for position, own in marks.items():
            if position not in not_denied:
                self._denied.add(own)

        # These stay hidden for good, and those on hold only while a rule is out of order.
        recognised = set()
        on_hold = suspects & permitted
        for position in permitted & marks.keys():
            tool = tools[position]
            own = marks[position]
            is_copy = own in self._denied and position not in vouched
            if is_copy or self._was_hidden(tool, own):
                recognised.add(position)
            elif rule_lapsed and self._may_have_slipped_out(tool, own):
                on_hold.add(position)

        for position, own in marks.items():
            if position not in permitted or position in recognised:
                self._remember_hidden(tools[position], own)
            elif position not in on_hold:
                self._shown[tools[position].id] = own
                self._ever_shown.add(own)

        withheld = recognised | on_hold
        return Visible(
            positions=frozenset(permitted - withheld),
            withheld=tuple(tools[position].name for position in sorted(withheld)),
        )

    def _marks_by_position(self, contents: Contents) -> dict[int, _Marks]:
        """The marks of the tools from files and MCP servers, worked out once for each."""
        known = self._marks
        self._marks = {}
        marks = {}
        for position, tool in enumerate(contents.catalog):
            if tool in contents.loaded.catalog:
                entry = known.get(tool.id)
                if entry is None or entry[0] is not tool:
                    entry = (tool, _marks_of(tool))
                self._marks[tool.id] = entry
                marks[position] = entry[1]
        return marks

    def _check_rules(self, catalog: Catalog, unresolved: Collection[str]) -> tuple[set[int], bool]:
        """The tools that unresolved rules may mean, and whether a rule has stopped resolving."""
        suspects: set[int] = set()
        lapsed = False
        for rule in self._deny_rules:
            checked = check_deny_rule(rule, catalog)
            if checked.resolved:
                self._resolved_rules.add(rule)
            elif checked.problem and rule in self._resolved_rules:
                lapsed = True
            elif rule in unresolved:
                # Where it may mean any tool, the key is refused altogether: see KeyRules.
                suspects |= checked.could_mean or set()
        return suspects, lapsed

    def _was_hidden(self, tool: Tool, marks: _Marks) -> bool:
        if self._shown.get(tool.id) == marks:
            return False
        if marks in self._hidden:
            return True
        if marks in self._ever_shown:
            # A visible tool, in a file that was renamed.
            return False
        if marks.distinctive and marks.content in self._hidden_contents:
            return True
        return tool.id not in self._shown and marks.name in self._hidden_names

    def _may_have_slipped_out(self, tool: Tool, marks: _Marks) -> bool:
        """Whether a tool may be what a lapsed rule named, with a new name and a new description."""
        if marks in self._ever_shown:
            return False
        return tool.id not in self._shown or marks.name in self._hidden_names

    def _remember_hidden(self, tool: Tool, marks: _Marks) -> None:
        self._shown.pop(tool.id, None)
        self._hidden.add(marks)
        self._hidden_names.add(marks.name)
        self._hidden_contents.add(marks.content)


def _passing(rules: ToolFilter, catalog: Catalog) -> set[int]:
    # KeyRules checks the rules, against all the catalogs that a key opens.
    positions = rules.permitted(catalog, check=False)
    if positions is None:
        return set(range(len(catalog)))
    return positions
