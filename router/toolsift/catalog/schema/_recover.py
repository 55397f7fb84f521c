"""Make an object schema of whatever a tool publishes as its parameters."""

import re
from typing import Any

from toolsift._json import Json, is_true, parse_json, sequence
from toolsift.catalog.schema._repair import fits, from_gemini, repair, type_named
from toolsift.catalog.schema._walk import COMBINATORS, merged, types

_EXAMPLE_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_CHOICES = re.compile(r"[\w.-]+(\|[\w.-]+)+")


def recover(published: object, notes: list[str], *, gemini: bool = False) -> Json:
    """A JSON Schema for an object: `published` itself if it is one. Adds a note for anything else."""
    if isinstance(published, str):
        try:
            parsed = parse_json(published)
        except ValueError:
            return _open(f"is a string that is not JSON ({published!r:.80})", notes)
        notes.append("The schema was stored as a JSON string, and was parsed.")
        return recover(parsed, notes, gemini=gemini)
    if published is None or published in ({}, []):
        return {"type": "object", "properties": {}}
    if isinstance(published, list):
        if not all(
            isinstance(each, dict) and isinstance(each.get("name"), str) for each in published
        ):
            return _open("is a list, but not one of named arguments", notes)
        published = _from_arguments(published, notes)
    if not isinstance(published, dict):
        return _open(f"is {published!r:.60}, which describes no parameters", notes)
    if not _is_schema(published):
        published = _from_map(published, notes)
    schema = repair(from_gemini(published) if gemini else published, notes)
    if schema.get("type") == "object":
        return schema
    if "$ref" in schema:
        schema = merged(schema, schema)
    if "type" in schema and "object" not in types(schema):
        return _open(f"describes the type {schema['type']!r}, where arguments are an object", notes)
    return {**schema, "type": "object"}


def _open(problem: str, notes: list[str]) -> Json:
    notes.append(f"The schema {problem}, so an open object is used.")
    return {"type": "object", "properties": {}, "additionalProperties": True}


def _is_schema(value: Json) -> bool:
    """Tell a schema from a map of parameters, some of which may be called `type`, `title` or `properties`."""
    if value.get("type") == "object" or any(type_named(word) == "object" for word in types(value)):
        return True
    if any(type_named(word) for word in types(value)):
        return len(value) == 1 or any(
            fits(key, each) and not type_named(each) for key, each in value.items()
        )
    if isinstance(value.get("$schema") or value.get("$ref"), str):
        return True
    properties = value.get("properties")
    if isinstance(properties, dict) and all(
        isinstance(each, dict | bool) for each in properties.values()
    ):
        return True
    if any(isinstance(each, dict) for key in COMBINATORS for each in sequence(value.get(key))):
        return True
    return all(
        key in ("required", "additionalProperties") and fits(key, each)
        for key, each in value.items()
    )


def _from_arguments(arguments: list[Json], notes: list[str]) -> Json:
    """Docker's registry lists arguments, each of them required unless it is marked optional."""
    properties: Json = {}
    required = []
    for argument in arguments:
        name = argument["name"]
        if name in properties:
            notes.append(f"The argument {name!r:.80} is listed twice. The first is used.")
            continue
        schema = {
            "description" if key == "desc" else key: value
            for key, value in argument.items()
            if key not in ("name", "optional")
            and value != ""
            and (key != "required" or isinstance(value, list))
        }
        properties[name] = schema
        if not is_true(argument.get("optional")) and is_true(argument.get("required", True)):
            required.append(name)
    return {
        "type": "object",
        "properties": properties,
        **({"required": required} if required else {}),
    }


def _from_map(values: Json, notes: list[str]) -> Json:
    schema = _object_like(values)
    if all(each is values[name] for name, each in schema["properties"].items()):
        notes.append("The schema was a bare map of properties, and was wrapped in an object.")
    else:
        notes.append(
            "The schema was a map of example values or type names. Parameters were recovered from it."
        )
    return schema


def _object_like(values: Json) -> Json:
    listed = values.get("required")
    if isinstance(listed, list) and all(
        isinstance(name, str) and name in values for name in listed
    ):
        values = {name: value for name, value in values.items() if name != "required"}
    else:
        # Only where some type names end in "?" is it clear that the others are required.
        optional = {
            name
            for name, value in values.items()
            if isinstance(value, str) and type_named(value[:-1])
        }
        optional = {name for name in optional if values[name].endswith("?")}
        listed = [name for name in values if name not in optional] if optional else []
    properties = {name: _schema_like(value) for name, value in values.items()}
    return {"type": "object", "properties": properties, **({"required": listed} if listed else {})}


def _schema_like(value: Any) -> Json:
    if isinstance(value, dict):
        is_schema = any(type_named(word) for word in types(value)) or "$ref" in value
        if (
            is_schema
            or not value
            or any(fits(key, value.get(key)) for key in ("description", "enum", *COMBINATORS))
        ):
            return value
        return _object_like(value)
    if isinstance(value, list):
        return {"type": "array", "items": _schema_like(value[0]) if value else {}}
    if value is None:
        return {}
    if isinstance(value, str):
        word = value.removesuffix("?")
        if all(named := [type_named(each) for each in word.split("|")]):
            return {"type": named[0] if len(named) == 1 else named}
        if _CHOICES.fullmatch(word):
            return {"type": "string", "enum": word.split("|")}
        if " " in value:
            return {"description": value}
    return {
        "type": _EXAMPLE_TYPES[type(value)],
        **({} if value in ("", "...") else {"examples": [value]}),
    }
