"""An immutable, ordered set of tools."""

import dataclasses
import gc
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from toolsift._errors import CatalogError
from toolsift.catalog._names import SEPARATORS, NameIndex, UnknownToolError
from toolsift.catalog._sources import sources_of
from toolsift.catalog._tool import Note, Tool, ToolId
from toolsift.catalog.readers._document import read_document, read_object
from toolsift.catalog.readers._files import LINE_SUFFIXES, read_documents


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes millions of lasting objects. Searching them for cycles takes up to a third of its time."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Catalog:
    """An immutable, ordered set of tools, safe to share between threads.

    Args:
        tools: Tool dicts in any provider's format, SDK objects, functions, Pydantic models, Tools and Catalogs,
            or a whole parsed document, such as an OpenAPI description or a `tools/list` result.
        source: The source of those that have none yet.
    """

    def __init__(self, tools: object = (), *, source: str = "") -> None:
        self._index = NameIndex()
        self._notes: tuple[Note, ...] = ()
        self._add(read_object(tools, source), replace=False)

    @classmethod
    @_collector_paused()
    def load(cls, *paths: str | os.PathLike[str]) -> "Catalog":
        """Read JSON, JSON Lines and YAML files, and folders of them. Each file is a source, named by its stem."""
        found: list[Tool | Note] = []
        for path, source in sources_of(paths).items():
            documents = read_documents(path)
            items: list[Tool | Note] = []
            name, alone = (
                str(path),
                len(documents) == 1 and path.suffix.lower() not in LINE_SUFFIXES,
            )
            for line, document in documents:
                items += read_document(
                    document, source, name if alone else f"{name}, line {line}", alone=alone
                )
            if not any(isinstance(item, Tool) for item in items):
                reasons = "".join(
                    f" {item.message}" for item in items[:3] if isinstance(item, Note)
                )
                raise CatalogError(
                    f"{path} holds no tools.{reasons} Add some, or leave the file out."
                )
            found += items
        catalog = cls()
        catalog._add(found, replace=False)
        return catalog

    def __len__(self) -> int:
        return len(self._index.tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._index.tools.values())

    def __contains__(self, item: object) -> bool:
        """Whether a name matches any tool, or a tool of that source and original name is here."""
        if isinstance(item, Tool):
            return item.id in self._index.tools
        return isinstance(item, str) and bool(self.matching(item))

    def __getitem__(self, name: str) -> Tool:
        """The tool with this shown name, `source/name`, or original name if only one source has it."""
        if not isinstance(name, str):
            raise UnknownToolError(
                f"A catalog is indexed by name, not by {name!r:.60}. For positions, use list()."
            )
        if tool := self._index.find(name):
            return tool
        raise UnknownToolError(self._index.why_not(name))

    def __repr__(self) -> str:
        return f"<Catalog of {len(self)} tools>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The shown names, in order."""
        return tuple(tool.name for tool in self)

    @cached_property
    def report(self) -> tuple[Note, ...]:
        """What loading repaired, cut or left out."""
        own = (
            Note(source=tool.source, tool=tool.original_name, message=note)
            for tool in self
            for note in tool.notes
        )
        return (*self._notes, *own)

    def matching(self, name: str) -> list[Tool]:
        """The tools that answer to a name: in every source if it is bare, in one if it has a prefix."""
        return self._index.matching(name)

    def prerequisites(self, tool: Tool) -> tuple[Tool, ...]:
        """The tools that this one directly requires, looked up in its own source first."""
        return self._index.prerequisites(tool)

    def with_tools(self, tools: object, *, source: str = "", replace: bool = False) -> "Catalog":
        """A catalog with these tools added. Unchanged tools stay the same objects.

        With `replace`, a tool takes the position of the one with its source and name, and a tool that has no
        source replaces the one that its name leads to.
        """
        catalog = self._copy()
        catalog._add(read_object(tools, source), replace=replace)
        return catalog

    def without(self, names: str | Tool | Iterable[str | Tool]) -> "Catalog":
        """A catalog without these tools. Each name must lead to one tool. Unchanged tools stay the same objects."""
        wanted = [names] if isinstance(names, str | Tool) else names
        removed = {self._own(name).id for name in wanted}
        catalog = self._copy()
        catalog._index = self._index.updated({}, removed)
        return catalog

    def _own(self, item: str | Tool) -> Tool:
        if isinstance(item, Tool):
            return self._index.tools.get(item.id) or self["/".join(item.id)]
        return self[item]

    @cached_property
    def _positions(self) -> dict[ToolId, int]:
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
        catalog._index, catalog._notes = self._index, self._notes
        return catalog

    def _add(self, items: Iterable[Tool | Note], *, replace: bool) -> None:
        notes = dict.fromkeys(self._notes)
        added: dict[ToolId, Tool] = {}
        for item in items:
            if isinstance(item, Note):
                notes[item] = None
                continue
            tool = self._identified(item, replace)
            key = tool.id
            held = self._index.tools.get(key)
            rival = added.get(key) or (None if replace else held)
            if rival is None:
                added[key] = held if held and _same(held, tool) else tool
            elif _same(rival, tool):
                message = "Given more than once, with the same definition. One is kept."
                notes[Note(source=tool.source, tool=tool.original_name, message=message)] = None
            else:
                remedy = "give them different sources" if key in added else "pass replace=True"
                raise CatalogError(
                    f"{tool.original_name!r} has two different definitions: {_whereabouts(rival)} and "
                    f"{_whereabouts(tool)}. Rename or remove one, or {remedy}."
                )
        self._notes = tuple(notes)
        self._index = self._index.updated(added)

    def _identified(self, tool: Tool, replace: bool) -> Tool:
        if tool.name != tool.original_name and not tool.name.endswith(
            tuple(separator + tool.original_name for separator in SEPARATORS)
        ):
            # Renamed with dataclasses.replace, which leaves the old original name behind.
            tool = dataclasses.replace(tool, original_name=tool.name)
        if replace and not tool.source and tool.name in self:
            old = self[tool.name]
            return dataclasses.replace(tool, source=old.source, original_name=old.original_name)
        return tool


def _same(one: Tool, other: Tool) -> bool:
    # A function gets a new model each time that it is read.
    same_model = one.model is other.model or one.format == "function"
    return same_model and one == (
        other if one.name == other.name else dataclasses.replace(other, name=one.name)
    )


def _whereabouts(tool: Tool) -> str:
    return f"{tool.origin or 'a Tool'} ({tool.description[:60]!r})"
