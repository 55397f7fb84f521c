"""Which tools are at fault."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from toolsift.eval._lookalikes import Lookalikes, is_destructive
from toolsift.eval._outcome import Outcome
from toolsift.eval._statistics import Figure, share

_CROWDING = 0.15  # Of the lists where a tool is not needed,
_TIMES_USUAL = 3  # and this many times what an even spread would give.
_FEWEST_LISTS = 5


@dataclass(frozen=True, kw_only=True)
class Group:
    """Look-alikes, and how often the right one came first among them.

    Attributes:
        counts: A row for each tool that was needed, and a column for each that came first. The last column counts
            the cases where none of the group was in the best ten.
    """

    tools: tuple[str, ...]
    accuracy: Figure
    counts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """A tool that came before the right one, and the requests where it did."""

    expected: str
    instead: str
    requests: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Each part has the worst first.

    Attributes:
        destructive: Where a destructive look-alike outranked the right tool.
        never_found: Tools that were never selected when needed, with the number of those cases.
        crowding: Tools that fill many lists where they are not needed, with the share of those lists.
    """

    groups: tuple[Group, ...]
    confusions: tuple[Confusion, ...]
    destructive: tuple[Confusion, ...]
    never_found: dict[str, int]
    crowding: dict[str, float]


def diagnose(outcomes: Sequence[Outcome], lookalikes: Lookalikes) -> Diagnosis:
    confused, destructive = defaultdict(list), defaultdict(list)
    firsts: dict[tuple[str, ...], Counter[tuple[str, str | None]]] = defaultdict(Counter)
    missed, found = Counter[str](), set()
    for outcome in outcomes:
        wanted = outcome.wanted
        for need in outcome.needs:
            # A tool that meets another need of the same request is no rival.
            rivals = [name for name in outcome.ranked if name in need or name not in wanted]
            right = next((name for name in rivals if name in need), need[0])
            ahead = rivals[: rivals.index(right)] if right in rivals else rivals
            if ahead:
                confused[right, ahead[0]].append(outcome.request)
                for name in lookalikes.siblings(right):
                    if name in ahead and is_destructive(lookalikes.catalog[name]):
                        destructive[right, name].append(outcome.request)
            if group := lookalikes.group_of.get(right):
                firsts[group][right, next((name for name in rivals if name in group), None)] += 1
            if set(need).isdisjoint(outcome.selected):
                missed.update(need)
            found.update(set(need).intersection(outcome.selected))
    groups = [_group(tools, counts) for tools, counts in firsts.items()]
    return Diagnosis(
        groups=tuple(
            sorted(
                groups,
                key=lambda each: (
                    -round((1 - each.accuracy.value) * each.accuracy.cases),
                    each.tools,
                ),
            )
        ),
        confusions=_confusions(confused.items()),
        destructive=_confusions(destructive.items()),
        never_found={name: count for name, count in missed.most_common() if name not in found},
        crowding=_crowding(outcomes, len(lookalikes.catalog)),
    )


def _group(tools: tuple[str, ...], firsts: Counter[tuple[str, str | None]]) -> Group:
    return Group(
        tools=tools,
        accuracy=share([right == first for right, first in firsts.elements()]),
        counts=tuple(tuple(firsts[right, first] for first in (*tools, None)) for right in tools),
    )


def _confusions(found: Iterable[tuple[tuple[str, str], list[str]]]) -> tuple[Confusion, ...]:
    ordered = sorted(found, key=lambda item: (-len(item[1]), item[0]))
    return tuple(
        Confusion(expected=one, instead=other, requests=tuple(texts))
        for (one, other), texts in ordered
    )


def _crowding(outcomes: Collection[Outcome], tools: int) -> dict[str, float]:
    needed = Counter(name for outcome in outcomes for name in outcome.wanted)
    listed = Counter(
        name for outcome in outcomes for name in set(outcome.selected) - outcome.wanted
    )
    least = max(_CROWDING, _TIMES_USUAL * listed.total() / max(1, len(outcomes) * tools))
    shares = {
        name: count / (len(outcomes) - needed[name])
        for name, count in listed.items()
        if count >= _FEWEST_LISTS
    }
    return {
        name: shares[name]
        for name in sorted(shares, key=lambda name: (-shares[name], name))
        if shares[name] >= least
    }
