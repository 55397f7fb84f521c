"""The body of the next request. The history itself stays as the user and the model wrote it."""

from collections.abc import Sequence

from toolsift._json import Json
from toolsift.agent._settings import Settings
from toolsift.messages import Api, Choice, without_outdated, write_choice
from toolsift.toolset import ToolAccess, ToolSearch, WorkingSet, additional_tools, derive, note


def next_request(
    settings: Settings, access: ToolAccess, history: Sequence[Json], choice: Choice
) -> tuple[Json, WorkingSet]:
    api, pair = settings.api, ToolSearch(access, provider=settings.api.provider)
    messages = [
        *([{"role": "system", "content": settings.instructions}] if settings.instructions else ()),
        *history,
    ]
    working = derive(access, messages, settings.growth, choice.names)

    tools = list(settings.request.get("tools", ()))
    if settings.search and (not working.whole or pair.search_name in choice.names):
        search = pair.search_tool
        native = {"type": "tool_search", "execution": "client", "description": search.description}
        tools += (
            [native | {"parameters": search.parameters}]
            if settings.native
            else pair.definitions([search])
        )
    for tool in access.exporter.export(working.tools, api.provider):
        tool.pop("defer_loading", None)  # It was selected, so it is to be shown.
        tools.append(tool)
    if settings.growth.freeze_after is not None and not (working.whole or settings.native):
        tools += pair.definitions(
            [pair.call_tool]
        )  # From the start, as any reply may freeze the list.

    sent: list[Json] = []
    for index, message in without_outdated(messages, working.outdated).items():
        if not (added := working.additions.get(index)):
            sent.append(message)
        elif settings.native:
            sent += [message, additional_tools(pair.definitions(added))]
        else:
            sent.append(_with_note(message, note(pair.describe(added), pair.call_name), api))

    request = {key: value for key, value in settings.request.items() if key != "tools"}
    request |= {"model": settings.model, api.history: sent}
    if tools:
        request["tools"] = tools
        if settings.tool_choice is not None:
            request["tool_choice"] = write_choice(api, choice)
        if settings.parallel_tool_calls is not None:
            request["parallel_tool_calls"] = settings.parallel_tool_calls
    return request, working


def _with_note(message: Json, text: str, api: Api) -> Json:
    """A user message or a result, with more text at its end.

    A message of its own would not do: many chat templates refuse a second system message, or two
    user messages in a row.
    """
    key = "output" if "output" in message else "content"
    if isinstance(message[key], str):
        return {**message, key: message[key] + text}
    return {**message, key: [*message[key], {"type": api.text_part, "text": text}]}
