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
    router: Router | None = None
    building: threading.Lock = field(default_factory=threading.Lock)


class RouterCache:
    """Indexes a tool list once. Safe across threads: indexing one list keeps no other waiting.

    Args:
        size: The most lists to hold. The one used longest ago goes first.
        total_tools: The most tools to hold in all. The newest list stays whatever its length.
        build: Makes the Router for a list, such as one with another encoder or with examples.
    """

    def __init__(
        self,
        *,
        size: int = 32,
        total_tools: int = 50_000,
        build: Callable[[list[Any]], Router] = Router,
    ) -> None:
        require_count("size", size)
        require_count("total_tools", total_tools)
        self._size, self._total_tools, self._build = size, total_tools, build
        self._slots: list[_Slot] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, tools: Sequence[Any]) -> bool:
        """Whether `get` would return at once."""
        wanted = list(tools)
        return any(slot.router is not None and slot.tools == wanted for slot in self._slots)

    def get(self, tools: Sequence[Any]) -> Router:
        """The Router for these tools, as they are now."""
        slot = self._slot(list(tools))
        with slot.building:
            if slot.router is None:
                try:
                    slot.router = self._build(slot.tools)
                finally:
                    self._settle(slot)
            return slot.router

    def _slot(self, tools: list[Any]) -> _Slot:
        # Comparing stops at the first difference, and is several times quicker than serializing for a hash.
        with self._lock:
            slot = next((slot for slot in self._slots if slot.tools == tools), None) or _Slot(
                copy.deepcopy(tools)
            )
            self._slots = [slot, *(other for other in self._slots if other is not slot)]
        return slot

    def _settle(self, built: _Slot) -> None:
        """Make room only now, so that a list that cannot be indexed displaces none that can."""
        with self._lock:
            slots = [slot for slot in self._slots if slot is not built or built.router is not None]
            while len(slots) > self._size or (
                slots[1:] and sum(len(slot.tools) for slot in slots) > self._total_tools
            ):
                slots.pop()
            self._slots = slots
