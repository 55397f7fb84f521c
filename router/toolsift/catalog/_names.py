"""The tools of a catalog, indexed by identity and by every name that they answer to."""

import difflib
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from toolsift._errors import CatalogError
from toolsift.catalog._tool import Tool, ToolId

SEPARATORS = ("__", "/")
_SEPARATOR = re.compile(f"(?=({'|'.join(SEPARATORS)}))")


class UnknownToolError(CatalogError, KeyError):
    """A name fits no tool, or several where one is needed."""

    def __str__(self) -> str:
        # KeyError would print the message as a quoted literal.
        return str(self.args[0])


def qualified_readings(name: str) -> Iterator[ToolId]:
    """Every way to read a name as a source and an original name, either of which may hold a separator."""
    for found in _SEPARATOR.finditer(name):
        yield name[: found.start()], name[found.end(1) :]


def digest(name: str) -> str:
    """Hexadecimal digits that depend on the name alone, to tell apart names that were made alike."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, with a leading space, or nothing."""
    by_folded = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_folded, n=3)
    return (
        f" Did you mean {' or '.join(repr(by_folded[each]) for each in nearest)}?"
        if nearest
        else ""
    )


@dataclass
class NameIndex:
    """Changed only while a catalog is being built. An update costs a copy of each table, plus the tools it touches."""

    tools: dict[ToolId, Tool] = field(default_factory=dict)
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    prefixed: dict[str, ToolId] = field(default_factory=dict)
    dependents: dict[ToolId, None] = field(default_factory=dict)

    def updated(self, added: dict[ToolId, Tool], removed: Iterable[ToolId] = ()) -> "NameIndex":
        new = NameIndex(
            self.tools.copy(), self.sources.copy(), self.prefixed.copy(), self.dependents.copy()
        )
        touched: dict[str, dict[str, None]] = {}
        for source, name in (*added, *removed):
            if name not in touched:
                touched[name] = dict.fromkeys(self.sources.get(name, ()))
            if old := self.tools.get((source, name)):
                new.prefixed.pop(old.name, None)
                new.dependents.pop((source, name), None)
            if tool := added.get((source, name)):
                new.tools[source, name] = tool
                touched[name][source] = None
                if tool.requires:
                    new.dependents[source, name] = None
            else:
                del new.tools[source, name], touched[name][source]
        for name, sources in touched.items():
            if sources:
                new.sources[name] = tuple(sources)
            else:
                del new.sources[name]
        # A new tool may be called exactly what another is shown as.
        displaced = [new.prefixed[name][1] for name in touched if name in new.prefixed]
        for name in (*touched, *displaced):
            new._show(name)
        for key in new.dependents:
            new.prerequisites(new.tools[key])
        return new

    def _show(self, name: str) -> None:
        sources = self.sources.get(name, ())
        for source in sources:
            tool = self.tools[source, name]
            if self.prefixed.get(tool.name) == tool.id:
                del self.prefixed[tool.name]
            shown = name
            if source and len(sources) > 1:
                forms = (source + separator + name for separator in SEPARATORS)
                shown = next(
                    (
                        form
                        for form in forms
                        if form not in self.sources and form not in self.prefixed
                    ),
                    "",
                )
                if not shown:
                    raise CatalogError(
                        f"Other tools have every name that '{source}/{name}' could show. Rename one."
                    )
                self.prefixed[shown] = tool.id
            if tool.name != shown:
                self.tools[source, name] = replace(tool, name=shown)

    def matching(self, name: str) -> list[Tool]:
        keys = [(source, name) for source in self.sources.get(name, ())]
        keys += (key for key in qualified_readings(name) if key in self.tools)
        return [self.tools[key] for key in keys]

    def find(self, name: str) -> Tool | None:
        found = self.matching(name)
        return (
            found[0]
            if len(found) == 1
            else next((tool for tool in found if tool.name == name), None)
        )

    def why_not(self, name: str) -> str:
        """Say why a name does not lead to one tool."""
        if found := self.matching(name):
            return f"{name!r} is in several sources. Use one of: {', '.join(repr(tool.name) for tool in found)}."
        return f"No tool is named {name!r}.{suggestion(name, (tool.name for tool in self.tools.values()))}"

    def prerequisites(self, tool: Tool) -> tuple[Tool, ...]:
        found = {}
        for name in tool.requires:
            needed = self.tools.get((tool.source, name)) or self.find(name)
            if needed is None:
                raise CatalogError(
                    f"{tool.origin or 'Tool'}: {tool.name!r} requires {name!r}. {self.why_not(name)} "
                    "Correct its `requires`, or keep that tool in the catalog."
                )
            if needed.id != tool.id:
                found[needed.id] = needed
        return tuple(found.values())
