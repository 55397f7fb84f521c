"""A run as one self-contained page, or as a spreadsheet."""

import base64
import csv
import hashlib
import io
import re
import unicodedata
from importlib.resources import files

from toolsift._display import visible
from toolsift.eval._outcome import DEPTH
from toolsift.eval._run import Run
from toolsift.eval.report import _tables as tables

CSV_COLUMNS = (
    "id",
    "request",
    "expected",
    "forbidden",
    "tags",
    "faults",
    "rank",
    "first",
    "selected",
    "confidence",
)
_CARDS = {
    "Recall@1": "recall@1",
    "Recall@5": "recall@5",
    "Recall@10": "recall@10",
    "In the selection": "selection.recall",
}


def html_report(run: Run) -> str:
    """A page that loads nothing, and runs only its own script."""
    from jinja2 import Environment, StrictUndefined

    page, style, script = (
        (files(__package__) / "page" / f"report.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    failures = [(outcome, faults) for outcome, _ in run.scored if (faults := outcome.faults)]
    text = environment.from_string(page).render(
        run=run,
        summary=tables.summary(run),
        cards=[
            (label, run.figures[metric])
            for label, metric in _CARDS.items()
            if metric in run.figures
        ],
        curve=[run.figures[f"recall@{k}"] for k in range(1, DEPTH + 1) if "top1" in run.figures],
        headline=tables.headline(run),
        offers=tables.by_offer(run),
        by_tag=tables.by_tag(run),
        faults=list(tables.faults(run, None)),
        failures=sorted(failures, key=lambda failure: failure[1][0] == "not first"),
        kinds=sorted({fault for _, faults in failures for fault in faults}),
        seen=[outcome for outcome in run.outcomes if outcome.seen],
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return visible(text)


def csv_report(run: Run) -> str:
    """A row for each case, with the byte order mark that Excel needs to read it as UTF-8."""
    offers = list(dict.fromkeys(offer for outcome in run.outcomes for offer in outcome.decisions))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(
        [*CSV_COLUMNS, *(f"{offer} {part}" for offer in offers for part in ("verdict", "called"))]
    )
    for each in run.outcomes:
        row = [
            each.id,
            each.request,
            each.expected,
            ", ".join(each.forbidden),
            ", ".join(each.tags),
        ]
        row += [
            "seen" if each.seen else ", ".join(each.faults),
            each.places,
            "".join(each.ranked[:1]),
        ]
        row += [", ".join(each.selected), f"{each.confidence:.3f}"]
        for decision in map(each.decisions.get, offers):
            row += [decision.verdict, ", ".join(decision.called)] if decision else ["", ""]
        writer.writerow(map(_inert, row))
    return "\ufeff" + text.getvalue()


def _inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula, even one that splits cells at semicolons."""
    cell = re.sub(r"(?<=;)(?=[\s\"]*[=+\-@])", "'", visible(" ".join(cell.split())))
    return f"'{cell}" if unicodedata.normalize("NFKC", cell[:1]) in ("=", "+", "-", "@") else cell
