"""An immutable, ordered set of tools."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from toolsift._errors import CatalogError
from toolsift.catalog._names import SEPARATORS, NameIndex, UnknownToolError
from toolsift.catalog._sources import sources_of
from toolsift.catalog._tool import Note, Tool, ToolId
from toolsift.catalog.readers._objects import read_object
from toolsift.catalog.readers._paths import read_files


class Catalog:
    """An immutable, ordered set of tools, safe to share between threads.

    Args:
        tools: Tool dicts in any provider's format, SDK objects, functions, Pydantic models, Tools
            and Catalogs, or a whole parsed document, such as an OpenAPI description.
        source: The source of those that have none yet.

    Attributes:
        referenced_files: The files that `load` reached through OpenAPI `$ref`s, for a caller
            that watches for changes.
    """

    def __init__(self, tools: object = (), *, source: str = "") -> None:
        self._index = NameIndex()
        self._notes: tuple[Note, ...] = ()
        self.referenced_files: frozenset[Path] = frozenset()
        self._add(read_object(tools, source), replace=False)

    @classmethod
    def load(cls, *paths: str | os.PathLike[str]) -> "Catalog":
        """Read JSON, JSON Lines and YAML files, and folders of them. Each file is a source."""
        items, parts = read_files(sources_of(paths))
        catalog = cls()
        catalog._add(items, replace=False)
        catalog.referenced_files = frozenset(parts)
        return catalog

    def __len__(self) -> int:
        return len(self._index.tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._index.tools.values())

    def __contains__(self, item: object) -> bool:
        """Whether a name matches any tool, or a tool of that source and original name is here."""
        if isinstance(item, Tool):
            return item.id in self._index.tools
        return isinstance(item, str) and self._index.has(item)

    def __getitem__(self, name: str) -> Tool:
        """The tool with this shown name, `source/name`, or original name if only one has it."""
        if not isinstance(name, str):
            raise UnknownToolError(
                f"A catalog is indexed by name, not by {name!r:.60}. For positions, use list()."
            )
        tool = self._index.find(name)
        if tool is None:
            raise UnknownToolError(self._index.why_not(name))
        return tool

    def __repr__(self) -> str:
        return f"<Catalog of {len(self)} tools>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The shown names, in order."""
        return tuple(tool.name for tool in self)

    @cached_property
    def report(self) -> tuple[Note, ...]:
        """What loading repaired, cut or left out."""
        notes = list(self._notes)
        for tool in self:
            for message in tool.notes:
                notes.append(Note(source=tool.source, tool=tool.original_name, message=message))
        return tuple(notes)

    def matching(self, name: str) -> list[Tool]:
        """The tools that answer to a name: in every source, or in the one that it starts with."""
        return self._index.matching(name)

    def prerequisites(self, tool: Tool) -> tuple[Tool, ...]:
        """The tools that this one directly requires, looked up in its own source first."""
        return self._index.prerequisites(tool)

    def with_tools(self, tools: object, *, source: str = "", replace: bool = False) -> "Catalog":
        """A catalog with these tools added. Unchanged tools stay the same objects.

        With `replace`, a tool takes the position of the one with its source and name, and a tool
        that has no source replaces the one that its name leads to.
        """
        catalog = self._copy()
        catalog._add(read_object(tools, source), replace=replace)
        return catalog

    def without(self, names: str | Tool | Iterable[str | Tool]) -> "Catalog":
        """A catalog without these tools. Each name must lead to one tool.

        Unchanged tools stay the same objects.
        """
        if isinstance(names, str | Tool):
            names = [names]
        removed = {self._own(name).id for name in names}
        catalog = self._copy()
        catalog._index = self._index.updated({}, removed)
        return catalog

    def _own(self, item: str | Tool) -> Tool:
        if isinstance(item, Tool):
            return self._index.tools.get(item.id) or self["/".join(item.id)]
        return self[item]

    @cached_property
    def positions(self) -> Mapping[ToolId, int]:
        """Each tool's place in the order, by its `id`."""
        return dict(zip(self._index.tools, range(len(self)), strict=True))

    @cached_property
    def _groups(self) -> dict[str, list[int]]:
        """Positions by the filter rule that selects them."""
        groups = defaultdict(list)
        for position, tool in enumerate(self):
            groups[f"source:{tool.source}"].append(position)
            for tag in tool.tags:
                groups[f"tag:{tag}"].append(position)
        return dict(groups)

    def _copy(self) -> "Catalog":
        catalog = Catalog()
        catalog._index = self._index
        catalog._notes = self._notes
        return catalog

    def _add(self, items: Iterable[Tool | Note], *, replace: bool) -> None:
        """Add to a catalog that no caller has yet."""
        notes = dict.fromkeys(self._notes)
        added: dict[ToolId, Tool] = {}
        for item in items:
            if isinstance(item, Note):
                notes[item] = None
                continue
            tool = self._identified(item, replace)
            key = tool.id
            held = self._index.tools.get(key)
            if key in added:
                notes[_repeated(added[key], tool, "give them different sources")] = None
            elif held is None:
                added[key] = tool
            elif not replace:
                notes[_repeated(held, tool, "pass replace=True")] = None
            elif _same(held, tool):
                # A Router works a tool out again unless it is the same object.
                added[key] = held
            else:
                added[key] = tool
        self._notes = tuple(notes)
        self._index = self._index.updated(added)

    def _identified(self, tool: Tool, replace: bool) -> Tool:
        """The tool, with the source and original name that it is to be kept under."""
        if tool.name != tool.original_name and not _is_prefixed(tool):
            # Renamed with dataclasses.replace, which leaves the old original name behind.
            tool = dataclasses.replace(tool, original_name=tool.name)
        if replace and not tool.source and tool.name in self:
            old = self[tool.name]
            return dataclasses.replace(tool, source=old.source, original_name=old.original_name)
        return tool


def _is_prefixed(tool: Tool) -> bool:
    return any(tool.name.endswith(separator + tool.original_name) for separator in SEPARATORS)


def _same(one: Tool, other: Tool) -> bool:
    # A function gets a new model each time that it is read.
    if one.model is not other.model and one.format != "function":
        return False
    if one.name != other.name:
        other = dataclasses.replace(other, name=one.name)
    return one == other


def _repeated(first: Tool, second: Tool, remedy: str) -> Note:
    """The note for a tool that is given twice. Two different definitions are an error."""
    if not _same(first, second):
        raise CatalogError(
            f"{second.original_name!r} has two different definitions: {_whereabouts(first)} and "
            f"{_whereabouts(second)}. Rename or remove one, or {remedy}."
        )
    message = "Given more than once, with the same definition. One is kept."
    return Note(source=second.source, tool=second.original_name, message=message)


def _whereabouts(tool: Tool) -> str:
    return f"{tool.origin or 'a Tool'} ({tool.description[:60]!r})"
