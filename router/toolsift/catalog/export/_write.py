"""One tool in one provider's format."""

import json
from dataclasses import dataclass

from toolsift._json import Json, mapping, sequence
from toolsift.catalog._tool import Tool
from toolsift.catalog.export._adapt import adapt, keeping_meaning, map_arguments
from toolsift.catalog.export._providers import (
    Provider,
    foreign_keys,
    gemini_faults,
    schema_of,
    written_faults,
)
from toolsift.catalog.readers._definition import OWN_KEYS, SCHEMA_KEYS, body_of, read_definition
from toolsift.catalog.schema._strict import quota_use
from toolsift.catalog.schema._walk import types, walk


@dataclass(frozen=True, kw_only=True)
class Written:
    """A definition, and what it takes to read a call to it.

    Attributes:
        text: The definition as JSON, from which each caller gets a copy of its own.
        schema: The parameters as the provider has them, but for strictness.
        nulls_omit: Strictness was added, and turned optional properties into nullable ones.
    """

    text: str
    schema: Json
    original_names: dict[str, str]
    nulls_omit: bool
    quota_use: tuple[int, int, int] | None


def write(tool: Tool, name: str, rules: Provider, strict: bool | None) -> Written:
    """Start from the definition as it came in, if that was in this format, and change only what must change."""
    original = schema_of(tool)
    loose, renames = adapt(original, rules)
    wants_strict = rules.strict is not None and bool(tool.strict if strict is None else strict)
    fitted = rules.strict.fit(loose) if rules.strict and wants_strict else None
    schema = fitted or loose

    definition = dict(tool.definition or {}) if tool.format == rules.id else {}
    read = read_definition(definition, "", tool.origin, rules.id) if definition else None
    body = _without_own_keys(body_of(definition), rules)
    if rules.id == "responses":
        body = {"type": "function", **body}
    body["name"] = name
    description = (
        tool.description if name == tool.name else keeping_meaning(tool.name, tool.description)
    )
    if description != (read.description if read else ""):
        body["description"] = description
    if read is None or read.parameters != schema or written_faults(body, rules):
        body = {key: value for key, value in body.items() if key not in SCHEMA_KEYS}
        # A plain tool is a Gemini declaration already, if its schema keeps to Gemini's subset.
        is_declaration = rules.id == "gemini" and tool.format == "plain" and _is_simple(schema)
        # OpenAI has refused a root with no properties key.
        padding: Json = (
            {"properties": {}} if rules.needs_items and "properties" not in schema else {}
        )
        body["parameters" if is_declaration else rules.schema_key] = schema | padding
    if renames and "input_examples" in body:
        body["input_examples"] = [
            map_arguments(original, each, renames) for each in sequence(body["input_examples"])
        ]
    if rules.id == "mcp" and not _states(body.get("annotations"), tool):
        body["annotations"] = dict(tool.annotations)

    if fitted:
        body["strict"] = True
    elif rules.id == "responses" and (read is None or strict is not None or read.strict):
        # Left out, it would let Responses try strict mode.
        body["strict"] = False
    elif rules.strict and body.get("strict"):
        del body["strict"]
    if rules.id == "openai":
        body = {**_without_own_keys(definition, rules), "type": "function", "function": body}
    return Written(
        text=json.dumps(body),
        schema=loose,
        original_names={new: old for old, new in renames.items()},
        nulls_omit=bool(
            rules.strict and rules.strict.all_required and fitted and fitted is not loose
        ),
        quota_use=quota_use(fitted) if fitted else None,
    )


def _states(annotations: object, tool: Tool) -> bool:
    """Whether annotations, as they were written, are the tool's own. They are not if reading had to mend them."""
    stated = {key: value for key, value in mapping(annotations).items() if value is not None}
    return isinstance(annotations, dict | None) and stated == tool.annotations


def _without_own_keys(body: Json, rules: Provider) -> Json:
    dropped = (*OWN_KEYS, *foreign_keys(body, rules))
    kept = {key: value for key, value in body.items() if key not in dropped}
    for key in ("_meta", "meta"):
        if "toolsift" in mapping(kept.get(key)):
            kept[key] = {name: value for name, value in kept[key].items() if name != "toolsift"}
            if not kept[key]:
                del kept[key]
    return kept


def _is_simple(schema: Json) -> bool:
    """Whether it surely suits Gemini's `parameters`. In doubt, `parametersJsonSchema` takes anything."""
    return not gemini_faults(schema) and all(
        "type" in node
        and "additionalProperties" not in node
        and ("array" not in types(node) or "items" in node)
        and ("object" not in types(node) or node.get("properties"))
        for node in walk(schema)
    )
