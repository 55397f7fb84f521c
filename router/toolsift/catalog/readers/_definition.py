"""One tool's JSON, in any provider's format."""

from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_flag, camel, mapping
from toolsift.catalog._tool import Tool
from toolsift.catalog.schema._recover import recover

OWN_KEYS = ("tags", "examples", "requires")
# Each key that may hold a tool's parameters, and the format that it points to.
SCHEMA_KEYS = {
    "inputSchema": "mcp",
    "input_schema": "anthropic",
    "parametersJsonSchema": "gemini",
    "parameters_json_schema": "gemini",
    "parameters": "plain",
    "arguments": "docker",
}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_READ_KEYS = frozenset(
    {"name", "title", "description", "type", "strict", "annotations", "_meta"}
    | {*OWN_KEYS, *SCHEMA_KEYS}
)
_HOLDS_OWN_FIELDS = frozenset((*OWN_KEYS, "_meta", "meta"))


def body_of(definition: Any) -> Json:
    """The object that holds the name. Chat and Bedrock nest it."""
    nested = definition.get("function") or definition.get("toolSpec")
    body: Json = nested if isinstance(nested, dict) else definition
    return body


def schema_key(body: Json) -> str | None:
    """The key that holds a tool's parameters."""
    for key in SCHEMA_KEYS:
        if key in body and body[key] is not None:
            return key
    return None


def unread_keys(body: Json) -> list[str]:
    """The keys that mean nothing to toolsift."""
    return [key for key, value in body.items() if value and key not in _READ_KEYS]


def read_definition(definition: Json, source: str, where: str, format: str = "") -> Tool:
    """Read one tool. `format` is given where the enclosing document settles it."""
    body = body_of(definition)
    name = body.get("name")
    if name is None:
        raise _nameless(body, where)
    strict = body.get("strict")
    if strict is not None and not isinstance(strict, bool):
        raise CatalogError(
            f"{where}: the strict flag of {name!r} must be true or false, not {strict!r:.60}."
        )

    notes: list[str] = []
    key = schema_key(body)
    format = format or _format(definition, body, key)
    parameters = _parameters(body, key, format, notes, where)
    annotations = {}
    if body.get("annotations"):
        annotations = _annotations(body["annotations"], notes)
    own = _own_fields_of_tool(definition, body, notes)
    description = body.get("description")
    return Tool(
        name=name,
        original_name=name,
        description="" if description is None else description,
        parameters=parameters,
        source=source,
        annotations=annotations,
        strict=strict,
        format=format,
        definition=definition,
        origin=where,
        notes=tuple(dict.fromkeys(notes)) if notes else (),
        **own,
    )


def own_fields(holders: tuple[Json, ...], notes: list[str], prefix: str = "") -> Json:
    """The tags, examples and requirements in these objects. `prefix` leads the last two's keys."""
    keys = {"tags": "tags", "examples": f"{prefix}examples", "requires": f"{prefix}requires"}
    fields: Json = {}
    for holder in holders:
        for field, key in keys.items():
            value = holder.get(key)
            if isinstance(value, list):
                fields.setdefault(field, []).extend(value)
            elif value is not None:
                fields.setdefault(field, []).append(value)

    # Others use the same key for sample arguments.
    examples = fields.get("examples", [])
    requests = [example for example in examples if isinstance(example, str)]
    if len(requests) < len(examples):
        notes.append(
            "Examples that are not text are left out: an example is a request, as a user would "
            "word it."
        )
        fields["examples"] = requests
    return fields


def _own_fields_of_tool(definition: Json, body: Json, notes: list[str]) -> Json:
    if _HOLDS_OWN_FIELDS.isdisjoint(body) and _HOLDS_OWN_FIELDS.isdisjoint(definition):
        return {}
    meta = mapping(body.get("_meta") or body.get("meta"))
    holders: tuple[Json, ...] = (body, mapping(meta.get("toolsift")))
    if body is not definition:
        holders = (definition, *holders)
    return own_fields(holders, notes)


def _nameless(body: Json, where: str) -> CatalogError:
    found = "It is empty"
    if body:
        found = f"It has the keys {', '.join(map(repr, list(body)[:8]))}"
    return CatalogError(
        f"{where}: this has no name, so it is not a tool, nor is it a document in a format that "
        f"toolsift reads. {found}. Add a 'name', or leave it out."
    )


def _parameters(body: Json, key: str | None, format: str, notes: list[str], where: str) -> Json:
    if key is None:
        unread = ", ".join(unread_keys(body))
        note = "It has no schema, so an open object is used."
        if unread:
            notes.append(f"{note} These keys were not read: {unread}.")
        elif format == "plain":
            # The providers that let parameters be left out define that as taking none.
            notes.append(note)
        return recover(None, notes)

    published = body[key]
    if published is False:
        raise CatalogError(
            f"{where}: the {key} of {body['name']!r} is false, which no call satisfies. "
            "Give an object schema."
        )
    if format == "bedrock":
        published = mapping(published).get("json", published)
    return recover(published, notes, gemini=format == "gemini" and key == "parameters")


def _annotations(written: object, notes: list[str]) -> Json:
    """MCP's annotations, with each hint as true or false: the text "false" would pass for true."""
    if not isinstance(written, dict):
        notes.append(f"The annotations must be an object, not {written!r:.60}, and are left out.")
        return {}
    found = {}
    for key, value in written.items():
        if value is None:
            continue
        if camel(key) not in _HINTS:
            found[key] = value
        elif as_flag(value) is not None:
            found[camel(key)] = as_flag(value)
        else:
            notes.append(
                f"The annotation {key} must be true or false, not {value!r:.60}, and is left out."
            )
    return found


def _format(definition: Json, body: Json, key: str | None) -> str:
    if body is not definition:
        return "bedrock" if "toolSpec" in definition else "openai"
    if definition.get("type") == "function":
        return "responses"
    if key is None:
        return "plain"
    schema = mapping(body[key])
    if key == "parameters" and schema.get("type") == "OBJECT":
        return "gemini"
    if key == "inputSchema" and _is_bedrock_schema(schema):
        return "bedrock"
    return SCHEMA_KEYS[key]


def _is_bedrock_schema(schema: Json) -> bool:
    """Tell Bedrock's `{"json": schema}` from a bare map with one property called `json`."""
    if len(schema) != 1 or "json" not in schema:
        return False
    inner = schema["json"]
    if isinstance(inner, str):
        return inner.lstrip().startswith("{")
    return inner == {} or mapping(inner).get("type") == "object" or "properties" in mapping(inner)
