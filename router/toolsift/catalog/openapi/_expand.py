"""Inline the schemas of an OpenAPI document, breadth first, within a size limit for each tool."""

import re
from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from pydantic_core import to_json

from toolsift._json import Json, is_true, mapping, sequence
from toolsift.catalog.schema._repair import from_nullable, lift_required, mend, unresolved
from toolsift.catalog.schema._walk import facets, lookup, merged, types

MAX_SCHEMA_BYTES = 12_000
_MAX_LEVELS = 24
_BRIEF = 160
_MAX_KEYWORD_BYTES = 1_000
_KEPT = frozenset(
    (
        *(
            "type",
            "description",
            "format",
            "enum",
            "const",
            "default",
            "pattern",
            "nullable",
            "multipleOf",
        ),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    )
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?=\s)|。|\n\n")


class _Detail(IntEnum):
    FULL = 0
    BRIEF = 1
    BARE = 2


@dataclass(slots=True)
class _Level:
    """One level of a schema. `head` stands for it, as an open schema, until its children are added."""

    head: Json
    bytes: int
    children: list[tuple[str, str, Any]]
    closing: Json
    required: frozenset[str]
    notes: list[str]
    identity: int
    written: object  # Held so that its id, which is the cache key, is not reused.
    opening_bytes: int | None = None


def size(value: object) -> int:
    """Its length in bytes as compact JSON."""
    return len(to_json(value))


