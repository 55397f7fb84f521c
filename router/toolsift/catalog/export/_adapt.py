"""Reshape a schema for a provider, and map arguments between the two shapes."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.catalog._names import digest
from toolsift.catalog.export._providers import (
    Provider,
    lacks_items,
    needs_prefix_items,
    property_names,
    refused_properties,
    schema_faults,
)
from toolsift.catalog.schema._walk import allows_null, facets, gather, merged, rewrite

MAX_NAME = 64


def ascii_name(name: str, fallback: str) -> str:
    """The nearest thing to a name that every provider takes, at any length."""
    unaccented = "".join(
        char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char)
    )
    plain = "_".join(filter(None, re.split(r"[^A-Za-z0-9_-]+", unaccented))).strip("-")
    return plain if re.match(r"[A-Za-z_]", plain) else f"{fallback}_{plain}".rstrip("_")


def hashed(plain: str, name: str, digits: int = 6) -> str:
    """A plain name, with a suffix that stands for the name that it was made from."""
    return f"{plain[: MAX_NAME - digits - 1]}_{digest(name)[:digits]}"


def keeping_meaning(name: str, description: str) -> str:
    """The description, led by the name if renaming it loses words that the model needs."""
    return description if name.isascii() else f"{name}: {description}".removesuffix(": ")


def adapt(schema: Json, rules: Provider) -> tuple[Json, dict[str, str]]:
    """The schema as the provider takes it, and the new name of each renamed property."""
    if not schema_faults(schema, rules):
        return schema, {}
    root = (
        _flattened(schema, rules)
        if any(keyword in schema for keyword in rules.refused_at_root)
        else schema
    )
    renames = _renames(schema, rules)
    has_tuples = needs_prefix_items(schema, rules)
    if renames or has_tuples or root is not schema:
        root = gather(root, schema)

    def change(node: Json) -> Json:
        if has_tuples:
            node.pop("$schema", None)
            if isinstance(node.get("items"), list):
                node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
        if rules.needs_items and lacks_items(node):
            node["items"] = {}
        return _renamed(node, renames) if renames else node

    return rewrite(root, change), renames


def _flattened(schema: Json, rules: Provider) -> Json:
    """One object with the properties of all the branches. It accepts more, so the choice is put in words."""
    root = merged(schema, schema)
    branches = [
        merged(schema, each)
        for keyword in ("oneOf", "anyOf")
        for each in sequence(root.get(keyword))
    ]
    variants: dict[str, list[Any]] = {}
    for part in facets(schema, schema):
        for name, each in mapping(part.get("properties")).items():
            if each not in variants.setdefault(name, []):
                variants[name].append(each)
    properties = {
        name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in variants.items()
    }
    root["properties"] = properties | mapping(root.get("properties"))
    needs = [sequence(branch.get("required")) for branch in branches]
    shared = [name for name in needs[0] if all(name in each for each in needs)] if needs else []
    if shared:
        root["required"] = list(dict.fromkeys((*sequence(root.get("required")), *shared)))
    choices = dict.fromkeys(
        " and ".join(name for name in each if name not in shared) for each in needs
    )
    if len(choices) > 1 and all(choices):
        root["description"] = f"{root.get('description', '')} Give {', or '.join(choices)}.".strip()
    return {
        keyword: value for keyword, value in root.items() if keyword not in rules.refused_at_root
    }


def _renames(schema: Json, rules: Provider) -> dict[str, str]:
    taken = set(property_names(schema))
    renames = {}
    for name in sorted(refused_properties(schema, rules)):
        new = plain = ascii_name(name, "param")
        digits = 6
        while new in taken or len(new) > MAX_NAME or new == "param":
            new, digits = hashed(plain, name, digits), digits + 1
        taken.add(new)
        renames[name] = new
    return renames


def _renamed(node: Json, renames: dict[str, str]) -> Json:
    if "properties" in node:
        node["properties"] = {
            renames.get(name, name): {
                **each,
                "description": keeping_meaning(name, each.get("description", "")),
            }
            if isinstance(each, dict) and not name.isascii()
            else each
            for name, each in node["properties"].items()
        }
    if "required" in node:
        node["required"] = [renames.get(name, name) for name in node["required"]]
    return node


def map_arguments(
    root: Json, arguments: Any, names: Mapping[str, str], *, nulls_omit: bool = False
) -> Any:
    """A copy of arguments that follow `root`, with its properties renamed and the nulls that it forbids dropped.

    Args:
        nulls_omit: Null was the model's only way to leave a property out, so it is dropped even where allowed.
    """

    def visit(value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, dict | list):
            return value
        parts = list(
            {id(part): part for schema in schemas for part in facets(root, schema)}.values()
        )
        if isinstance(value, list):
            return [
                visit(item, [_item(part, at) for part in parts]) for at, item in enumerate(value)
            ]
        result = {}
        for key, item in value.items():
            owners = [part for part in parts if key in mapping(part.get("properties"))]
            if not owners:
                others = [
                    each
                    for part in parts
                    for each in mapping(part.get("patternProperties")).values()
                ]
                result[key] = visit(
                    item, [*others, *(part.get("additionalProperties") for part in parts)]
                )
            elif item is not None or keeps_null(key, owners):
                result[names.get(key, key)] = visit(
                    item, [owner["properties"][key] for owner in owners]
                )
        return result

    def keeps_null(key: str, owners: list[Json]) -> bool:
        required = [key in sequence(owner.get("required")) for owner in owners]
        return all(required) or any(
            allows_null(root, owner["properties"][key]) and (is_required or not nulls_omit)
            for owner, is_required in zip(owners, required, strict=True)
        )

    return visit(arguments, [root])


def _item(schema: Json, position: int) -> Any:
    leading = sequence(schema.get("prefixItems", schema.get("items")))
    return leading[position] if position < len(leading) else schema.get("items")
