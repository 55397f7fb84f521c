"""A comparison as tables."""

from collections.abc import Iterator

from toolsift._display import Table, counted, shortened
from toolsift.eval._compare import Comparison
from toolsift.eval._outcome import Outcome
from toolsift.eval.replay._result import OFFERS, RunOutcome
from toolsift.eval.report._cells import cut_title, number


def changes(comparison: Comparison, most: int | None) -> Iterator[Table]:
    """The metrics, then at most `most` of the outcomes that got worse, and that got better."""
    yield metric_changes(comparison)
    for label, pairs in (("Worse", comparison.worse), ("Better", comparison.better)):
        title = cut_title(label, pairs, most)
        if comparison.unit == "run":
            rows = [_run_row(old, new) for old, new in pairs[:most]]
            yield Table(title, ("Run", *OFFERS.values(), "Request"), rows)
        else:
            rows = [_case_row(old, new) for old, new in pairs[:most]]
            yield Table(title, ("Case", "Expected", "Rank", "Request"), rows)


def metric_changes(comparison: Comparison) -> Table:
    rows = []
    for metric, change in comparison.changes.items():
        moved = change.difference
        row = (
            metric,
            number(metric, change.before),
            number(metric, change.after),
            number(metric, moved.value, "+"),
            f"{number(metric, moved.low, '+')} to {number(metric, moved.high, '+')}",
            "<0.001" if change.p < 0.001 else f"{change.p:.3f}",
        )
        rows.append(row)

    unit = comparison.unit
    notes = []
    if comparison.unpaired:
        notes.append(f"Left out as on one side only: {counted(comparison.unpaired, unit)}.")
    if comparison.seen:
        notes.append(f"Left out as examples or training data: {counted(comparison.seen, unit)}.")
    title = (
        f"{counted(comparison.cases, unit)}: "
        f"{len(comparison.better):,} better, {len(comparison.worse):,} worse"
    )
    columns = ("Metric", "Before", "After", "Change", "95% interval", "p")
    return Table(title, columns, rows, range(1, 6), " ".join(notes))


def _run_row(old: RunOutcome, new: RunOutcome) -> tuple[str, ...]:
    hits = [f"{old.hits(offer)} -> {new.hits(offer)} of {len(new.steps)}" for offer in OFFERS]
    return (new.id, *hits, shortened(new.request, 60))


def _case_row(old: Outcome, new: Outcome) -> tuple[str, ...]:
    moves = []
    if old.needs:
        moves.append(f"{old.places} -> {new.places}")
    if old.places == new.places and _selection(old) != _selection(new):
        moves.append(f"{_selection(old)} -> {_selection(new)}")
    for offer, decision in new.decisions.items():
        earlier = old.decisions.get(offer, decision)
        if earlier.verdict != decision.verdict:
            moves.append(f"{offer}: {earlier.verdict} -> {decision.verdict}")
    return (new.id, new.expected, "; ".join(moves), shortened(new.request, 60))


def _selection(outcome: Outcome) -> str:
    faults = [fault for fault in outcome.faults if fault in ("not selected", "forbidden")]
    return ", ".join(faults) or "selected"
