"""Which tools are at fault, and what to do about them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from toolsift.catalog import Catalog
from toolsift.eval._lookalikes import Lookalikes, is_destructive
from toolsift.eval._outcome import Outcome
from toolsift.eval._statistics import Figure, share
from toolsift.eval.linting._lookalikes import fix_for_confusion

# A tool crowds the lists if it is in this share of those that do not need it, in this many times
# what an even spread would give, and in at least this many.
_CROWDING_SHARE = 0.15
_CROWDING_TIMES_USUAL = 3
_CROWDING_LISTS = 5

Pair = tuple[str, str]
# How often each tool was needed while another of its group, or none, came first.
Firsts = Counter[tuple[str, str | None]]


@dataclass(frozen=True, kw_only=True)
class Group:
    """Look-alikes, and how often the right one came first among them.

    Attributes:
        counts: A row for each tool that was needed, and a column for each that came first. The
            last column counts the cases where none of the group was in the best ten.
    """

    tools: tuple[str, ...]
    accuracy: Figure
    counts: tuple[tuple[int, ...], ...]

    @property
    def errors(self) -> int:
        return round((1 - self.accuracy.value) * self.accuracy.cases)


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """A tool that came before the right one, the requests where it did, and what to change."""

    expected: str
    instead: str
    requests: tuple[str, ...]
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Each part has the worst first.

    Attributes:
        destructive: Where a destructive look-alike outranked the right tool.
        never_found: Tools that were never selected when needed, with the number of those cases.
        crowding: Tools that fill many lists that do not need them, with the share of those lists.
        descriptions: Those of the tools that were confused.
    """

    groups: tuple[Group, ...]
    confusions: tuple[Confusion, ...]
    destructive: tuple[Confusion, ...]
    never_found: dict[str, int]
    crowding: dict[str, float]
    descriptions: dict[str, str] = field(default_factory=dict)


def diagnose(outcomes: Sequence[Outcome], lookalikes: Lookalikes) -> Diagnosis:
    catalog = lookalikes.catalog
    confused = defaultdict(list)
    destructive = defaultdict(list)
    firsts: dict[tuple[str, ...], Firsts] = defaultdict(Counter)
    for outcome in outcomes:
        for contest in outcome.contests:
            right = contest.right
            if contest.ahead:
                confused[right, contest.ahead[0]].append(outcome.request)
            for name in lookalikes.siblings(right):
                if name in contest.ahead and is_destructive(catalog[name]):
                    destructive[right, name].append(outcome.request)
            group = lookalikes.group_of.get(right)
            if group:
                first = next((name for name in contest.field if name in group), None)
                firsts[group][right, first] += 1

    groups = [_group(tools, counts) for tools, counts in firsts.items()]
    groups.sort(key=lambda group: (-group.errors, group.tools))
    names = sorted({name for pair in (*confused, *destructive) for name in pair})
    return Diagnosis(
        groups=tuple(groups),
        confusions=_confusions(confused, catalog),
        destructive=_confusions(destructive, catalog),
        never_found=_never_found(outcomes),
        crowding=_crowding(outcomes, len(catalog)),
        descriptions={name: catalog[name].description for name in names},
    )


def _group(tools: tuple[str, ...], firsts: Firsts) -> Group:
    rows = []
    for right in tools:
        rows.append(tuple(firsts[right, first] for first in (*tools, None)))
    accuracy = share([right == first for right, first in firsts.elements()])
    return Group(tools=tools, accuracy=accuracy, counts=tuple(rows))


def _confusions(found: Mapping[Pair, list[str]], catalog: Catalog) -> tuple[Confusion, ...]:
    confusions = []
    for expected, instead in sorted(found, key=lambda pair: (-len(found[pair]), pair)):
        confusion = Confusion(
            expected=expected,
            instead=instead,
            requests=tuple(found[expected, instead]),
            fix=fix_for_confusion(catalog[expected], catalog[instead]),
        )
        confusions.append(confusion)
    return tuple(confusions)


def _never_found(outcomes: Sequence[Outcome]) -> dict[str, int]:
    missed = Counter[str]()
    found = set()
    for outcome in outcomes:
        for need in outcome.needs:
            selected = set(need).intersection(outcome.selected)
            found |= selected
            if not selected:
                missed.update(need)
    return {name: count for name, count in missed.most_common() if name not in found}


def _crowding(outcomes: Sequence[Outcome], tools: int) -> dict[str, float]:
    needed = Counter[str]()
    unneeded = Counter[str]()
    for outcome in outcomes:
        needed.update(outcome.wanted)
        unneeded.update(set(outcome.selected) - outcome.wanted)
    even_share = unneeded.total() / max(1, len(outcomes) * tools)
    least = max(_CROWDING_SHARE, _CROWDING_TIMES_USUAL * even_share)

    shares = {}
    for name, count in unneeded.items():
        share_of_lists = count / (len(outcomes) - needed[name])
        if count >= _CROWDING_LISTS and share_of_lists >= least:
            shares[name] = share_of_lists
    return dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))
