"""Strict mode: what it refuses, and how to make a schema fit it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from toolsift._json import Json, mapping, sequence
from toolsift.catalog.schema._walk import (
    DEFINITIONS,
    NESTING,
    children,
    gather,
    merged,
    rewrite,
    types,
    walk,
    with_null,
)

_REFUSED_BY_ALL = frozenset(
    {"oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "dependencies"}
    | {"patternProperties", "propertyNames", "minProperties", "maxProperties"}
    | {"uniqueItems", "contains", "minContains", "maxContains"}
    | {"unevaluatedProperties", "unevaluatedItems"}
)
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "maxItems"}
)
_TYPING_KEYWORDS = frozenset(("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"))
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_LITERAL_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}

# OpenAI's limits on one schema.
_MAX_LEVELS = 10
_MAX_PROPERTIES = 5_000
_MAX_ENUM_VALUES = 1_000
_MAX_CHARACTERS = 120_000  # Of all names, enum values and constants.
_LONG_ENUM_VALUES = 250
_MAX_LONG_ENUM_CHARACTERS = 15_000


class Quota(NamedTuple):
    """Counts that Anthropic limits over all the strict tools of one request."""

    tools: int
    optional_parameters: int
    union_parameters: int

    def less(self, used: "Quota") -> "Quota | None":
        """What is left, or None if that is more than there is."""
        left = Quota(*(mine - taken for mine, taken in zip(self, used, strict=True)))
        return left if min(left) >= 0 else None


@dataclass(frozen=True, kw_only=True)
class StrictRules:
    """One provider's strict mode.

    Attributes:
        keywords: Those that it refuses.
        formats: Those that it takes.
        all_required: OpenAI's kind, where a property is made optional by allowing null. The other
            kind is Anthropic's.
    """

    keywords: frozenset[str]
    formats: tuple[str, ...]
    all_required: bool
    quota: Quota | None = None

    def faults(self, schema: Json) -> list[str]:
        """What strict mode refuses in this schema."""
        found: list[str] = []
        for node in walk(schema):
            found += self._node_faults(node)
        if self.all_required:
            found += _size_faults(schema)
        elif _is_recursive(gather(schema, schema)):
            found.append("recursion")
        return [f"Strict mode does not take {fault}." for fault in dict.fromkeys(found)]

    def fit(self, schema: Json) -> Json | None:
        """The schema in strict form, or None if that would rule out calls that it allows."""
        if not self.faults(schema):
            return schema
        root = gather(schema, schema)
        if "properties" not in root and not root.get("additionalProperties"):
            root["properties"] = {}
        if root.get("properties") == {}:
            root.setdefault("additionalProperties", False)
        try:
            fitted: Json = rewrite(root, self._fit_node, before=_Folder(root).fold)
        except RecursionError:
            return None
        # Again, to drop the definitions that folding left unused.
        fitted = gather(fitted, fitted)
        return None if self.faults(fitted) else fitted

    def _refused(self, node: Mapping[str, Any]) -> list[str]:
        refused = [keyword for keyword in node if keyword in self.keywords]
        if "format" in node and node["format"] not in self.formats:
            refused.append("format")
        if _LOOKAROUND.search(node.get("pattern", "")):
            refused.append("pattern")
        if not self.all_required and node.get("minItems", 0) > 1:
            refused.append("minItems")
        return refused

    def _node_faults(self, node: Mapping[str, Any]) -> Iterator[str]:
        for keyword in self._refused(node):
            if keyword in self.keywords:
                yield keyword
            else:
                yield f"the {keyword} {node[keyword]!r}"
        properties = node.get("properties", {})
        if "object" in types(node) or properties:
            if node.get("additionalProperties") is not False:
                yield "an object without additionalProperties: false"
            if self.all_required and set(node.get("required", ())) != set(properties):
                yield "an object whose required list differs from its properties"
        # `walk` passes over the schemas `true` and `false`, so their holder answers for them.
        held = (*properties.values(), *node.get("anyOf", ()))
        if _TYPING_KEYWORDS.isdisjoint(node) or any(isinstance(each, bool) for each in held):
            yield "a value of no stated type"
        if "array" in types(node) and (not mapping(node.get("items")) or "prefixItems" in node):
            yield "an array without one type of item"
        if self.all_required and "$ref" in node and len(node) > 1:
            yield "keywords beside $ref"

    def _fit_node(self, node: Json) -> Json:
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if node.pop("nullable", None) is True and "type" in node:
            node = with_null(node)
        if "anyOf" in node and node.get("type") == "object" and not node.get("properties"):
            del node["type"]
        if _can_be_closed(node):
            node.setdefault("type", "object")
            node["additionalProperties"] = False
        if "type" not in node:
            _add_type_of_literals(node)
        # Without its branches, a schema would say something else. They stay, as faults.
        refused = [key for key in self._refused(node) if key not in ("allOf", "oneOf")]
        move_to_description(node, refused)
        return _all_required(node) if self.all_required else node


OPENAI_STRICT = StrictRules(
    keywords=_REFUSED_BY_ALL | {"allOf", "default"}, formats=_FORMATS, all_required=True
)
ANTHROPIC_STRICT = StrictRules(
    keywords=_REFUSED_BY_ALL | _BOUNDS,
    formats=(*_FORMATS, "uri"),
    all_required=False,
    quota=Quota(tools=20, optional_parameters=24, union_parameters=16),
)


class _Folder:
    """Folds `allOf` into the schema that holds it."""

    def __init__(self, root: Json) -> None:
        self._root = root
        # Folding copies what it refers to, which never ends for a schema that extends its own
        # ancestor.
        self._folds_left = _MAX_PROPERTIES

    def fold(self, node: Json) -> Json:
        parts = sequence(node.get("allOf"))
        only_refers = len(parts) == 1 and list(mapping(parts[0])) == ["$ref"]
        if only_refers and "properties" not in node:
            del node["allOf"]
            return {**parts[0], **node}
        extends = parts or ("$ref" in node and "properties" in node)
        if not extends or not self._folds_left:
            return node
        self._folds_left -= 1
        return merged(self._root, node)


def quota_use(schema: Json) -> Quota:
    """What one strict tool takes from a request's quota."""
    optional = 0
    unions = 0
    for node in walk(schema):
        properties = node.get("properties", {})
        optional += len(properties.keys() - node.get("required", ()))
        for parameter in map(mapping, properties.values()):
            if "anyOf" in parameter or len(types(parameter)) > 1:
                unions += 1
    return Quota(tools=1, optional_parameters=optional, union_parameters=unions)


