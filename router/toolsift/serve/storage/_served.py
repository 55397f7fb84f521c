"""One catalog at one moment, and the part of it that each key sees."""

import threading
from dataclasses import replace

from toolsift.catalog import Catalog, Tool, ToolFilter
from toolsift.examples import Example
from toolsift.ranking import Router
from toolsift.serve._keys import EVERYTHING, Access
from toolsift.serve.storage._files import Loaded
from toolsift.serve.storage._stored import Stored, read_example, read_tool


class Views:
    """A Router for each set of key rules. A hidden tool is not in it, so no result or error can mention that tool."""

    def __init__(self, router: Router, previous: "Views | None" = None) -> None:
        self.whole = router
        self._routers = {EVERYTHING: router}
        self._building = threading.Lock()
        for access in list(previous._routers) if previous else ():
            self.seen_with(access)

    def seen_with(self, access: Access) -> Router:
        if access not in self._routers:
            with self._building:
                if access not in self._routers:
                    router = self.whole.frozen()
                    router.reload(visible(router.catalog, access))
                    self._routers[access] = router
        return self._routers[access]


def visible(catalog: Catalog, access: Access) -> Catalog:
    if (permitted := ToolFilter(*access).permitted(catalog, check=False)) is None:
        return catalog
    tools = {tool.id: tool for position, tool in enumerate(catalog) if position in permitted}
    for key, tool in tools.items():
        if tool.requires:
            needed = [each for each in catalog.prerequisites(tool) if each.id in tools]
            tools[key] = replace(tool, requires=tuple("/".join(each.id) for each in needed))
    return Catalog(tools.values())


class Contents:
    """A catalog's files and stored rows, read together. Where both define a tool, the file wins."""

    def __init__(self, loaded: Loaded, stored: Stored, previous: "Contents | None" = None) -> None:
        self.loaded, self.stored = loaded, stored
        tools, examples = (previous.tools, previous.examples) if previous else ({}, {})
        self.tools: dict[str, Tool] = {
            body: tools.get(body) or read_tool(body) for body in stored.tools.values()
        }
        self.examples: dict[str, Example] = {
            body: examples.get(body) or read_example(body) for body in stored.examples.values()
        }
        self.catalog: Catalog
        if previous and previous.loaded is loaded and list(tools) == list(self.tools):
            self.catalog = previous.catalog
        else:
            self.catalog = Catalog(
                [
                    *loaded.catalog,
                    *(each for each in self.tools.values() if each not in loaded.catalog),
                ]
            )


class Served:
    """Contents with their indexes. Only what differs from the Router that it starts from is indexed."""

    def __init__(self, contents: Contents, start: Views) -> None:
        self.contents = contents
        router = start.whole.frozen()
        if router.catalog is not contents.catalog:
            router.reload(contents.catalog)
        # An example outlasts its tool, and counts again if the tool comes back.
        present = {tool.id for tool in contents.catalog}
        examples = (*contents.loaded.examples, *contents.examples.values())
        wanted = dict.fromkeys(each for each in examples if (each.source, each.tool) in present)
        held = set(router.examples)
        if unwanted := held - wanted.keys():
            router.forget(unwanted)
        if new := [each for each in wanted if each not in held]:
            router.learn(new)
        unchanged = start.whole.catalog is contents.catalog and not (unwanted or new)
        self.views: Views = start if unchanged else Views(router, start)
