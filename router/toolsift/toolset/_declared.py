"""The tools that a request declares: which may be left out, and which stay as they are."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolsift._json import mapping
from toolsift.catalog import Catalog, Tool, ToolFilter
from toolsift.messages import CALL_TOOL, SEARCH_TOOL, Declaration, ToolCall, Wire
from toolsift.ranking import Options
from toolsift.toolset._search import free_name

# Coding hosts give this prefix to the tools of MCP servers, and none to their own.
_MCP_PREFIX = "mcp_"
# More tools than this without the prefix are a catalog, and not a host's own.
_MOST_BUILT_IN = 48

ExamplesOf = Callable[[Declaration], Sequence[str]]


class Declared:
    """A request's tools, sorted by what may happen to them.

    Attributes:
        ranked: The functions that may be left out.
        fixed: What is sent with every request: the provider's own tools, functions that the
            provider loads, and a coding host's own. Those outside the filter are not among them.
        search_name: `search_tools`, with a prefix if the request has a tool of that name.
        call_name: The same for `call_tool`.
    """

    def __init__(
        self, wire: Wire, request: Mapping[str, Any], options: Options, *, undefer: bool
    ) -> None:
        """`undefer` ranks the deferred functions too, for an upstream that cannot load them."""
        self.given = wire.declarations(request)
        self.all = _undeferred(self.given) if undefer else self.given
        loaded = [each for each in self.all if each.name and not each.is_deferred]
        self.function_count = len(loaded)

        built_in = {each for each in loaded if not _is_from_mcp(each)}
        if len(built_in) == len(loaded) or len(built_in) > _MOST_BUILT_IN:
            built_in = set()
        self.ranked = [each for each in loaded if each not in built_in]
        self._by_name = {(each.namespace, each.name): each for each in self.ranked}

        ranked = set(self.ranked)
        self.fixed = _permitted([each for each in self.all if each not in ranked], options)

        taken = {_any_name(each) for each in self.all}
        self.search_name = free_name(SEARCH_TOOL, taken.__contains__)
        self.call_name = free_name(CALL_TOOL, taken.__contains__)

    def to_index(self, examples_of: ExamplesOf | None = None) -> list[Any]:
        """The ranked functions, as a Router takes them."""
        if examples_of is None:
            return [_catalog_entry(each) for each in self.ranked]
        return [_catalog_entry(each, examples_of(each)) for each in self.ranked]

    def of(self, tool: Tool) -> Declaration:
        # A RouterCache's `build` may have given the tools a source of its own.
        return self._by_name.get(tool.id) or self._by_name["", tool.original_name]

    def namespace_of(self, call: ToolCall) -> str:
        """Responses gives a function that was loaded late its own name as its namespace."""
        if call.namespace != call.name:
            return call.namespace
        is_declared = any(each.namespace == call.namespace for each in self.all)
        return call.namespace if is_declared else ""

    def is_ranked(self, namespace: str, name: str) -> bool:
        return (namespace, name) in self._by_name

    def in_order(self, kept: Iterable[Declaration]) -> list[Declaration]:
        """The fixed tools and these, in the client's order."""
        sent = {*self.fixed, *kept}
        return [each for each in self.all if each in sent]


def catalog_of(functions: Iterable[Declaration]) -> Catalog:
    return Catalog(map(_catalog_entry, functions))


def is_provider_search(declaration: Declaration) -> bool:
    return str(mapping(declaration.definition).get("type")).startswith("tool_search")


def _undeferred(declarations: list[Declaration]) -> list[Declaration]:
    if not any(each.name and each.is_deferred for each in declarations):
        return declarations
    loaded = []
    for each in declarations:
        if each.name and each.is_deferred:
            definition = dict(each.definition)
            del definition["defer_loading"]
            loaded.append(replace(each, definition=definition))
        elif not is_provider_search(each):
            loaded.append(each)
    return loaded


def _is_from_mcp(declaration: Declaration) -> bool:
    return (declaration.namespace or declaration.name).startswith(_MCP_PREFIX)


def _any_name(declaration: Declaration) -> str:
    """Chat's custom tools, and some of the provider's own, have a name too."""
    definition = mapping(declaration.definition)
    return declaration.name or str(mapping(definition.get("custom", definition)).get("name"))


def _catalog_entry(declaration: Declaration, examples: Sequence[str] = ()) -> Any:
    """A namespace is a source, so two of them may have a function of the same name."""
    if not declaration.namespace and examples:
        return {**declaration.definition, "examples": list(examples)}
    if not declaration.namespace:
        return declaration.definition
    return Tool(
        name=declaration.name,
        description=declaration.definition.get("description") or "",
        parameters=declaration.definition.get("parameters") or {"type": "object"},
        source=declaration.namespace,
        examples=tuple(examples),
        strict=declaration.definition.get("strict"),
    )


def _permitted(declarations: list[Declaration], options: Options) -> list[Declaration]:
    """A function that is not ranked is filtered all the same."""
    if options.get("allow") is None and not options.get("deny"):
        return declarations
    functions = [each for each in declarations if each.name]
    catalog = catalog_of(functions)
    rules = ToolFilter(options.get("allow"), options.get("deny"))
    positions = rules.permitted(catalog, check=False) or ()
    passed = {tool.id for position, tool in enumerate(catalog) if position in positions}
    return [each for each in declarations if not each.name or (each.namespace, each.name) in passed]
