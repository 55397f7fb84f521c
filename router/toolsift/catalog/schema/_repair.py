"""Turn near-misses and dialects of JSON Schema into the real thing."""

import re
from math import inf
from typing import Any

from toolsift._json import Json, as_flag, camel, is_true, mapping, sequence
from toolsift.catalog.schema._walk import (
    COMBINATORS,
    DEFINITIONS,
    NESTING,
    distinct_names,
    gather,
    lookup,
    rewrite,
    types,
    walk,
    with_null,
)

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_SYNONYMS = {name: name for name in TYPES} | {
    **dict.fromkeys(("str", "text", "char"), "string"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("list", "tuple", "set", "arraylist"), "array"),
    **dict.fromkeys(("dict", "map", "hashmap"), "object"),
    "bool": "boolean",
}
_COUNTS = frozenset(
    {"minItems", "minLength", "minProperties", "minContains"}
    | {"maxItems", "maxLength", "maxProperties", "maxContains"}
)
_LISTS = ("prefixItems", *COMBINATORS)
_MAPS = ("properties", "patternProperties", "dependentSchemas", *DEFINITIONS)
# The Python types that each keyword's value may have. A later row replaces an earlier one.
_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(NESTING, (dict, bool)),
    **dict.fromkeys(
        ("description", "title", "format", "pattern", "$schema", "$id", "$anchor"), (str,)
    ),
    **dict.fromkeys(_MAPS, (dict,)),
    **dict.fromkeys(("enum", "examples", "required", *_LISTS), (list,)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), (bool,)),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", *_COUNTS),
        (int, float),
    ),
    "items": (dict, bool, list),
}
_NUMERAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")


def type_named(word: object) -> str | None:
    """The JSON type that a word such as `STRING`, `dict` or `float` stands for."""
    return _SYNONYMS.get(word.strip().lower()) if isinstance(word, str) else None


def fits(keyword: str, value: object) -> bool:
    """Whether this is a known keyword, with the kind of value that it takes."""
    return type(value) in _KINDS.get(keyword, ())


def _is_usable(keyword: str, value: Any) -> bool:
    """Whether a known keyword's value is of the right kind, and within its range."""
    kinds = _KINDS[keyword]
    if type(value) not in kinds:
        return False
    if keyword in _COUNTS:
        return bool(value >= 0 and value % 1 == 0)
    if float in kinds:  # 1e999 is valid JSON, but is read as infinity, which is not.
        floor = 0 if keyword == "multipleOf" else -inf
        return bool(floor < value < inf)
    return value != [] or keyword not in NESTING


def repair(schema: Json, notes: list[str]) -> Json:
    """The schema with every level mended: the same object if it needed nothing."""
    if _is_plainly_sound(schema):
        return schema

    # A `$ref` to one of these maps would pass for a reference to a schema.
    maps: set[int] = set()
    for node in walk(schema):
        maps.update(id(node[key]) for key in _MAPS if isinstance(node.get(key), dict))

    def change(node: Json) -> Json:
        if "$ref" in node:
            target = lookup(schema, node["$ref"])
            if not isinstance(target, dict | bool) or id(target) in maps:
                notes.append(unresolved(node.pop("$ref")))
        return mend(node, notes)

    repaired: Json = rewrite(schema, change, before=lift_required)
    is_unchanged = repaired == schema
    if _refers_outside(repaired):
        # What it refers to, under `components` for one, has not been looked at. If anything
        # needs mending, that moves to $defs.
        gathered = gather(repaired, repaired)
        mended = repair(gathered, notes)
        if mended is not gathered or not is_unchanged:
            return mended
    return schema if is_unchanged else repaired


def _refers_outside(schema: Json) -> bool:
    """Whether a `$ref` leads to a place where no keyword holds a schema."""
    nodes = list(walk(schema))
    known = {id(each) for each in (*nodes, True, False)}
    return any("$ref" in node and id(lookup(schema, node["$ref"])) not in known for node in nodes)


def _is_plainly_sound(node: object) -> bool:
    """A quick yes for the usual schema, which spares it a copy. No asks for a closer look."""
    if type(node) is not dict:
        return False
    for keyword, value in node.items():
        if keyword == "type":
            is_sound = value in TYPES
        elif keyword == "description":
            is_sound = type(value) is str
        elif keyword == "properties":
            is_sound = type(value) is dict and all(map(_is_plainly_sound, value.values()))
        elif keyword == "required":
            is_sound = type(value) is list and distinct_names(value) == value
        elif keyword == "items":
            is_sound = _is_plainly_sound(value)
        elif keyword == "additionalProperties":
            is_sound = value is False
        elif keyword in NESTING or keyword == "$ref":
            is_sound = False
        else:
            is_sound = keyword not in _KINDS or _is_usable(keyword, value)
        if not is_sound:
            return False
    return True


