"""A result as one self-contained page."""

import base64
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from toolsift._display import visible
from toolsift.eval._outcome import DEPTH, Outcome
from toolsift.eval._result import Result
from toolsift.eval._run import Run
from toolsift.eval.replay._result import OFFERS, ReplayResult, RunOutcome
from toolsift.eval.report import _case_tables as cases
from toolsift.eval.report import _replay_tables as replays

_CASE_CARDS = {
    "Recall@1": "recall@1",
    "Recall@5": "recall@5",
    "Recall@10": "recall@10",
    "In the selection": "selection.recall",
}
_REPLAY_CARDS = {
    "Steps, working set": "working_set.steps",
    "Steps, selection": "selection.steps",
    "Runs with no miss": "working_set.runs",
}


@dataclass(frozen=True)
class Failure:
    """A row of the page's last table, and the values that each filter finds it by."""

    outcome: Outcome | RunOutcome
    filters: dict[str, list[str]]

    @property
    def filters_json(self) -> str:
        return json.dumps(self.filters)


def html_report(run: Result) -> str:
    """A page that loads nothing, and runs only its own script."""
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_read),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(pair_name=_pair_name, show=_show)
    if isinstance(run, ReplayResult):
        template = environment.get_template("runs.html")
        values = _replay_values(run)
    else:
        assert isinstance(run, Run)
        template = environment.get_template("cases.html")
        values = _case_values(run)

    script = _read("report.js")
    page = template.render(
        values,
        result=run,
        choices=_choices(values["failures"]),
        seen=[outcome for outcome in run.outcomes if outcome.seen],
        style=_read("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return visible(page)


def _read(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def _pair_name(expected: str, instead: str) -> str:
    return f"{expected} → {instead}"


def _show(**values: str) -> str:
    """What a button sets the filters to."""
    return json.dumps({name: visible(value) for name, value in values.items()})


def _case_values(run: Run) -> dict[str, Any]:
    pairs_by_request: dict[str, list[str]] = {}
    for confusion in run.diagnosis.destructive:
        for request in confusion.requests:
            pair = _pair_name(confusion.expected, confusion.instead)
            pairs_by_request.setdefault(request, []).append(pair)

    failures = []
    for outcome, _ in run.scored:
        if not outcome.faults:
            continue
        rivals = [instead for _, instead in outcome.confused]
        pairs = [_pair_name(*pair) for pair in outcome.confused]
        filters = _filters(
            tool=[*outcome.wanted, *rivals, *outcome.forbidden_selected],
            pair=[*pairs, *pairs_by_request.get(outcome.request, ())],
            fault=outcome.faults,
            tag=outcome.tags,
        )
        failures.append(Failure(outcome, filters))
    # A tool that was only outranked can still be called, so those cases come last.
    failures.sort(key=lambda failure: failure.filters["fault"] == ["not first"])

    recalls = [f"recall@{k}" for k in range(1, DEPTH + 1)]
    return {
        "summary": cases.summary(run),
        "cards": _cards(run, _CASE_CARDS),
        "curve": [run.figures[metric] for metric in recalls if metric in run.figures],
        "headline": cases.headline(run),
        "offers": cases.by_offer(run),
        "destructive_title": cases.DESTRUCTIVE_TITLE,
        "tables": [cases.by_tag(run), cases.never_found(run, None), cases.crowding(run, None)],
        "failures": failures,
    }


def _replay_values(result: ReplayResult) -> dict[str, Any]:
    failures = []
    for outcome, _ in result.scored:
        tools = []
        kinds = []
        offers = []
        for step in outcome.steps:
            for offer, label in OFFERS.items():
                for name in step.missed(offer):
                    tools.append(name)
                    kinds.append(step.needed[name])
                    offers.append(label)
        if tools:
            filters = _filters(tool=tools, kind=kinds, offer=offers, tag=outcome.tags)
            failures.append(Failure(outcome, filters))
    return {
        "summary": replays.summary(result),
        "cards": _cards(result, _REPLAY_CARDS),
        "headline": replays.headline(result),
        "tables": [replays.by_kind(result), replays.by_tag(result), replays.by_tool(result, None)],
        "offers": OFFERS,
        "failures": failures,
    }


def _cards(result: Result, metrics: dict[str, str]) -> dict[str, Any]:
    figures = result.figures
    return {label: figures[metric] for label, metric in metrics.items() if metric in figures}


def _filters(**values: Iterable[str]) -> dict[str, list[str]]:
    # The page writes hidden characters out, and these values must equal those of its options.
    return {name: sorted(set(map(visible, own))) for name, own in values.items()}


def _choices(failures: list[Failure]) -> dict[str, list[str]]:
    """What each filter can be set to."""
    choices: dict[str, set[str]] = {}
    for failure in failures:
        for name, values in failure.filters.items():
            choices.setdefault(name, set()).update(values)
    return {name: sorted(values) for name, values in choices.items() if values}
