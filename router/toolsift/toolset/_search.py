"""The fixed pair of tools through which a model finds and calls any other."""

import difflib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from textwrap import shorten
from typing import Any

from toolsift._errors import ToolError
from toolsift._json import Json
from toolsift._text import words_of
from toolsift.catalog import Rules, Tool
from toolsift.execution import check_arguments, invalid, read_arguments
from toolsift.messages import CALL_TOOL, OWN_TOOL_PREFIX, SEARCH_TOOL, RequestLike
from toolsift.ranking import Router
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._finding import SearchResult, find_tools

_FOUND, _MOST_FOUND = 5, 10
_LONGEST_QUERY = 2_000
_LISTED = 250  # Characters of sources, and as many of topics.
_NOT_TOPICS = frozenset(
    """add all and api batch by cancel check create delete edit fetch find for from get has info into list make new
    patch post put query read remove replace run search send set show start stop the tool tools update upsert view
    watch with write""".split()  # noqa: SIM905 - As a list, this would take a line for each word.
)


def pair_names(access: ToolAccess) -> tuple[str, str]:
    """`search_tools` and `call_tool`, each with a prefix if the catalog has a tool of that name."""

    def free(name: str) -> str:
        return free(OWN_TOOL_PREFIX + name) if access.catalog.matching(name) else name

    return free(SEARCH_TOOL), free(CALL_TOOL)


class ToolSearch:
    """`search_tools` and `call_tool` over a router as it is now. It costs little, so make one for each request.

    A tool outside `allow` and `deny` is never summarized, found, suggested or resolved. A model's mistake raises
    a ToolError, whose `to_dict()` is the answer to give it.

    Args:
        provider: Whose form of names and schemas the model sees.
        context: The conversation so far. A search then favours the task and the sources in use.
    """

    def __init__(
        self,
        router: Router | ToolAccess,
        *,
        provider: str = "mcp",
        allow: Rules = None,
        deny: Rules = None,
        context: RequestLike = (),
    ) -> None:
        self._access = (
            router
            if isinstance(router, ToolAccess)
            else ToolAccess(router, {"allow": allow, "deny": deny})
        )
        self._provider = provider
        self._context = context
        self.search_name, self.call_name = pair_names(self._access)

    @cached_property
    def search_tool(self) -> Tool:
        """Its description says what the catalog covers."""
        query = {
            "type": "string",
            "description": "The task, in a few plain words.",
            "maxLength": _LONGEST_QUERY,
        }
        limit = {"type": "integer", "minimum": 1, "maximum": _MOST_FOUND}
        return Tool(
            name=self.search_name,
            description=(
                "Find more tools. Use it when none of the tools that you have fits, before saying that you cannot "
                f"do something. {self._access.cached(b'summary', lambda: _summary(self._access.tools))}"
            ),
            parameters={
                "type": "object",
                "properties": {"query": query, "limit": limit},
                "required": ["query"],
            },
            annotations={"readOnlyHint": True},
        )

    @cached_property
    def call_tool(self) -> Tool:
        arguments = {
            "type": "object",
            "description": "As its parameters describe.",
            "additionalProperties": True,
        }
        return Tool(
            name=self.call_name,
            description=f"Call a tool that {self.search_name} or the conversation defined, and that your list lacks.",
            parameters={
                "type": "object",
                "properties": {"name": {"type": "string"}, "arguments": arguments},
                "required": ["name"],
            },
        )

    def definitions(self, tools: Iterable[Tool] | None = None) -> list[Json]:
        """These tools in the provider's format. The default is the pair."""
        chosen = (self.search_tool, self.call_tool) if tools is None else tools
        return [self._access.exporter.definition(tool, self._provider) for tool in chosen]

    def search(self, arguments: object) -> list[Tool]:
        """The tools for a call to `search_tools`, best first."""
        return self.result(arguments).tools

    def result(self, arguments: object) -> SearchResult:
        """The tools for a call to `search_tools`, and whether any fits well."""
        given = read_arguments(arguments)
        values = {key: value for key, value in given.items() if value is not None}
        check_arguments(self.search_tool, values)
        query = values["query"].strip()
        if not query:
            raise invalid(["query: it is empty"])
        return find_tools(self._access, query, int(values.get("limit", _FOUND)), self._context)

    def find(self, query: str, count: int) -> list[Tool]:
        """Every tool that a query names, and then the best others, up to `count`."""
        return find_tools(self._access, query, count, self._context).tools

    @property
    def poor_fit_note(self) -> str:
        """What to tell the model beside a result in which nothing fits well."""
        summary = self._access.cached(b"summary", lambda: _summary(self._access.tools))
        return f"No tool fits this search well; any that are listed are only the nearest. {summary}"

    def describe(self, tools: Iterable[Tool]) -> list[Json]:
        """The name, description and parameters of each tool. A search's result is `{"tools": describe(found)}`."""
        described = []
        for definition in self.definitions(tools):
            body = definition.get("function", definition)
            schema = (
                body.get("parameters") or body.get("inputSchema") or body.get("input_schema") or {}
            )
            described.append(
                {
                    "name": body["name"],
                    "description": body.get("description", ""),
                    "parameters": schema,
                }
            )
        return described

    def unwrap(self, arguments: object) -> tuple[Tool, Json]:
        """The real tool and arguments in a call to `call_tool`. See `resolve`."""
        values = read_arguments(arguments)
        if not isinstance(values.get("name"), str) or values.keys() - {"name", "arguments"}:
            raise invalid(
                [
                    f'{self.call_name} takes {{"name": "a tool\'s name", "arguments": {{...}}}} and no more'
                ]
            )
        return self.resolve(values["name"], values.get("arguments"))

    def resolve(self, name: str, arguments: object) -> tuple[Tool, Json]:
        """The tool that a model called, and its arguments under their own names, for `check_arguments`."""
        if not self._access.find(name):
            names = [
                self._access.exporter.name(tool, self._provider) for tool in self._access.tools
            ]
            near = difflib.get_close_matches(name[:200], names, n=3)
            details: dict[str, Any] = {"did_you_mean": near} if near else {}
            fix = "Call one of the tools that you were given, by its exact name."
            raise ToolError(
                f"There is no tool named {name!r:.200}.", code="unknown_tool", fix=fix, **details
            )
        return self._access.exporter.resolve(self._provider, name, read_arguments(arguments))


def _summary(tools: list[Tool]) -> str:
    sources = Counter(tool.source for tool in tools if tool.source)
    words = Counter(
        word
        for tool in tools
        for word in dict.fromkeys(words_of(" ".join((*tool.tags, tool.original_name))).split())
        if word not in _NOT_TOPICS and (len(word) > 2 or not word.isascii()) and len(word) < 25
    )
    for plural in [word for word in words if word.endswith("s") and word[:-1] in words]:
        words[plural[:-1]] += words.pop(plural)
    summary = (
        f"There are {len(tools):,}{f', from {_commonest(sources)}' if len(sources) > 1 else ''}."
    )
    return f"{summary} They cover: {_commonest(words)}." if words else summary


def _commonest(counts: Counter[str]) -> str:
    return shorten(
        ", ".join(f"{word:.40}" for word, _ in counts.most_common(_LISTED)),
        _LISTED,
        placeholder=" more",
    )
