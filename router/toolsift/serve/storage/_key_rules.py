"""Whether each key's rules name something, in any of the catalogs that it opens."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from toolsift.catalog import Catalog, RuleCheck, Tool, check_allow_rule, check_deny_rule
from toolsift.serve._keys import Key
from toolsift.serve._problems import ServeError, log
from toolsift.serve._settings import MCP, Settings


@dataclass
class _Standing:
    """How one key's rules stand.

    Attributes:
        resolved: The deny rules that have named a tool since the start.
        unresolved: The deny rules that should have, and have not.
        blocking: Why the key is served nothing. Empty if it is served.
    """

    resolved: set[str] = field(default_factory=set)
    unresolved: dict[str, RuleCheck] = field(default_factory=dict)
    blocking: str = ""
    problems: list[str] = field(default_factory=list)


class KeyRules:
    """Follows every key's rules as the catalogs change. Safe across threads."""

    def __init__(self, settings: Settings) -> None:
        self._keys = settings.keys
        self._servers = {server.name for server in settings.mcp}
        self._catalogs: dict[str, Catalog] = {}
        self._standings = {key.secret: _Standing() for key in settings.keys}
        self._logged: set[str] = set()
        self._lock = threading.Lock()
        # A rule for a whole server needs no tool list: the config says whether there is one.
        self._configured = Catalog(Tool(name="-", source=name) for name in self._servers)

    def start(self, catalogs: dict[str, Catalog], *, incomplete: Collection[str]) -> None:
        """Refuse a deny rule that names nothing, unless its tools are yet to arrive.

        Args:
            incomplete: The catalogs whose files could not be read.
        """
        self._catalogs = catalogs
        for key in self._keys:
            self._review(key)
            for rule, checked in self._standings[key.secret].unresolved.items():
                if not self._may_resolve_later(key, rule, incomplete):
                    raise ServeError(_about(key, checked))
        # Until the MCP servers have answered, every rule for their tools would be reported.
        if not self._servers:
            self.log_problems()

    def update(self, name: str, catalog: Catalog | None) -> None:
        """Note a catalog's new tools. None says that it was deleted."""
        with self._lock:
            if self._catalogs.get(name) is catalog:
                return
            if catalog is None:
                del self._catalogs[name]
            else:
                self._catalogs[name] = catalog
            for key in self._keys:
                if key.opens(name):
                    self._review(key)
        if name != MCP or not self._servers or self._all_servers_listed():
            self.log_problems()

    def never_resolved(self, key: Key) -> set[str]:
        return set(key.deny) - self._standings[key.secret].resolved

    def blocking(self, key: Key) -> str:
        """Why a key is served nothing, if it is. The reason may name tools that are hidden."""
        standing = self._standings.get(key.secret)
        return standing.blocking if standing else ""

    def problems(self, catalog: str | None = None) -> list[str]:
        """What is wrong with the rules of all keys, or of those that open one catalog."""
        problems = []
        for key in self._keys:
            if catalog is None or key.opens(catalog):
                problems += self._standings[key.secret].problems
        return problems

    def log_problems(self) -> None:
        with self._lock:
            problems = self.problems()
            for problem in problems:
                if problem not in self._logged:
                    log.warning("%s", problem)
            self._logged = set(problems)

    def _review(self, key: Key) -> None:
        standing = self._standings[key.secret]
        unresolved = {}
        problems = []
        blocking = ""
        for rule in key.deny:
            checked = self._check(key, rule, check_deny_rule)
            if checked.resolved:
                standing.resolved.add(rule)
            elif checked.problem and rule in standing.resolved:
                problems.append(f"{_about(key, checked)} It matched until a recent change.")
            elif checked.problem:
                unresolved[rule] = checked
                if checked.could_mean is None or self._waits_in_vain(key):
                    blocking = _about(key, checked)
                    problems.append(f"{blocking} Until then, the key is served nothing.")
                else:
                    problems.append(f"{_about(key, checked)} Tools with names like it are hidden.")
        for rule in key.allow or ():
            checked = self._check(key, rule, check_allow_rule)
            if checked.problem:
                problems.append(_about(key, checked))
        standing.unresolved = unresolved
        standing.problems = problems
        standing.blocking = blocking

    def _check(self, key: Key, rule: str, check: Callable[[str, Catalog], RuleCheck]) -> RuleCheck:
        """A rule stands if it resolves in any catalog that the key opens."""
        if key.opens(MCP) and _is_for_a_source(rule) and check(rule, self._configured).resolved:
            return RuleCheck(resolved=True)
        # The largest catalog's problem is likeliest to suggest the right name.
        catalogs = sorted(self._opened_by(key).values(), key=len, reverse=True) or [Catalog()]
        checks = [check(rule, catalog) for catalog in catalogs]
        for checked in checks:
            if checked.resolved:
                return checked
        for checked in checks:
            if checked.problem:
                return checked
        return checks[0]

    def _opened_by(self, key: Key) -> dict[str, Catalog]:
        return {name: catalog for name, catalog in self._catalogs.items() if key.opens(name)}

    def _may_resolve_later(self, key: Key, rule: str, incomplete: Collection[str]) -> bool:
        if any(key.opens(name) for name in incomplete):
            return True
        if any(name not in self._catalogs for name in key.catalogs or ()):
            return True
        if self._servers and key.opens(MCP):
            return not _is_for_a_source(rule)
        # With no tools at all, the server is about to be filled through the API.
        return not any(self._opened_by(key).values())

    def _waits_in_vain(self, key: Key) -> bool:
        return bool(self._servers) and key.opens(MCP) and self._all_servers_listed()

    def _all_servers_listed(self) -> bool:
        return self._servers <= {tool.source for tool in self._catalogs.get(MCP, ())}


def _is_for_a_source(rule: str) -> bool:
    return rule.replace(" ", "").lower().startswith("source:")


def _about(key: Key, checked: RuleCheck) -> str:
    return f"In the rules of {key.name!r}: {checked.problem}"
