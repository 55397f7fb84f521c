"""The body of the next request. The history itself stays as the user and the model wrote it."""

from collections.abc import Sequence

from toolsift._json import Json
from toolsift.agent._settings import Settings
from toolsift.catalog import Tool
from toolsift.messages import Api, Choice, read_messages, without, without_outdated, write_choice
from toolsift.toolset import (
    ToolAccess,
    ToolSearch,
    WorkingSet,
    additional_tools,
    derive,
    directory,
    note,
    opening_of,
    with_directory,
)


def next_request(
    settings: Settings, access: ToolAccess, history: Sequence[Json], choice: Choice
) -> tuple[Json, WorkingSet]:
    messages = list(history)
    if settings.instructions:
        messages.insert(0, {"role": "system", "content": settings.instructions})
    working = derive(access, messages, settings.growth, choice.names)

    request = without(settings.request, "tools")
    request["model"] = settings.model
    request[settings.api.history] = _with_additions(settings, access, messages, working)
    tools = _tools(settings, access, messages, working, choice)
    # Providers refuse an empty list, and these options without one.
    if tools:
        request["tools"] = tools
        if settings.tool_choice is not None:
            request["tool_choice"] = write_choice(settings.api, choice)
        if settings.parallel_tool_calls is not None:
            request["parallel_tool_calls"] = settings.parallel_tool_calls
    return request, working


def _tools(
    settings: Settings,
    access: ToolAccess,
    messages: list[Json],
    working: WorkingSet,
    choice: Choice,
) -> list[Json]:
    search = ToolSearch(access, provider=settings.api.provider)
    tools = list(settings.request.get("tools", ()))

    if settings.search and (not working.whole or search.search_name in choice.names):
        tool = _with_directory(search.search_tool, settings, access, messages)
        if settings.native:
            declared = {"description": tool.description, "parameters": tool.parameters}
            tools.append({"type": "tool_search", "execution": "client", **declared})
        else:
            tools += search.definitions([tool])

    for definition in access.exporter.export(working.tools, settings.api.provider):
        # It was selected, so it is to be shown.
        tools.append(without(definition, "defer_loading"))

    may_freeze = settings.growth.freeze_after is not None and not working.whole
    if may_freeze and not settings.native:
        # It is there from the start, as any reply may freeze the list.
        tools += search.definitions([search.call_tool])
    return tools


def _with_directory(
    search_tool: Tool, settings: Settings, access: ToolAccess, messages: list[Json]
) -> Tool:
    """The names come from the conversation's opening alone, so that they never change the list."""
    opening = opening_of(read_messages(messages))
    first_list = derive(access, opening, settings.growth).tools
    provider = settings.api.provider
    names = [
        access.exporter.name(tool, provider) for tool in directory(access, opening, set(first_list))
    ]
    return with_directory(search_tool, names, provider)


def _with_additions(
    settings: Settings, access: ToolAccess, messages: list[Json], working: WorkingSet
) -> list[Json]:
    """The messages, with the definitions of the tools that came after the list froze."""
    search = ToolSearch(access, provider=settings.api.provider)
    sent = []
    for index, message in without_outdated(messages, working.outdated).items():
        added = working.additions.get(index)
        if not added:
            sent.append(message)
        elif settings.native:
            sent += [message, additional_tools(search.definitions(added))]
        else:
            text = note(search.describe(added), search.call_name)
            sent.append(_with_note(message, text, settings.api))
    return sent


def _with_note(message: Json, text: str, api: Api) -> Json:
    """A user message or a result, with more text at its end.

    A message of its own would not do: many chat templates refuse a second system message, or two
    user messages in a row.
    """
    key = "output" if "output" in message else "content"
    if isinstance(message[key], str):
        return {**message, key: message[key] + text}
    return {**message, key: [*message[key], {"type": api.text_part, "text": text}]}
