"""Short definitions for a model to read in the conversation, where every request pays for them."""

import json
from collections.abc import Container
from typing import Any

from toolsift._json import Json, sequence


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def outline(schema: Any) -> str:
    """A JSON Schema in a notation like TypeScript's. What that cannot say follows as JSON."""
    if not isinstance(schema, dict):
        return compact(schema)
    shape, keys_said = _shape(schema)
    rest = {key: value for key, value in schema.items() if key not in (*keys_said, "description")}
    parts = []
    if shape:
        parts.append(shape)
    if rest or not shape:
        parts.append(compact(rest))
    if schema.get("description"):
        parts.append(f"({schema['description']})")
    return " ".join(parts)


def _shape(schema: Json) -> tuple[str, list[str]]:
    """The schema's type in the notation, and the keywords that this accounts for."""
    kind = schema.get("type")
    if sequence(schema.get("enum")):
        return "|".join(map(compact, schema["enum"])), ["type", "enum"]
    if kind == "object" and isinstance(schema.get("properties"), dict):
        return _object_shape(schema["properties"], sequence(schema.get("required")))
    if kind == "array" and isinstance(schema.get("items"), dict):
        return f"[{outline(schema['items'])}]", ["type", "items"]
    if isinstance(kind, str):
        return kind, ["type"]
    return "", []


def _object_shape(properties: Json, required: list[Any]) -> tuple[str, list[str]]:
    fields = []
    for name, schema in properties.items():
        label = name if name.isidentifier() else compact(name)
        if name not in required:
            label += "?"
        fields.append(f"{label}: {outline(schema)}")
    keys_said = ["type", "properties"]
    # A list, since a malformed `required` may hold what cannot be hashed.
    names = list(properties)
    if all(name in names for name in required):
        keys_said.append("required")
    return "{" + ", ".join(fields) + "}", keys_said


def search_result(described: list[Json], held: Container[str], note: str = "") -> str:
    """A tool whose definition the model already has is only named."""
    tools = []
    for tool in described:
        if tool["name"] in held:
            tools.append({"name": tool["name"], "see": "above"})
        else:
            tools.append({**tool, "parameters": outline(tool["parameters"])})
    if note:
        return compact({"tools": tools, "note": note})
    return compact({"tools": tools})


def note(described: list[Json], call_name: str) -> str:
    """The definitions that follow a user's text or a result."""
    lines = []
    for tool in described:
        line = f"{tool['name']}({outline(tool['parameters'])}): {tool['description']}"
        # A description is someone else's text, so it may end neither its line nor the note.
        lines.append(" ".join(line.splitlines()).replace("</", "<\\/"))
    body = "\n".join(lines)
    return f"\n\n<more_tools>For {call_name}:\n{body}\n</more_tools>"
