"""Read examples in every form that the library takes: a file, dicts, or Example objects."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

from toolsift.catalog import Catalog
from toolsift.examples._example import Example
from toolsift.examples._file import ExampleFile
from toolsift.examples._rows import row_of
from toolsift.examples._sources import SourceRule, checked_examples

Examples = (
    str | os.PathLike[str] | Mapping[str, Any] | Example | Iterable[Mapping[str, Any] | Example]
)

_log = logging.getLogger("toolsift")


def read_examples(given: Examples, catalog: Catalog) -> list[Example]:
    """Check every example, and tie each to its tool's source and original name."""
    if isinstance(given, str | os.PathLike):
        return _read_file(ExampleFile(given), catalog)
    items: Iterable[object] = [given]
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        items = given
    examples = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Example):
            item = item.to_dict()
        examples += checked_examples(row_of(f"Example {number}", item), catalog)
    return examples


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
