"""One tool in one provider's format."""

import json
from dataclasses import dataclass

from toolsift._json import Json, mapping, sequence
from toolsift.catalog._effects import Effect, effect_of
from toolsift.catalog._tool import Tool
from toolsift.catalog.export._adapt import adapt
from toolsift.catalog.export._arguments import map_arguments
from toolsift.catalog.export._naming import keeping_meaning
from toolsift.catalog.export._providers import (
    Provider,
    foreign_keys,
    gemini_faults,
    lacks_items,
    schema_of,
    written_faults,
)
from toolsift.catalog.readers._definition import OWN_KEYS, SCHEMA_KEYS, body_of, read_definition
from toolsift.catalog.schema._strict import Quota, quota_use
from toolsift.catalog.schema._walk import types, walk


@dataclass(frozen=True, kw_only=True)
class Written:
    """A definition, and what it takes to read a call to it.

    Attributes:
        text: The definition as JSON, from which each caller gets a copy of its own.
        schema: The parameters as the provider has them, but for strictness.
        original_names: The tool's own name for each property that was renamed.
        nulls_omit: Strictness was added, and turned optional properties into nullable ones.
    """

    text: str
    schema: Json
    original_names: dict[str, str]
    nulls_omit: bool
    quota_use: Quota | None


def write(tool: Tool, name: str, rules: Provider, strict: bool | None) -> Written:
    """A tool that came in this format keeps its definition, but for what has to change."""
    original = schema_of(tool)
    loose, renames = adapt(original, rules)
    wants_strict = tool.strict if strict is None else strict
    fitted = None
    if rules.strict and wants_strict:
        fitted = rules.strict.fit(loose)
    schema = fitted or loose

    # The tool may have been edited since it was read, so it is compared with a fresh reading.
    definition: Json = {}
    as_read = None
    if tool.format == rules.id and tool.definition:
        definition = dict(tool.definition)
        as_read = read_definition(definition, "", tool.origin, rules.id)

    body = _without_own_keys(body_of(definition), rules)
    if rules.id == "responses":
        body = {"type": "function", **body}
    _set_name_and_description(body, tool, name, as_read)
    if as_read is None or as_read.parameters != schema or written_faults(body, rules):
        _set_schema(body, tool, schema, rules)
    if renames and "input_examples" in body:
        examples = sequence(body["input_examples"])
        body["input_examples"] = [map_arguments(original, each, renames) for each in examples]
    if rules.id == "mcp" and not _states(body.get("annotations"), tool):
        body["annotations"] = _annotations(tool)

    if fitted:
        body["strict"] = True
    elif rules.id == "responses" and (as_read is None or strict is not None or as_read.strict):
        # Left out, it would let Responses try strict mode.
        body["strict"] = False
    elif rules.strict and body.get("strict"):
        del body["strict"]
    if rules.id == "openai":
        body = {**_without_own_keys(definition, rules), "type": "function", "function": body}

    was_made_strict = fitted is not None and fitted is not loose
    return Written(
        text=json.dumps(body),
        schema=loose,
        original_names={new: old for old, new in renames.items()},
        nulls_omit=was_made_strict and rules.strict is not None and rules.strict.all_required,
        quota_use=quota_use(fitted) if fitted else None,
    )


def _set_name_and_description(body: Json, tool: Tool, name: str, as_read: Tool | None) -> None:
    body["name"] = name
    description = tool.description
    if name != tool.name:
        description = keeping_meaning(tool.name, description)
    stated = as_read.description if as_read else ""
    if description != stated:
        body["description"] = description


def _set_schema(body: Json, tool: Tool, schema: Json, rules: Provider) -> None:
    for key in SCHEMA_KEYS:
        body.pop(key, None)
    if rules.needs_items and "properties" not in schema:
        # OpenAI has refused a root with no properties key.
        schema = {**schema, "properties": {}}
    if rules.id == "gemini" and tool.format == "plain" and _suits_gemini(schema):
        # A plain tool is a Gemini declaration already, if its schema keeps to Gemini's subset.
        body["parameters"] = schema
    else:
        body[rules.schema_key] = schema


def _annotations(tool: Tool) -> Json:
    annotations = dict(tool.annotations)
    # An operation has this hint for being a GET, and a host would run it unasked on that word.
    if tool.format == "openapi" and effect_of(tool) is not Effect.READS:
        annotations.pop("readOnlyHint", None)
    return annotations


def _states(annotations: object, tool: Tool) -> bool:
    """Whether annotations, as written, are the tool's own. They are not if reading mended them."""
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


def _suits_gemini(schema: Json) -> bool:
    """Whether it surely suits `parameters`. In doubt, `parametersJsonSchema` takes anything."""
    for node in walk(schema):
        if "type" not in node or "additionalProperties" in node or lacks_items(node):
            return False
        if "object" in types(node) and not node.get("properties"):
            return False
    return not gemini_faults(schema)
