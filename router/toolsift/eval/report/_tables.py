"""A run or a comparison as tables, for the terminal and the report."""

from collections.abc import Iterator, Sequence

from toolsift._display import Table, counted, shortened
from toolsift.eval._compare import Comparison
from toolsift.eval._diagnosis import Confusion
from toolsift.eval._metrics import Figures, is_share
from toolsift.eval._outcome import Outcome
from toolsift.eval._run import Run

_HEADLINE = {
    "Recall": ("recall@1", "recall@5", "recall@10", "selection.recall"),
    "Every needed tool": ("complete@1", "complete@5", "complete@10", "selection.complete"),
    "Top-1 accuracy": ("top1", "", "", "selection.top1"),
    "MRR": ("", "", "mrr", "selection.mrr"),
    "nDCG": ("", "", "ndcg", "selection.ndcg"),
    "A forbidden tool": ("", "", "", "selection.forbidden"),
    "Tools": ("", "", "", "selection.tools"),
}
_BY_TAG = {
    "R@1": "recall@1",
    "R@5": "recall@5",
    "R@10": "recall@10",
    "Top-1": "top1",
    "All@10": "complete@10",
    "MRR": "mrr",
    "nDCG": "ndcg",
    "Selected": "selection.recall",
    "Tools": "selection.tools",
    "ms": "latency_ms.p50",
}
_BY_OFFER = {
    "Tools": "tools",
    "Right": "accuracy",
    "Not retrieved": "not_retrieved",
    "Not chosen": "not_chosen",
    "Refused": "refused",
    "No-tool right": "no_tool",
    "Valid arguments": "valid_arguments",
    "Tokens": "tokens",
}


def number(metric: str, value: float, sign: str = "") -> str:
    if is_share(metric):
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign},.0f}" if metric.endswith("tokens") else f"{value:{sign},.1f}"


def cell(figures: Figures, metric: str, *, interval: bool = False) -> str:
    if (figure := figures.get(metric)) is None:
        return ""
    bounds = (
        f" ({100 * figure.low:.0f}-{100 * figure.high:.0f})"
        if interval and is_share(metric)
        else ""
    )
    return number(metric, figure.value) + bounds


def summary(run: Run) -> str:
    unserved = sum(not outcome.needs for outcome, _ in run.scored)
    text = f"{counted(len(run.scored) - unserved, 'case')} over {counted(run.tools, 'tool')}"
    text += (
        f" with {counted(run.setup['examples'], 'example')}" if run.setup.get("examples") else ""
    )
    return text + (f", and {unserved:,} that no tool fits" if unserved else "")


def headline(run: Run) -> Table:
    figures = run.figures
    rows = [
        (label, *(cell(figures, name, interval=True) for name in names))
        for label, names in _HEADLINE.items()
    ]
    notes = [
        "Per cent, with 95% intervals.",
        f"Latency: median {cell(figures, 'latency_ms.p50')} ms, p95 {cell(figures, 'latency_ms.p95')} ms.",
    ]
    if area := figures.get("no_tool.auroc"):
        notes.append(f"No-tool AUROC: {area.value:.2f} ({area.low:.2f}-{area.high:.2f}).")
    if run.seen:
        flattered = (
            f" With them, Recall@5 is {shown}."
            if (shown := cell(run.with_seen, "recall@5"))
            else ""
        )
        notes.append(
            f"\nLeft out, as also examples or training data: {counted(run.seen, 'case')}.{flattered}"
        )
    columns = ("", "Best 1", "Best 5", "Best 10", "Selection")
    rows = [row for row in rows if any(row[1:])]
    return Table(f"{run.name}: {summary(run)}", columns, rows, (1, 2, 3, 4), " ".join(notes))


def by_tag(run: Run) -> Table:
    rows = [
        (
            tag,
            f"{figures['selection.tools'].cases:,}",
            *(cell(figures, name, interval=name == "recall@5") for name in _BY_TAG.values()),
        )
        for tag, figures in run.tags.items()
    ]
    return Table("By tag", ("Tag", "Cases", *_BY_TAG), rows, range(1, 2 + len(_BY_TAG)))


