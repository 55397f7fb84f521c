"""Definitions for a model to read in the conversation, where they are billed again on every later request."""

import json
from collections.abc import Container
from typing import Any

from toolsift._json import Json, sequence


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def outline(schema: Any) -> str:
    """A JSON Schema in a notation like TypeScript's. What that cannot say follows as JSON, so nothing is lost."""
    if not isinstance(schema, dict):
        return compact(schema)
    rest = dict(schema)
    kind, properties, required = (
        rest.get("type"),
        rest.get("properties"),
        sequence(rest.get("required")),
    )
    if sequence(rest.get("enum")):
        shape, said = "|".join(map(compact, rest["enum"])), ["type", "enum"]
    elif kind == "object" and isinstance(properties, dict):
        fields = (
            f"{name if name.isidentifier() else compact(name)}{'' if name in required else '?'}: {outline(each)}"
            for name, each in properties.items()
        )
        shape, said = f"{{{', '.join(fields)}}}", ["type", "properties"]
        said += ["required"] if all(name in list(properties) for name in required) else []
    elif kind == "array" and isinstance(rest.get("items"), dict):
        shape, said = f"[{outline(rest['items'])}]", ["type", "items"]
    else:
        shape, said = (kind, ["type"]) if isinstance(kind, str) else ("", [])
    about = f"({description})" if (description := rest.pop("description", "")) else ""
    rest = {key: value for key, value in rest.items() if key not in said}
    return " ".join(filter(None, (shape, compact(rest) if rest or not shape else "", about)))


def search_result(described: list[Json], held: Container[str], note: str = "") -> str:
    """A tool whose definition the model already has is only named."""
    tools = [
        {"name": each["name"], "see": "above"}
        if each["name"] in held
        else each | {"parameters": outline(each["parameters"])}
        for each in described
    ]
    if note:
        return compact({"tools": tools, "note": note})
    return compact({"tools": tools})


def note(described: list[Json], call_name: str) -> str:
    """What follows the user's text. A description is someone else's, so it can end neither its line nor the note."""
    lines = (
        f"{each['name']}({outline(each['parameters'])}): {each['description']}"
        for each in described
    )
    body = "\n".join(" ".join(line.splitlines()).replace("</", "<\\/") for line in lines)
    return f"\n\n<more_tools>For {call_name}:\n{body}\n</more_tools>"
