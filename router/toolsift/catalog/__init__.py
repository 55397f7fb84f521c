"""Tools as people have them: read, named, filtered and exported."""

from toolsift.catalog._catalog import Catalog
from toolsift.catalog._deny import folded
from toolsift.catalog._effects import Effect, effect_of
from toolsift.catalog._filter import (
    DenyWatch,
    RuleCheck,
    Rules,
    ToolFilter,
    check_allow_rule,
    check_deny_rule,
)
from toolsift.catalog._http import (
    FORM,
    MULTIPART,
    HttpArgument,
    HttpOperation,
    SecurityScheme,
    bare_media_type,
)
from toolsift.catalog._names import UnknownToolError, suggestion
from toolsift.catalog._sources import source_aliases, sources_of
from toolsift.catalog._tool import Note, Tool, ToolId
from toolsift.catalog.export._exporter import Exporter
from toolsift.catalog.export._providers import PROVIDERS, check_tool_count, refusals, schema_of
from toolsift.catalog.readers._files import (
    LINE_SUFFIXES,
    MAX_FILE_BYTES,
    read_documents,
    read_text,
    yaml_documents,
)
from toolsift.catalog.readers._objects import functions_in, read_object
from toolsift.catalog.readers._paths import read_file_bytes
from toolsift.catalog.schema._walk import facets, merged, parameter_texts, types

__all__ = [
    "FORM",
    "LINE_SUFFIXES",
    "MAX_FILE_BYTES",
    "MULTIPART",
    "PROVIDERS",
    "Catalog",
    "DenyWatch",
    "Effect",
    "Exporter",
    "HttpArgument",
    "HttpOperation",
    "Note",
    "RuleCheck",
    "Rules",
    "SecurityScheme",
    "Tool",
    "ToolFilter",
    "ToolId",
    "UnknownToolError",
    "bare_media_type",
    "check_allow_rule",
    "check_deny_rule",
    "check_tool_count",
    "effect_of",
    "facets",
    "folded",
    "functions_in",
    "merged",
    "parameter_texts",
    "read_documents",
    "read_file_bytes",
    "read_object",
    "read_text",
    "refusals",
    "schema_of",
    "source_aliases",
    "sources_of",
    "suggestion",
    "types",
    "yaml_documents",
]