def move_to_description(node: Json, keywords: list[str]) -> None:
    """Take out keywords that a provider refuses, and tell the model of them in words."""
    hints = []
    for keyword in keywords:
        value = node.pop(keyword)
        if keyword not in NESTING and value is not None:
            hints.append(f"{keyword}: {json.dumps(value, ensure_ascii=False)}")
    if hints:
        node["description"] = f"{node.get('description', '')} ({', '.join(hints)})".strip()


def _can_be_closed(node: Json) -> bool:
    # A map, or an object whose branches add properties, would lose them by being closed.
    is_map = "patternProperties" in node or mapping(node.get("additionalProperties"))
    return bool(node.get("properties")) and not is_map and "anyOf" not in node


def _literals(node: Mapping[str, Any]) -> list[Any]:
    """The values that `enum` or `const` allows."""
    if "enum" in node:
        return sequence(node["enum"])
    return [node["const"]] if "const" in node else []


def _add_type_of_literals(node: Json) -> None:
    kinds = {_LITERAL_TYPES.get(type(value)) for value in _literals(node)}
    if len(kinds) == 1 and None not in kinds:
        node["type"] = kinds.pop()


def _all_required(node: Json) -> Json:
    required = set(node.get("required", ()))
    # A required name with no schema cannot be closed over, and stays as a fault.
    if "properties" in node and required <= node["properties"].keys():
        properties = dict(node["properties"])
        for name, schema in properties.items():
            if name not in required and isinstance(schema, dict):
                properties[name] = with_null(schema)
        node["properties"] = properties
        node["required"] = list(properties)
    if "$ref" not in node or "properties" in node:
        return node
    # Nothing may stand beside a `$ref`, so a description goes one level up.
    reference = {"$ref": node["$ref"]}
    if "description" in node:
        return {"description": node["description"], "anyOf": [reference]}
    return reference


def _size_faults(schema: Json) -> Iterator[str]:
    properties = 0
    enum_values = 0
    characters = 0
    for node in walk(schema):
        properties += len(node.get("properties", ()))
        for keyword in ("properties", *DEFINITIONS):
            characters += sum(map(len, node.get(keyword, ())))
        values = len(node.get("enum", ()))
        literal_characters = sum(len(each) for each in _literals(node) if isinstance(each, str))
        if values > _LONG_ENUM_VALUES and literal_characters > _MAX_LONG_ENUM_CHARACTERS:
            yield (
                f"an enum of more than {_LONG_ENUM_VALUES} values and "
                f"{_MAX_LONG_ENUM_CHARACTERS:,} characters"
            )
        enum_values += values
        characters += literal_characters
    if _levels(schema) > _MAX_LEVELS or properties > _MAX_PROPERTIES:
        yield f"more than {_MAX_LEVELS} levels or {_MAX_PROPERTIES:,} properties"
    if enum_values > _MAX_ENUM_VALUES:
        yield f"more than {_MAX_ENUM_VALUES:,} enum values"
    if characters > _MAX_CHARACTERS:
        yield f"more than {_MAX_CHARACTERS:,} characters of names and values"


def _levels(schema: Json) -> int:
    """How deeply objects and arrays nest. Each definition is counted from its own top."""
    inner = children(schema, NESTING.difference(DEFINITIONS))
    depth = max(map(_levels, inner), default=0)
    if "properties" in schema or "items" in schema:
        depth += 1
    definitions = children(schema, frozenset(DEFINITIONS))
    return max([depth, *map(_levels, definitions)])


def _is_recursive(gathered: Json) -> bool:
    root = dict(gathered)
    parts = {"#": root}
    for name, definition in root.pop("$defs", {}).items():
        parts[f"#/$defs/{name}"] = mapping(definition)
    graph = {}
    for address, part in parts.items():
        graph[address] = [node["$ref"] for node in walk(part) if "$ref" in node]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