def by_offer(run: Run) -> Table:
    made = [(offer, each) for outcome in run.outcomes for offer, each in outcome.decisions.items()]
    offers = sorted(
        {offer for offer, _ in made}, key=lambda offer: run.figures[f"llm.{offer}.tools"].value
    )
    rows = [
        (
            offer,
            *(
                cell(run.figures, f"llm.{offer}.{name}", interval=name == "accuracy")
                for name in _BY_OFFER.values()
            ),
        )
        for offer in offers
    ]
    refusals = {offer: each.refusal for offer, each in made if each.refusal}
    note = " ".join(f"Refused with {offer}: {why}." for offer, why in refusals.items())
    title = f"What {run.setup.get('model')} called"
    return Table(title, ("Offered", *_BY_OFFER), rows, range(1, 1 + len(_BY_OFFER)), note)


def groups(run: Run, most: int | None) -> Table:
    found = run.diagnosis.groups
    rows = [
        (
            ", ".join(group.tools),
            str(group.accuracy.cases),
            cell({"": group.accuracy}, "", interval=True),
        )
        for group in found[:most]
    ]
    return Table(
        _title("Look-alike groups", found, most),
        ("Tools", "Cases", "Right one first"),
        rows,
        (1, 2),
    )


def faults(run: Run, most: int | None) -> Iterator[Table]:
    """The tools at fault, with at most `most` rows in a table."""
    found = run.diagnosis
    yield _confusions("Most confused", found.confusions, most)
    yield _confusions(
        "A destructive look-alike came before the right tool", found.destructive, most
    )
    missed = [(name, str(count)) for name, count in found.never_found.items()]
    yield Table(
        _title("Never selected when needed", missed, most), ("Tool", "Cases"), missed[:most], (1,)
    )
    crowding = [(name, f"{share:.0%}") for name, share in found.crowding.items()]
    yield Table(
        _title("Crowding the lists", crowding, most),
        ("Tool", "Selected when not needed"),
        crowding[:most],
        (1,),
    )
    banned = [
        (outcome.id, ", ".join(names), shortened(outcome.request, 70))
        for outcome, _ in run.scored
        if (names := [name for name in outcome.selected if name in outcome.forbidden])
    ]
    yield Table(
        _title("A forbidden tool was selected", banned, most),
        ("Case", "Tool", "Request"),
        banned[:most],
    )


def changes(comparison: Comparison, most: int | None) -> Iterator[Table]:
    rows = []
    for metric, change in comparison.changes.items():
        moved = change.difference
        value, low, high = (
            number(metric, each, "+") for each in (moved.value, moved.low, moved.high)
        )
        p = "<0.001" if change.p < 0.001 else f"{change.p:.3f}"
        rows.append(
            (
                metric,
                number(metric, change.before),
                number(metric, change.after),
                value,
                f"{low} to {high}",
                p,
            )
        )
    left_out = {
        "in one run only": comparison.unpaired,
        "examples or training data": comparison.seen,
    }
    note = " ".join(
        f"Left out as {why}: {counted(count, 'case')}." for why, count in left_out.items() if count
    )
    title = f"{counted(comparison.cases, 'case')}: {len(comparison.better):,} better, {len(comparison.worse):,} worse"
    yield Table(
        title, ("Metric", "Before", "After", "Change", "95% interval", "p"), rows, range(1, 6), note
    )
    for label, pairs in (("Worse", comparison.worse), ("Better", comparison.better)):
        listed = [
            (new.id, new.expected, _moved(old, new), shortened(new.request, 60))
            for old, new in pairs[:most]
        ]
        yield Table(_title(label, pairs, most), ("Case", "Expected", "Rank", "Request"), listed)


def _moved(old: Outcome, new: Outcome) -> str:
    moves = [f"{old.places} -> {new.places}"] if old.needs else []
    if (before := _selection(old)) != (after := _selection(new)) and old.places == new.places:
        moves.append(f"{before} -> {after}")
    for offer, decision in new.decisions.items():
        if (earlier := old.decisions.get(offer, decision)).verdict != decision.verdict:
            moves.append(f"{offer}: {earlier.verdict} -> {decision.verdict}")
    return "; ".join(moves)


def _selection(outcome: Outcome) -> str:
    return (
        ", ".join(fault for fault in outcome.faults if fault in ("not selected", "forbidden"))
        or "selected"
    )


def _confusions(title: str, found: Sequence[Confusion], most: int | None) -> Table:
    rows = [
        (
            each.expected,
            each.instead,
            str(len(each.requests)),
            shortened(each.requests[0], 60) if most else "• " + "\n• ".join(each.requests),
        )
        for each in found[:most]
    ]
    return Table(
        _title(title, found, most), ("Expected", "Lost to", "Cases", "Request"), rows, (2,)
    )


def _title(title: str, found: Sequence[object], most: int | None) -> str:
    return f"{title} ({most} of {len(found):,})" if most and len(found) > most else title
