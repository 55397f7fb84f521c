"""One tool's JSON, in any provider's format."""

from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_flag, camel, mapping
from toolsift.catalog._tool import Tool
from toolsift.catalog.schema._recover import recover

OWN_KEYS = ("tags", "examples", "requires")
SCHEMA_KEYS = {
    "inputSchema": "mcp",
    "input_schema": "anthropic",
    "parametersJsonSchema": "gemini",
    "parameters_json_schema": "gemini",
    "parameters": "plain",
    "arguments": "docker",
}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_COMMON_KEYS = frozenset(
    ("name", "title", "description", "type", "strict", "annotations", "_meta", *OWN_KEYS)
)


def body_of(definition: Any) -> Json:
    """The object that holds the name: Chat nests it."""
    return mapping(definition.get("function")) or definition


def schema_key(body: Json) -> str | None:
    """The key that holds a tool's parameters."""
    for key in SCHEMA_KEYS:
        if key in body and body[key] is not None:
            return key
    return None


def unread_keys(body: Json) -> list[str]:
    """The keys that mean nothing to toolsift."""
    return [
        key
        for key, value in body.items()
        if key not in _COMMON_KEYS and key not in SCHEMA_KEYS and value
    ]


def read_definition(definition: Json, source: str, where: str, format: str = "") -> Tool:
    """Read one tool. `format` is given where the enclosing document settles it."""
    body = body_of(definition)
    name = body.get("name")
    if name is None:
        found = f"It has the keys {', '.join(map(repr, list(body)[:8]))}" if body else "It is empty"
        raise CatalogError(
            f"{where}: this has no name. {found}. Add a 'name', or remove it if it is not a tool."
        )
    key = schema_key(body)
    published = body.get(key or "")
    if published is False:
        raise CatalogError(
            f"{where}: the {key} of {name!r} is false, which no call satisfies. Give an object schema."
        )
    format = format or _format(definition, key)
    notes = []
    # The providers that let parameters be left out define that as taking none.
    if key is None and (format == "plain" or unread_keys(body)):
        unread = (
            f" These keys were not read: {', '.join(unread_keys(body))}."
            if unread_keys(body)
            else ""
        )
        notes.append(f"It has no schema, so an open object is used.{unread}")
    parameters = recover(published, notes, gemini=format == "gemini" and key == "parameters")
    strict = body.get("strict")
    if not isinstance(strict, bool | None):
        raise CatalogError(
            f"{where}: the strict flag of {name!r} must be true or false, not {strict!r:.60}."
        )
    own = mapping(mapping(body.get("_meta") or body.get("meta")).get("toolsift"))
    holders = (body, own) if body is definition else (definition, body, own)
    return Tool(
        name=name,
        description="" if body.get("description") is None else body["description"],
        parameters=parameters,
        source=source,
        annotations=_annotations(body["annotations"], notes) if body.get("annotations") else {},
        strict=strict,
        format=format,
        definition=definition,
        origin=where,
        **own_fields(holders, notes),
        notes=tuple(dict.fromkeys(notes)),
    )


def own_fields(holders: tuple[Json, ...], notes: list[str], prefix: str = "") -> Json:
    """The tags, examples and requirements written in these objects."""
    fields: Json = {}
    for holder in filter(None, holders):
        for key in OWN_KEYS:
            if (value := holder.get(key if key == "tags" else prefix + key)) is not None:
                fields.setdefault(key, []).extend(value if isinstance(value, list) else [value])
    # Others use the same key for sample arguments.
    if "examples" in fields and not all(isinstance(example, str) for example in fields["examples"]):
        notes.append(
            "Examples that are not text are left out: an example is a request, as a user would word it."
        )
        fields["examples"] = [example for example in fields["examples"] if isinstance(example, str)]
    return fields


def _annotations(written: object, notes: list[str]) -> Json:
    """MCP's annotations, with each hint as true or false: the text "false" would pass for true."""
    if not isinstance(written, dict):
        notes.append(f"The annotations must be an object, not {written!r:.60}, and are left out.")
    found = {}
    for key, value in mapping(written).items():
        if camel(key) not in _HINTS:
            found[key] = value
        elif (flag := as_flag(value)) is not None:
            found[camel(key)] = flag
        elif value is not None:
            notes.append(
                f"The annotation {key} must be true or false, not {value!r:.60}, and is left out."
            )
    return {key: value for key, value in found.items() if value is not None}


def _format(definition: Json, key: str | None) -> str:
    if body_of(definition) is not definition:
        return "openai"
    if definition.get("type") == "function":
        return "responses"
    if key == "parameters" and mapping(definition[key]).get("type") == "OBJECT":
        return "gemini"
    return SCHEMA_KEYS[key] if key else "plain"
