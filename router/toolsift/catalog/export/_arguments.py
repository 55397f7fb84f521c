"""Map a call's arguments between a tool's own schema and a provider's form of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.catalog.schema._walk import allows_null, facets


def map_arguments(
    root: Json, arguments: Any, names: Mapping[str, str], *, nulls_omit: bool = False
) -> Any:
    """A copy of arguments that follow `root`, renamed, and without the nulls that it forbids.

    Args:
        nulls_omit: Null was the model's only way to leave a property out, so it is dropped even
            where it is allowed.
    """
    return _Mapper(root, names, nulls_omit).mapped(arguments, [root])


@dataclass(frozen=True)
class _Mapper:
    root: Json
    names: Mapping[str, str]
    nulls_omit: bool

    def mapped(self, value: Any, schemas: list[Any]) -> Any:
        """A copy of one value, which any of these schemas may describe."""
        if not isinstance(value, dict | list):
            return value
        parts: dict[int, Json] = {}
        for schema in schemas:
            parts.update((id(part), part) for part in facets(self.root, schema))
        if isinstance(value, dict):
            return self._object(value, list(parts.values()))
        items = []
        for position, item in enumerate(value):
            item_schemas = [_item_schema(part, position) for part in parts.values()]
            items.append(self.mapped(item, item_schemas))
        return items

    def _object(self, value: Json, parts: list[Json]) -> Json:
        result = {}
        for key, item in value.items():
            owners = [part for part in parts if key in mapping(part.get("properties"))]
            if not owners:
                # The keys of a map are data, and are never renamed.
                result[key] = self.mapped(item, _schemas_of_other_keys(parts))
            elif item is not None or self._keeps_null(key, owners):
                schemas = [owner["properties"][key] for owner in owners]
                result[self.names.get(key, key)] = self.mapped(item, schemas)
        return result

    def _keeps_null(self, key: str, owners: list[Json]) -> bool:
        required_by_all = True
        for owner in owners:
            is_required = key in sequence(owner.get("required"))
            is_meant = is_required or not self.nulls_omit
            if is_meant and allows_null(self.root, owner["properties"][key]):
                return True
            required_by_all = required_by_all and is_required
        # A null that cannot stand for "left out" stays, for validation to report.
        return required_by_all


def _schemas_of_other_keys(parts: list[Json]) -> list[Any]:
    schemas: list[Any] = []
    for part in parts:
        schemas += mapping(part.get("patternProperties")).values()
        schemas.append(part.get("additionalProperties"))
    return schemas


def _item_schema(schema: Json, position: int) -> Any:
    leading = sequence(schema.get("prefixItems", schema.get("items")))
    return leading[position] if position < len(leading) else schema.get("items")
