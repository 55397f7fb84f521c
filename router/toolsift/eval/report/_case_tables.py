"""The tables of an eval of cases, for the terminal and the page."""

from collections.abc import Sequence

from toolsift._display import Table, counted, shortened
from toolsift.eval._diagnosis import Confusion
from toolsift.eval._run import Run
from toolsift.eval.report._cells import cell, cut_title, over_catalog, percent_with_interval

DESTRUCTIVE_TITLE = "A destructive look-alike came before the right tool"

# Each row's metrics for the best 1, the best 5, the best 10 and the selection.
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


def summary(run: Run) -> str:
    unserved = sum(not outcome.needs for outcome, _ in run.scored)
    text = f"{counted(len(run.scored) - unserved, 'case')} {over_catalog(run)}"
    if unserved:
        text += f", and {unserved:,} that no tool fits"
    return text


def headline(run: Run) -> Table:
    figures = run.figures
    rows = []
    for label, metrics in _HEADLINE.items():
        cells = [cell(figures, metric, interval=True) for metric in metrics]
        if any(cells):
            rows.append((label, *cells))

    note = (
        "Per cent, with 95% intervals. "
        f"Latency: median {cell(figures, 'latency_ms.p50')} ms, "
        f"p95 {cell(figures, 'latency_ms.p95')} ms."
    )
    area = figures.get("no_tool.auroc")
    if area:
        note += f" No-tool AUROC: {area.value:.2f} ({area.low:.2f}-{area.high:.2f})."
    if run.seen:
        note += f"\nLeft out, as also examples or training data: {counted(run.seen, 'case')}."
        if "recall@5" in run.with_seen:
            note += f" With them, Recall@5 is {cell(run.with_seen, 'recall@5')}."
    columns = ("", "Best 1", "Best 5", "Best 10", "Selection")
    return Table(f"{run.name}: {summary(run)}", columns, rows, (1, 2, 3, 4), note)


def by_tag(run: Run) -> Table:
    rows = []
    for tag, figures in run.tags.items():
        cells = [cell(figures, name, interval=name == "recall@5") for name in _BY_TAG.values()]
        rows.append((tag, f"{figures['selection.tools'].cases:,}", *cells))
    return Table("By tag", ("Tag", "Cases", *_BY_TAG), rows, range(1, 2 + len(_BY_TAG)))


def by_offer(run: Run) -> Table:
    offers = set()
    refusals = {}
    for outcome in run.outcomes:
        for offer, decision in outcome.decisions.items():
            offers.add(offer)
            if decision.refusal:
                refusals[offer] = f"Refused with {offer}: {decision.refusal}."
    rows = []
    for offer in sorted(offers, key=lambda offer: (run.figures[f"llm.{offer}.tools"].value, offer)):
        cells = []
        for name in _BY_OFFER.values():
            cells.append(cell(run.figures, f"llm.{offer}.{name}", interval=name == "accuracy"))
        rows.append((offer, *cells))

    notes = list(refusals.values())
    if notes:
        notes.append("Refused requests count as neither right nor wrong.")
    title = f"What {run.setup.get('model')} called"
    figure_columns = range(1, 1 + len(_BY_OFFER))
    return Table(title, ("Offered", *_BY_OFFER), rows, figure_columns, " ".join(notes))


def groups(run: Run, most: int | None) -> Table:
    rows = []
    for group in run.diagnosis.groups:
        accuracy = group.accuracy
        rows.append((", ".join(group.tools), str(accuracy.cases), percent_with_interval(accuracy)))
    title = cut_title("Look-alike groups", rows, most)
    return Table(title, ("Tools", "Cases", "Right one first"), rows[:most], (1, 2))


def confusions(title: str, found: Sequence[Confusion], most: int | None) -> Table:
    rows = []
    for each in found[:most]:
        example = shortened(each.requests[0], 60)
        rows.append((each.expected, each.instead, str(len(each.requests)), example))
    note = f"For the first: {found[0].fix}" if found and found[0].fix else ""
    columns = ("Expected", "Lost to", "Cases", "Request")
    return Table(cut_title(title, found, most), columns, rows, (2,), note)


def never_found(run: Run, most: int | None) -> Table:
    rows = [(name, str(count)) for name, count in run.diagnosis.never_found.items()]
    title = cut_title("Never selected when needed", rows, most)
    return Table(title, ("Tool", "Cases"), rows[:most], (1,))


def crowding(run: Run, most: int | None) -> Table:
    rows = [(name, f"{share:.0%}") for name, share in run.diagnosis.crowding.items()]
    title = cut_title("Crowding the lists", rows, most)
    return Table(title, ("Tool", "Selected when not needed"), rows[:most], (1,))


def forbidden(run: Run, most: int | None) -> Table:
    rows = []
    for outcome, _ in run.scored:
        if outcome.forbidden_selected:
            names = ", ".join(outcome.forbidden_selected)
            rows.append((outcome.id, names, shortened(outcome.request, 70)))
    title = cut_title("A forbidden tool was selected", rows, most)
    return Table(title, ("Case", "Tool", "Request"), rows[:most])
