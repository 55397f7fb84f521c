"""Tools to a provider's format, and its calls back to tools."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_json, parse_json
from toolsift.catalog._catalog import Catalog
from toolsift.catalog._names import UnknownToolError
from toolsift.catalog._tool import Tool, ToolId
from toolsift.catalog.export._adapt import ascii_name, hashed, map_arguments
from toolsift.catalog.export._providers import Provider, provider_named
from toolsift.catalog.export._write import Written, write

_PORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Exporter:
    """Writes the tools of one catalog for providers. Each is worked out when first needed. Safe across threads."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._cache: dict[tuple[ToolId, str, bool | None], tuple[Tool, Written]] = {}

    def export(
        self, tools: Iterable[Tool], provider: str, *, strict: bool | None = None
    ) -> list[Json]:
        """A fresh copy of the value to pass as `tools=`.

        Args:
            strict: None keeps each tool's flag, True adds it and False removes it. A tool goes without it if its
                schema has no strict form, or if earlier tools have used up Anthropic's quota for one request.
        """
        rules = provider_named(provider)
        chosen = list({tool.id: tool for tool in tools}.values())
        if rules.max_tools and len(chosen) > rules.max_tools:
            raise CatalogError(
                f"{provider} takes {rules.max_tools} tools a request, not {len(chosen):,}. Select fewer."
            )
        quota = rules.strict.quota if rules.strict else None
        definitions = []
        for tool in chosen:
            written = self._written(tool, rules, strict)
            if quota and written.quota_use:
                left = (
                    quota[0] - written.quota_use[0],
                    quota[1] - written.quota_use[1],
                    quota[2] - written.quota_use[2],
                )
                if min(left) < 0:
                    written = self._written(tool, rules, False)
                else:
                    quota = left
            definitions.append(json.loads(written.text))
        return (
            [{"functionDeclarations": definitions}]
            if provider == "gemini" and definitions
            else definitions
        )

    def definition(self, tool: Tool, provider: str, *, strict: bool | None = None) -> Json:
        """A fresh copy of one tool's definition, free of the limits and wrapping of a request."""
        definition: Json = json.loads(self._written(tool, provider_named(provider), strict).text)
        return definition

    def name(self, tool: Tool, provider: str) -> str:
        """What the provider knows the tool as: its own name, unless the provider would refuse that."""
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
        """The tool that a model called, and the arguments under their own names. They are not validated.

        A null is dropped where the property is optional and does not allow one. Pass the export's `strict` to drop
        it from optional properties that do allow one too, where strict mode left the model no other way to omit them.
        """
        rules = provider_named(provider)
        tool = self._called(name)
        try:
            values = (
                parse_json(arguments.strip() or "{}")
                if isinstance(arguments, str)
                else as_json(arguments)
            )
        except ValueError as error:
            raise CatalogError(
                f"The arguments for {name!r} are not valid JSON: {error}."
            ) from error
        if not isinstance(values, dict | None):
            raise CatalogError(
                f"The arguments for {name!r} must be a JSON object, not {values!r:.60}."
            )
        written = self._written(tool, rules, strict)
        return tool, map_arguments(
            written.schema, values or {}, written.original_names, nulls_omit=written.nulls_omit
        )

    def find(self, name: str) -> Tool | None:
        """The tool with this name, be it the catalog's or a provider's form of it."""
        index = self._catalog._index
        return index.find(name) or index.find(self._originals.get(name, ""))

    def _called(self, name: str) -> Tool:
        if isinstance(name, str) and (tool := self.find(name)):
            return tool
        # No near names are offered: this goes back to a model, which may not be allowed to know of them.
        raise UnknownToolError(f"There is no tool named {name!r:.200}.")

    @cached_property
    def _renames(self) -> dict[str, str]:
        return {name: renamed for renamed, name in self._originals.items()}

    @cached_property
    def _originals(self) -> dict[str, str]:
        """The suffix is always there, so that a name does not change hands when a look-alike joins the catalog."""
        originals: dict[str, str] = {}
        for name in sorted(name for name in self._catalog.names if not _PORTABLE.fullmatch(name)):
            plain = ascii_name(name, "tool")
            forms = (hashed(plain, name, digits) for digits in range(6, 60))
            originals[
                next(form for form in forms if form not in originals and form not in self._catalog)
            ] = name
        return originals

    def _written(self, tool: Tool, rules: Provider, strict: bool | None) -> Written:
        if not isinstance(strict, bool | None):
            raise CatalogError(f"strict must be True, False or None, not {strict!r:.60}.")
        key = tool.id, rules.id, strict
        cached = self._cache.get(key)
        if cached is None or cached[0] is not tool:
            cached = self._cache[key] = tool, write(tool, self.name(tool, rules.id), rules, strict)
        return cached[1]
