"""A result as a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator

from toolsift._display import visible
from toolsift.eval._result import Result
from toolsift.eval._run import Run
from toolsift.eval.replay._result import OFFERS, ReplayResult

_CASE_COLUMNS = (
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
_STEP_COLUMNS = ("run", "step", "request", "called before", "needed", "kind", "tags", "seen")
# Excel spills what is over 32,767 characters into the next row.
_CELL_CHARACTERS = 32_000


def csv_report(run: Result) -> str:
    """A row for each case or step, with the byte order mark that Excel needs to read UTF-8."""
    if isinstance(run, ReplayResult):
        rows = _step_rows(run)
    else:
        assert isinstance(run, Run)
        rows = _case_rows(run)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    for row in rows:
        writer.writerow(map(_inert, row))
    return "\ufeff" + text.getvalue()


def _case_rows(run: Run) -> Iterator[list[str]]:
    offers = list(dict.fromkeys(offer for outcome in run.outcomes for offer in outcome.decisions))
    header = list(_CASE_COLUMNS)
    for offer in offers:
        header += [f"{offer} verdict", f"{offer} called"]
    yield header
    for outcome in run.outcomes:
        row = [
            outcome.id,
            outcome.request,
            outcome.expected,
            ", ".join(outcome.forbidden),
            ", ".join(outcome.tags),
            "seen" if outcome.seen else ", ".join(outcome.faults),
            outcome.places,
            "".join(outcome.ranked[:1]),
            ", ".join(outcome.selected),
            f"{outcome.confidence:.3f}",
        ]
        for decision in map(outcome.decisions.get, offers):
            row += [decision.verdict, ", ".join(decision.called)] if decision else ["", ""]
        yield row


def _step_rows(result: ReplayResult) -> Iterator[list[str]]:
    header = list(_STEP_COLUMNS)
    for offer in OFFERS:
        header += [f"{offer} missed", f"{offer} tools"]
    yield header
    for outcome in result.outcomes:
        for number, step in enumerate(outcome.steps, 1):
            row = [
                outcome.id,
                str(number),
                step.request,
                ", ".join(step.used),
                ", ".join(step.needed),
                ", ".join(step.needed.values()),
                ", ".join(outcome.tags),
                "seen" if outcome.seen else "",
            ]
            for offer in OFFERS:
                row += [", ".join(step.missed(offer)), ", ".join(step.offered[offer])]
            yield row


def _inert(cell: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits cells at semicolons."""
    cell = visible(" ".join(cell.split()))
    cell = re.sub(r"(?<=;)(?=[\s\"]*[=+\-@])", "'", cell)
    if len(cell) > _CELL_CHARACTERS:
        cell = f"{cell[:_CELL_CHARACTERS]}…"
    if unicodedata.normalize("NFKC", cell[:1]) in ("=", "+", "-", "@"):
        return f"'{cell}"
    return cell
