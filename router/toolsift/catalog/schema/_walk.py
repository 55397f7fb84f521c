"""Ways through a JSON Schema. All of them bear malformed schemas, and none changes its input."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from toolsift._json import Json, mapping, sequence

COMBINATORS = ("allOf", "anyOf", "oneOf")
DEFINITIONS = ("$defs", "definitions")
ALL_OF = frozenset(("allOf",))
# Keywords that hold schemas: by name, or else one schema or a list of them.
_BY_NAME = frozenset(("properties", "patternProperties", "dependentSchemas", *DEFINITIONS))
_IN_PLACE = frozenset(
    {*COMBINATORS, "not", "if", "then", "else"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
)
NESTING = _BY_NAME | _IN_PLACE
# The schemas under these still describe the parameter that holds them.
_SAME_PARAMETER = frozenset(
    (*COMBINATORS, "items", "prefixItems", "additionalProperties", "patternProperties")
)


def lookup(root: Mapping[str, Any], reference: object) -> Any:
    """What a local `$ref` points at, or None. Other documents are never fetched."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    anchor, *steps = unquote(reference[1:]).split("/")
    node: Any = _anchored(root, anchor, reference) if anchor else root
    for step in steps:
        if isinstance(node, (dict, Mapping)):
            # RFC 6901's escapes.
            node = node.get(step.replace("~1", "/").replace("~0", "~"))
        elif isinstance(node, list) and _is_index(step, node):
            node = node[int(step)]
        else:
            return None
    return node


def _anchored(root: Mapping[str, Any], anchor: str, reference: str) -> Any:
    for node in walk(root):
        # Before draft 2019-09, an anchor was written as an `$id`.
        if node.get("$anchor") == anchor or node.get("$id") == reference:
            return node
    return None


def _is_index(step: str, items: list[Any]) -> bool:
    # int() refuses a very long numeral.
    return step.isdecimal() and len(step) < 10 and int(step) < len(items)


def children(schema: Mapping[str, Any], keywords: frozenset[str] = NESTING) -> Iterator[Json]:
    """The schemas directly inside one, leaving out the boolean ones."""
    for keyword, value in schema.items():
        if keyword not in keywords:
            continue
        held: Iterable[Any]
        if keyword in _BY_NAME:
            held = mapping(value).values()
        elif isinstance(value, list):
            held = value
        else:
            held = (value,)
        for child in held:
            if isinstance(child, dict):
                yield child


