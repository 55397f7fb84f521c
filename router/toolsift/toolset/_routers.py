"""Routers for the tool lists that clients send."""

import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolsift._arguments import require_count
from toolsift.ranking import Router


@dataclass(eq=False)
class _Slot:
    tools: list[Any]
    text_bytes: int
    router: Router | None = None
    building: threading.Lock = field(default_factory=threading.Lock)


class RouterCache:
    """Indexes a tool list once. Safe across threads: indexing one list keeps no other waiting.

    Past any limit, the list used longest ago goes first. The newest stays whatever its size.

    Args:
        size: The most lists to hold.
        total_tools: The most tools to hold in all.
        total_bytes: The most text of definitions to hold in all. Parsed and indexed, it takes up
            to 20 times as much memory.
        build: Makes the Router for a list, such as one with another encoder or with examples.
    """

    def __init__(
        self,
        *,
        size: int = 32,
        total_tools: int = 50_000,
        total_bytes: int = 8 * 2**20,
        build: Callable[[list[Any]], Router] = Router,
    ) -> None:
        require_count("size", size)
        require_count("total_tools", total_tools)
        require_count("total_bytes", total_bytes)
        self._size = size
        self._total_tools = total_tools
        self._total_bytes = total_bytes
        self._build = build
        self._slots: list[_Slot] = []  # The most recently used is first.
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, tools: Sequence[Any]) -> bool:
        """Whether `get` would return at once."""
        slot = self._find(list(tools))
        return slot is not None and slot.router is not None

    def get(self, tools: Sequence[Any]) -> Router:
        """The Router for these tools, as they are now."""
        slot = self._use(list(tools))
        with slot.building:
            if slot.router is None:
                try:
                    slot.router = self._build(slot.tools)
                finally:
                    self._make_room(slot)
            return slot.router

    def _find(self, tools: list[Any]) -> _Slot | None:
        # Comparing stops at the first difference, so it is quicker than serializing for a hash.
        for slot in self._slots:
            if slot.tools == tools:
                return slot
        return None

    def _use(self, tools: list[Any]) -> _Slot:
        with self._lock:
            slot = self._find(tools)
            if slot is None:
                text_bytes = len(repr(tools).encode(errors="replace"))
                # The caller may change its own list in place.
                slot = _Slot(copy.deepcopy(tools), text_bytes)
            others = [other for other in self._slots if other is not slot]
            self._slots = [slot, *others]
        return slot

    def _make_room(self, built: _Slot) -> None:
        """This waits for the build, so that a list that cannot be indexed displaces no other."""
        with self._lock:
            slots = list(self._slots)
            if built.router is None and built in slots:
                slots.remove(built)
            while len(slots) > 1 and self._is_too_much(slots):
                slots.pop()
            self._slots = slots

    def _is_too_much(self, slots: list[_Slot]) -> bool:
        return (
            len(slots) > self._size
            or sum(len(slot.tools) for slot in slots) > self._total_tools
            or sum(slot.text_bytes for slot in slots) > self._total_bytes
        )
