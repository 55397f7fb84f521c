"""Show a Router each recorded run, one step at a time."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Unpack

from toolsift._display import some
from toolsift._errors import SuiteError
from toolsift._progress import progress
from toolsift.eval._case import fingerprint
from toolsift.eval._lookalikes import permitted_names
from toolsift.eval._outcome import DEPTH
from toolsift.eval._setup import setup_of, taught_requests
from toolsift.eval._suite import Suite
from toolsift.eval.replay._kinds import Place, kind_of
from toolsift.eval.replay._result import ReplayResult, RunOutcome, Step
from toolsift.examples import RecordedRun, Reply, Runs, digest, read_runs
from toolsift.ranking import Options, Router
from toolsift.toolset import working_set


def evaluate_runs(
    router: Router,
    runs: Suite | Runs,
    *,
    trained: Collection[str] = (),
    **options: Unpack[Options],
) -> ReplayResult:
    """Measure how often a tool was on offer when a recorded agent first called it.

    Each step is put to `working_set`, and to `select` with k=10 unless `options` give a `k`.

    Args:
        runs: A Suite of runs, the path of a file or folder of them, or dicts with `messages`.
        trained: The `fingerprint` of each request that the encoder was trained on.
    """
    name = "runs"
    if isinstance(runs, Suite):
        name = runs.name
        runs = runs.runs
    replayer = _Replayer(router.frozen(), options, trained)
    recorded = read_runs(runs)
    outcomes = []
    for run in progress(recorded, f"Replaying {len(recorded):,} runs"):
        outcome = replayer.replay(run)
        if outcome is not None:
            outcomes.append(outcome)

    unknown = dict(replayer.unknown.most_common())
    if not outcomes:
        called = f" They call {some(list(unknown))}." if unknown else ""
        raise SuiteError(
            f"No run calls a tool of the catalog.{called} Give the tools that the runs were "
            "recorded with. If these are cases, add `expected` to each."
        )
    if all(outcome.seen for outcome in outcomes):
        raise SuiteError(
            "The router has learned every one of these runs, so nothing can be measured. "
            "Use other runs, or leave the examples out."
        )
    return ReplayResult(
        name=name,
        tools=len(replayer.router.catalog),
        setup=setup_of(replayer.router, options, [outcome.key for outcome in outcomes]),
        outcomes=tuple(outcomes),
        unknown=unknown,
    )


class _Replayer:
    def __init__(self, router: Router, options: Options, trained: Collection[str]) -> None:
        self.router = router
        self.unknown = Counter[str]()
        self._options = options
        self._select_options: Options = {**options, "k": options.get("k") or DEPTH}
        permitted = permitted_names(router.catalog, options.get("allow"), options.get("deny"))
        self._permitted = set(permitted)
        self._known_requests = {*trained, *map(fingerprint, taught_requests(router))}
        self._known_runs = {run.key for run in router.runs}

    def replay(self, run: RecordedRun) -> RunOutcome | None:
        """None if the run has no step that can be judged."""
        used: list[str] = []
        steps = []
        replies = run.replies(self.router.catalog)
        for _, grouped in groupby(replies, key=lambda reply: reply.turn):
            of_turn = list(grouped)
            for position, reply in enumerate(of_turn):
                step = self._step(reply, used, of_turn[position + 1 :], opens_turn=position == 0)
                if step is not None:
                    steps.append(step)
                used += self._known(reply.calls)
        if not steps:
            return None
        request = run.turns()[0].text
        return RunOutcome(
            id=run.id,
            # A tool that leaves the catalog takes its steps along, and the run is then another.
            key=digest(f"{run.key} {len(steps)}"),
            request=request,
            steps=tuple(steps),
            tags=run.tags,
            seen=run.key in self._known_runs or fingerprint(request) in self._known_requests,
        )

    def _step(
        self, reply: Reply, used: Sequence[str], later: Sequence[Reply], *, opens_turn: bool
    ) -> Step | None:
        router = self.router
        unknown = [name for name in reply.calls if router.exporter.find(name) is None]
        self.unknown.update(unknown)
        new = [name for name in self._known(reply.calls) if name not in used]
        # Before the user has spoken there is nothing to select for.
        if unknown or not new or not reply.turn:
            return None

        place = Place(
            previous=router.catalog[used[-1]] if used else None,
            opens_turn=opens_turn,
            is_followed=any(set(each.calls) - set(reply.calls) for each in later),
        )
        needed = {}
        for name in new:
            is_permitted = name in self._permitted
            needed[name] = kind_of(router.catalog[name], place, is_permitted=is_permitted)
        listed = working_set(router, reply.history, **self._options)
        selected = router.select(reply.history, **self._select_options)
        request = next(each.text for each in reversed(reply.history) if each.is_user_turn)
        return Step(
            request=request,
            used=tuple(reversed(dict.fromkeys(reversed(used)))),
            needed=needed,
            offered={"working_set": tuple(listed.names), "selection": tuple(selected.names)},
        )

    def _known(self, calls: Sequence[str]) -> list[str]:
        """The catalog's names for calls, which may have been made under a provider's names."""
        tools = map(self.router.exporter.find, calls)
        return [tool.name for tool in tools if tool is not None]
