"""Which tools a caller may use."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from toolsift._errors import CatalogError
from toolsift.catalog._catalog import Catalog
from toolsift.catalog._names import qualified_readings, suggestion
from toolsift.catalog._tool import Tool

Rule = str | Callable[[Tool], bool]
Rules = Rule | Tool | Iterable[Rule | Tool] | None


class ToolFilter:
    """Allow and deny rules. Deny wins, and `allow=[]` allows nothing.

    A rule is a tool's name, a glob, `tag:x`, `source:x` or a predicate. A bare name or glob is compared with original
    names in every source. `source/name` and `source__name` hold to one source, whether or not the prefix is shown.
    """

    def __init__(self, allow: Rules = None, deny: Rules = None) -> None:
        self.allow = None if allow is None else _rules(allow)
        self.deny = () if deny is None else _rules(deny)
        self._globs: WeakKeyDictionary[Catalog, dict[str, list[int]]] = WeakKeyDictionary()

    def __repr__(self) -> str:
        return f"ToolFilter(allow={self.allow!r}, deny={self.deny!r})"

    def permitted(self, catalog: Catalog, *, check: bool = True) -> set[int] | None:
        """The positions of the tools that pass, or None when there are no rules.

        Args:
            check: Refuse a name, tag or source that matches nothing. Turn it off only for rules that were checked
                against an earlier catalog, from which tools have since been removed.
        """
        if self.allow is None and not self.deny:
            return None
        passed = set(range(len(catalog))) if self.allow is None else set()
        for rule in self.allow or ():
            passed.update(self._matches(rule, catalog, check))
        for rule in self.deny:
            passed.difference_update(self._matches(rule, catalog, check))
        return passed

    def _matches(self, rule: Rule, catalog: Catalog, check: bool) -> list[int]:
        if not isinstance(rule, str):
            # In deny=[delete_file] the function stands for its tool. Taking it for a predicate would run it.
            own = [position for position, tool in enumerate(catalog) if _stands_for(rule, tool)]
            return own or [position for position, tool in enumerate(catalog) if rule(tool)]
        found = [catalog._positions[tool.id] for tool in catalog.matching(rule)]
        grouped = rule.startswith(("tag:", "source:"))
        if grouped:
            found += catalog._groups.get(rule, ())
        elif "*" in rule or "?" in rule or (not found and "[" in rule):
            globs = self._globs.setdefault(catalog, {})
            if rule not in globs:
                globs[rule] = _glob(rule, catalog)
            found += globs[rule]
            if not found and check and (shown := fnmatch.filter(catalog._index.prefixed, rule)):
                raise CatalogError(
                    f"The filter rule {rule!r} fits only the prefix of {shown[0]!r}, which comes and goes. "
                    f"Write 'source:{catalog[shown[0]].source}', or a glob of the form 'source/name'."
                )
            # A wildcard may guard against tools that are yet to come. Brackets alone are likelier a mistyped name.
            if "*" in rule or "?" in rule:
                return found
        if not found and check:
            nearest = suggestion(rule, catalog._groups if grouped else catalog.names)
            raise CatalogError(
                f"The filter rule {rule!r} matches no tool.{nearest or ' Correct or remove it.'}"
            )
        return found


def _stands_for(rule: Callable[..., object], tool: Tool) -> bool:
    """Whether a callable is the tool's own, though the catalog may hold a partial of it, a wrapper or its schema."""
    own = (
        tool.handler,
        tool.model,
        getattr(tool.handler, "func", None),
        getattr(tool.handler, "__wrapped__", None),
    )
    return rule in own or getattr(rule, "__name__", None) == tool.original_name


def _rules(given: object) -> tuple[Rule, ...]:
    rules: list[Rule] = []
    for rule in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if isinstance(rule, Tool):
            rules.append("/".join(rule.id))
        elif isinstance(rule, str) or callable(rule):
            rules.append(rule)
        else:
            raise CatalogError(
                f"{rule!r:.60} is not a filter rule. Give a name, a glob, 'tag:x', 'source:x' or a predicate."
            )
    return tuple(rules)


def _glob(rule: str, catalog: Catalog) -> list[int]:
    found = []
    for source_glob, name_glob in (("*", rule), *qualified_readings(rule)):
        fits_source, fits_name = (
            re.compile(fnmatch.translate(glob)).match for glob in (source_glob, name_glob)
        )
        found += [
            at
            for (source, name), at in catalog._positions.items()
            if fits_name(name) and fits_source(source)
        ]
    return found
