"""What the server knows about the tools that a client sends: their examples and runs, its rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from weakref import WeakKeyDictionary

from toolsift._json import mapping
from toolsift._lru import LRUCache
from toolsift.catalog import Catalog, Rules, Tool, ToolFilter, check_deny_rule, folded
from toolsift.examples import RecordedRun
from toolsift.messages import Declaration
from toolsift.ranking import Router
from toolsift.serve._keys import Key
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.storage._stored import run_of_calls

# How alike a rule and a name are that differ by one wrong letter in ten.
_SLIP = 0.9


@dataclass(frozen=True)
class _Known:
    tool: Tool
    examples: tuple[str, ...]


# By original name. A Router of the server never changes, so its index lasts as long as it does.
_indexes: WeakKeyDictionary[Router, dict[str, list[_Known]]] = WeakKeyDictionary()
# For the Router of a client's tools: its taught copies, by the revisions of what taught them.
_taught: WeakKeyDictionary[Router, LRUCache[tuple[str, ...], Router]] = WeakKeyDictionary()
_TAUGHT_COPIES = 4


class Recognition:
    """The catalogs that one key opens, as they are now."""

    def __init__(self, catalogs: Catalogs, key: Key) -> None:
        opened = catalogs.opened_by(key).values()
        self._whole = [_index_of(served.whole) for served in opened]
        self._visible = [_index_of(served.router_for(key)) for served in opened]
        self._teachers = [served.router_for(key) for served in opened if served.contents.has_runs]

    def taught(self, router: Router) -> Router:
        """The Router of a client's tools, with the runs that the key's catalogs have learned."""
        if not self._teachers:
            return router
        copies = _taught.setdefault(router, LRUCache(_TAUGHT_COPIES))
        revisions = tuple(teacher.revision for teacher in self._teachers)
        copy = copies.get(revisions)
        if copy is None:
            copy = router.frozen()
            copy.learn([run for teacher in self._teachers for run in _runs_for(router, teacher)])
            copies.put(revisions, copy)
        return copy

    def examples_of(self, declaration: Declaration) -> list[str]:
        """The examples of the server's tools of the same name and description, or parameters."""
        body = _body_of(declaration)
        schemas = [value for key, value in body.items() if "schema" in key.lower()]
        schema = body.get("parameters") or next(iter(schemas), None)
        parameters = mapping(mapping(schema).get("properties")).keys()
        examples: list[str] = []
        for known in _namesakes(self._visible, declaration):
            own = mapping(known.tool.parameters.get("properties")).keys()
            if known.tool.description == body.get("description") or (own and own == parameters):
                examples += known.examples
        return examples

    def forbidden(
        self, functions: Sequence[Declaration], allow: Rules, deny: Sequence[str]
    ) -> set[Declaration]:
        """The functions that rules keep from the model.

        A rule may name a function as the client does, as its MCP server does, or by the source or
        tags that it has in the server's catalogs.
        """
        forms = {function: self._forms_of(function) for function in functions}
        catalog = Catalog({form.id: form for each in forms.values() for form in each}.values())
        everything = set(range(len(catalog)))
        allowed = _passing(ToolFilter(allow), catalog)
        denied = everything - _passing(ToolFilter(deny=deny), catalog)
        for rule in deny:
            denied |= _missed_by_a_slip(rule, catalog)

        position_of = {tool.id: position for position, tool in enumerate(catalog)}
        forbidden = set()
        for function, tools in forms.items():
            positions = {position_of[tool.id] for tool in tools}
            if positions & denied or not positions & allowed:
                forbidden.add(function)
        return forbidden

    def _forms_of(self, function: Declaration) -> list[Tool]:
        description = str(_body_of(function).get("description") or "")
        own = Tool(name=function.name, description=description, source=function.namespace)
        forms = [own]
        server, name = _mcp_parts(function)
        if server:
            forms.append(replace(own, name=name, original_name=name, source=server))
        for known in _namesakes(self._whole, function):
            forms.append(replace(known.tool, name=known.tool.original_name, requires=()))
        return forms


def _missed_by_a_slip(rule: str, catalog: Catalog) -> set[int]:
    """No one list need have a rule's tool, so a rule that is misspelt cannot be refused here."""
    suspects = set(check_deny_rule(rule, catalog).could_mean or ())
    if "*" in rule or "?" in rule:
        return suspects
    tools = list(catalog)
    meant = set()
    for position in suspects:
        name = folded(tools[position].original_name)
        if SequenceMatcher(None, folded(rule), name).ratio() >= _SLIP:
            meant.add(position)
    return meant


def _runs_for(client: Router, teacher: Router) -> list[RecordedRun]:
    """A catalog's runs, under the names that a client has for the same tools."""
    indexes = [_index_of(teacher)]
    client_names = {}
    for tool in client.catalog:
        declaration = Declaration(None, tool.original_name, tool.source)
        for known in _namesakes(indexes, declaration):
            client_names[known.tool.id] = tool.name

    runs = []
    for run in teacher.runs:
        called = filter(None, map(teacher.exporter.find, run.calls(teacher.catalog)))
        names = [client_names[tool.id] for tool in called if tool.id in client_names]
        if names:
            runs.append(run_of_calls(names, run.stamp()))
    return runs


def _passing(rules: ToolFilter, catalog: Catalog) -> set[int]:
    positions = rules.permitted(catalog, check=False)
    if positions is None:
        return set(range(len(catalog)))
    return positions


def _body_of(declaration: Declaration) -> dict[str, object]:
    return mapping(declaration.definition.get("function")) or mapping(declaration.definition)


def _mcp_parts(declaration: Declaration) -> tuple[str, str]:
    """The server and the tool in a coding host's `mcp__server__tool`."""
    full_name = "__".join(filter(None, (declaration.namespace.rstrip("_"), declaration.name)))
    server, _, name = full_name.removeprefix("mcp__").partition("__")
    if full_name.startswith("mcp__") and server and name:
        return server, name
    return "", declaration.name


def _namesakes(
    indexes: Sequence[dict[str, list[_Known]]], declaration: Declaration
) -> Iterator[_Known]:
    _, bare_name = _mcp_parts(declaration)
    for index in indexes:
        yield from index.get(declaration.name) or index.get(bare_name) or []


def _index_of(router: Router) -> dict[str, list[_Known]]:
    index = _indexes.get(router)
    if index is not None:
        return index
    learned: dict[tuple[str, str], list[str]] = {}
    for example in router.examples:
        learned.setdefault((example.source, example.tool), []).append(example.query)
    index = {}
    for tool in router.catalog:
        known = _Known(tool, (*tool.examples, *learned.get(tool.id, ())))
        # A client may have the tool from our own export, under the name that it has there.
        for name in {tool.original_name, tool.name, router.exporter.name(tool, "openai")}:
            index.setdefault(name, []).append(known)
    _indexes[router] = index
    return index
