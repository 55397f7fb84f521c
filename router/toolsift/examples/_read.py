"""Read examples and runs in every form that the library takes: a file, dicts, or objects."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from toolsift.catalog import Catalog
from toolsift.examples._example import Example
from toolsift.examples._file import ExampleFile
from toolsift.examples._rows import Row, row_of
from toolsift.examples._runs import RecordedRun, is_run, run_in, runs_file
from toolsift.examples._sources import SourceRule, checked_examples, split
from toolsift.examples._stamp import LIBRARY, new_batch, stamped

Item = Mapping[str, Any] | Example | RecordedRun
Examples = str | os.PathLike[str] | Item | Iterable[Item]

_log = logging.getLogger("toolsift")


def read_examples(given: Examples, catalog: Catalog) -> list[Example]:
    """Check every example, and tie each to its tool's source and original name."""
    if isinstance(given, str | os.PathLike):
        return _read_file(Path(given), catalog)[0]
    examples = []
    for number, item in enumerate(_listed(given), 1):
        examples += checked_examples(_row(number, item), catalog)
    return examples


def read_examples_and_runs(
    given: Examples, catalog: Catalog
) -> tuple[list[Example], list[RecordedRun]]:
    """As `read_examples`, where a row with `messages` and no `expected` is a recorded run.

    What is not read from a file is new, so it is stamped as one batch.
    """
    if isinstance(given, str | os.PathLike):
        return _read_file(runs_file(Path(given)), catalog)
    examples = []
    runs = []
    for number, item in enumerate(_listed(given), 1):
        if isinstance(item, RecordedRun):
            runs.append(item)
            continue
        row = _row(number, item)
        if is_run(row):
            runs.append(run_in(row))
        else:
            examples += checked_examples(row, catalog)
    if runs and not examples and not any(run.calls(catalog) for run in runs):
        _log.warning(
            "These messages call no tool, so they teach nothing. "
            "Add `expected` to make them an example."
        )
    batch = new_batch()
    return stamped(examples, LIBRARY, batch), stamped(runs, LIBRARY, batch)


def _listed(given: Item | Iterable[Item]) -> Iterable[object]:
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        return given
    return [given]


def _row(number: int, item: object) -> Row:
    if isinstance(item, Example | RecordedRun):
        item = item.to_row()
    return row_of(f"Example {number}", item)


def _read_file(path: Path, catalog: Catalog) -> tuple[list[Example], list[RecordedRun]]:
    file = ExampleFile(path)
    items = file.items()
    examples, runs = split(items)
    rule = SourceRule(items, catalog, named=True)
    matched = rule.matched()
    is_shared = not all(map(rule.is_own, examples)) or any(run.tools for run in runs)
    if not matched.examples and not matched.runs and not is_shared:
        # No line fits, and none is another catalog's: this names the first wrong one.
        return split(file.checked(catalog))
    if any(map(rule.is_own, matched.stray)):
        _log.warning("%s", matched.stray_warning(file.path))
    return list(matched.examples), list(matched.runs)
