"""The names of the tools that a model was not given. Models that see what exists search for it."""

from collections.abc import Container, Sequence
from dataclasses import replace

from toolsift.catalog import Tool
from toolsift.messages import Request
from toolsift.ranking import estimate_tokens
from toolsift.toolset._access import ToolAccess

DIRECTORY_TOKENS = 400
_MOST_NAMES = 200
# Chat Completions has refused longer descriptions.
_LONGEST_CHAT_DESCRIPTION = 1_024


def directory(
    access: ToolAccess,
    request: Request,
    listed: Container[Tool] = (),
    tokens: int = DIRECTORY_TOKENS,
) -> list[Tool]:
    """The likeliest tools for a request, other than those `listed`, whose names fit the budget.

    It goes in `tools`, which opens the cached prefix. So pass a conversation's first request.
    """
    named = []
    for tool in access.likeliest(request, _MOST_NAMES):
        if tool in listed:
            continue
        tokens -= estimate_tokens(f"{tool.name},")
        if tokens < 0:
            break
        named.append(tool)
    return named


def with_directory(search_tool: Tool, names: Sequence[str], provider: str) -> Tool:
    """`search_tools` with the directory in its description."""
    if not names:
        return search_tool
    description = f"{search_tool.description} Search by name to load any of these: {names[0]}"
    overflow: list[str] = []
    for name in names[1:]:
        is_full = len(f"{description}, {name}") > _LONGEST_CHAT_DESCRIPTION
        if overflow or (is_full and provider == "openai"):
            overflow.append(name)
        else:
            description += f", {name}"
    properties = dict(search_tool.parameters["properties"])
    if overflow:
        about_query = f"{properties['query']['description']} More names: {', '.join(overflow)}"
        properties["query"] = {**properties["query"], "description": about_query}
    parameters = {**search_tool.parameters, "properties": properties}
    return replace(search_tool, description=description, parameters=parameters)
