"""A file of example requests that several catalogs and processes share."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from toolsift._errors import SuiteError
from toolsift._files import write_whole
from toolsift._json import parse_json
from toolsift.catalog import LINE_SUFFIXES, Catalog, read_text
from toolsift.examples._example import Example, examples_in
from toolsift.examples._rows import Row, read_rows, row_of
from toolsift.examples._runs import RecordedRun, is_run, run_in
from toolsift.examples._sources import Matched, SourceRule, checked_examples

_LOCK_SECONDS = 60

# A line as it is written, and the examples that it holds.
Line = tuple[str, list[Example]]


class ExampleFile:
    """Example requests on disk. Any format of cases can be read, and JSON Lines can be changed.

    A change holds a lock, replaces the file all at once, and keeps every line that it does not concern as it was.
    """

    def __init__(self, path: str | os.PathLike[str], *, encoding: str | None = None) -> None:
        self.path = Path(path)
        self._encoding = encoding

    def read(self) -> list[Example]:
        """Every example, whichever catalog it is for."""
        return [example for row in self._rows() if not is_run(row) for example in examples_in(row)]

    def runs(self) -> list[RecordedRun]:
        return [run_in(row) for row in self._rows() if is_run(row)]

    def matched(self, catalog: Catalog, *, named: bool = False) -> Matched:
        """The examples for a catalog's tools. Those of other catalogs are passed over.

        Args:
            named: The file was chosen for this catalog, so its examples follow a renamed source.
        """
        return SourceRule(self.read(), catalog, named=named).matched()

    def checked(self, catalog: Catalog) -> list[Example]:
        """Every example, tied to its tool. One that names no tool of the catalog is an error."""
        examples = []
        for row in self._rows():
            if not is_run(row):
                examples += checked_examples(row, catalog)
        return examples

    def add(self, examples: Iterable[Example]) -> int:
        """Append those that are not there yet, and return how many that is."""
        with self.editing() as lines:
            return _append(lines, examples)

    def remove(self, unwanted: Callable[[Example], bool]) -> int:
        """Remove the examples that a predicate picks, and return how many that is."""
        with self.editing() as lines:
            return _remove(lines, unwanted)

    def replace(self, catalog: Catalog, examples: Iterable[Example]) -> None:
        """Make these the file's examples for a catalog's tools. All other lines stay."""
        wanted = dict.fromkeys(examples)
        with self.editing(create=True) as lines:
            held = [example for _, own in lines for example in own]
            # Another catalog's lines can look like those of a renamed source, so no source is
            # taken for renamed where that would delete them.
            rule = SourceRule(held, catalog, named=False)
            _remove(lines, lambda each: each not in wanted and rule.tool_of(each) is not None)
            _append(lines, wanted)

    def _rows(self) -> list[Row]:
        # Removing the last example leaves an empty file.
        return (
            []
            if self.path.is_file() and not self.path.stat().st_size
            else read_rows(self.path, self._encoding)
        )

    @contextmanager
    def editing(self, *, create: bool = False) -> Iterator[list[Line]]:
        """Each line with its examples. What the list holds afterwards is saved.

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
                lines = list(self._lines())
                before = lines.copy()
                yield lines
                if lines != before or (create and not real.exists()):
                    write_whole(real, "".join(f"{line}\n" for line, _ in lines).encode())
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

    def _lines(self) -> Iterator[Line]:
        for number, line in enumerate(
            read_text(self.path).split("\n") if self.path.exists() else (), 1
        ):
            if line.strip():
                place = f"{self.path}, line {number}"
                try:
                    value = parse_json(line)
                except ValueError as error:
                    problem = str(error).partition(" at line ")[0]
                    raise SuiteError(
                        f"{place}: invalid JSON: {problem}. Correct it. The file is as it was."
                    ) from error
                row = row_of(place, value)
                yield line, [] if is_run(row) else examples_in(row)


def _append(lines: list[Line], examples: Iterable[Example]) -> int:
    held = {example for _, own in lines for example in own}
    new = [example for example in dict.fromkeys(examples) if example not in held]
    for example in new:
        lines.append((json.dumps(example.to_dict(), ensure_ascii=False), [example]))
    return len(new)


def _remove(lines: list[Line], unwanted: Callable[[Example], bool]) -> int:
    removed = 0
    remaining = []
    for line, examples in lines:
        kept = [example for example in examples if not unwanted(example)]
        removed += len(examples) - len(kept)
        if kept == examples:
            remaining.append((line, examples))
        elif kept:
            # The line names several tools, and only some of them go.
            row = parse_json(line)
            row["expected"] = [example.tool for example in kept]
            row.pop("any_of", None)
            remaining.append((json.dumps(row, ensure_ascii=False), kept))
    lines[:] = remaining
    return removed
