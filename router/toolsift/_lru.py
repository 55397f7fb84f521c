"""A bounded map that forgets what was used longest ago."""

import math
import sys
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from toolsift._locks import Lock

Key = TypeVar("Key")
Value = TypeVar("Value")


class LRUCache(Generic[Key, Value]):
    """Safe across threads.

    Args:
        size: The most items to hold.
        max_bytes: The most that `size_of` may add up to over the values.
    """

    def __init__(
        self,
        size: int,
        *,
        max_bytes: float = math.inf,
        size_of: Callable[[Value], int] = sys.getsizeof,
    ) -> None:
        self._size = size
        self._max_bytes = max_bytes
        self._size_of = size_of
        self._items: OrderedDict[Key, tuple[Value, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Callable[[], "LRUCache[Key, Value]"], tuple[()]]:
        """A copy or a pickle starts empty, so that it carries no one's requests."""
        return partial(LRUCache, self._size, max_bytes=self._max_bytes, size_of=self._size_of), ()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            value, _ = self._items[key]
            return value

    def put(self, key: Key, value: Value) -> Value:
        value_bytes = self._size_of(value)
        with self._lock:
            if key in self._items:
                self._forget(key)
            # A value that could never fit displaces nothing.
            if value_bytes <= self._max_bytes:
                self._items[key] = (value, value_bytes)
                self._bytes += value_bytes
            while len(self._items) > self._size or self._bytes > self._max_bytes:
                self._forget(next(iter(self._items)))
        return value

    def _forget(self, key: Key) -> None:
        _, value_bytes = self._items.pop(key)
        self._bytes -= value_bytes
