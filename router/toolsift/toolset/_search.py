"""The fixed pair of tools through which a model finds and calls any other."""

import difflib
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from toolsift._errors import ToolError
from toolsift._json import Json
from toolsift.catalog import Rules, Tool
from toolsift.execution import check_arguments, invalid, read_arguments
from toolsift.messages import CALL_TOOL, OWN_TOOL_PREFIX, SEARCH_TOOL, RequestLike
from toolsift.ranking import Router
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._finding import SearchResult, find_tools
from toolsift.toolset._summary import summary_of

_FOUND_BY_DEFAULT = 5
_MOST_FOUND = 10
_LONGEST_QUERY = 2_000


def free_name(name: str, is_taken: Callable[[str], object]) -> str:
    """One of toolsift's own names, with a prefix if the user has a tool of that name."""
    while is_taken(name):
        name = OWN_TOOL_PREFIX + name
    return name


def pair_names(access: ToolAccess) -> tuple[str, str]:
    """The names of `search_tools` and `call_tool` beside this catalog."""
    is_taken = access.catalog.matching
    return free_name(SEARCH_TOOL, is_taken), free_name(CALL_TOOL, is_taken)


def read_relayed(call_name: str, arguments: object) -> tuple[str, Json]:
    """The name and the arguments inside a call to `call_tool`."""
    values = read_arguments(arguments)
    if not isinstance(values.get("name"), str) or values.keys() - {"name", "arguments"}:
        form = '{"name": "a tool\'s name", "arguments": {...}}'
        raise invalid([f"{call_name} takes {form} and no more"])
    return values["name"], read_arguments(values.get("arguments"))


class ToolSearch:
    """`search_tools` and `call_tool` over a router as it is now. Make one for each request.

    A tool outside `allow` and `deny` is never summarized, found, suggested or resolved. A model's
    mistake raises a ToolError, whose `to_dict()` is the answer to give it.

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
        if isinstance(router, ToolAccess):
            self._access = router
        else:
            self._access = ToolAccess(router, {"allow": allow, "deny": deny})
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
                "Find more tools. Use it when none of the tools that you have fits, "
                f"before saying that you cannot do something. {self._summary}"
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
            description=(
                f"Call a tool that {self.search_name} or the conversation defined, "
                "and that your list lacks."
            ),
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
        count = int(values.get("limit", _FOUND_BY_DEFAULT))
        return find_tools(self._access, query, count, self._context)

    def find(self, query: str, count: int) -> list[Tool]:
        """Every tool that a query names, and then the best others, up to `count`."""
        return find_tools(self._access, query, count, self._context).tools

    @property
    def poor_fit_note(self) -> str:
        """What to tell the model beside a result in which nothing fits well."""
        verdict = "No tool fits this search well; any that are listed are only the nearest."
        return f"{verdict} {self._summary}"

    def describe(self, tools: Iterable[Tool]) -> list[Json]:
        """The name, description and parameters of each tool, as a search's result lists them."""
        described = []
        for definition in self.definitions(tools):
            body = definition.get("function", definition)
            schema = body.get("parameters") or body.get("inputSchema") or body.get("input_schema")
            about = {"name": body["name"], "description": body.get("description", "")}
            described.append({**about, "parameters": schema or {}})
        return described

    def unwrap(self, arguments: object) -> tuple[Tool, Json]:
        """The real tool and arguments in a call to `call_tool`. See `resolve`."""
        return self.resolve(*read_relayed(self.call_name, arguments))

    def resolve(self, name: str, arguments: object) -> tuple[Tool, Json]:
        """The tool that a model called, and its unchecked arguments under their own names."""
        if not self._access.find(name):
            raise self._unknown(name)
        return self._access.exporter.resolve(self._provider, name, read_arguments(arguments))

    def _unknown(self, name: str) -> ToolError:
        names = [self._access.exporter.name(tool, self._provider) for tool in self._access.tools]
        details: dict[str, Any] = {}
        if near := difflib.get_close_matches(name[:200], names, n=3):
            details["did_you_mean"] = near
        return ToolError(
            f"There is no tool named {name!r:.200}.",
            code="unknown_tool",
            fix="Call one of the tools that you were given, by its exact name.",
            **details,
        )

    @property
    def _summary(self) -> str:
        return self._access.cached(b"summary", lambda: summary_of(self._access.tools))
