"""The names of the tools that a model was not given. Models that see what exists search for it."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from toolsift.catalog import Tool
from toolsift.messages import Message, request_after
from toolsift.ranking import estimate_tokens
from toolsift.toolset._access import ToolAccess

DIRECTORY_TOKENS = 400
_MOST_NAMES = 200
# Chat Completions has refused longer descriptions.
_LONGEST_CHAT_DESCRIPTION = 1_024


def opening_of(messages: Iterable[Message]) -> list[Message]:
    """The messages up to the first reply to a user, which every later request starts with."""
    opening = []
    was_asked = False
    for message in messages:
        if was_asked and message.role == "assistant":
            break
        was_asked = was_asked or message.is_user_turn
        opening.append(message)
    return opening


def directory(
    access: ToolAccess, opening: Iterable[Message], listed: Container[Tool] = ()
) -> list[Tool]:
    """The likeliest tools for a conversation, other than those `listed`, whose names fit.

    It goes in `tools`, which opens the cached prefix. So it depends on the opening alone.
    """
    request = request_after(opening, access.catalog)
    if not request.latest:
        return []
    likeliest = access.likeliest(request, _MOST_NAMES)
    return _within_budget(tool for tool in likeliest if tool not in listed)


def directory_of_sources(access: ToolAccess) -> list[Tool]:
    """A directory for when no request is known: the sources take turns to name a tool."""
    by_source: dict[str, list[Tool]] = {}
    for tool in access.tools:
        by_source.setdefault(tool.source, []).append(tool)
    in_turns = chain.from_iterable(zip_longest(*by_source.values()))
    return _within_budget(tool for tool in in_turns if tool is not None)


def _within_budget(tools: Iterable[Tool]) -> list[Tool]:
    named = []
    tokens_left = DIRECTORY_TOKENS
    for tool in tools:
        tokens_left -= estimate_tokens(f"{tool.name},")
        if tokens_left < 0:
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
