"""Reshape a schema for a provider."""

import json
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.catalog.export._naming import MAX_NAME, ascii_name, hashed, keeping_meaning
from toolsift.catalog.export._providers import (
    Provider,
    has_empty_choice,
    lacks_items,
    needs_prefix_items,
    property_names,
    refused_properties,
    schema_faults,
)
from toolsift.catalog.schema._strict import move_to_description
from toolsift.catalog.schema._walk import distinct_names, facets, gather, merged, rewrite


def adapt(schema: Json, rules: Provider) -> tuple[Json, dict[str, str]]:
    """The schema as the provider takes it, and the new name of each renamed property."""
    if not schema_faults(schema, rules):
        return schema, {}
    root = schema
    if any(keyword in schema for keyword in rules.refused_at_root):
        root = _flattened(schema, rules)
    renames = _renames(schema, rules)
    has_tuples = needs_prefix_items(schema, rules)
    if renames or has_tuples or root is not schema:
        root = gather(root, schema)

    def change(node: Json) -> Json:
        if has_tuples:
            node.pop("$schema", None)
            if isinstance(node.get("items"), list):
                node["prefixItems"] = node["items"]
                node["items"] = node.pop("additionalItems", {})
        if rules.needs_items and lacks_items(node):
            node["items"] = {}
        if rules.refuses_empty_choice and has_empty_choice(node):
            # Dropping only the empty string would take a valid value from the model.
            if all(isinstance(value, str) for value in node["enum"]):
                node.setdefault("type", "string")
            move_to_description(node, ["enum"])
        return _renamed(node, renames) if renames else node

    return rewrite(root, change), renames


def _flattened(schema: Json, rules: Provider) -> Json:
    """One object with the properties of all the branches.

    It accepts more than they do, so the choice between them is put in words.
    """
    root = merged(schema, schema)
    root["properties"] = _properties_of_branches(schema) | mapping(root.get("properties"))

    branches = (*sequence(root.get("oneOf")), *sequence(root.get("anyOf")))
    needs = [sequence(merged(schema, branch).get("required")) for branch in branches]
    shared = set(needs[0]).intersection(*needs) if needs else set()
    if shared:
        in_order = [name for name in needs[0] if name in shared]
        root["required"] = distinct_names(sequence(root.get("required")) + in_order)
    choices: dict[str, None] = {}
    for names in needs:
        choices[" and ".join(name for name in names if name not in shared)] = None
    if len(choices) > 1 and all(choices):
        root["description"] = f"{root.get('description', '')} Give {', or '.join(choices)}.".strip()

    for keyword in rules.refused_at_root:
        root.pop(keyword, None)
    return root


def _properties_of_branches(schema: Json) -> Json:
    # By their JSON, as comparing each variant with all the others takes quadratic time.
    variants: dict[str, dict[str, Any]] = {}
    for part in facets(schema, schema):
        for name, variant in mapping(part.get("properties")).items():
            variants.setdefault(name, {}).setdefault(json.dumps(variant, sort_keys=True), variant)
    properties = {}
    for name, by_json in variants.items():
        distinct = list(by_json.values())
        properties[name] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    return properties


def _renames(schema: Json, rules: Provider) -> dict[str, str]:
    taken = set(property_names(schema))
    renames = {}
    for name in sorted(refused_properties(schema, rules)):
        plain = ascii_name(name, "param")
        new_name = plain
        digits = 6
        # "param" is what is left of a name with no Latin letter.
        while new_name in taken or len(new_name) > MAX_NAME or new_name == "param":
            new_name = hashed(plain, name, digits)
            digits += 1
        taken.add(new_name)
        renames[name] = new_name
    return renames


def _renamed(node: Json, renames: dict[str, str]) -> Json:
    if "properties" in node:
        properties = {}
        for name, schema in node["properties"].items():
            if isinstance(schema, dict) and not name.isascii():
                description = keeping_meaning(name, schema.get("description", ""))
                schema = {**schema, "description": description}
            properties[renames.get(name, name)] = schema
        node["properties"] = properties
    if "required" in node:
        node["required"] = [renames.get(name, name) for name in node["required"]]
    return node
