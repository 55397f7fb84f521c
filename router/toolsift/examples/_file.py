"""A file of example requests and recorded runs that several catalogs and processes share."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from toolsift._display import counted
from toolsift._errors import SuiteError
from toolsift._files import write_whole
from toolsift._json import Json, parse_json
from toolsift.catalog import LINE_SUFFIXES, Catalog, Exporter, read_text
from toolsift.examples._example import Example, examples_in
from toolsift.examples._rows import Row, read_rows, row_of
from toolsift.examples._runs import RecordedRun, is_run, run_in
from toolsift.examples._sources import (
    Learnable,
    Matched,
    SourceRule,
    checked_examples,
    split,
    tool_of,
)
from toolsift.examples._stamp import LIBRARY, new_batch, stamped

_LOCK_SECONDS = 60

_log = logging.getLogger("toolsift")


@dataclass(frozen=True)
class Line:
    """A line as it is written, and the run or the examples that it holds."""

    text: str
    items: Sequence[Learnable]

    @classmethod
    def of(cls, row: Json, items: Sequence[Learnable]) -> "Line":
        return cls(json.dumps(row, ensure_ascii=False), items)

    @property
    def examples(self) -> list[Example]:
        return split(self.items)[0]


@dataclass(frozen=True)
class Batch:
    """The examples and runs that one step added to a file."""

    id: str
    items: tuple[Learnable, ...]

    @property
    def origins(self) -> list[str]:
        return list(dict.fromkeys(item.origin for item in self.items))

    def to_dict(self) -> Json:
        examples, runs = split(self.items)
        return {"id": self.id, "examples": len(examples), "runs": len(runs), "from": self.origins}


class ExampleFile:
    """Examples and runs on disk. Any format of cases can be read, and JSON Lines can be changed.

    A change holds a lock, replaces the file all at once, and keeps every line that it does not
    concern as it was.
    """

    def __init__(self, path: str | os.PathLike[str], *, encoding: str | None = None) -> None:
        self.path = Path(path)
        self._encoding = encoding

    def items(self) -> list[Learnable]:
        """Every example and run, whichever catalog it is for."""
        return [item for row in self._rows() for item in _items_in(row)]

    def read(self) -> list[Example]:
        return split(self.items())[0]

    def runs(self) -> list[RecordedRun]:
        return split(self.items())[1]

    def batches(self, catalog: Catalog | None = None) -> list[Batch]:
        """All, or a catalog's, oldest first. Lines that were written by hand are in none."""
        return _batches(self.items(), catalog)

    def matched(self, catalog: Catalog, *, named: bool = False) -> Matched:
        """The examples and runs for a catalog's tools. Those of other catalogs are passed over.

        Args:
            named: The file was chosen for this catalog, so what it holds follows a renamed source.
        """
        return SourceRule(self.items(), catalog, named=named).matched()

    def holds_any(self) -> bool:
        """Whether this is a file of examples or runs at all."""
        try:
            return self.path.is_file() and bool(self.items())
        except (SuiteError, OSError):
            return False

    def checked(
        self, catalog: Catalog, *, on_unused: Callable[[str], object] = _log.warning
    ) -> list[Learnable]:
        """Everything, tied to a catalog's tools.

        An example that names no tool of the catalog is an error. A run that calls none of them
        teaches nothing, so it is left out and `on_unused` is told.
        """
        examples = []
        runs = []
        for row in self._rows():
            if is_run(row):
                runs.append(run_in(row))
            else:
                examples += checked_examples(row, catalog)
        exporter = Exporter(catalog)
        tied = [run.tied_to(exporter, catalog) for run in runs]
        useful = [run for run in tied if run.tools]
        if runs and not useful and not examples:
            raise SuiteError(
                f"No run in {self.path} calls a tool of this catalog. Give the tools that the "
                "runs were recorded with, or add `expected` to make the rows examples."
            )
        if len(useful) < len(runs):
            unused = counted(len(runs) - len(useful), "run")
            on_unused(f"Not using {unused} in {self.path} with no call to a tool of this catalog.")
        return [*examples, *useful]

    def find(
        self,
        catalog: Catalog | None = None,
        *,
        tools: Collection[str] = (),
        queries: Collection[str] = (),
        ids: Collection[str] = (),
    ) -> list[Learnable]:
        """What fits every condition that is given. Only examples have a tool and a query."""
        texts = {query.strip() for query in queries}
        sources = {"", *(tool.source for tool in catalog or ())}
        items = self.items()
        examples, runs = split(items)
        found: list[Learnable] = []
        for example in examples:
            names = {example.tool, f"{example.source}/{example.tool}"}
            tool = tool_of(example, catalog) if catalog else None
            if tool is not None:
                names.add(tool.name)
            elif catalog and example.source not in sources:
                continue
            if tools and names.isdisjoint(tools):
                continue
            if not texts or example.query in texts:
                found.append(example)
        if not tools and not queries:
            found += SourceRule(items, catalog, named=False).matched().runs if catalog else runs
        return [item for item in found if not ids or item.id in ids]

    def add(self, items: Iterable[Learnable], *, origin: str = LIBRARY) -> int:
        """`add_batch`, which returns how many were new."""
        return len(self.add_batch(items, origin=origin).items)

    def add_batch(self, items: Iterable[Learnable], *, origin: str = LIBRARY) -> Batch:
        """Append those that are not there yet. `origin` is for those that have none."""
        batch = new_batch()
        # They may come from another file's batch, which means nothing here.
        items = [replace(item, batch=batch) for item in items]
        with self.editing() as lines:
            return Batch(batch, tuple(_append(lines, stamped(items, origin, batch))))

    def remove(self, unwanted: Callable[[Learnable], bool]) -> int:
        """Remove what a predicate picks, and return how many that is."""
        with self.editing() as lines:
            return _remove(lines, unwanted)

    def undo(self, batch: str | None = None, catalog: Catalog | None = None) -> Batch:
        """Remove a batch and return it. The default is the newest of all, or of a catalog's."""
        with self.editing() as lines:
            batches = _batches([item for line in lines for item in line.items], catalog)
            if batch is not None:
                batches = [each for each in batches if each.id == batch]
            if not batches:
                raise SuiteError(
                    f"{self.path} has no such batch to undo. "
                    "See its batches with: toolsift learn --batches"
                )
            _remove(lines, lambda item: item.batch == batches[-1].id)
            return batches[-1]

    def replace(self, catalog: Catalog, items: Iterable[Learnable]) -> None:
        """Make these the file's examples and runs for a catalog. All other lines stay."""
        examples, runs = split(items)
        exporter = Exporter(catalog)
        tied = [run.tied_to(exporter, catalog) for run in runs]
        wanted: dict[Learnable, None] = dict.fromkeys([*examples, *tied])
        with self.editing(create=True) as lines:
            held = [item for line in lines for item in line.items]
            # Another catalog's lines can look like those of a renamed source, so no source is
            # taken for renamed where that would delete them.
            rule = SourceRule(held, catalog, named=False)
            _remove(lines, lambda item: item not in wanted and rule.is_only_for_catalog(item))
            _append(lines, wanted)

    @contextmanager
    def editing(self, *, create: bool = False) -> Iterator[list[Line]]:
        """The file's lines. What the list holds afterwards is saved.

        Args:
            create: Write the file even if it has no lines.
        """
        from filelock import FileLock, Timeout

        if self.path.suffix.lower() not in LINE_SUFFIXES:
            raise SuiteError(
                f"Examples are saved as JSON Lines, so {self.path} must end in .jsonl."
            )
        real = self.path.resolve()
        try:
            with FileLock(real.with_name(f".{real.name}.lock"), timeout=_LOCK_SECONDS):
                lines = self._lines()
                before = lines.copy()
                yield lines
                if lines != before or (create and not real.exists()):
                    write_whole(real, "".join(f"{line.text}\n" for line in lines).encode())
        except Timeout as error:
            raise SuiteError(
                f"Another process has held {self.path} for {_LOCK_SECONDS} seconds. Try again."
            ) from error
        except OSError as error:
            raise SuiteError(
                f"Cannot save to {self.path}: {error.strerror}. The file is as it was."
            ) from error
        except UnicodeEncodeError as error:
            raise SuiteError(
                f"An example is not valid Unicode, so {self.path} is as it was. Retype it."
            ) from error

    def _rows(self) -> list[Row]:
        # Removing the last example leaves an empty file.
        if self.path.is_file() and not self.path.stat().st_size:
            return []
        return read_rows(self.path, self._encoding)

    def _lines(self) -> list[Line]:
        if not self.path.exists():
            return []
        lines = []
        for number, text in enumerate(read_text(self.path).split("\n"), 1):
            if not text.strip():
                continue
            place = f"{self.path}, line {number}"
            try:
                value = parse_json(text)
            except ValueError as error:
                problem = str(error).partition(" at line ")[0]
                raise SuiteError(
                    f"{place}: invalid JSON: {problem}. Correct it. The file is as it was."
                ) from error
            lines.append(Line(text, _items_in(row_of(place, value))))
        return lines


