"""What each provider takes, and what it refuses."""

import re
from dataclasses import dataclass
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_json, camel, mapping, sequence
from toolsift.catalog._tool import Tool
from toolsift.catalog.export._naming import PORTABLE_NAME
from toolsift.catalog.readers._definition import OWN_KEYS, body_of, schema_key
from toolsift.catalog.schema._recover import recover
from toolsift.catalog.schema._repair import TYPES
from toolsift.catalog.schema._strict import ANTHROPIC_STRICT, OPENAI_STRICT, StrictRules
from toolsift.catalog.schema._walk import COMBINATORS, types, walk


@dataclass(frozen=True, kw_only=True)
class Provider:
    """One provider's rules.

    Attributes:
        refuses_empty_choice: An enum may not hold the empty string.
        keys: All that a definition may hold, in camel case. Set where other files borrow the
            format and add to it.
    """

    id: str
    schema_key: str
    names: re.Pattern[str]
    property_names: re.Pattern[str] | None = None
    refused_at_root: tuple[str, ...] = ()
    needs_items: bool = False
    refuses_empty_choice: bool = False
    strict: StrictRules | None = None
    max_tools: int | None = None
    keys: frozenset[str] | None = None


# OpenAI and Anthropic take a name that starts with a digit. Kimi, which serves both their
# formats, does not.
_OPENAI: Json = {
    "schema_key": "parameters",
    "names": PORTABLE_NAME,
    "refused_at_root": (*COMBINATORS, "enum", "const", "not"),
    "needs_items": True,
    "strict": OPENAI_STRICT,
}
_PROVIDERS = (
    Provider(id="openai", max_tools=128, **_OPENAI),
    Provider(id="responses", **_OPENAI),
    Provider(
        id="anthropic",
        schema_key="input_schema",
        names=PORTABLE_NAME,
        property_names=re.compile(r"[A-Za-z0-9_.-]{1,64}"),
        refused_at_root=COMBINATORS,
        strict=ANTHROPIC_STRICT,
        keys=frozenset(
            {"name", "description", "inputSchema", "type", "strict", "deferLoading"}
            | {"cacheControl", "inputExamples", "allowedCallers", "eagerInputStreaming"}
        ),
    ),
    Provider(
        id="gemini",
        schema_key="parametersJsonSchema",
        names=re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"),
        refuses_empty_choice=True,
        max_tools=512,
        keys=frozenset(
            {"name", "description", "parameters", "parametersJsonSchema"}
            | {"response", "responseJsonSchema", "behavior"}
        ),
    ),
    Provider(id="mcp", schema_key="inputSchema", names=re.compile(r"[A-Za-z0-9_.-]{1,128}")),
)
PROVIDERS = tuple(provider.id for provider in _PROVIDERS)

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_GEMINI_KEYWORDS = frozenset(
    {"type", "title", "description", "format", "enum", "default", "example", "nullable", "pattern"}
    | {"anyOf", "items", "minItems", "maxItems", "minLength", "maxLength", "minimum", "maximum"}
    | {"properties", "required", "additionalProperties", "minProperties", "maxProperties"}
    | {"propertyOrdering", "ref", "defs"}
)


def provider_named(name: str) -> Provider:
    """The rules of one of PROVIDERS."""
    if name not in PROVIDERS:
        raise CatalogError(
            f"There is no provider {name!r:.60}. Use one of: {', '.join(PROVIDERS)}."
        )
    return _PROVIDERS[PROVIDERS.index(name)]


def check_tool_count(count: int, provider: str) -> None:
    """Refuse more tools than one request to the provider may hold."""
    limit = provider_named(provider).max_tools
    if limit and count > limit:
        raise CatalogError(
            f"{provider} takes {limit} tools a request, not {count:,}. Select fewer."
        )


def refusals(tool: Tool, provider: str) -> list[str]:
    """What a provider would refuse in a tool as it is written. An export mends each of these."""
    rules = provider_named(provider)
    schema = schema_of(tool)
    found = []
    if not rules.names.fullmatch(tool.name):
        found.append(f"The name {tool.name!r} does not match {rules.names.pattern}.")
    if tool.format == provider and tool.definition is not None:
        body = body_of(tool.definition)
        for key in foreign_keys(body, rules):
            found.append(f"The key {key!r} is not part of the format.")
        found += written_faults(body, rules)
    found += schema_faults(schema, rules)
    if tool.strict and rules.strict:
        found += rules.strict.faults(schema)
    return list(dict.fromkeys(found))


