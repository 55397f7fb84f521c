"""Cut down the `tools` of a request that someone else wrote."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from toolsift._json import Json, mapping, sequence
from toolsift._lru import LRUCache
from toolsift.catalog import Catalog, DenyWatch, ToolFilter
from toolsift.messages import as_dict, as_messages, function_name, read_choice, without_outdated
from toolsift.ranking import Options, check_options
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._replay import MAX_TOOLS, WHOLE_UP_TO, Growth
from toolsift.toolset._routers import RouterCache
from toolsift.toolset._working_set import derive

_REMEMBERED_RESPONSES = 10_000


@dataclass(frozen=True, kw_only=True)
class Trimmed:
    """A request to send in place of the one given.

    Attributes:
        kept: The names of the function tools in its list.
        offered: How many function tools it came with.
        skipped: Why it was not trimmed: "no-tools", "small", "no-text" or "unknown-history". Otherwise empty.
        used: The names of the tools called so far.
        outdated: The indexes of the messages that lost their signed reasoning, as the list had to change after it.
    """

    request: Json
    kept: tuple[str, ...]
    offered: int
    skipped: str = ""
    used: tuple[str, ...] = ()
    outdated: tuple[int, ...] = ()


class Trimmer:
    """Leaves only the working set in a Chat, Responses or Anthropic request. Safe across threads.

    It adds no tool. Kept tools are the caller's own objects, and tools that are not functions or are deferred stay.
    The options are those of `working_set`.

    Args:
        routers: Where tool lists are indexed.
        additional_tools: Keep the first list, and define later tools in the conversation: in `additional_tools` items
            on Responses, and in `tool_addition` blocks, which need a beta header, on Anthropic.
    """

    def __init__(
        self,
        *,
        routers: RouterCache | None = None,
        max_tools: int = MAX_TOOLS,
        whole_up_to: int = WHOLE_UP_TO,
        additional_tools: bool = False,
        **options: Unpack[Options],
    ) -> None:
        check_options(options)
        self.routers = RouterCache() if routers is None else routers
        self._growing = Growth(max_tools=max_tools, whole_up_to=whole_up_to)
        self._frozen = Growth(max_tools=max_tools, whole_up_to=whole_up_to, freeze_after=0)
        self._additional_tools, self._options = additional_tools, options
        self._deny_watch = DenyWatch(options.get("deny"))
        self._responses: LRUCache[tuple[str, str], tuple[tuple[str, ...], tuple[str, ...]]] = (
            LRUCache(_REMEMBERED_RESPONSES)
        )

    def trim(
        self, request: Mapping[str, Any], *, caller: str = "", **options: Unpack[Options]
    ) -> Trimmed:
        """Trim a request's body, which is left as it is. Raises a ToolsiftError if it cannot be read.

        Args:
            caller: Whose remembered responses `previous_response_id` may name.
            options: Replace the Trimmer's own. A tool outside the filter is removed even where trimming is skipped.
                Names that this request's tools lack are passed over.
        """
        options = self._options | options
        self._check_deny_rules(request)
        request = _without_forbidden_deferred(request, options)
        tools = sequence(request.get("tools"))
        names = [
            function_name(tool) if isinstance(tool, dict) and not tool.get("defer_loading") else ""
            for tool in tools
        ]
        functions = {name: tool for name, tool in zip(names, tools, strict=True) if name}
        limited = any(value is not None for value in options.values())
        if not functions or (len(functions) <= self._growing.whole_up_to and not limited):
            skipped = "small" if functions else "no-tools"
            return Trimmed(
                request=dict(request),
                kept=tuple(functions),
                offered=len(functions),
                skipped=skipped,
            )

        router = self.routers.get([tool for name, tool in zip(names, tools, strict=True) if name])
        access = ToolAccess(router, options, check=False)
        field = "messages" if "messages" in request else "input"
        messages = as_messages(request.get(field) or [])
        previous = request.get("previous_response_id")
        carried = self._responses.get((caller, str(previous))) if previous else ((), ())
        can_add = (
            not previous if field == "input" else "input_schema" in next(iter(functions.values()))
        )
        growth = self._frozen if self._additional_tools and can_add else self._growing
        chosen = read_choice(request.get("tool_choice")).names
        working = derive(access, messages, growth, chosen, *(carried or ()))
        if (
            working.whole
            or carried is None
            or request.get("conversation")
            or not (working.picks or carried[0])
        ):
            unknown = carried is None or request.get("conversation")
            skipped = "small" if working.whole else "unknown-history" if unknown else "no-text"
            kept = tuple(tool.original_name for tool in access.tools)
            listed = [
                tool
                for name, tool in zip(names, tools, strict=True)
                if not name or access.find(name)
            ]
            return Trimmed(
                request=_with_tools(request, listed),
                kept=kept,
                offered=len(functions),
                skipped=skipped,
            )

        kept = tuple(tool.original_name for tool in working.tools)
        listed = [tool for name, tool in zip(names, tools, strict=True) if not name] + [
            functions[name] for name in kept
        ]
        trimmed = _with_tools(request, listed)
        if working.additions or working.outdated:
            trimmed[field] = rewritten = []
            define = additional_tools if field == "input" else _tool_additions
            for index, message in without_outdated(messages, working.outdated).items():
                rewritten.append(message)
                if added := working.additions.get(index):
                    rewritten.append(define([functions[tool.original_name] for tool in added]))
        used = tuple(tool.original_name for tool in working.used)
        return Trimmed(
            request=trimmed, kept=kept, offered=len(functions), used=used, outdated=working.outdated
        )

    def _check_deny_rules(self, request: Mapping[str, Any]) -> None:
        """A misspelt deny rule would let its tool be sent, so it is an error."""
        if not self._options.get("deny"):
            return
        functions = [
            tool for tool in sequence(request.get("tools")) if function_name(mapping(tool))
        ]
        if any(tool.get("defer_loading") for tool in functions):
            self._deny_watch.check(Catalog(functions))
        elif functions:
            self._deny_watch.check(self.routers.get(functions).catalog)

    def remember(self, trimmed: Trimmed, response: object, *, caller: str = "") -> None:
        """Note the Responses result of a trimmed request, so that a request that follows on from it is trimmed too."""
        body = as_dict(response)
        if not trimmed.skipped and isinstance(body.get("id"), str):
            items = map(as_dict, sequence(body.get("output")))
            called = (
                str(item.get("name")) for item in items if item.get("type") == "function_call"
            )
            self._responses.put((caller, body["id"]), (trimmed.kept, (*trimmed.used, *called)))


def additional_tools(definitions: list[Json]) -> Json:
    return {"type": "additional_tools", "role": "developer", "tools": definitions}


def _tool_additions(definitions: list[Json]) -> Json:
    tools = ({"type": "tool_definition", "definition": _unmarked(each)} for each in definitions)
    return {
        "role": "system",
        "content": [{"type": "tool_addition", "tool": tool} for tool in tools],
    }


def _unmarked(tool: object) -> Json:
    return {key: value for key, value in as_dict(tool).items() if key != "cache_control"}


def _without_forbidden_deferred(request: Mapping[str, Any], options: Options) -> Mapping[str, Any]:
    """A deferred function is not ranked, but the filter holds for it too."""
    if options.get("allow") is None and not options.get("deny"):
        return request
    tools = sequence(request.get("tools"))
    deferred = Catalog(
        tool for tool in tools if mapping(tool).get("defer_loading") and function_name(tool)
    )
    permitted = (
        ToolFilter(options.get("allow"), options.get("deny")).permitted(deferred, check=False) or ()
    )
    gone = {name for at, name in enumerate(deferred.names) if at not in permitted}
    return (
        _with_tools(request, [tool for tool in tools if function_name(mapping(tool)) not in gone])
        if gone
        else request
    )


def _with_tools(request: Mapping[str, Any], tools: list[Any]) -> Json:
    if not tools:
        # Providers refuse an empty list, and these options without one.
        return {
            key: value
            for key, value in request.items()
            if key not in ("tools", "tool_choice", "parallel_tool_calls")
        }
    # Anthropic caches up to a marked tool, so the mark must outlive that tool.
    marks = [
        tool["cache_control"]
        for tool in request["tools"]
        if isinstance(tool, dict) and tool.get("cache_control")
    ]
    if marks and len(tools) < len(request["tools"]):
        tools = [*map(_unmarked, tools)]
        if loaded := [tool for tool in tools if not tool.get("defer_loading")]:
            loaded[-1]["cache_control"] = marks[-1]
    return {**request, "tools": tools}
