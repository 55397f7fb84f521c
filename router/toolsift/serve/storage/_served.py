"""One catalog at one moment, indexed whole and for each key."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from toolsift.catalog import Catalog
from toolsift.examples import Learnable
from toolsift.ranking import Router
from toolsift.serve._keys import EVERYTHING, Access, Key
from toolsift.serve.storage._contents import Contents


@dataclass(frozen=True)
class View:
    """The tools at some positions of a catalog, in a Router of their own.

    A hidden tool is not in that Router, so no result or error can mention it.
    """

    positions: Set[int]
    router: Router


@dataclass(frozen=True)
class Served:
    """Contents with their indexes.

    Attributes:
        problems: What is served otherwise than the files and the rows say, and why.
    """

    contents: Contents
    whole: Router
    views: Mapping[Access, View] = field(default_factory=dict)
    problems: tuple[str, ...] = ()

    def router_for(self, key: Key) -> Router:
        if key.access == EVERYTHING:
            return self.whole
        return self.views[key.access].router

    def work_out_revisions(self) -> list[str]:
        """Each decision names one, and otherwise the first selection would wait for it."""
        return [self.whole.revision, *(view.router.revision for view in self.views.values())]

    def view_after(self, access: Access, whole: Router, positions: Set[int]) -> View:
        """A view of the state that follows this one. It is indexed only if something changed."""
        old = self.views.get(access)
        if old and whole is self.whole and old.positions == positions:
            return old
        router = whole.frozen()
        router.reload(_subset(whole.catalog, positions))
        return View(positions, router)


def indexed(contents: Contents, start: Router) -> Router:
    """A Router of these contents. Only what differs from `start` is indexed, if anything does."""
    router = start.frozen()
    if router.catalog is not contents.catalog:
        router.reload(contents.catalog)
    wanted: list[Learnable] = [*contents.examples, *contents.runs]
    held: set[Learnable] = {*router.examples, *router.runs}
    unwanted = held.difference(wanted)
    if unwanted:
        router.forget(unwanted)
    new = [item for item in wanted if item not in held]
    if new:
        router.learn(new)
    if start.catalog is contents.catalog and not unwanted and not new:
        return start
    return router


def _subset(catalog: Catalog, positions: Set[int]) -> Catalog:
    kept = [tool for position, tool in enumerate(catalog) if position in positions]
    kept_ids = {tool.id for tool in kept}
    tools = []
    for tool in kept:
        if tool.requires:
            # A hidden prerequisite must not be named either.
            needed = [each.id for each in catalog.prerequisites(tool) if each.id in kept_ids]
            tool = replace(tool, requires=tuple("/".join(each) for each in needed))
        tools.append(tool)
    return Catalog(tools)
