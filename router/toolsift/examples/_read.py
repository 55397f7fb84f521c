"""Read examples in every form that the library takes: a file, dicts, or Example objects."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from toolsift.catalog import Catalog
from toolsift.examples._example import Example
from toolsift.examples._file import ExampleFile
from toolsift.examples._rows import Row, row_of
from toolsift.examples._runs import RecordedRun, is_run, run_in
from toolsift.examples._sources import SourceRule, checked_examples

Item = Mapping[str, Any] | Example | RecordedRun
Examples = str | os.PathLike[str] | Item | Iterable[Item]

_log = logging.getLogger("toolsift")


def read_examples(given: Examples, catalog: Catalog) -> list[Example]:
    """Check every example, and tie each to its tool's source and original name."""
    if isinstance(given, str | os.PathLike):
        return _read_file(ExampleFile(given), catalog)
    examples = []
    for row in _rows_of(given):
        examples += checked_examples(row, catalog)
    return examples


def read_examples_and_runs(
    given: Examples, catalog: Catalog
) -> tuple[list[Example], list[RecordedRun]]:
    """As `read_examples`, where a row with `messages` and no `expected` is a recorded run."""
    if isinstance(given, str | os.PathLike):
        file = ExampleFile(given)
        return _read_file(file, catalog), file.runs()
    examples = []
    runs = []
    for row in _rows_of(given):
        if is_run(row):
            runs.append(run_in(row))
        else:
            examples += checked_examples(row, catalog)
    return examples, runs


def _rows_of(given: Item | Iterable[Item]) -> Iterator[Row]:
    items: Iterable[object] = [given]
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        items = given
    for number, item in enumerate(items, 1):
        if isinstance(item, Example):
            item = item.to_dict()
        elif isinstance(item, RecordedRun):
            item = {"id": item.id, "messages": item.messages, "tags": item.tags}
        yield row_of(f"Example {number}", item)


def _read_file(file: ExampleFile, catalog: Catalog) -> list[Example]:
    examples = file.read()
    rule = SourceRule(examples, catalog, named=True)
    matched = rule.matched()
    if not matched.examples and all(map(rule.is_own, examples)):
        # No line fits, and none is another catalog's: this names the first wrong one.
        return file.checked(catalog)
    if any(map(rule.is_own, matched.stray)):
        _log.warning("%s", matched.stray_warning(file.path))
    return list(matched.examples)
