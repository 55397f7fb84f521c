"""Ways through a JSON Schema. All of them bear malformed schemas, and none changes its input."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from toolsift._json import Json, mapping, sequence

COMBINATORS = ("allOf", "anyOf", "oneOf")
DEFINITIONS = ("$defs", "definitions")
_BY_NAME = frozenset(("properties", "patternProperties", "dependentSchemas", *DEFINITIONS))
_IN_PLACE = frozenset(
    (
        *COMBINATORS,
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *(
            "additionalProperties",
            "unevaluatedProperties",
            "propertyNames",
            "not",
            "if",
            "then",
            "else",
        ),
    )
)
NESTING = _BY_NAME | _IN_PLACE
_SAME_PARAMETER = frozenset(
    (*COMBINATORS, "items", "prefixItems", "additionalProperties", "patternProperties")
)


def lookup(root: Mapping[str, Any], reference: object) -> Any:
    """What a local `$ref` points at, or None. Other documents are never fetched."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    anchor, *steps = _pointer(reference)
    node: Any = root
    if anchor:
        node = next(
            (
                each
                for each in walk(root)
                if each.get("$anchor") == anchor or each.get("$id") == reference
            ),
            None,
        )
    for step in steps:
        if isinstance(node, list):
            node = (
                node[int(step)]
                if step.isdecimal() and len(step) < 10 and int(step) < len(node)
                else None
            )
        else:
            node = node.get(step) if isinstance(node, (dict, Mapping)) else None
    return node


@lru_cache(maxsize=4096)
def _pointer(reference: str) -> tuple[str, ...]:
    return tuple(
        step.replace("~1", "/").replace("~0", "~") for step in unquote(reference[1:]).split("/")
    )


def children(schema: Mapping[str, Any], keywords: frozenset[str] = NESTING) -> Iterator[Json]:
    """The schemas directly inside one, leaving out the boolean ones."""
    for keyword, value in schema.items():
        if keyword in keywords:
            held = (
                mapping(value).values()
                if keyword in _BY_NAME
                else value
                if isinstance(value, list)
                else (value,)
            )
            for each in held:
                if isinstance(each, dict):
                    yield each


def walk(schema: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A schema and all those written inside it, shallowest first. References are not followed."""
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
    copy = before(schema.copy()) if before else schema.copy()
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
    """A schema, with all those that it leads to through `$ref` and the given keywords, once each."""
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
    return [] if stated is None else stated if isinstance(stated, list) else [stated]


def parameter_texts(schema: Mapping[str, Any]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Lazily, the name, description and enum values of every parameter, shallowest first.

    Local references are followed, and the parameters of a schema that several refer to come once.
    """
    queue = deque(
        [facets(schema, schema if isinstance(schema, dict) else dict(schema), _SAME_PARAMETER)]
    )
    opened = set()
    while queue:
        for owner in queue.popleft():
            if "properties" not in owner or id(owner) in opened:
                continue
            opened.add(id(owner))
            for name, parameter in mapping(owner["properties"]).items():
                parts = facets(schema, parameter, _SAME_PARAMETER)
                description = ""
                values: list[Any] = []
                for part in parts:
                    if not description and isinstance(part.get("description"), str):
                        description = part["description"]
                    if "enum" in part or "const" in part:
                        values += (*sequence(part.get("enum")), part.get("const"))
                words = (str(value) for value in values if type(value) in (str, int, float))
                yield name, description, tuple(dict.fromkeys(words)) if values else ()
                queue.append(parts)


def merged(root: Mapping[str, Any], schema: Any) -> Json:
    """One level of a schema, with its `$ref` and `allOf` folded in. Where keywords differ, the nearest wins."""
    result: Json = {}
    properties: Json = {}
    required: list[Any] = []
    for part in facets(root, schema, frozenset(("allOf",))):
        result |= {keyword: value for keyword, value in part.items() if keyword not in result}
        required += sequence(part.get("required"))
        for name, each in mapping(part.get("properties")).items():
            properties[name] = (
                {"allOf": [properties[name], each]} if properties.get(name, each) != each else each
            )
    result.pop("$ref", None)
    result.pop("allOf", None)
    if properties:
        result["properties"] = properties
    if required:
        result["required"] = list(dict.fromkeys(name for name in required if isinstance(name, str)))
    return result


def allows_null(root: Mapping[str, Any], schema: Any) -> bool:
    """Whether a schema says that null is a value of it, or says nothing of its type."""
    parts = facets(root, schema)
    if any(
        part.get("nullable") is True or "null" in types(part) or None in sequence(part.get("enum"))
        for part in parts
    ):
        return True
    return schema is not False and not any(
        "type" in part or "enum" in part or "const" in part for part in parts
    )


def with_null(schema: Json) -> Json:
    """The schema, with null as one more value."""
    if "type" in schema and "const" not in schema and "anyOf" not in schema:
        widened = (
            schema if "null" in types(schema) else {**schema, "type": [*types(schema), "null"]}
        )
        values = schema.get("enum")
        return (
            {**widened, "enum": [*values, None]}
            if isinstance(values, list) and None not in values
            else widened
        )
    outer = {"description": schema["description"]} if "description" in schema else {}
    inner = {keyword: value for keyword, value in schema.items() if keyword not in outer}
    choices = sequence(inner["anyOf"]) if list(inner) == ["anyOf"] else [inner]
    return {
        **outer,
        "anyOf": choices if {"type": "null"} in choices else [*choices, {"type": "null"}],
    }


def gather(schema: Json, root: Json) -> Json:
    """A copy whose references into `root` all point into its own `$defs`, so that it can be reshaped safely."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    pending = []

    def change(node: Json) -> Json:
        if (
            isinstance(reference := node.get("$ref"), str)
            and reference.startswith("#")
            and reference != "#"
        ):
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

    result: Json = rewrite(schema, change, before=without_definitions)
    for reference in pending:
        target = rewrite(lookup(root, reference), change, before=without_definitions)
        result.setdefault("$defs", {})[names[reference]] = True if target is None else target
    return result
