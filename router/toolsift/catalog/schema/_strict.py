"""Strict mode: what it refuses, and how to make a schema fit it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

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

_NEVER = (
    *(
        "oneOf",
        "not",
        "if",
        "then",
        "else",
        "dependentRequired",
        "dependentSchemas",
        "dependencies",
    ),
    *(
        "patternProperties",
        "propertyNames",
        "minProperties",
        "maxProperties",
        "unevaluatedProperties",
    ),
    *("uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_LITERAL_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_MAX_LEVELS = 10
_MAX_PROPERTIES = 5_000


@dataclass(frozen=True, kw_only=True)
class StrictRules:
    """One provider's strict mode.

    Attributes:
        all_required: OpenAI's kind, where a property is made optional by allowing null. The other is Anthropic's.
        quota: How many strict tools, optional parameters and union parameters one request may hold.
    """

    keywords: frozenset[str]
    formats: tuple[str, ...]
    all_required: bool
    quota: tuple[int, int, int] | None = None

    def faults(self, schema: Json) -> list[str]:
        """What strict mode refuses in this schema."""
        nodes = list(walk(schema))
        found = [fault for node in nodes for fault in self._faults(node)]
        if not self.all_required:
            found += ["recursion"] if _is_recursive(gather(schema, schema)) else []
        elif (
            _levels(schema) > _MAX_LEVELS
            or sum(len(node.get("properties", ())) for node in nodes) > _MAX_PROPERTIES
        ):
            found.append(f"more than {_MAX_LEVELS} levels or {_MAX_PROPERTIES:,} properties")
        return [f"Strict mode does not take {fault}." for fault in dict.fromkeys(found)]

    def fit(self, schema: Json) -> Json | None:
        """The schema in strict form, or None if that would stop the model from making calls that it allows."""
        if not self.faults(schema):
            return schema
        root = gather(schema, schema)
        # Folding allOf copies what it refers to, which never ends for a schema that extends its own ancestor.
        folds = iter(range(_MAX_PROPERTIES))

        def fold(node: Json) -> Json:
            parts = sequence(node.get("allOf"))
            if len(parts) == 1 and list(mapping(parts[0])) == ["$ref"] and "properties" not in node:
                return mapping(node.pop("allOf")[0]) | node
            extends = parts or ("$ref" in node and "properties" in node)
            return merged(root, node) if extends and next(folds, None) is not None else node

        if "properties" not in root and not root.get("additionalProperties"):
            root["properties"] = {}
        if root.get("properties") == {}:
            root.setdefault("additionalProperties", False)
        try:
            fitted: Json = rewrite(root, self._fit, before=fold)
        except RecursionError:
            return None
        fitted = gather(fitted, fitted)
        return None if self.faults(fitted) else fitted

    def _refused(self, node: Mapping[str, Any]) -> list[str]:
        refused = [keyword for keyword in node if keyword in self.keywords]
        if node.get("format", "date") not in self.formats:
            refused.append("format")
        if _LOOKAROUND.search(node.get("pattern", "")):
            refused.append("pattern")
        if not self.all_required and node.get("minItems", 0) > 1:
            refused.append("minItems")
        return refused

    def _faults(self, node: Mapping[str, Any]) -> Iterator[str]:
        for keyword in self._refused(node):
            yield (
                f"the {keyword} {node[keyword]!r}"
                if keyword in ("format", "pattern", "minItems")
                else keyword
            )
        properties = node.get("properties", {})
        if "object" in types(node) or properties:
            if node.get("additionalProperties") is not False:
                yield "an object without additionalProperties: false"
            if self.all_required and set(node.get("required", ())) != set(properties):
                yield "an object whose required list differs from its properties"
        is_typed = any(
            keyword in node
            for keyword in ("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const")
        )
        if not is_typed or any(
            isinstance(each, bool) for each in (*properties.values(), *node.get("anyOf", ()))
        ):
            yield "a value of no stated type"
        if "array" in types(node) and (not mapping(node.get("items")) or "prefixItems" in node):
            yield "an array without one type of item"
        if self.all_required and "$ref" in node and len(node) > 1:
            yield "keywords beside $ref"

    def _fit(self, node: Json) -> Json:
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if node.pop("nullable", None) is True and "type" in node:
            node = with_null(node)
        if "anyOf" in node and node.get("type") == "object" and not node.get("properties"):
            del node["type"]
        # A map, or an object whose branches add properties, would lose them by being closed.
        is_record = node.get("properties") and not (
            "anyOf" in node
            or "patternProperties" in node
            or mapping(node.get("additionalProperties"))
        )
        if is_record:
            node |= {"type": node.get("type", "object"), "additionalProperties": False}
        literals = {
            _LITERAL_TYPES.get(type(each)) for each in node.get("enum", [node.get("const", ())])
        }
        if "type" not in node and len(literals) == 1 and None not in literals:
            node["type"] = literals.pop()
        refused = {
            key: node.pop(key) for key in self._refused(node) if key not in ("allOf", "oneOf")
        }
        if hints := [
            f"{key}: {_text(value)}"
            for key, value in refused.items()
            if key not in NESTING and value is not None
        ]:
            node["description"] = f"{node.get('description', '')} ({', '.join(hints)})".strip()
        return _all_required(node) if self.all_required else node


OPENAI_STRICT = StrictRules(
    keywords=frozenset((*_NEVER, "allOf", "default")), formats=_FORMATS, all_required=True
)
ANTHROPIC_STRICT = StrictRules(
    keywords=frozenset(
        (
            *_NEVER,
            *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
            *("minLength", "maxLength", "maxItems"),
        )
    ),
    formats=(*_FORMATS, "uri"),
    all_required=False,
    quota=(20, 24, 16),
)


def quota_use(schema: Json) -> tuple[int, int, int]:
    """What one strict tool takes from a request's quota."""
    optional = unions = 0
    for node in walk(schema):
        for name, each in node.get("properties", {}).items():
            optional += name not in node.get("required", ())
            unions += "anyOf" in mapping(each) or len(types(mapping(each))) > 1
    return 1, optional, unions


def _all_required(node: Json) -> Json:
    required = node.get("required", ())
    # A required name with no schema cannot be closed over, and stays as a fault.
    if "properties" in node and set(required) <= set(node["properties"]):
        node["properties"] = {
            name: each if name in required or not isinstance(each, dict) else with_null(each)
            for name, each in node["properties"].items()
        }
        node["required"] = list(node["properties"])
    if "$ref" in node and len(node) > 1 and "properties" not in node:
        kept = {key: node[key] for key in ("description",) if key in node}
        return {**kept, "anyOf": [{"$ref": node["$ref"]}]} if kept else {"$ref": node["$ref"]}
    return node


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _levels(schema: Json) -> int:
    deepest = 0
    for child in children(schema, NESTING.difference(DEFINITIONS)):
        deepest = max(deepest, _levels(child))
    own = deepest + ("properties" in schema or "items" in schema)
    return max([own, *map(_levels, children(schema, frozenset(DEFINITIONS)))])


def _is_recursive(gathered: Json) -> bool:
    parts = {f"#/$defs/{name}": mapping(each) for name, each in gathered.get("$defs", {}).items()}
    parts["#"] = {keyword: value for keyword, value in gathered.items() if keyword != "$defs"}
    graph = {
        name: [node["$ref"] for node in walk(part) if "$ref" in node]
        for name, part in parts.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