def unresolved(reference: object, outcome: str = "it is left open") -> str:
    """The note for a `$ref` that cannot be followed."""
    reason = "points at nothing"
    if not str(reference).startswith("#"):
        reason += " under an OpenAPI file's own folder, and other documents are never fetched"
    return f"The $ref {reference!r:.200} {reason}, so {outcome}."


def lift_required(node: Json) -> Json:
    """Move draft 3's `required: true` from each property to the object's list."""
    flagged = []
    for name, schema in mapping(node.get("properties")).items():
        if is_true(mapping(schema).get("required")):
            flagged.append(name)
    if flagged:
        node["required"] = [*sequence(node.get("required")), *flagged]
    return node


def mend(node: Json, notes: list[str]) -> Json:
    """Mend one level in place."""
    if "type" in node and node["type"] not in TYPES:
        _mend_type(node, notes)
    misfits = [key for key, value in node.items() if key in _KINDS and not _is_usable(key, value)]
    for keyword in misfits:
        _mend_keyword(node, keyword, misfits, notes)
    if "required" in node:
        node["required"] = distinct_names(node["required"])
    for keyword in [keyword for keyword in node if keyword in NESTING]:
        if keyword in _MAPS:
            node[keyword] = {
                name: _as_schema(each, name, notes) for name, each in node[keyword].items()
            }
        elif isinstance(node[keyword], list):
            node[keyword] = [_as_schema(each, keyword, notes) for each in node[keyword]]
    return node


def _as_schema(value: object, holder: str, notes: list[str]) -> object:
    if isinstance(value, dict | bool):
        return value
    notes.append(f"{holder!r:.80} has {value!r:.60} in place of a schema.")
    return _typed(value)


def _typed(word: object) -> Json:
    """The schema that a type's name, or a description, stands in for."""
    if type_named(word):
        return {"type": type_named(word)}
    if isinstance(word, str):
        return {"description": word}
    return {}


def _mend_type(node: Json, notes: list[str]) -> None:
    written = node["type"]
    # An unquoted null in a YAML list of types arrives as None.
    named = ["null" if word is None else type_named(word) for word in types(node)]
    if not named or None in named:
        del node["type"]
        if written is not None:
            notes.append(f"The type {written!r:.60} is not a JSON type, so any value is accepted.")
        return
    node["type"] = list(dict.fromkeys(named)) if isinstance(written, list) else named[0]
    # Gemini's upper case is a dialect, and no mistake.
    if str(node["type"]) != str(written).lower():
        notes.append(f"The type {written!r:.60} was read as {node['type']!r}.")


def _mend_keyword(node: Json, keyword: str, misfits: list[str], notes: list[str]) -> None:
    """Replace a keyword's unusable value by what it must have meant, or leave it out."""
    value = node.pop(keyword)
    properties = mapping(node.get("properties"))
    if keyword.startswith("exclusive") and isinstance(value, bool):
        # Before draft 6 it was a flag on the plain bound.
        bound = keyword.removeprefix("exclusive").lower()
        if value and bound not in misfits and bound in node:
            node[keyword] = node.pop(bound)
    elif _is_usable(keyword, _unquoted(value)):
        node[keyword] = _unquoted(value)
    elif keyword == "items" and type_named(value):
        node[keyword] = _typed(value)
    elif keyword == "properties" and not value:
        node[keyword] = {}
    elif keyword == "required" and isinstance(value, str) and value in properties:
        node[keyword] = [value]
    elif keyword == "required" and as_flag(value) is not None:
        pass  # `lift_required` has moved it to the object above.
    elif value is not None:
        notes.append(f"The keyword {keyword} cannot be {value!r:.60}, and is left out.")


def _unquoted(value: object) -> object:
    """The number or flag that a text spells, or None."""
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return float(value) if "." in value else int(value)
    return as_flag(value)


def from_nullable(node: Json) -> Json:
    """Translate OpenAPI 3.0's `nullable`, which Gemini has too."""
    is_nullable = is_true(node.pop("nullable", None))
    if is_nullable and ("type" in node or "anyOf" in node):
        return with_null(node)
    return node


def from_gemini(schema: Json) -> Json:
    """Translate the keywords of Gemini's Schema, in its REST or Python spelling."""

    def respell(node: Json) -> Json:
        spelled = {camel(key): value for key, value in node.items() if value is not None}
        spelled.pop("propertyOrdering", None)
        if isinstance(spelled.get("ref"), str):
            spelled["$ref"] = spelled.pop("ref").replace("#/defs/", "#/$defs/")
        if "defs" in spelled:
            spelled["$defs"] = spelled.pop("defs")
        return spelled

    translated: Json = rewrite(schema, from_nullable, before=respell)
    return translated
