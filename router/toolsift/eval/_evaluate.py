"""Run a suite's cases through a Router."""

import json
import os
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from toolsift._errors import SuiteError
from toolsift._progress import progress
from toolsift._text import clip
from toolsift.encoding import is_english
from toolsift.eval._case import Case, fingerprint
from toolsift.eval._decide import Trial
from toolsift.eval._diagnosis import diagnose
from toolsift.eval._lookalikes import Lookalikes, permitted_names
from toolsift.eval._outcome import DEPTH, Outcome
from toolsift.eval._run import Run
from toolsift.eval._setup import setup_of, taught_requests
from toolsift.eval._suite import Suite
from toolsift.examples import digest, example_text_of, read_rows
from toolsift.messages import read_request
from toolsift.ranking import Options, Router, Selection

_EARLIER_TURN_SHOWN = 133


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
    if not suite.cases:
        raise SuiteError(f"{suite.name} has no cases. For recorded runs, use evaluate_runs.")
    router = router.frozen()
    wanted = {name for case in suite.cases for need in case.needs for name in need}
    unknown = wanted.difference(router.catalog.names)
    if unknown:
        raise SuiteError(
            f"The Router has no tool named {min(unknown)!r}. Build it from the suite's catalog."
        )

    known = {*trained, *map(fingerprint, taught_requests(router))}
    outcomes = _select_for_all(router, suite.cases, options, known)
    if all(outcome.seen for outcome in outcomes):
        raise SuiteError(
            f"Every case of {suite.name} is also an example or training data, so nothing can be "
            "measured. Use other cases, or leave the examples out."
        )
    labels = [f"{each.key} {each.needs} {each.forbidden}" for each in outcomes]
    setup = setup_of(router, options, labels)

    lookalikes = Lookalikes(router, around=wanted)
    if trial:
        permitted = permitted_names(router.catalog, options.get("allow"), options.get("deny"))
        decisions = trial.decide(router, permitted, lookalikes, suite.cases, outcomes)
        for index, made in enumerate(decisions):
            outcomes[index] = replace(outcomes[index], decisions=made)
        setup |= {"model": trial.model.name, "seed": trial.seed}
    return Run(
        name=suite.name,
        tools=len(router.catalog),
        setup=setup,
        diagnosis=diagnose([each for each in outcomes if not each.seen], lookalikes),
        outcomes=tuple(outcomes),
    )


def fingerprints_in(
    paths: Iterable[str | os.PathLike[str]], encoding: str | None = None
) -> set[str]:
    """The `fingerprint` of each request in some files, for `trained`."""
    found = set()
    for path in paths:
        for row in read_rows(Path(path), encoding):
            found.add(fingerprint(example_text_of(row)))
    return found


def _select_for_all(
    router: Router, cases: Sequence[Case], options: Options, known: set[str]
) -> list[Outcome]:
    # Loading a model is not a selection's latency.
    router.select(cases[0].request, **options)
    foreign = next((case for case in cases if not is_english(case.text)), None)
    if foreign:
        router.select(foreign.request, **options)

    # As a rule the best ten are the selection and its near misses, which saves a second search.
    is_limited = options.get("k") or options.get("budget") or options.get("always")
    needs_second_search = is_limited or any(tool.requires for tool in router.catalog)
    best_ten: Options = {**options, "k": DEPTH, "budget": None}
    outcomes = []
    for case in progress(cases, f"Selecting for {len(cases):,} cases"):
        started = time.perf_counter()
        picked = router.select(case.request, **options)
        seconds = time.perf_counter() - started
        if needs_second_search:
            ranked = router.select(case.request, **best_ten).names
        else:
            ranked = _best_ten(picked)
        outcomes.append(_outcome(case, picked, ranked, seconds, known))
    return outcomes


def _best_ten(picked: Selection) -> list[str]:
    picks = [*picked.picks, *picked.near_misses[: max(0, DEPTH - len(picked))]]
    return [pick.name for pick in sorted(picks, key=lambda pick: -pick.score)]


def _outcome(
    case: Case, picked: Selection, ranked: list[str], seconds: float, known: set[str]
) -> Outcome:
    request = read_request(case.request)
    # The need may stand anywhere in a long request, so it is kept whole.
    shown = request.latest
    if request.asked:
        shown += f" [after: {clip(request.asked[0], _EARLIER_TURN_SHOWN)}]"
    return Outcome(
        id=case.id,
        key=digest(json.dumps(case.request, sort_keys=True, default=str)),
        request=shown,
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
