"""The files that a catalog is read from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

from toolsift._arguments import several
from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, Tool, source_aliases, sources_of
from toolsift.examples import Example, ExampleFile, RecordedRun


@dataclass(frozen=True)
class Loaded:
    """The part of a catalog that comes from files or MCP servers, not from the database."""

    catalog: Catalog = field(default_factory=Catalog)
    examples: tuple[Example, ...] = ()
    runs: tuple[RecordedRun, ...] = ()


@dataclass(frozen=True)
class Files:
    """Files and folders of tools.

    Attributes:
        examples: A file of example requests and recorded runs.
        shared_examples: That file serves other catalogs too, and need not exist.
        on_load: Called with the tools each time that they are read.
    """

    paths: Sequence[str | Path]
    examples: Path | None = field(default=None, kw_only=True)
    shared_examples: bool = field(default=False, kw_only=True)
    on_load: Callable[[Catalog], object] | None = field(default=None, kw_only=True)
    # The parts of split OpenAPI documents, which are known only once those have been read.
    _parts: set[Path] = field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "paths", several(self.paths))

    def load(self, previous: Loaded) -> Loaded:
        catalog = Catalog.load(*self.paths)
        self._parts.update(catalog.referenced_files)
        if self.on_load:
            self.on_load(catalog)
        # A Router works a tool out again unless it is the same object.
        held = {tool.id: tool for tool in previous.catalog}
        if held:
            catalog = Catalog([_unchanged_or_new(held.get(tool.id), tool) for tool in catalog])
        if self.examples is None or (self.shared_examples and not self.examples.exists()):
            return Loaded(catalog)
        matched = ExampleFile(self.examples).matched(catalog, named=not self.shared_examples)
        return Loaded(catalog, matched.examples, matched.runs)

    def stamp(self) -> object:
        """A value that changes when a file is edited, replaced, added or removed."""
        try:
            paths = list(sources_of(self.paths))
        except CatalogError as error:
            return str(error)
        paths += sorted(self._parts)
        if self.examples:
            paths.append(self.examples)
        return [(path, _stamp(path)) for path in paths]


def _unchanged_or_new(old: Tool | None, new: Tool) -> Tool:
    # Equality leaves out the origin, which rules and examples know a tool's file by.
    if old is not None and old == new and source_aliases(old) == source_aliases(new):
        return old
    return new


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError as error:
        return error.errno
    # A pipe changes as it is read, and cannot be read again.
    if not S_ISREG(status.st_mode):
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
