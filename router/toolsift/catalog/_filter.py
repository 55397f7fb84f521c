"""Which tools a caller may use: the one implementation of allow and deny rules."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary, WeakSet

from toolsift._errors import CatalogError
from toolsift.catalog._catalog import Catalog
from toolsift.catalog._deny import DenyIndex, has_wildcard
from toolsift.catalog._effects import EFFECT_RULES, effect_of
from toolsift.catalog._names import qualified_readings, suggestion
from toolsift.catalog._tool import Tool

Rule = str | Callable[[Tool], bool]
Rules = Rule | Tool | Iterable[Rule | Tool] | None

# An index lasts as long as its catalog.
_deny_indexes: WeakKeyDictionary[Catalog, DenyIndex] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class RuleCheck:
    """How a rule of text fits one catalog.

    Attributes:
        resolved: It matches some tools, and has no problem.
        problem: Why it cannot stand, with a remedy. A glob that only guards has none.
        could_mean: For a deny rule with a problem, the positions of the tools that it may be meant
            for. None if that may be any of them.
    """

    resolved: bool
    problem: str = ""
    could_mean: frozenset[int] | None = frozenset()


class ToolFilter:
    """Allow and deny rules. Deny wins, and `allow=[]` allows nothing.

    A rule is a tool's name, a glob, `tag:x`, `source:x`, `is:x` or a predicate. A bare name or glob
    is compared with original names in every source. `source/name` and `source__name` hold to one
    source, whether or not the prefix is shown.

    Both kinds fail closed: an allow rule is read exactly, and a deny rule loosely.
    """

    def __init__(self, allow: Rules = None, deny: Rules = None) -> None:
        self.allow = None if allow is None else _rules(allow)
        self.deny = () if deny is None else _rules(deny)

    def __repr__(self) -> str:
        return f"ToolFilter(allow={self.allow!r}, deny={self.deny!r})"

    def permitted(self, catalog: Catalog, *, check: bool = True) -> set[int] | None:
        """The positions of the tools that pass, or None when there are no rules.

        Args:
            check: Refuse a rule that names nothing. Turn it off only for rules that were checked
                against an earlier catalog, from which tools may since have gone.
        """
        if self.allow is None and not self.deny:
            return None
        passed: set[int] = set()
        if self.allow is None:
            passed.update(range(len(catalog)))
        for rule in self.allow or ():
            allowed = _allowed_by(rule, catalog)
            if check and isinstance(rule, str) and not allowed:
                _refuse(check_allow_rule(rule, catalog))
            passed |= allowed
        for rule in self.deny:
            if check and isinstance(rule, str):
                _refuse(check_deny_rule(rule, catalog))
            passed -= _denied_by(rule, catalog)
        return passed


class DenyWatch:
    """Checks deny rules that serve many tool lists, none of which need hold every tool.

    A rule is an error until some list has resolved it. Safe across threads.
    """

    def __init__(self, deny: Rules) -> None:
        self._unresolved = {rule for rule in ToolFilter(deny=deny).deny if isinstance(rule, str)}
        self._passed: WeakSet[Catalog] = WeakSet()

    def check(self, catalog: Catalog) -> None:
        if catalog in self._passed:
            return
        for rule in sorted(self._unresolved):
            checked = check_deny_rule(rule, catalog)
            _refuse(checked)
            if checked.resolved:
                self._unresolved.discard(rule)
        self._passed.add(catalog)


def check_allow_rule(rule: str, catalog: Catalog) -> RuleCheck:
    if _allowed_by(rule, catalog):
        return RuleCheck(resolved=True)
    if rule in EFFECT_RULES:
        return RuleCheck(resolved=False)
    index = _deny_index(catalog)
    if index.matching(rule) or "," in rule:
        problem = (
            f"The filter rule {rule!r} matches no tool. An allow rule is one name, glob, tag or "
            f"source, in its exact spelling and letter case.{_nearest(rule, catalog)}"
        )
    elif has_wildcard(rule) and not index.correction(rule):
        problem = _prefix_problem(rule, catalog)
    else:
        problem = _no_match(rule, catalog)
    return RuleCheck(resolved=False, problem=problem)


def check_deny_rule(rule: str, catalog: Catalog) -> RuleCheck:
    index = _deny_index(catalog)
    terms = index.unresolved(rule)
    if not terms and index.matching(rule):
        return RuleCheck(resolved=True)
    if not terms:
        prefixed = [at for at, tool in enumerate(catalog) if _fits_prefix(rule, tool)]
        problem = _prefix_problem(rule, catalog)
        return RuleCheck(resolved=False, problem=problem, could_mean=frozenset(prefixed))
    problem = _no_match(terms[0], catalog)
    could_mean: set[int] = set()
    for term in terms:
        positions = index.could_mean(term)
        if positions is None:
            return RuleCheck(resolved=False, problem=problem, could_mean=None)
        could_mean |= positions
    return RuleCheck(resolved=False, problem=problem, could_mean=frozenset(could_mean))


def _refuse(checked: RuleCheck) -> None:
    if checked.problem:
        raise CatalogError(checked.problem)


def _rules(given: object) -> tuple[Rule, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    rules: list[Rule] = []
    for rule in given:
        if isinstance(rule, Tool):
            rules.append("/".join(rule.id))
        elif isinstance(rule, str) or callable(rule):
            rules.append(rule)
        else:
            raise CatalogError(
                f"{rule!r:.60} is not a filter rule. "
                "Give a name, a glob, 'tag:x', 'source:x' or a predicate."
            )
    return tuple(rules)


def _deny_index(catalog: Catalog) -> DenyIndex:
    index = _deny_indexes.get(catalog)
    if index is None:
        index = _deny_indexes[catalog] = DenyIndex(catalog)
    return index


def _denied_by(rule: Rule, catalog: Catalog) -> set[int]:
    if isinstance(rule, str):
        # Whatever a rule would allow it also denies, however odd the characters of a name are.
        return _allowed_by(rule, catalog) | _deny_index(catalog).matching(rule)
    return _allowed_by(rule, catalog)


def _allowed_by(rule: Rule, catalog: Catalog) -> set[int]:
    """The positions of the tools that a rule names exactly."""
    if not isinstance(rule, str):
        # In deny=[delete_file] the function stands for its tool. As a predicate it would be run.
        own = {at for at, tool in enumerate(catalog) if _stands_for(rule, tool)}
        return own or {at for at, tool in enumerate(catalog) if rule(tool)}
    if rule in EFFECT_RULES:
        return {at for at, tool in enumerate(catalog) if effect_of(tool) in EFFECT_RULES[rule]}
    found = {catalog.positions[tool.id] for tool in catalog.matching(rule)}
    if rule.startswith(("tag:", "source:")):
        for group in _groups_named(rule, catalog):
            found.update(catalog._groups[group])
    elif has_wildcard(rule) or (not found and "[" in rule):
        found |= _fitting_glob(rule, catalog)
    return found


def _groups_named(rule: str, catalog: Catalog) -> list[str]:
    if rule in catalog._groups:
        return [rule]
    if has_wildcard(rule):
        return [group for group in catalog._groups if fnmatch.fnmatchcase(group, rule)]
    return []


def _fitting_glob(rule: str, catalog: Catalog) -> set[int]:
    found = set()
    for source_glob, name_glob in (("*", rule), *qualified_readings(rule)):
        fits_source = re.compile(fnmatch.translate(source_glob)).match
        fits_name = re.compile(fnmatch.translate(name_glob)).match
        for (source, name), position in catalog.positions.items():
            if fits_name(name) and fits_source(source):
                found.add(position)
    return found


def _stands_for(rule: Callable[..., object], tool: Tool) -> bool:
    """Whether a callable is the tool's own, though the catalog may hold a partial or a wrapper."""
    own = (
        tool.handler,
        tool.model,
        getattr(tool.handler, "func", None),
        getattr(tool.handler, "__wrapped__", None),
    )
    return rule in own or getattr(rule, "__name__", None) == tool.original_name


def _fits_prefix(rule: str, tool: Tool) -> bool:
    return tool.name != tool.original_name and fnmatch.fnmatchcase(tool.name, rule)


def _prefix_problem(rule: str, catalog: Catalog) -> str:
    """What is wrong with a glob that matches no original name, if anything is."""
    for tool in catalog:
        if _fits_prefix(rule, tool):
            return (
                f"The filter rule {rule!r} fits only the prefix of {tool.name!r}, which comes and "
                f"goes. Write 'source:{tool.source}', or a glob of the form 'source/name'."
            )
    return ""


def _no_match(rule: str, catalog: Catalog) -> str:
    remedy = _nearest(rule, catalog) or " Correct or remove it."
    if not has_wildcard(rule):
        remedy += " If its tools may be absent, end it with *."
    return f"The filter rule {rule!r} matches no tool.{remedy}"


def _nearest(rule: str, catalog: Catalog) -> str:
    correction = _deny_index(catalog).correction(rule)
    if correction:
        return f" Did you mean {correction!r}?"
    if ":" in rule:
        return suggestion(rule, [*catalog._groups, *EFFECT_RULES])
    return suggestion(rule, [*catalog.names, *EFFECT_RULES])
