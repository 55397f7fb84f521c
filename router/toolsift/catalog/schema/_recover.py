"""Make an object schema of whatever a tool publishes as its parameters."""

import re
from typing import Any

from toolsift._json import Json, is_true, mapping, parse_json, sequence
from toolsift.catalog.schema._repair import fits, from_gemini, repair, type_named
from toolsift.catalog.schema._walk import COMBINATORS, merged, types

_EXAMPLE_TYPES = {bool: "boolean", int: "number", float: "number"}
_CHOICES = re.compile(r"[\w.-]+(\|[\w.-]+)+")


def recover(published: object, notes: list[str], *, gemini: bool = False) -> Json:
    """A JSON Schema for an object: `published` itself if it is one. Anything else adds a note."""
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
        if not all(isinstance(mapping(each).get("name"), str) for each in published):
            return _open("is a list, but not one of named arguments", notes)
        published = _from_arguments(published, notes)
    if not isinstance(published, dict):
        return _open(f"is {published!r:.60}, which describes no parameters", notes)
    if not _is_schema(published):
        published = _from_map(published, notes)
    if gemini:
        published = from_gemini(published)
    schema = repair(published, notes)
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
    """Tell a schema from a map of parameters, which may be called `type` or `properties`."""
    if value.get("type") == "object":
        return True
    named_types = [type_named(word) for word in types(value)]
    if "object" in named_types:
        return True
    if any(named_types):
        # {"type": "string", "id": "int"} is a map. {"type": "string", "minLength": 1} is not.
        others = [each for key, each in value.items() if fits(key, each) and not type_named(each)]
        return len(value) == 1 or bool(others)
    if isinstance(value.get("$schema") or value.get("$ref"), str):
        return True
    if _holds_schemas(value):
        return True
    closing_keywords = ("required", "additionalProperties")
    return all(key in closing_keywords and fits(key, each) for key, each in value.items())


def _holds_schemas(value: Json) -> bool:
    for keyword in COMBINATORS:
        if any(isinstance(branch, dict) for branch in sequence(value.get(keyword))):
            return True
    properties = value.get("properties")
    if not isinstance(properties, dict):
        return False
    return all(isinstance(schema, dict | bool) for schema in properties.values())


def _object(properties: Json, required: list[str]) -> Json:
    schema = {"type": "object", "properties": properties}
    return {**schema, "required": required} if required else schema


def _from_arguments(arguments: list[Json], notes: list[str]) -> Json:
    """Docker's registry lists arguments, each of them required unless it is marked optional."""
    properties: Json = {}
    required = []
    for argument in arguments:
        name = argument["name"]
        if name in properties:
            notes.append(f"The argument {name!r:.80} is listed twice. The first is used.")
            continue
        properties[name] = _argument_schema(argument)
        if not is_true(argument.get("optional")) and is_true(argument.get("required", True)):
            required.append(name)
    return _object(properties, required)


def _argument_schema(argument: Json) -> Json:
    schema = {}
    for key, value in argument.items():
        is_flag = key == "optional" or (key == "required" and not isinstance(value, list))
        if key == "name" or is_flag or value == "":
            continue
        schema["description" if key == "desc" else key] = value
    return schema


def _from_map(values: Json, notes: list[str]) -> Json:
    schema = _object_like(values)
    if all(each is values[name] for name, each in schema["properties"].items()):
        notes.append("The schema was a bare map of properties, and was wrapped in an object.")
    else:
        notes.append(
            "The schema was a map of example values or type names. "
            "Parameters were recovered from it."
        )
    return schema


def _object_like(values: Json) -> Json:
    required = values.get("required")
    if isinstance(required, list) and all(_is_key(name, values) for name in required):
        values = {name: value for name, value in values.items() if name != "required"}
    elif any(map(_is_optional_type, values.values())):
        # Only where some type names end in "?" is it clear that the others are required.
        required = [name for name, value in values.items() if not _is_optional_type(value)]
    else:
        required = []
    properties = {name: _schema_like(value) for name, value in values.items()}
    return _object(properties, required)


def _is_key(name: object, values: Json) -> bool:
    return isinstance(name, str) and name in values


def _is_optional_type(value: object) -> bool:
    return isinstance(value, str) and value.endswith("?") and bool(type_named(value[:-1]))


def _schema_like(value: Any) -> Json:
    """The schema that a value in a map stands for: itself, a type's name or an example."""
    if value is None:
        return {}
    if isinstance(value, dict):
        return value if _is_property_schema(value) else _object_like(value)
    if isinstance(value, list):
        return {"type": "array", "items": _schema_like(value[0]) if value else {}}
    if isinstance(value, str):
        return _schema_of_text(value)
    return {"type": _EXAMPLE_TYPES[type(value)], "examples": [value]}


def _is_property_schema(value: Json) -> bool:
    if not value or "$ref" in value or any(map(type_named, types(value))):
        return True
    return any(fits(key, value.get(key)) for key in ("description", "enum", *COMBINATORS))


def _schema_of_text(text: str) -> Json:
    words = text.removesuffix("?")
    named_types = [type_named(word) for word in words.split("|")]
    if all(named_types):
        return {"type": named_types[0] if len(named_types) == 1 else named_types}
    if _CHOICES.fullmatch(words):
        return {"type": "string", "enum": words.split("|")}
    if " " in text:
        return {"description": text}
    if text in ("", "..."):
        return {"type": "string"}
    return {"type": "string", "examples": [text]}
