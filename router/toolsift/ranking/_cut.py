"""Decide which of the ranked tools to return."""

import math
from collections.abc import Mapping, Sequence

from toolsift.ranking._options import ResolvedOptions
from toolsift.ranking._snapshot import Snapshot

FEWEST = 5
MOST = 10
_MENTIONED = "named in the last reply or result"


def cut(
    snapshot: Snapshot,
    scores: Mapping[int, float],
    threshold: float,
    options: ResolvedOptions,
    named: Sequence[int],
    mentioned: Sequence[int],
) -> dict[int, str]:
    """The positions to return, each with the rule that put it there, if one did.

    Args:
        scores: By position, best first.
        threshold: The score that earns a place beyond the fifth, when there is no `k`.
        named: The tools that the user named. They go first.
        mentioned: Those that a reply or a result named. They take the last places.
    """
    chosen = _Chosen(snapshot, options)
    is_first = True
    queue = _queue(scores, named, chosen.room)
    kept_for_mentioned = [position for position in mentioned if position not in queue[:FEWEST]]
    # With `k`, only a list of more than five has places to spare.
    kept_for_mentioned = kept_for_mentioned[: max(0, chosen.room - FEWEST)]
    for position in queue:
        waiting = sum(each not in chosen.reasons for each in kept_for_mentioned)
        if chosen.room <= waiting:
            break
        is_optional = options.k is None and position not in named and not is_first
        if is_optional and chosen.count >= FEWEST and scores[position] < threshold:
            break
        reason = ""
        if position in named:
            reason = "named in the request"
        elif position in mentioned:
            reason = _MENTIONED
        chosen.add(position, reason, whole_only=options.k is None and not is_first)
        is_first = False
    for position in kept_for_mentioned:
        if position not in chosen.reasons:
            chosen.add(position, _MENTIONED, whole_only=False)
    return chosen.reasons


def prerequisites_of(snapshot: Snapshot, position: int, options: ResolvedOptions) -> dict[int, str]:
    """The permitted tools that a tool `requires`, directly or not, each with its reason."""
    found: dict[int, str] = {}
    waiting = [snapshot.tools.tool_at(position)]
    while waiting:
        tool = waiting.pop(0)
        if not tool.requires:
            continue
        for needed in snapshot.catalog.prerequisites(tool):
            other = snapshot.position[needed.id]
            if other != position and other not in found and options.allows(other):
                found[other] = f"needed by {tool.name}"
                waiting.append(needed)
    return found


def _queue(scores: Mapping[int, float], named: Sequence[int], room: int) -> list[int]:
    """The order in which tools are offered a place."""
    ranked = list(scores)
    if not named:
        return ranked
    first = [position for position in ranked if position in named]
    if len(first) > max(1, room - 1):
        # The best tool keeps its place when a paste names more tools than there is room for.
        first.insert(0, ranked[0])
    return list(dict.fromkeys([*first, *ranked]))


class _Chosen:
    """The tools chosen so far, and what is left of the places and the budget.

    Attributes:
        count: The places that are filled. Without `k`, the `always` tools come on top of those.
    """

    def __init__(self, snapshot: Snapshot, options: ResolvedOptions) -> None:
        self._snapshot = snapshot
        self._options = options
        self.reasons: dict[int, str] = {}
        for position in options.always:
            self.reasons.update(prerequisites_of(snapshot, position, options))
        self.reasons.update(dict.fromkeys(options.always, "always included"))
        self.count = len(self.reasons) if options.k else 0
        self.room = (options.k or MOST) - self.count
        self._spare_tokens = (options.budget or math.inf) - self._tokens(list(self.reasons))

    def add(self, position: int, reason: str, *, whole_only: bool) -> None:
        """Add a tool with its prerequisites, as far as they fit, or else not at all."""
        group = {position: reason} | prerequisites_of(self._snapshot, position, self._options)
        new = [member for member in group if member not in self.reasons]
        if len(new) > self.room and whole_only:
            return
        new = new[: max(0, self.room)]
        cost = self._tokens(new)
        if cost <= self._spare_tokens:
            self._spare_tokens -= cost
            self.reasons.update((member, group[member]) for member in new)
            self.count += len(new)
            self.room -= len(new)
        elif self.reasons:
            # The place is not handed down the list to whatever happens to be small.
            self.room -= 1

    def _tokens(self, positions: list[int]) -> int:
        return sum(self._snapshot.tokens.item(position) for position in positions)
