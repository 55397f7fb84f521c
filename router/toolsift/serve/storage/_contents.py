"""One catalog's files and stored rows, read together."""

from collections.abc import Iterable
from dataclasses import replace

from toolsift.catalog import Catalog, Tool, source_aliases
from toolsift.examples import Example, RecordedRun, tool_in_same_file
from toolsift.serve.storage._files import Loaded
from toolsift.serve.storage._stored import Stored, read_example, read_run, read_tool


class Contents:
    """Where a file and a row define the same tool, the file wins.

    Files change without the rows knowing, so no mismatch between the two is an error here.

    Attributes:
        tools: The stored tools, by the text of their rows.
        attached: The stored examples whose tool is here, by row key, under that tool's source.
        unattached: The others, by row key. They count again when their tool comes back.
        broken_requires: For each `requires` of a stored tool that leads to no single tool, what to
            tell the operator. The tool is served without it.
    """

    def __init__(self, loaded: Loaded, stored: Stored, previous: "Contents | None" = None) -> None:
        self.loaded = loaded
        self.stored = stored

        # A Router indexes a tool again unless it is the same object, so rows are read only once.
        known_tools = previous.tools if previous else {}
        self.tools: dict[str, Tool] = {}
        for body in stored.tools.values():
            self.tools[body] = known_tools.get(body) or read_tool(body)

        self.catalog: Catalog
        self.broken_requires: list[str] = []
        if previous and previous.loaded is loaded and list(known_tools) == list(self.tools):
            self.catalog = previous.catalog
            self.broken_requires = previous.broken_requires
        else:
            self.catalog = self._combined()

        self._examples: dict[str, Example] = {}
        self.attached: dict[str, Example] = {}
        self.unattached: dict[str, Example] = {}
        self._attach_examples(previous._examples if previous else {})

        known_runs = previous._runs if previous else {}
        self._runs: dict[str, RecordedRun] = {}
        for body in stored.runs.values():
            self._runs[body] = known_runs.get(body) or read_run(body)

    @property
    def has_runs(self) -> bool:
        return bool(self.loaded.runs or self._runs)

    @property
    def runs(self) -> list[RecordedRun]:
        return list(dict.fromkeys([*self.loaded.runs, *self._runs.values()]))

    @property
    def examples(self) -> list[Example]:
        """All that the catalog's tools are taught with."""
        return list(dict.fromkeys([*self.attached.values(), *self.loaded.examples]))

    def _combined(self) -> Catalog:
        from_files = self.loaded.catalog
        stored = [tool for tool in self.tools.values() if tool not in from_files]
        if not stored:
            return from_files
        everything = [*from_files, *stored]
        if not any(tool.requires for tool in everything):
            return Catalog(everything)
        # A Catalog refuses a `requires` that leads nowhere, so they are looked up in one without.
        bare = Catalog(without_requires(everything))
        tools = []
        for tool in everything:
            tools.append(self._with_reachable_requires(tool, bare))
        return Catalog(tools)

    def _with_reachable_requires(self, tool: Tool, bare: Catalog) -> Tool:
        reachable = []
        for name in tool.requires:
            found = _required(name, tool.source, bare)
            if found:
                reachable.append(found)
            else:
                self.broken_requires.append(
                    f"{tool.original_name!r} requires {name!r}, which names no single tool. "
                    "Correct its `requires`, or keep that tool in the catalog."
                )
        if tuple(reachable) == tool.requires:
            return tool
        return replace(tool, requires=tuple(reachable))

    def _attach_examples(self, known: dict[str, Example]) -> None:
        present = {tool.id for tool in self.catalog}
        for key, body in self.stored.examples.items():
            example = known.get(body) or read_example(body)
            self._examples[body] = example
            if (example.source, example.tool) in present:
                self.attached[key] = example
                continue
            # Never a namesake in another file: that may be another team's tool.
            tool = tool_in_same_file(example, self.catalog)
            if tool is None:
                self.unattached[key] = example
            else:
                self.attached[key] = replace(example, tool=tool.original_name, source=tool.source)


def without_requires(tools: Iterable[Tool]) -> list[Tool]:
    bare = []
    for tool in tools:
        if tool.requires:
            tool = replace(tool, requires=())
        bare.append(tool)
    return bare


def _required(name: str, own_source: str, catalog: Catalog) -> str:
    """A name that leads to the tool that a `requires` means, or nothing if there is none."""
    namesakes = catalog.matching(name)
    if len(namesakes) == 1:
        return name
    for tool in namesakes:
        if tool.id == (own_source, name) or tool.name == name:
            return name
    # The file may be loaded under another of its names than when the tool was stored.
    source, _, original_name = name.replace("__", "/", 1).partition("/")
    moved = [tool for tool in catalog.matching(original_name) if source in source_aliases(tool)]
    if len(moved) == 1:
        return "/".join(moved[0].id)
    return ""
