"""YAML as JSON values.

PyYAML's loaders follow YAML 1.1, where `no` is false, `12:30` is 750 and `2024-01-02` is a date. They also let a
repeated key replace the first, and have no limits. So values are built from its parser's events, by the rules that
OpenAPI asks for: YAML 1.2's JSON types, and keys that are always strings.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from toolsift._errors import CatalogError
from toolsift._json import MAX_DEPTH

MAX_ALIASED_BYTES = 32 * 2**20
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
_VALUE_BYTES = 8  # Charged for every value, so that aliases of empty ones count too.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str.lower, str.title, str.upper)
}


def parse_yaml(text: str, name: str) -> list[tuple[int, object]]:
    """Each non-empty document, with the line that it starts on."""
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(events, name)
    documents = []
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (value := builder.build(event, 0)) is not None:
                documents.append((_line(event), value))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        if "nesting depth" in str(
            error.problem
        ):  # libyaml reads ahead, and so can meet its own limit first.
            raise CatalogError(f"{where}: {_TOO_DEEP}") from error
        raise CatalogError(
            f"{where}: invalid YAML: {error.problem}. Use plain spaces, not tabs or no-break spaces, quote text that "
            "holds ': ', and remove any Markdown fence."
        ) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise CatalogError(
            f"{name}, line {line}: invalid YAML: {error.reason}. Remove the character."
        ) from error
    return documents


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._bytes = self._aliased_bytes = self._deepest = 0

    def build(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        bytes_before, deepest_before, self._deepest = self._bytes, self._deepest, 0
        self._grow(event, _VALUE_BYTES, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._bytes += len(event.value)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self.build(item, depth + 1))
        else:
            value = self._mapping(depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:") and event.tag != "!":
            raise self._error(event, f"the tag {event.tag} is not supported. Write the value out.")
        if event.anchor:
            self._anchors[event.anchor] = value, self._bytes - bytes_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self.build(event, depth + 1)
            if isinstance(event, yaml.ScalarEvent):
                key = event.value
            if not isinstance(key, str):
                raise self._error(event, "a key must be text. Quote it.")
            if key in own:
                raise self._error(event, f"the key {key!r} is repeated. Remove one.")
            value = self.build(next(self._events), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                for base in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self._error(event, "<< merges mappings only. Point it at one.")
                    merged |= base
            else:
                own[key] = value
        return merged | own if merged else own

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(
                event, f"*{event.anchor} is undefined, or inside its own anchor. Define it first."
            )
        value, size, height = self._anchors[event.anchor]
        self._grow(event, size, depth + height)
        self._aliased_bytes += size
        if self._aliased_bytes > MAX_ALIASED_BYTES:
            raise self._error(
                event,
                f"aliases expand to more than {MAX_ALIASED_BYTES // 2**20} MiB. Use $ref instead.",
            )
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        self._bytes += size
        self._deepest = max(self._deepest, depth)

    def _error(self, event: Any, problem: str) -> CatalogError:
        return CatalogError(f"{self._name}, line {_line(event)}: {problem}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: Any) -> object:
    text = event.value
    if not (
        event.tag.endswith((":int", ":float", ":bool", ":null")) if event.tag else not event.style
    ):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        value = float(text) if any(number.groups()) else int(text)
        return value if math.isfinite(value) else text
    return text
