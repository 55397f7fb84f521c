"""What every adapter does with its framework's tools."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, Unpack

from toolsift._errors import CatalogError, EncoderError, RequestError
from toolsift._json import Json
from toolsift.toolset import RouterCache, ToolSearch, Trimmer

T = TypeVar("T")

log = logging.getLogger("toolsift")


class SiftOptions(TypedDict, total=False):
    """As for `Trimmer`. There is no filter: a framework still runs a tool that the model was not shown."""

    k: int | None
    budget: int | None
    always: Iterable[str] | None
    max_tools: int
    whole_up_to: int
    routers: RouterCache | None


class Sifter:
    def __init__(self, **options: Unpack[SiftOptions]) -> None:
        if unknown := options.keys() - SiftOptions.__optional_keys__:
            raise RequestError(
                f"{min(unknown)!r} is not an option here. Those are {', '.join(SiftOptions.__annotations__)}. "
                "To forbid a tool, do not give it to the agent."
            )
        self._trimmer = Trimmer(**options)

    def sift(
        self,
        tools: Sequence[T],
        definitions: Sequence[Json | None],
        messages: Any,
        choice: object = None,
    ) -> tuple[list[T], tuple[int, ...]]:
        """The tools to send, and the messages whose signed reasoning must go. A tool with no definition stays."""
        request = {
            "tools": [*filter(None, definitions)],
            "messages": messages,
            "tool_choice": _choice(choice),
        }
        try:
            trimmed = self._trimmer.trim(request)
        except (CatalogError, EncoderError) as error:
            log.warning("Sending every tool, as selection failed: %s", error)
            return list(tools), ()
        pairs = list(zip(tools, definitions, strict=True))
        named = {each["name"]: tool for tool, each in pairs if each}
        return [tool for tool, each in pairs if not each] + [
            named[name] for name in trimmed.kept
        ], trimmed.outdated


def definition(name: str, description: str | None, parameters: Mapping[str, Any] | None) -> Json:
    return {
        "type": "function",
        "name": name,
        "description": description or "",
        "parameters": parameters or {},
    }


def search(routers: RouterCache, definitions: list[Json], query: str, k: int) -> list[str]:
    """The best names for a query that a model wrote."""
    if not (definitions and query.strip()):
        return []
    return [tool.original_name for tool in ToolSearch(routers.get(definitions)).find(query, k)]


def _choice(choice: object) -> object:
    """Frameworks also take a tool's bare name, or a list of names. A mode such as "auto" names no tool."""
    names = [choice] if isinstance(choice, str) else getattr(choice, "function_tools", choice)
    if isinstance(names, list):
        return {
            "type": "allowed_tools",
            "tools": [{"type": "function", "name": name} for name in names],
        }
    return choice if isinstance(choice, dict) else None