def _items_in(row: Row) -> Sequence[Learnable]:
    if is_run(row):
        return [run_in(row)]
    return examples_in(row)


def _batches(items: Sequence[Learnable], catalog: Catalog | None) -> list[Batch]:
    by_batch = defaultdict(list)
    for item in items:
        if item.batch:
            by_batch[item.batch].append(item)
    batches = [Batch(batch, tuple(own)) for batch, own in by_batch.items()]
    if catalog is None:
        return batches
    rule = SourceRule(items, catalog, named=False)
    return [batch for batch in batches if any(map(rule.is_only_for_catalog, batch.items))]


def _append(lines: list[Line], items: Iterable[Learnable]) -> list[Learnable]:
    held = {item for line in lines for item in line.items}
    new = [item for item in dict.fromkeys(items) if item not in held]
    for item in new:
        lines.append(Line.of(item.to_row(), [item]))
    return new


def _remove(lines: list[Line], unwanted: Callable[[Learnable], bool]) -> int:
    removed = 0
    remaining = []
    for line in lines:
        kept = [item for item in line.items if not unwanted(item)]
        removed += len(line.items) - len(kept)
        if len(kept) == len(line.items):
            remaining.append(line)
        elif kept:
            # The line names several tools, and only some of them go.
            row = parse_json(line.text)
            row["expected"] = [example.tool for example in split(kept)[0]]
            row.pop("any_of", None)
            remaining.append(Line.of(row, kept))
    lines[:] = remaining
    return removed
