"""What recorded runs show: which tools are used, which go together, and which follow which.

These are counts, so learning takes no training. They move part of the ranker's belief, and never
all of it, so a tool with no history keeps its chance.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Positions, best_first

_START = -1  # Stands for the call before a run's first.
_SUGGESTED = 16
_LEADERS = 5
# The pairs of a run grow with the square of its tools, so only this many of them are paired.
_MOST_PAIRED = 40
# The most belief that the counts can move, and the number of runs at which they move half of that.
_MOST_MOVED = 0.7
_HALFWAY_RUNS = 5
# How far the ranker's own score still orders the tools that the counts favour.
_SCORE_POWER = 0.3
_SCORE_FLOOR = 0.001
_USE_WEIGHT = 0.1


class Usage:
    """Counts over runs, each of which is the catalog positions of its calls, in order."""

    def __init__(self, runs: Iterable[Sequence[int]]) -> None:
        self._run_count = 0
        self._uses = Counter[int]()
        self._together: dict[int, Counter[int]] = defaultdict(Counter)
        self._next: dict[int, Counter[int]] = defaultdict(Counter)
        for calls in runs:
            self._count(calls)
        self._most_used = _commonest(self._uses)

    def __bool__(self) -> bool:
        return bool(self._uses)

    def suggestions(self, leaders: Iterable[int], used: Sequence[int]) -> set[int]:
        """The tools that history may favour, which should be among the candidates."""
        suggested = {*self._most_used, *_commonest(self._next.get(_last(used)))}
        for position in {*leaders, *used[-3:]}:
            suggested.update(_commonest(self._together.get(position)))
        return suggested

    def adjust(self, candidates: Positions, scores: Vectors, used: Sequence[int]) -> Vectors:
        """Move belief towards the tools that history expects next. The result still sums to 1."""
        positions = candidates.tolist()
        uses = _counts(self._uses, positions)
        expected = _USE_WEIGHT * uses / self._run_count
        expected += self._shares(self._next, _last(used), positions)
        for position in used[-3:]:
            expected += self._shares(self._together, position, positions) / len(used[-3:])
        for leader in best_first(scores)[:_LEADERS].tolist():
            expected += scores[leader] * self._shares(self._together, positions[leader], positions)
        # What was called is on offer already.
        expected[np.isin(candidates, used)] = 0

        favoured = expected * (scores + _SCORE_FLOOR) ** _SCORE_POWER
        if not favoured.any():
            return scores
        # History says nothing of a request for tools that it has never seen.
        familiarity = float(scores @ (uses > 0))
        moved = _MOST_MOVED * familiarity * self._run_count / (self._run_count + _HALFWAY_RUNS)
        # The tool that the request plainly asks for stays ahead of its companions.
        moved *= 1 - 0.5 * float(scores.max())
        return np.asarray((1 - moved) * scores + moved * favoured / favoured.sum())

    def _count(self, calls: Sequence[int]) -> None:
        self._run_count += 1
        seen: dict[int, None] = {}
        previous = _START
        for position in calls:
            if position not in seen:
                self._next[previous][position] += 1
                seen[position] = None
            previous = position
        self._uses.update(seen.keys())
        paired = list(seen)[:_MOST_PAIRED]
        for position in paired:
            self._together[position].update(paired)

    def _shares(self, table: dict[int, Counter[int]], given: int, positions: list[int]) -> Vectors:
        """Each tool's count over the runs with `given`, plus one since one run is weak proof."""
        runs = self._run_count if given == _START else self._uses[given]
        return _counts(table.get(given, Counter()), positions) / np.float32(runs + 1)


def _last(used: Sequence[int]) -> int:
    return used[-1] if used else _START


def _commonest(counts: Counter[int] | None) -> list[int]:
    if not counts:
        return []
    return [position for position, _ in counts.most_common(_SUGGESTED)]


def _counts(counts: Counter[int], positions: list[int]) -> Vectors:
    return np.array([counts.get(position, 0) for position in positions], dtype=np.float32)