def walk(schema: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A schema and all those written inside it, shallowest first. A `$ref` is not followed."""
    found = [schema]
    for each in found:
        yield each
        if not NESTING.isdisjoint(each):
            found += children(each)


def rewrite(
    schema: Any, change: Callable[[Json], Json], *, before: Callable[[Json], Json] | None = None
) -> Any:
    """A copy with `before` applied to each schema on the way in, and `change` on the way out.

    Both may alter the dict that they are given, but not its values.
    """
    if not isinstance(schema, dict):
        return schema
    copy = schema.copy()
    if before:
        copy = before(copy)
    for keyword in [keyword for keyword in copy if keyword in NESTING]:
        value = copy[keyword]
        if isinstance(value, list):
            copy[keyword] = [rewrite(each, change, before=before) for each in value]
        elif keyword not in _BY_NAME:
            copy[keyword] = rewrite(value, change, before=before)
        elif isinstance(value, dict):
            copy[keyword] = {
                name: rewrite(each, change, before=before) for name, each in value.items()
            }
    return change(copy)


def facets(
    root: Mapping[str, Any], schema: Any, keywords: frozenset[str] = frozenset(COMBINATORS)
) -> list[Json]:
    """A schema, and all those that it leads to through `$ref` and these keywords, once each."""
    found = [schema] if isinstance(schema, dict) else []
    seen = {id(schema)}
    for each in found:
        if "$ref" in each or not keywords.isdisjoint(each):
            for other in (lookup(root, each.get("$ref")), *children(each, keywords)):
                if isinstance(other, dict) and id(other) not in seen:
                    seen.add(id(other))
                    found.append(other)
    return found


def types(schema: Mapping[str, Any]) -> list[Any]:
    """The types that a schema states."""
    stated = schema.get("type")
    if stated is None:
        return []
    return stated if isinstance(stated, list) else [stated]


def parameter_texts(schema: Mapping[str, Any]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Lazily, the name, description and enum values of every parameter, shallowest first.

    Local references are followed. The parameters of a schema that several refer to come once.
    """
    top = schema if isinstance(schema, dict) else dict(schema)
    queue = deque(facets(schema, top, _SAME_PARAMETER))
    opened = set()
    while queue:
        owner = queue.popleft()
        if "properties" not in owner or id(owner) in opened:
            continue
        opened.add(id(owner))
        for name, parameter in mapping(owner["properties"]).items():
            parts = facets(schema, parameter, _SAME_PARAMETER)
            yield name, _first_description(parts), _enum_texts(parts)
            queue.extend(parts)


def _first_description(parts: list[Json]) -> str:
    for part in parts:
        description = part.get("description")
        if description and isinstance(description, str):
            return description
    return ""


def _enum_texts(parts: list[Json]) -> tuple[str, ...]:
    texts: dict[str, None] = {}
    for part in parts:
        if "enum" not in part and "const" not in part:
            continue
        for value in (*sequence(part.get("enum")), part.get("const")):
            if type(value) in (str, int, float):  # Not bool, which is a kind of int.
                texts[str(value)] = None
    return tuple(texts)


def merged(root: Mapping[str, Any], schema: Any) -> Json:
    """One level of a schema, with its `$ref` and `allOf` folded in. The nearest keyword wins."""
    result: Json = {}
    properties: Json = {}
    required: list[Any] = []
    for part in facets(root, schema, ALL_OF):
        for keyword, value in part.items():
            result.setdefault(keyword, value)
        required += sequence(part.get("required"))
        for name, written in mapping(part.get("properties")).items():
            if name in properties and properties[name] != written:
                written = {"allOf": [properties[name], written]}
            properties[name] = written
    result.pop("$ref", None)
    result.pop("allOf", None)
    if properties:
        result["properties"] = properties
    if required:
        result["required"] = distinct_names(required)
    return result


def distinct_names(required: list[Any]) -> list[str]:
    """A `required` list as JSON Schema wants it: strings, once each."""
    return list(dict.fromkeys(name for name in required if isinstance(name, str)))


def allows_null(root: Mapping[str, Any], schema: Any) -> bool:
    """Whether a schema says that null is a value of it, or says nothing of its type."""
    is_limited = schema is False
    for part in facets(root, schema):
        if part.get("nullable") is True:
            return True
        if "null" in types(part) or None in sequence(part.get("enum")):
            return True
        if "type" in part or "enum" in part or "const" in part:
            is_limited = True
    return not is_limited


def with_null(schema: Json) -> Json:
    """A copy of the schema, with null as one more value."""
    if "type" in schema and "const" not in schema and "anyOf" not in schema:
        widened = dict(schema)
        if "null" not in types(schema):
            widened["type"] = [*types(schema), "null"]
        if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
            widened["enum"] = [*schema["enum"], None]
        return widened

    inner = dict(schema)
    outer = {}
    if "description" in inner:
        outer["description"] = inner.pop("description")
    choices = [inner]
    if list(inner) == ["anyOf"]:
        choices = sequence(inner["anyOf"])
    if {"type": "null"} not in choices:
        choices = [*choices, {"type": "null"}]
    return {**outer, "anyOf": choices}


def gather(schema: Json, root: Json) -> Json:
    """A copy whose references into `root` all point into its own `$defs`.

    It can then be reshaped, as no reference depends on the place of any other keyword.
    """
    names: dict[str, str] = {}
    taken: set[str] = set()
    pending = []

    def repoint(node: Json) -> Json:
        reference = node.get("$ref")
        if not isinstance(reference, str) or not reference.startswith("#") or reference == "#":
            return node
        if reference not in names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])
            while name in taken:
                name += f"_{len(taken)}"
            taken.add(name)
            names[reference] = name
            pending.append(reference)
        node["$ref"] = f"#/$defs/{names[reference]}"
        return node

    def without_definitions(node: Json) -> Json:
        return {keyword: value for keyword, value in node.items() if keyword not in DEFINITIONS}

    result: Json = rewrite(schema, repoint, before=without_definitions)
    # A target may hold references of its own, which join the list as it is worked through.
    for reference in pending:
        target = rewrite(lookup(root, reference), repoint, before=without_definitions)
        result.setdefault("$defs", {})[names[reference]] = True if target is None else target
    return result
