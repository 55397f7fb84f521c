"""YAML as JSON values.

PyYAML's loaders follow YAML 1.1, where `no` is false, `12:30` is 750 and `2024-01-02` is a date.
They also let a repeated key replace the first, and have no limits. So values are built from its
parser's events, by the rules that OpenAPI asks for: YAML 1.2's JSON types, and keys that are
always strings.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from toolsift._errors import CatalogError
from toolsift._json import MAX_DEPTH

MAX_ALIASED_BYTES = 32 * 2**20
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
_VALUE_BYTES = 8  # Charged for every value, so that aliases of empty ones count too.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}


class _Anchor(NamedTuple):
    """An anchored value, with what each alias of it adds to the document."""

    value: Any
    bytes: int
    height: int


def parse_yaml(text: str, name: str) -> list[tuple[int, object]]:
    """Each non-empty document, with the line that it starts on."""
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(events, name)
    documents = []
    try:
        for event in events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = builder.build(event, 0)
            if value is not None:
                documents.append((_line(event), value))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        # libyaml reads ahead, and so can meet its own limit first.
        if "nesting depth" in str(error.problem):
            raise CatalogError(f"{where}: {_TOO_DEEP}") from error
        raise CatalogError(
            f"{where}: invalid YAML: {error.problem}. Use plain spaces, not tabs or no-break "
            "spaces, quote text that holds ': ', and remove any Markdown fence."
        ) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise CatalogError(
            f"{name}, line {line}: invalid YAML: {error.reason}. Remove the character."
        ) from error
    return documents


class _Builder:
    """Builds values from events, and counts their size and depth as if aliases were copies."""

    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, _Anchor] = {}
        self._bytes = 0
        self._aliased_bytes = 0
        self._deepest = 0  # Within the value that is being built.

    def build(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        bytes_before = self._bytes
        deepest_before = self._deepest
        self._deepest = 0
        self._grow(event, _VALUE_BYTES, depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._bytes += len(event.value)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = self._until(yaml.SequenceEndEvent)
            value = [self.build(item, depth + 1) for item in items]
        else:
            value = self._mapping(depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:") and event.tag != "!":
            raise self._error(event, f"the tag {event.tag} is not supported. Write the value out.")
        if event.anchor:
            size = self._bytes - bytes_before
            self._anchors[event.anchor] = _Anchor(value, size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        """The first event of each member of a sequence or a mapping."""
        for event in self._events:
            if isinstance(event, end):
                return
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self.build(event, depth + 1)
            if isinstance(event, yaml.ScalarEvent):
                key = event.value
            if not isinstance(key, str):
                raise self._error(event, "a key must be text. Quote it.")
            if key in own:
                raise self._error(event, f"the key {key!r} is repeated. Remove one.")
            value = self.build(next(self._events), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                merged |= self._merged(event, value)
            else:
                own[key] = value
        return merged | own if merged else own

    def _merged(self, event: Any, value: Any) -> dict[str, Any]:
        """What a `<<` key brings in. Of several mappings, the first wins."""
        bases = value if isinstance(value, list) else [value]
        merged: dict[str, Any] = {}
        for base in reversed(bases):
            if not isinstance(base, dict):
                raise self._error(event, "<< merges mappings only. Point it at one.")
            merged |= base
        return merged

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
    if event.tag:
        is_text = not event.tag.endswith((":int", ":float", ":bool", ":null"))
    else:
        is_text = bool(event.style)  # Quoted, or a block.
    if is_text:
        return text
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    # The groups are the fraction and the exponent.
    value = float(text) if any(number.groups()) else int(text)
    return value if math.isfinite(value) else text