def schema_of(tool: Tool) -> Json:
    """A tool's parameters as sound JSON, which they may not be in a Tool built directly."""
    try:
        return recover(as_json(tool.parameters), [])
    except ValueError as error:
        raise CatalogError(
            f"The parameters of {tool.name!r} are not JSON ({error}). Use plain values."
        ) from error


def foreign_keys(body: Json, rules: Provider) -> list[str]:
    """The keys that the provider does not know, other than toolsift's own."""
    if rules.keys is None:
        return []
    return [key for key in body if camel(key) not in rules.keys and key not in OWN_KEYS]


def written_faults(body: Json, rules: Provider) -> list[str]:
    """Why a definition in the provider's own format cannot keep its schema as it came in."""
    key = schema_key(body)
    written = body.get(key or "")
    if rules.id in ("openai", "responses", "gemini") and (key is None or written == {}):
        return []
    notes: list[str] = []
    if rules.id == "gemini" and key == "parameters":
        recover(written, notes, gemini=True)
        return gemini_faults(written) or notes[:1]
    if camel(key or "") == camel(rules.schema_key) and recover(written, notes) is written:
        return []
    problem = f"Its {rules.schema_key} is not a valid JSON Schema for an object."
    return [" ".join((problem, *notes[:1]))]


def schema_faults(schema: Json, rules: Provider) -> list[str]:
    """What the provider refuses in a valid JSON Schema, strict mode aside."""
    found = []
    for keyword in rules.refused_at_root:
        if keyword in schema:
            found.append(f"The schema has {keyword} at its root.")
    if rules.needs_items and any(map(lacks_items, walk(schema))):
        found.append("An array has no items.")
    if rules.refuses_empty_choice and any(map(has_empty_choice, walk(schema))):
        found.append("An enum holds an empty string.")
    if needs_prefix_items(schema, rules):
        found.append("An array lists its items, which JSON Schema 2020-12 writes as prefixItems.")
    if rules.property_names:
        for name in refused_properties(schema, rules):
            found.append(f"The property {name!r} does not match {rules.property_names.pattern}.")
    return found


def needs_prefix_items(schema: Json, rules: Provider) -> bool:
    """Whether a tuple is written as in draft 7. Only MCP lets a schema name its own draft."""
    is_declared = rules.id == "mcp" and "$schema" in schema
    return not is_declared and any(isinstance(node.get("items"), list) for node in walk(schema))


def lacks_items(node: Any) -> bool:
    """Whether this is an array that does not say what it holds."""
    return "array" in types(node) and "items" not in node


def has_empty_choice(node: Any) -> bool:
    return "" in sequence(node.get("enum"))


def property_names(schema: Json) -> list[str]:
    """The name of every property, at any depth, once each."""
    names: Json = {}
    for node in walk(schema):
        names.update(mapping(node.get("properties")))
    return list(names)


def refused_properties(schema: Json, rules: Provider) -> list[str]:
    """The names of properties, at any depth, that the provider refuses."""
    if rules.property_names is None:
        return []
    return [name for name in property_names(schema) if not rules.property_names.fullmatch(name)]


def gemini_faults(schema: Any) -> list[str]:
    """What keeps a schema out of Gemini's `parameters`, which takes a subset of OpenAPI."""
    if not isinstance(schema, dict):
        return ["Gemini's parameters need an object for every schema."]
    node = {camel(key): value for key, value in schema.items() if value is not None}
    found = []
    for keyword in node:
        if keyword not in _GEMINI_KEYWORDS:
            found.append(f"Gemini's parameters do not take {keyword}.")
    if str(node.get("type", "string")).lower() not in TYPES:
        found.append(f"Gemini's parameters do not take the type {node['type']!r}.")
    if not all(isinstance(value, str) for value in sequence(node.get("enum"))):
        found.append("Gemini's parameters take only strings in an enum.")
    if not isinstance(node.get("required", []), list):
        found.append("Gemini's parameters take only a list for required.")
    properties = mapping(node.get("properties"))
    for name in properties:
        if not _IDENTIFIER.fullmatch(name):
            found.append(f"The property {name!r} is not an identifier.")

    inner = [*properties.values(), *sequence(node.get("anyOf"))]
    if "items" in node:
        inner.append(node["items"])
    for child in inner:
        found += gemini_faults(child)
    return found
