"""Inline the schemas of an OpenAPI document, breadth first, within a size limit for each tool."""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from pydantic_core import to_json

from toolsift._json import Json, is_true, mapping, sequence
from toolsift.catalog.openapi._prose import first_sentence, plain_text
from toolsift.catalog.schema._repair import from_nullable, lift_required, mend, unresolved
from toolsift.catalog.schema._walk import ALL_OF, facets, lookup, merged, types

MAX_SCHEMA_BYTES = 12_000
_MAX_LEVELS = 24
_BRIEF_CHARACTERS = 160
_MAX_KEYWORD_BYTES = 1_000
_KEPT_KEYWORDS = frozenset(
    {"type", "description", "format", "enum", "const", "default", "pattern", "nullable"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
)
# What JSON adds around a member: `:` and `,`, and for a keyword its quotes and brackets too.
_MEMBER_BYTES = 2
_KEYWORD_BYTES = 6


class _Detail(IntEnum):
    """How much of the descriptions is kept: all, the first sentence, or none."""

    FULL = 0
    BRIEF = 1
    BARE = 2


class _Child(NamedTuple):
    keyword: str
    name: str  # Empty unless it is a property.
    written: Any


@dataclass(slots=True, kw_only=True)
class _Level:
    """One level of a schema.

    Attributes:
        head: Stands for the level, as an open schema, until its children are added.
        closing: The keywords that hold only once the children are there, such as `required`.
        identity: The same for each reference to one schema, which is how a cycle is seen.
        written: Held so that its id, which is the cache key, is not reused.
        opening_bytes: What adding the children costs, once that has been worked out.
    """

    head: Json
    head_bytes: int
    children: list[_Child]
    closing: Json
    required: frozenset[str]
    notes: list[str]
    identity: int
    written: object
    opening_bytes: int | None = None


class _Waiting(NamedTuple):
    """A node of the result whose children are yet to be added."""

    node: Json
    level: _Level
    ancestors: tuple[int, ...]


@dataclass
class _Expansion:
    """One attempt at a tool's schema. `is_whole` says that no level had to be left open."""

    schema: Json
    bytes: int
    notes: list[str]
    is_whole: bool = True


class Expander:
    """Expands the schemas of one document, reading each once however many operations share it."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._levels: dict[tuple[int, _Detail], _Level] = {}

    def expand(self, arguments: Json, required: list[str], notes: list[str]) -> Json:
        """The object schema with these properties. Every one of them is kept, whatever its size."""
        for detail in _Detail:
            expansion = self._fill(arguments, required, detail)
            fits = expansion.bytes <= MAX_SCHEMA_BYTES
            # Long descriptions are given up before any level is.
            if expansion.is_whole or (fits and detail is not _Detail.FULL):
                break
        notes += expansion.notes
        if detail is not _Detail.FULL:
            cut = "shortened" if detail is _Detail.BRIEF else "left out"
            if fits and not expansion.is_whole:
                cut += ", and deeper levels became open objects"
            notes.append(
                f"The schema is over the size limit of {MAX_SCHEMA_BYTES:,} bytes: "
                f"descriptions were {cut}."
            )
        if not fits:
            notes.append(
                f"Its {len(arguments):,} arguments alone take {expansion.bytes:,} bytes. "
                "All are kept, unexpanded."
            )
        return expansion.schema

    def broken_references(self, written: Any) -> list[str]:
        """A note for each reference at this level that cannot be followed."""
        notes = []
        for part in facets(self._document, written, ALL_OF):
            if "$ref" in part and lookup(self._document, part["$ref"]) is None:
                notes.append(unresolved(part["$ref"]))
        return notes

    def writable(self, schema: Json) -> Json:
        """The properties that a request may hold: a `readOnly` one belongs to responses alone."""
        found = {}
        for name, written in mapping(schema.get("properties")).items():
            parts = facets(self._document, written, ALL_OF)
            if written is not False and not any(is_true(part.get("readOnly")) for part in parts):
                found[name] = written
        return found

    def _fill(self, arguments: Json, required: list[str], detail: _Detail) -> _Expansion:
        schema: Json = {"type": "object", "properties": {}}
        if required:
            schema["required"] = required
        expansion = _Expansion(schema, _size(schema), [])
        queue: deque[_Waiting] = deque()
        for name, written in arguments.items():
            level = self._level(written, detail)
            node = level.head.copy()
            schema["properties"][name] = node
            expansion.bytes += _size(name) + level.head_bytes + _MEMBER_BYTES
            _enqueue(queue, _Waiting(node, level, ()), first=name in required)
        expansion.is_whole = expansion.bytes <= MAX_SCHEMA_BYTES

        # At full detail, the first cut ends the attempt: a briefer one follows.
        while queue and (expansion.is_whole or detail is not _Detail.FULL):
            self._open(queue.popleft(), detail, expansion, queue)
        return expansion

    def _open(
        self, waiting: _Waiting, detail: _Detail, expansion: _Expansion, queue: deque[_Waiting]
    ) -> None:
        """Add a node's children, if they fit."""
        node, level, ancestors = waiting
        expansion.notes += level.notes
        if not (level.children or level.closing):
            return
        if level.children and level.identity in ancestors:
            expansion.notes.append("A circular reference became an open object.")
            return
        cost = self._opening_bytes(level, detail)
        if expansion.bytes + cost > MAX_SCHEMA_BYTES or len(ancestors) >= _MAX_LEVELS:
            expansion.is_whole = False
            return

        expansion.bytes += cost
        lineage = (*ancestors, level.identity)
        for child in level.children:
            child_level = self._level(child.written, detail)
            child_node = child_level.head.copy()
            _attach(node, child, child_node)
            # What a valid value cannot do without does not wait for the next level.
            is_needed = child.keyword == "items" or child.name in level.required
            _enqueue(queue, _Waiting(child_node, child_level, lineage), first=is_needed)
        node.update(level.closing)

    def _opening_bytes(self, level: _Level, detail: _Detail) -> int:
        if level.opening_bytes is None:
            total = _size(level.closing)
            for keyword in {child.keyword for child in level.children}:
                total += len(keyword) + _KEYWORD_BYTES
            for child in level.children:
                head_bytes = self._level(child.written, detail).head_bytes
                total += _size(child.name) + head_bytes + _MEMBER_BYTES
            level.opening_bytes = total
        return level.opening_bytes

    def _level(self, written: Any, detail: _Detail) -> _Level:
        key = (id(written), detail)
        if key not in self._levels:
            self._levels[key] = self._read(written, detail)
        return self._levels[key]

    def _read(self, written: Any, detail: _Detail) -> _Level:
        notes = self.broken_references(written)
        schema = lift_required(merged(self._document, written))
        properties = self.writable(schema)
        children = _children(schema, properties)

        closing: Json = {}
        required = sequence(schema.get("required"))
        if schema.get("properties"):
            # A `readOnly` property is required in responses alone.
            required = [name for name in required if name in properties]
        if required:
            closing["required"] = required
        if isinstance(schema.get("additionalProperties"), bool):
            closing["additionalProperties"] = schema["additionalProperties"]

        head = _head(schema, detail, notes)
        return _Level(
            head=head,
            head_bytes=_size(head),
            children=children,
            closing=closing,
            required=frozenset(required),
            notes=notes,
            identity=hash(tuple(id(child.written) for child in children)),
            written=written,
        )


def _size(value: object) -> int:
    """Its length in bytes as compact JSON."""
    return len(to_json(value))


def _enqueue(queue: deque[_Waiting], waiting: _Waiting, *, first: bool) -> None:
    if first:
        queue.appendleft(waiting)
    else:
        queue.append(waiting)


def _children(schema: Json, properties: Json) -> list[_Child]:
    children = [_Child("properties", name, written) for name, written in properties.items()]
    # A cut branch is open, and so overlaps the others, which oneOf would forbid.
    for branch in sequence(schema.get("oneOf") or schema.get("anyOf")):
        children.append(_Child("anyOf", "", branch))
    for keyword in ("items", "additionalProperties"):
        if mapping(schema.get(keyword)):
            children.append(_Child(keyword, "", schema[keyword]))
    return children


def _attach(parent: Json, child: _Child, node: Json) -> None:
    if child.keyword == "properties":
        parent.setdefault("properties", {})[child.name] = node
    elif child.keyword == "anyOf":
        parent.setdefault("anyOf", []).append(node)
    else:
        parent[child.keyword] = node


def _head(schema: Json, detail: _Detail, notes: list[str]) -> Json:
    """A schema's own keywords, as JSON Schema and without its children."""
    head = {keyword: value for keyword, value in schema.items() if keyword in _KEPT_KEYWORDS}
    if head.get("type") == "file":  # Swagger 2.0's spelling.
        head.update(type="string", format="binary")
    if "properties" in schema:
        head.setdefault("type", "object")
    elif "items" in schema:
        head.setdefault("type", "array")
    if "title" in schema:
        head.setdefault("description", schema["title"])
    if detail is _Detail.FULL:
        _add_example(head, schema)

    head = from_nullable(mend(head, notes))
    if "array" in types(head):
        head["items"] = {}
    if "description" in head:
        head["description"] = plain_text(head["description"])
    if detail is not _Detail.FULL:
        _cut_down(head, detail, notes)
    return head


def _add_example(head: Json, schema: Json) -> None:
    examples = sequence(schema.get("examples")) or [None]
    example = schema.get("example", examples[0])
    if isinstance(example, str | int | float) and _size(example) < _BRIEF_CHARACTERS:
        head["examples"] = [example]


def _cut_down(head: Json, detail: _Detail, notes: list[str]) -> None:
    if detail is _Detail.BARE:
        head.pop("description", None)
    elif "description" in head:
        head["description"] = first_sentence(head["description"], _BRIEF_CHARACTERS)
    for keyword in ("enum", "default", "pattern"):
        if keyword in head and _size(head[keyword]) > _MAX_KEYWORD_BYTES:
            notes.append(f"An oversized {keyword} is left out.")
            del head[keyword]
