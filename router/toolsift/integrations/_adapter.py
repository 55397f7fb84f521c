"""What every framework's adapter shares: its options, and its tools as a request declares them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from toolsift._errors import RequestError
from toolsift._json import Json, mapping, sequence
from toolsift.decisions import OnDecision
from toolsift.integrations._sending import Starter
from toolsift.toolset import RouterCache, ToolSearch, Trimmer

FrameworkTool = TypeVar("FrameworkTool")


class SiftOptions(TypedDict, total=False):
    """As for `wrap`. There is no filter: a framework runs a tool that the model was not shown."""

    k: int | None
    budget: int | None
    always: Iterable[str] | None
    search: bool
    relay: bool
    max_tools: int | None
    whole_up_to: int | None
    routers: RouterCache | None
    shadow: bool
    on_decision: OnDecision | None


def starter_for(**options: Unpack[SiftOptions]) -> Starter:
    unknown = options.keys() - SiftOptions.__optional_keys__
    if unknown:
        known = ", ".join(SiftOptions.__annotations__)
        raise RequestError(
            f"{min(unknown)!r} is not an option here. Those are {known}. "
            "To forbid a tool, do not give it to the agent."
        )
    trimming: dict[str, Any] = dict(options)
    search = trimming.pop("search", True)
    # The framework writes the provider's request, so the provider's own loading is its to use.
    trimmer = Trimmer(origin="adapter", deferred_loading=False, **trimming)
    return Starter(trimmer, search=search, has_filter=False)


class ToolList(Generic[FrameworkTool]):
    """Declares a framework's tools to the Trimmer, and gives back those that a round is to have.

    Args:
        make_own: Makes a framework's tool from the definition of `search_tools` or `call_tool`.
    """

    def __init__(self, make_own: Callable[[Json], FrameworkTool]) -> None:
        self.declarations: list[Json] = []
        self._make_own = make_own
        # By the identity of a declaration, since the Trimmer keeps the objects that it is given.
        self._tools: dict[int, FrameworkTool | None] = {}

    def add_function(self, tool: FrameworkTool, declaration: Json) -> None:
        """Add a tool that may be left out."""
        self.declarations.append(declaration)
        self._tools[id(declaration)] = tool

    def add_fixed(self, tool: FrameworkTool, name: str, *, is_deferred: bool = False) -> None:
        """Add a tool that goes with every request."""
        self.add_function(tool, {"type": "fixed", "name": name, "defer_loading": is_deferred})

    def reserve(self, name: str) -> None:
        """Keep a name and a place for a tool that the framework adds later, such as a handoff."""
        declaration = {"type": "fixed", "name": name}
        self.declarations.append(declaration)
        self._tools[id(declaration)] = None

    def of(self, request: Json) -> list[FrameworkTool]:
        tools = []
        for declaration in sequence(request.get("tools")):
            if id(declaration) not in self._tools:
                tools.append(self._make_own(mapping(declaration.get("function")) or declaration))
                continue
            tool = self._tools[id(declaration)]
            if tool is not None:
                tools.append(tool)
        return tools


def definition(name: str, description: str | None, parameters: Mapping[str, Any] | None) -> Json:
    return {
        "type": "function",
        "name": name,
        "description": description or "",
        "parameters": parameters or {},
    }


def written_choice(choice: object) -> Json | None:
    """A `tool_choice` that names tools. Frameworks also take a bare name, or a list of names."""
    if isinstance(choice, dict):
        return choice
    # A mode such as "auto" is read as a name too, which no tool has.
    names = [choice] if isinstance(choice, str) else getattr(choice, "function_tools", choice)
    if not isinstance(names, list):
        return None
    functions = [{"type": "function", "name": name} for name in names]
    return {"type": "allowed_tools", "tools": functions}


def best_names(routers: RouterCache, definitions: list[Json], query: str, k: int) -> list[str]:
    """The best tools for a query that a model wrote."""
    if not (definitions and query.strip()):
        return []
    found = ToolSearch(routers.get(definitions)).find(query, k)
    return [tool.original_name for tool in found]
