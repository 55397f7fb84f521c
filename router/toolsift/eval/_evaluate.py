"""Run a suite through a Router."""

import json
import subprocess
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from typing import Unpack

from toolsift._errors import SuiteError
from toolsift._progress import progress
from toolsift._text import clip
from toolsift.catalog import ToolFilter
from toolsift.encoding import is_english
from toolsift.eval._case import Case, digest, fingerprint
from toolsift.eval._decide import Trial
from toolsift.eval._diagnosis import diagnose
from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval._outcome import DEPTH, Outcome
from toolsift.eval._run import Run
from toolsift.eval._suite import Suite
from toolsift.messages import read_request
from toolsift.ranking import Options, Router, Selection

_REQUEST_SHOWN = 400


def evaluate(
    router: Router,
    suite: Suite,
    *,
    trial: Trial | None = None,
    trained: Collection[str] = (),
    **options: Unpack[Options],
) -> Run:
    """Select for every case, and score the result. `options` are those of `Router.select`.

    Args:
        trial: Also has a model choose among the tools.
        trained: The `fingerprint` of each request that the encoder was trained on.
    """
    router = router.frozen()
    catalog = router.catalog
    wanted = {name for case in suite.cases for need in case.needs for name in need}
    if strangers := wanted.difference(catalog.names):
        raise SuiteError(
            f"The Router has no tool named {min(strangers)!r}. Build it from the suite's catalog."
        )
    examples = [
        *(example.query for example in router.examples),
        *(text for tool in catalog for text in tool.examples),
    ]
    known = {*trained, *map(fingerprint, examples)}
    fixed: Options = {**options, "k": DEPTH, "budget": None}
    # Otherwise the best ten are the selection and its near misses, and a second search would double the time.
    is_limited = options.get("k") or options.get("budget") or options.get("always")
    twice = is_limited or any(tool.requires for tool in catalog)
    foreign = (case for case in suite.cases if not is_english(case.text))
    for case in (*suite.cases[:1], *islice(foreign, 1)):
        router.select(case.request, **options)  # Loading a model is not a selection's latency.
    outcomes = []
    for case in progress(suite.cases, f"Selecting for {len(suite.cases):,} cases"):
        started = time.perf_counter()
        picked = router.select(case.request, **options)
        elapsed = time.perf_counter() - started
        ranked = router.select(case.request, **fixed).names if twice else _best(picked)
        outcomes.append(_outcome(case, picked, ranked, elapsed, known))
    if all(outcome.seen for outcome in outcomes):
        raise SuiteError(
            f"Every case of {suite.name} is also an example or training data, so nothing can be measured. "
            "Use other cases, or leave the examples out."
        )
    lookalikes = Lookalikes(router, around=wanted)
    if trial:
        permitted = ToolFilter(options.get("allow"), options.get("deny")).permitted(catalog)
        names = [
            name
            for position, name in enumerate(catalog.names)
            if permitted is None or position in permitted
        ]
        decisions = trial.decide(router, names, lookalikes, suite.cases, outcomes)
        outcomes = [
            replace(outcome, decisions=made)
            for outcome, made in zip(outcomes, decisions, strict=True)
        ]
    setup = {
        "toolsift": version("toolsift"),
        "commit": _commit(),
        "encoder": router.encoder_name,
        "examples": len(examples),
        "options": {
            name: value if isinstance(value, int) else str(value)
            for name, value in options.items()
            if value
        },
        "catalog": _digest(f"{tool.name} {tool.description} {tool.parameters}" for tool in catalog),
        "cases": _digest(f"{each.key} {each.needs} {each.forbidden}" for each in outcomes),
    } | ({"model": trial.model.name, "seed": trial.seed} if trial else {})
    diagnosis = diagnose([outcome for outcome in outcomes if not outcome.seen], lookalikes)
    return Run(
        name=suite.name,
        tools=len(catalog),
        setup=setup,
        diagnosis=diagnosis,
        outcomes=tuple(outcomes),
    )


def _best(picked: Selection) -> list[str]:
    picks = [*picked.picks, *picked.near_misses[: max(0, DEPTH - len(picked))]]
    return [pick.name for pick in sorted(picks, key=lambda pick: -pick.score)]


def _outcome(
    case: Case, picked: Selection, ranked: list[str], seconds: float, known: set[str]
) -> Outcome:
    request = read_request(case.request)
    earlier = f" [after: {clip(request.asked[0], _REQUEST_SHOWN // 3)}]" if request.asked else ""
    return Outcome(
        id=case.id,
        key=digest(json.dumps(case.request, sort_keys=True, default=str)),
        request=clip(request.latest, _REQUEST_SHOWN) + earlier,
        needs=case.needs,
        forbidden=case.forbidden,
        tags=case.tags,
        ranked=tuple(ranked),
        selected=tuple(picked.names),
        confidence=picked.confidence,
        tokens=picked.tokens,
        milliseconds=round(1000 * seconds, 3),
        seen=bool(known) and fingerprint(case.text) in known,
    )


def _digest(lines: Iterable[str]) -> str:
    return digest("\n".join(lines))


def _commit() -> str:
    """That of the working folder, with -dirty if there are uncommitted changes."""
    try:
        command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--exclude=*"]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=5, check=False
        ).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""
