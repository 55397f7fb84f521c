"""What the database holds of one catalog: a JSON text for each tool and each example, in order."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from toolsift.catalog import Tool, read_object
from toolsift.examples import Example

Rows = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Stored:
    """`revision` is 0 for a catalog that the database does not have."""

    revision: int = 0
    tools: Rows = field(default_factory=dict)
    examples: Rows = field(default_factory=dict)


def tool_key(tool: Tool) -> str:
    return _digest(*tool.id)


def tool_rows(tools: Iterable[Tool]) -> dict[str, str]:
    return {tool_key(tool): json.dumps(_row(tool)) for tool in tools}


def read_tool(body: str) -> Tool:
    row = json.loads(body)
    tool = next(
        item
        for item in read_object(row["definition"], row["source"], "Stored tool")
        if isinstance(item, Tool)
    )
    return replace(tool, format=row["format"], definition=None) if "format" in row else tool


def example_rows(examples: Iterable[Example]) -> dict[str, str]:
    return {
        _digest(each.source, each.tool, each.query): json.dumps(
            {"source": each.source, "tool": each.tool, "query": each.query}
        )
        for each in examples
    }


def read_example(body: str) -> Example:
    row = json.loads(body)
    return Example(row["query"], row["tool"], row["source"])


def _row(tool: Tool) -> object:
    """The definition is in a form that `Catalog` reads: as it was sent, unless it was an OpenAPI operation."""
    if tool.definition is None or tool.format == "openapi":
        kept = ("description", "parameters", "annotations", "tags", "examples", "requires")
        plain = {"name": tool.original_name} | {name: getattr(tool, name) for name in kept}
        return {"source": tool.source, "definition": plain, "format": tool.format}
    sent = (
        {"functionDeclarations": [tool.definition]} if tool.format == "gemini" else tool.definition
    )
    return {"source": tool.source, "definition": sent}


def _digest(*parts: str) -> str:
    # Names and requests can be longer than an index entry, and hold characters that a text column refuses.
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
