"""The tables of an eval of recorded runs, for the terminal and the page."""

from collections import Counter

from toolsift._display import Table, counted, some
from toolsift.eval.replay._kinds import KINDS
from toolsift.eval.replay._result import OFFERS, ReplayResult
from toolsift.eval.report._cells import cell, cut_title, over_catalog

_HEADLINE = {
    "Steps with their tool on offer": "steps",
    "Runs with no miss": "runs",
    "Tools listed": "tools",
    "Of them not yet called": "unused",
}


def summary(result: ReplayResult) -> str:
    runs = counted(len(result.scored), "run")
    return f"{counted(len(result.steps), 'step')} in {runs} {over_catalog(result)}"


def headline(result: ReplayResult) -> Table:
    rows = []
    for label, name in _HEADLINE.items():
        cells = [cell(result.figures, f"{offer}.{name}", interval=True) for offer in OFFERS]
        rows.append((label, *cells))
    note = "Per cent, with 95% intervals. A step calls a tool for the first time in its run."
    if result.seen:
        note += f"\nLeft out, as the router was taught them: {counted(result.seen, 'run')}."
    if result.unknown:
        calls = counted(sum(result.unknown.values()), "call")
        names = some(list(result.unknown))
        note += f"\nLeft out, as the catalog has no such tool: {calls} to {names}."
    return Table(f"{result.name}: {summary(result)}", ("", *OFFERS.values()), rows, (1, 2), note)


def by_tag(result: ReplayResult) -> Table:
    rows = []
    for tag, figures in result.tags.items():
        counts = [f"{figures[f'working_set.{name}'].cases:,}" for name in ("runs", "steps")]
        shares = [cell(figures, f"{offer}.steps", interval=True) for offer in OFFERS]
        rows.append((tag, *counts, *shares, cell(figures, "working_set.unused")))
    columns = ("Tag", "Runs", "Steps", *OFFERS.values(), "Unused tools")
    return Table("By tag", columns, rows, range(1, len(columns)))


def by_kind(result: ReplayResult) -> Table:
    rows = []
    for name, counts in _most_missed([result.misses_by_kind(offer) for offer in OFFERS]):
        # A later toolsift may have saved a kind that this one does not know.
        kind = KINDS.get(name)
        rows.append((name, *counts, f"{kind.meaning} {kind.fix}" if kind else ""))
    columns = ("Kind", *OFFERS.values(), "What it is, and what to do")
    return Table("Missed steps by kind", columns, rows, (1, 2))


def by_tool(result: ReplayResult, most: int | None) -> Table:
    needed = Counter(name for step in result.steps for name in step.needed)
    rows = []
    for name, counts in _most_missed([result.misses_by_tool(offer) for offer in OFFERS]):
        rows.append((name, str(needed[name]), *counts))
    title = cut_title("Most missed tools", rows, most)
    return Table(title, ("Tool", "Needed", *OFFERS.values()), rows[:most], (1, 2, 3))


def _most_missed(by_offer: list[Counter[str]]) -> list[tuple[str, list[str]]]:
    """Each name with its count under each offer, the largest first."""
    names = sorted({name for counts in by_offer for name in counts})
    names.sort(key=lambda name: [-counts[name] for counts in by_offer])
    return [(name, [str(counts[name]) for counts in by_offer]) for name in names]
