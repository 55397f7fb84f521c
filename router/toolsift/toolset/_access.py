"""The tools that one caller may use, in one state of a router."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from toolsift._errors import RequestError
from toolsift._lru import LRUCache
from toolsift.catalog import Exporter, Tool
from toolsift.messages import Request
from toolsift.ranking import Options, Router, Selection

T = TypeVar("T")

_REMEMBERED_SELECTIONS = 4_096
_REMEMBERED_BYTES = 16 * 2**20
_BYTES_OF_A_PICK = 400
_LIKELIEST_RANKED = 200


# Each state of a router has its own Exporter, so an update drops what was selected before it.
_caches: WeakKeyDictionary[Exporter, LRUCache[bytes, Any]] = WeakKeyDictionary()


class ToolAccess:
    """A router as it is now, under one caller's options. A tool outside the filter does not exist.

    Args:
        check: Refuse a rule that matches no tool. Turn it off once the rules were checked, since
            tools may go.
    """

    def __init__(self, router: Router, options: Options, *, check: bool = True) -> None:
        if not isinstance(router, Router):
            raise RequestError(f"A Router is needed, not {router!r:.60}. Pass Router(tools).")
        self.router = router.frozen()
        self.catalog = self.router.catalog
        self.exporter = self.router.exporter
        self.options = self.router.resolve_options(options, check=check)
        self.k = self.options.k
        self.budget = self.options.budget
        self.always = [self.router.tool_at(position) for position in self.options.always]

    def __len__(self) -> int:
        if self.options.allowed is None:
            return len(self.catalog)
        return int(self.options.allowed.sum())

    @cached_property
    def tools(self) -> list[Tool]:
        if self.options.allowed is None:
            return list(self.catalog)
        positions = self.options.allowed.nonzero()[0].tolist()
        return [self.router.tool_at(position) for position in positions]

    def permits(self, tool: Tool) -> bool:
        if self.options.allowed is None:
            return True
        position = self.router.position_of(tool)
        return position is not None and self.options.allows(position)

    def find(self, name: str) -> Tool | None:
        """The tool that a model means by a name."""
        tool = self.exporter.find(name)
        if tool is None or not self.permits(tool):
            return None
        return tool

    def prerequisites(self, tool: Tool) -> list[Tool]:
        """All that a tool requires, directly or not."""
        return self.router.prerequisites(tool, self.options)

    def ranked(self, request: Request, count: int) -> Selection:
        """The best `count` permitted tools, whatever `k`, `budget` and `always` are."""
        return self.router.rank(request, replace(self.options, k=count, budget=None, always=[]))

    def likeliest(self, request: Request, count: int) -> list[Tool]:
        # One ranking serves both the list and the directory.
        depth = max(count, _LIKELIEST_RANKED)
        key = b"likeliest" + fingerprint(repr((request, depth)))
        return self.cached(key, lambda: self.ranked(request, depth).tools)[:count]

    def cached(self, key: bytes, make: Callable[[], T]) -> T:
        """What `make` gave for this key, under the same options and state of the router."""
        value: T | None = self._cache.get(key + self._options_key)
        if value is None:
            value = make()
            self._cache.put(key + self._options_key, value)
        return value

    @cached_property
    def _cache(self) -> LRUCache[bytes, Any]:
        return _caches.setdefault(
            self.exporter,
            LRUCache(_REMEMBERED_SELECTIONS, max_bytes=_REMEMBERED_BYTES, size_of=_size_of),
        )

    @cached_property
    def _options_key(self) -> bytes:
        allowed = self.options.allowed
        digest = hashlib.blake2b(repr((self.k, self.budget, self.options.always)).encode())
        if allowed is not None:
            digest.update(allowed.tobytes())
        return digest.digest()[:16]


def _size_of(value: object) -> int:
    """Tools are the catalog's own, so only the picks and the references to tools count."""
    return sys.getsizeof(value) + _BYTES_OF_A_PICK * len(getattr(value, "wanted", ()))


def fingerprint(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
