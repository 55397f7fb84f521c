"""Tools to a provider's format, and its calls back to tools."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_json, parse_json
from toolsift.catalog._catalog import Catalog
from toolsift.catalog._names import UnknownToolError
from toolsift.catalog._tool import Tool, ToolId
from toolsift.catalog.export._arguments import map_arguments
from toolsift.catalog.export._naming import PORTABLE_NAME, ascii_name, hashed
from toolsift.catalog.export._providers import Provider, provider_named
from toolsift.catalog.export._write import Written, write


class Exporter:
    """Writes the tools of one catalog for providers, each when first needed. Thread-safe."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        # It holds this catalog's tools alone, so it is bounded by the catalog's size.
        self._cache: dict[tuple[ToolId, str, bool | None], tuple[Tool, Written]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # The cache is left behind: another thread may be adding to it.
        return Exporter, (self._catalog,)

    def export(
        self, tools: Iterable[Tool], provider: str, *, strict: bool | None = None
    ) -> list[Json]:
        """A fresh copy of the value to pass as `tools=`.

        It may hold more tools than the provider takes, for `wrap` or the proxy to choose from.

        Args:
            strict: None keeps each tool's flag, True adds it and False removes it. A tool goes
                without it if its schema has no strict form, or if earlier tools have used up
                Anthropic's quota for one request.
        """
        rules = provider_named(provider)
        quota = rules.strict.quota if rules.strict else None
        distinct = {tool.id: tool for tool in tools}
        definitions = []
        for tool in distinct.values():
            written = self._written(tool, rules, strict)
            if quota and written.quota_use:
                left = quota.less(written.quota_use)
                if left is None:
                    written = self._written(tool, rules, False)
                else:
                    quota = left
            definitions.append(json.loads(written.text))
        if provider == "gemini" and definitions:
            return [{"functionDeclarations": definitions}]
        return definitions

    def definition(self, tool: Tool, provider: str, *, strict: bool | None = None) -> Json:
        """A fresh copy of one tool's definition, free of the limits and wrapping of a request."""
        definition: Json = json.loads(self._written(tool, provider_named(provider), strict).text)
        return definition

    def name(self, tool: Tool, provider: str) -> str:
        """What the provider knows the tool as: its own name, unless that would be refused."""
        if provider_named(provider).names.fullmatch(tool.name):
            return tool.name
        return self._renames.get(tool.name) or hashed(ascii_name(tool.name, "tool"), tool.name)

    def resolve(
        self,
        provider: str,
        name: str,
        arguments: Mapping[str, Any] | str | None,
        *,
        strict: bool | None = None,
    ) -> tuple[Tool, Json]:
        """The tool that a model called, and the arguments under their own names, unvalidated.

        A null is dropped where the property is optional and does not allow one. Pass the export's
        `strict` to drop it where it is allowed too, as strict mode left the model no other way to
        omit the property.
        """
        rules = provider_named(provider)
        tool = self._called(name)
        values = _read_arguments(name, arguments)
        written = self._written(tool, rules, strict)
        own_arguments = map_arguments(
            written.schema, values, written.original_names, nulls_omit=written.nulls_omit
        )
        return tool, own_arguments

    def find(self, name: str) -> Tool | None:
        """The tool with this name, be it the catalog's or a provider's form of it."""
        index = self._catalog._index
        return index.find(name) or index.find(self._originals.get(name, ""))

    def _called(self, name: str) -> Tool:
        tool = self.find(name) if isinstance(name, str) else None
        if tool is None:
            # No near names are offered: this goes back to a model, which may not be allowed to
            # know of them.
            raise UnknownToolError(f"There is no tool named {name!r:.200}.")
        return tool

    @cached_property
    def _renames(self) -> dict[str, str]:
        return {name: renamed for renamed, name in self._originals.items()}

    @cached_property
    def _originals(self) -> dict[str, str]:
        """The catalog's name for each tool that some provider knows by another.

        The hash is always there, so that a name does not change hands when a look-alike joins.
        """
        refused = [name for name in self._catalog.names if not PORTABLE_NAME.fullmatch(name)]
        originals: dict[str, str] = {}
        for name in sorted(refused):
            plain = ascii_name(name, "tool")
            for digits in range(6, 60):
                renamed = hashed(plain, name, digits)
                if renamed not in originals and renamed not in self._catalog:
                    break
            originals[renamed] = name
        return originals

    def _written(self, tool: Tool, rules: Provider, strict: bool | None) -> Written:
        if not isinstance(strict, bool | None):
            raise CatalogError(f"strict must be True, False or None, not {strict!r:.60}.")
        key = (tool.id, rules.id, strict)
        cached_tool, written = self._cache.get(key, (None, None))
        if written is None or cached_tool is not tool:
            written = write(tool, self.name(tool, rules.id), rules, strict)
            if tool in self._catalog:
                self._cache[key] = (tool, written)
        return written


def _read_arguments(name: str, arguments: Mapping[str, Any] | str | None) -> Json:
    try:
        if isinstance(arguments, str):
            values = parse_json(arguments.strip() or "{}")
        else:
            values = as_json(arguments)
    except ValueError as error:
        raise CatalogError(f"The arguments for {name!r} are not valid JSON: {error}.") from error
    if not isinstance(values, dict | None):
        raise CatalogError(f"The arguments for {name!r} must be a JSON object, not {values!r:.60}.")
    return values or {}
