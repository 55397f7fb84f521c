"""Which catalog an example or a run is for: the one rule for sources, wherever they are read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from toolsift._display import counted, some
from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, Exporter, Tool, source_aliases
from toolsift.examples._example import Example, examples_in
from toolsift.examples._rows import Row
from toolsift.examples._runs import RecordedRun

Learnable = Example | RecordedRun


@dataclass(frozen=True)
class Matched:
    """A file's examples and runs for one catalog.

    Attributes:
        stray: Examples that seem meant for it but fit none of its tools, as after a renaming.
    """

    examples: tuple[Example, ...] = ()
    stray: tuple[Example, ...] = ()
    runs: tuple[RecordedRun, ...] = ()

    @property
    def items(self) -> list[Learnable]:
        return [*self.examples, *self.runs]

    def stray_warning(self, path: object) -> str:
        names = ["/".join(filter(None, (each.source, each.tool))) for each in self.stray]
        return (
            f"Not using {counted(len(self.stray), 'example')} in {path}: "
            f"no single tool is {some(list(dict.fromkeys(names)))}."
        )


def split(items: Iterable[Learnable]) -> tuple[list[Example], list[RecordedRun]]:
    examples = []
    runs = []
    for item in items:
        if isinstance(item, Example):
            examples.append(item)
        else:
            runs.append(item)
    return examples, runs


def described(items: Iterable[Learnable]) -> str:
    """Such as "2 examples and 1 run", or "nothing"."""
    examples, runs = split(items)
    parts = []
    if examples:
        parts.append(counted(len(examples), "example"))
    if runs:
        parts.append(counted(len(runs), "run"))
    return " and ".join(parts) or "nothing"


class SourceRule:
    """Ties what a file holds, which several catalogs may share, to one catalog's tools.

    Args:
        named: The file was chosen for this catalog, so what it holds follows a renamed source.
    """

    def __init__(self, items: Sequence[Learnable], catalog: Catalog, *, named: bool) -> None:
        self._examples, self._runs = split(items)
        self._catalog = catalog
        self._sources = {tool.source for tool in catalog}
        self._renamed = self._renamed_sources() if named else set()

    def tool_of(self, example: Example) -> Tool | None:
        in_same_file = tool_in_same_file(example, self._catalog)
        if in_same_file is not None:
            return in_same_file
        if example.source in self._renamed:
            return tool_of(Example(example.query, example.tool), self._catalog)
        if self.is_own(example):
            return tool_of(example, self._catalog)
        return None

    def is_own(self, example: Example) -> bool:
        """Whether an example has no source, or one of this catalog's."""
        source = example.source
        return not source or source in self._sources or source in self._renamed

    def is_only_for_catalog(self, item: Learnable) -> bool:
        """Whether every tool that it names is this catalog's, so that no other would miss it."""
        if isinstance(item, Example):
            return self.tool_of(item) is not None
        tools = self._tools_called(item)
        return bool(tools) and None not in tools

    def matched(self) -> Matched:
        found = []
        stray = []
        for example in self._examples:
            tool = self.tool_of(example)
            if tool is not None:
                found.append(example.tied_to(tool))
            elif self.is_own(example) or example.tool in self._catalog:
                stray.append(example)
        runs = [run for run in self._runs if any(self._tools_called(run))]
        return Matched(tuple(dict.fromkeys(found)), tuple(stray), tuple(dict.fromkeys(runs)))

    def _tools_called(self, run: RecordedRun) -> list[Tool | None]:
        if run.tools:
            return [self.tool_of(Example("", name, source)) for source, name in run.tools]
        return [self._exporter.find(name) for name in set(run.calls(self._catalog))]

    @cached_property
    def _exporter(self) -> Exporter:
        return Exporter(self._catalog)

    def _renamed_sources(self) -> set[str]:
        """The file's sources that the catalog now has under another name, or under none.

        Such a source has most of its tools in sources that the file never mentions. Any other
        belongs to another catalog, even if a tool here and there has the same name.
        """
        names_by_source = defaultdict(set)
        for example in self._examples:
            names_by_source[example.source].add(example.tool)
        for run in self._runs:
            for source, name in run.tools:
                names_by_source[source].add(name)
        unmentioned = set()
        for tool in self._catalog:
            if not tool.source or tool.source not in names_by_source:
                unmentioned.add(tool.original_name)
        renamed = set()
        for source, names in names_by_source.items():
            if source not in self._sources and 2 * len(names & unmentioned) > len(names):
                renamed.add(source)
        return renamed


def tool_of(example: Example, catalog: Catalog) -> Tool | None:
    """The tool that an example is for. A namesake in another source is another tool."""
    namesakes = catalog.matching(example.tool)
    found = [tool for tool in namesakes if tool.source == example.source]
    if not found:
        found = [tool for tool in namesakes if not tool.source or not example.source]
    if len(found) == 1:
        return found[0]
    return None


def tool_in_same_file(example: Example, catalog: Catalog) -> Tool | None:
    """The tool that an example is for, even if its file is loaded under another of its names."""
    namesakes = catalog.matching(example.tool)
    found = [tool for tool in namesakes if tool.source == example.source]
    if not found:
        found = [tool for tool in namesakes if example.source in source_aliases(tool)]
    if len(found) == 1:
        return found[0]
    return None


def checked_examples(row: Row, catalog: Catalog) -> list[Example]:
    """The examples of a row that was written for this catalog. An unknown tool is an error."""
    examples = []
    for example in examples_in(row):
        qualified = f"{example.source}/{example.tool}"
        # Here the source only settles a name that several tools share.
        name = qualified if example.source and qualified in catalog else example.tool
        try:
            tool = catalog[name]
        except CatalogError as error:
            raise row.wrong(str(error)) from error
        examples.append(example.tied_to(tool))
    return examples
