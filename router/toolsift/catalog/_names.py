"""The tools of a catalog, indexed by identity and by every name that they answer to."""

import difflib
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from toolsift._errors import CatalogError
from toolsift.catalog._tool import Tool, ToolId

SEPARATORS = ("__", "/")
# A lookahead, so that `a___b` is read in both ways.
_SEPARATOR = re.compile(f"(?=({'|'.join(SEPARATORS)}))")
_NAMES_SHOWN = 20


class UnknownToolError(CatalogError, KeyError):
    """A name fits no tool, or several where one is needed."""

    def __str__(self) -> str:
        # KeyError would print the message as a quoted literal.
        return str(self.args[0])


def qualified_readings(name: str) -> Iterator[ToolId]:
    """Every way to read a name as a source and an original name. Either may hold a separator."""
    for found in _SEPARATOR.finditer(name):
        yield name[: found.start()], name[found.end(1) :]


def digest(name: str) -> str:
    """Hexadecimal digits that depend on the name alone, to tell apart names that became alike."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, with a leading space, or nothing."""
    by_folded = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_folded, n=3)
    if not nearest:
        return ""
    return f" Did you mean {' or '.join(repr(by_folded[each]) for each in nearest)}?"


@dataclass
class NameIndex:
    """Never changed once a catalog has it. An update copies each table, and edits the copy.

    Attributes:
        sources: The sources that have each original name.
        prefixed: The tools that are shown as `source__name`, by that name.
        dependents: For each tool that requires others, the original names that they may have.
    """

    tools: dict[ToolId, Tool] = field(default_factory=dict)
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    prefixed: dict[str, ToolId] = field(default_factory=dict)
    dependents: dict[ToolId, tuple[str, ...]] = field(default_factory=dict)

    def updated(self, added: dict[ToolId, Tool], removed: Iterable[ToolId] = ()) -> "NameIndex":
        index = NameIndex(
            self.tools.copy(), self.sources.copy(), self.prefixed.copy(), self.dependents.copy()
        )
        touched = index._remove(removed) | index._put(added)
        # A new tool may be called exactly what another is shown as.
        for name in list(touched):
            if name in index.prefixed:
                _, displaced = index.prefixed[name]
                touched[displaced] = None
        for name in touched:
            index._show(name)
        index._check_requirements(added, touched)
        return index

    def has(self, name: str) -> bool:
        return name in self.sources or any(key in self.tools for key in qualified_readings(name))

    def matching(self, name: str) -> list[Tool]:
        keys = [(source, name) for source in self.sources.get(name, ())]
        keys += [key for key in qualified_readings(name) if key in self.tools]
        return [self.tools[key] for key in keys]

    def find(self, name: str) -> Tool | None:
        """The one tool that answers to a name or, of several, the one that is shown as it."""
        found = self.matching(name)
        if len(found) == 1:
            return found[0]
        for tool in found:
            if tool.name == name:
                return tool
        return None

    def why_not(self, name: str) -> str:
        """Say why a name does not lead to one tool."""
        found = self.matching(name)
        if not found:
            shown_names = (tool.name for tool in self.tools.values())
            return f"No tool is named {name!r}.{suggestion(name, shown_names)}"
        choices = ", ".join(repr(tool.name) for tool in found[:_NAMES_SHOWN])
        if len(found) > _NAMES_SHOWN:
            choices += f" and {len(found) - _NAMES_SHOWN:,} more"
        return f"{name!r} is in several sources. Use one of: {choices}."

    def prerequisites(self, tool: Tool) -> tuple[Tool, ...]:
        found = {}
        for name in tool.requires:
            needed = self.tools.get((tool.source, name)) or self.find(name)
            if needed is None:
                raise CatalogError(
                    f"{tool.origin or 'Tool'}: {tool.name!r} requires {name!r}. "
                    f"{self.why_not(name)} "
                    "Correct its `requires`, or keep that tool in the catalog."
                )
            if needed.id != tool.id:
                found[needed.id] = needed
        return tuple(found.values())

    def _remove(self, removed: Iterable[ToolId]) -> dict[str, None]:
        """Take tools out, and give their original names, in order."""
        leaving = defaultdict(set)
        for source, name in removed:
            self._forget(self.tools.pop((source, name)))
            leaving[name].add(source)
        for name, sources in leaving.items():
            left = tuple(source for source in self.sources[name] if source not in sources)
            if left:
                self.sources[name] = left
            else:
                del self.sources[name]
        return dict.fromkeys(leaving)

    def _put(self, added: dict[ToolId, Tool]) -> dict[str, None]:
        """Add or replace tools, and give their original names, in order."""
        names: dict[str, None] = {}
        joining = defaultdict(list)
        for key, tool in added.items():
            source, name = key
            names[name] = None
            if key in self.tools:
                self._forget(self.tools[key])
            elif name in self.sources:
                # Gathered, as extending the tuple for each would take quadratic time.
                joining[name].append(source)
            else:
                self.sources[name] = (source,)
            self.tools[key] = tool
            if tool.requires:
                self.dependents[key] = _possible_names(tool.requires)
        for name, sources in joining.items():
            self.sources[name] += tuple(sources)
        return names

    def _forget(self, tool: Tool) -> None:
        self.prefixed.pop(tool.name, None)
        self.dependents.pop(tool.id, None)

    def _show(self, name: str) -> None:
        """Give each tool of this original name a prefix if it needs one, and none otherwise."""
        sources = self.sources.get(name, ())
        for source in sources:
            key = (source, name)
            tool = self.tools[key]
            if self.prefixed.get(tool.name) == key:
                del self.prefixed[tool.name]
            shown = name
            if source and len(sources) > 1:
                shown = self._free_prefixed_name(source, name)
                self.prefixed[shown] = key
            if tool.name != shown:
                self.tools[key] = replace(tool, name=shown)

    def _free_prefixed_name(self, source: str, name: str) -> str:
        for separator in SEPARATORS:
            shown = source + separator + name
            if shown not in self.sources and shown not in self.prefixed:
                return shown
        raise CatalogError(
            f"Other tools have every name that '{source}/{name}' could show. Rename one."
        )

    def _check_requirements(self, added: dict[ToolId, Tool], touched: dict[str, None]) -> None:
        """Raise if a tool requires one that is not there. Only a change can have caused that."""
        changed = set(touched)
        for key, names in self.dependents.items():
            if not changed.isdisjoint(names) or key in added:
                self.prerequisites(self.tools[key])


def _possible_names(requires: tuple[str, ...]) -> tuple[str, ...]:
    names = list(requires)
    for required in requires:
        names += [name for _, name in qualified_readings(required)]
    return tuple(names)