def shorten(text: str, limit: int) -> str:
    """The text, cut at a word if it is longer than the limit."""
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    return (cut.rpartition(" ")[0] if " " in cut[limit // 2 :] else cut) + "…"


class Expander:
    """Expands schemas of one document, reading each of them once however many operations share it."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._levels: dict[tuple[int, _Detail], _Level] = {}

    def expand(self, arguments: Json, required: list[str], notes: list[str]) -> Json:
        """The object schema with these properties. Every one of them is kept, whatever its size."""
        root = {
            "type": "object",
            "properties": arguments,
            **({"required": required} if required else {}),
        }
        for detail in _Detail:
            found: list[str] = []
            schema, used, is_whole = self._fill(root, detail, found)
            if is_whole or (detail > _Detail.FULL and used <= MAX_SCHEMA_BYTES):
                break
        if detail > _Detail.FULL:
            cuts = (
                "descriptions were shortened"
                if detail is _Detail.BRIEF
                else "descriptions were left out"
            )
            deeper = (
                ""
                if is_whole or used > MAX_SCHEMA_BYTES
                else ", and deeper levels became open objects"
            )
            found.append(
                f"The schema is over the size limit of {MAX_SCHEMA_BYTES:,} bytes: {cuts}{deeper}."
            )
        if used > MAX_SCHEMA_BYTES:
            found.append(
                f"Its {len(arguments):,} arguments alone take {used:,} bytes. All are kept, unexpanded."
            )
        notes += found
        return schema

    def _fill(self, root: Json, detail: _Detail, notes: list[str]) -> tuple[Json, int, bool]:
        schema = {**root, "properties": {}}
        used, required = size(schema), set(root.get("required", ()))
        queue: deque[tuple[Json, _Level, tuple[int, ...]]] = deque()
        for name, written in root["properties"].items():
            level = self._level(written, detail)
            schema["properties"][name] = node = level.head.copy()
            used += size(name) + level.bytes + 2
            (queue.appendleft if name in required else queue.append)((node, level, ()))
        is_whole = used <= MAX_SCHEMA_BYTES
        while queue and (is_whole or detail > _Detail.FULL):
            node, level, ancestors = queue.popleft()
            notes += level.notes
            if level.children and level.identity in ancestors:
                notes.append("A circular reference became an open object.")
            elif level.children or level.closing:
                cost = self._opening_bytes(level, detail)
                if used + cost > MAX_SCHEMA_BYTES or len(ancestors) >= _MAX_LEVELS:
                    is_whole = False
                    continue
                used += cost
                for keyword, name, written in level.children:
                    child = self._level(written, detail)
                    entry = (
                        _attach(node, keyword, name, child.head.copy()),
                        child,
                        (*ancestors, level.identity),
                    )
                    # What a valid value cannot do without does not wait for the next level.
                    is_needed = keyword == "items" or name in level.required
                    (queue.appendleft if is_needed else queue.append)(entry)
                node |= level.closing
        return schema, used, is_whole

    def _opening_bytes(self, level: _Level, detail: _Detail) -> int:
        if level.opening_bytes is None:
            keywords = {keyword for keyword, _, _ in level.children}
            children = (
                size(name) + self._level(written, detail).bytes + 2
                for _, name, written in level.children
            )
            level.opening_bytes = (
                sum(children) + sum(len(keyword) + 6 for keyword in keywords) + size(level.closing)
            )
        return level.opening_bytes

    def _level(self, written: Any, detail: _Detail) -> _Level:
        if (level := self._levels.get((id(written), detail))) is None:
            level = self._levels[id(written), detail] = self._read(written, detail)
        return level

    def broken_references(self, written: Any) -> list[str]:
        """A note for each reference at this level that cannot be followed."""
        return [
            unresolved(part["$ref"])
            for part in facets(self._document, written, frozenset(("allOf",)))
            if "$ref" in part and lookup(self._document, part["$ref"]) is None
        ]

    def _read(self, written: Any, detail: _Detail) -> _Level:
        notes = self.broken_references(written)
        schema = lift_required(merged(self._document, written))
        properties = self.writable(schema)
        children = [("properties", name, each) for name, each in properties.items()]
        # A cut branch is open, and so overlaps the others, which oneOf would forbid.
        children += (
            ("anyOf", "", each) for each in sequence(schema.get("oneOf") or schema.get("anyOf"))
        )
        children += (
            (key, "", schema[key])
            for key in ("items", "additionalProperties")
            if mapping(schema.get(key))
        )
        closing: Json = {}
        required = [
            name
            for name in sequence(schema.get("required"))
            if name in properties or not schema.get("properties")
        ]
        if required:
            closing["required"] = required
        if isinstance(schema.get("additionalProperties"), bool):
            closing["additionalProperties"] = schema["additionalProperties"]
        head = _head(schema, detail, notes)
        identity = hash(tuple(id(each) for _, _, each in children))
        return _Level(
            head, size(head), children, closing, frozenset(required), notes, identity, written
        )

    def writable(self, schema: Json) -> Json:
        """The properties that a request may hold: a `readOnly` one belongs to responses alone."""
        return {
            name: each
            for name, each in mapping(schema.get("properties")).items()
            if each is not False
            and not any(
                is_true(part.get("readOnly"))
                for part in facets(self._document, each, frozenset(("allOf",)))
            )
        }


def _attach(node: Json, keyword: str, name: str, child: Json) -> Json:
    if keyword == "properties":
        node.setdefault(keyword, {})[name] = child
    elif keyword == "anyOf":
        node[keyword] = [*node.get(keyword, ()), child]
    else:
        node[keyword] = child
    return child


def _head(schema: Json, detail: _Detail, notes: list[str]) -> Json:
    head = {keyword: value for keyword, value in schema.items() if keyword in _KEPT}
    if head.get("type") == "file":
        head |= {"type": "string", "format": "binary"}
    if "type" not in head and ("properties" in schema or "items" in schema):
        head["type"] = "object" if "properties" in schema else "array"
    if "description" not in head and "title" in schema:
        head["description"] = schema["title"]
    example = schema.get("example", next(iter(sequence(schema.get("examples"))), None))
    if detail is _Detail.FULL and isinstance(example, str | int | float) and size(example) < _BRIEF:
        head["examples"] = [example]
    head = from_nullable(mend(head, notes))
    if "array" in types(head):
        head["items"] = {}
    if detail is _Detail.BARE:
        head.pop("description", None)
    elif detail is _Detail.BRIEF and "description" in head:
        end = _SENTENCE_END.search(text := head["description"].strip()[: _BRIEF + 1])
        head["description"] = shorten(text[: end.end()].strip() if end else text, _BRIEF)
    for keyword in ("enum", "default", "pattern"):
        if keyword in head and detail > _Detail.FULL and size(head[keyword]) > _MAX_KEYWORD_BYTES:
            notes.append(f"An oversized {keyword} is left out.")
            del head[keyword]
    return head
