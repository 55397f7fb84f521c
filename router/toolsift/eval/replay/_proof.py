"""From recorded runs to a verdict: learn from the earlier ones, and test on the later ones."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

from toolsift._display import counted
from toolsift._errors import RequestError, SuiteError
from toolsift.eval._compare import Change, Comparison, compare
from toolsift.eval.replay._evaluate import evaluate_runs
from toolsift.eval.replay._result import OFFERS, ReplayResult
from toolsift.examples import RecordedRun, Runs, oldest_first, read_runs
from toolsift.ranking import Options, Router

# This p is two-sided, so luck gives such a gain half as often. With two gains tested, the chance
# of keeping useless runs is then at most 5%.
_SIGNIFICANT = 0.05
# With fewer test runs, the paired test could not reach that even if every one of them gained.
_FEWEST_TESTED = 6


@dataclass(frozen=True, kw_only=True)
class Proof:
    """What learning some runs did to later ones.

    Attributes:
        learned: The earlier runs. They are what was tested, and so what is worth keeping.
        before: The later runs, replayed without them.
    """

    learned: tuple[RecordedRun, ...]
    before: ReplayResult
    after: ReplayResult
    comparison: Comparison

    @property
    def gains(self) -> dict[str, Change]:
        """The change in the share of steps, for "working_set" and for "selection"."""
        return {offer: self.comparison.changes[f"{offer}.steps"] for offer in OFFERS}

    @property
    def helps(self) -> bool:
        """Whether one of the two shares rose by more than luck would give, and neither fell."""
        gains = self.gains.values()
        if any(gain.after < gain.before for gain in gains):
            return False
        return any(gain.after > gain.before and gain.p < _SIGNIFICANT for gain in gains)

    @property
    def verdict(self) -> str:
        """In a sentence or two."""
        learning = f"Learning {counted(len(self.learned), 'earlier run')}"
        tested = f"on {counted(self.comparison.cases, 'later run')}"
        gains = self.gains.values()
        if self.helps:
            return f"{learning} helped {tested}."
        if any(gain.after < gain.before for gain in gains):
            return f"{learning} left more steps without their tool {tested}."
        if all(gain.before == 1 for gain in gains):
            return f"{learning} could not help: no step lacked its tool {tested}."
        return f"{learning} gave no more than luck could {tested}. Try again with more runs."

    def to_dict(self) -> dict[str, Any]:
        changes = self.comparison.changes
        return {
            "helps": self.helps,
            "verdict": self.verdict,
            "learned": len(self.learned),
            "tested": self.comparison.cases,
            "changes": {metric: asdict(change) for metric, change in changes.items()},
        }


def prove(
    router: Router,
    runs: Runs,
    *,
    test_share: float = 0.5,
    keep: bool = True,
    **options: Unpack[Options],
) -> Proof:
    """Learn from the earlier runs, test on the later ones, and keep them only if that helps.

    Runs that the router has learned already, and those that call none of its tools, are passed
    over. `options` are those of `Router.select`.

    Args:
        runs: Ordered by their `time`, or oldest first if they have none.
        test_share: The share of the runs that is tested on.
        keep: False leaves the router as it is, whatever the verdict.
    """
    if not 0 < test_share < 1:
        raise RequestError(f"The share to test on must lie between 0 and 1, not {test_share!r}.")
    untaught = router.frozen()
    new = _new_runs(untaught, runs)
    tested = round(len(new) * test_share)
    if tested < _FEWEST_TESTED or tested == len(new):
        raise SuiteError(
            f"Too few runs are new and call a tool of the catalog: {len(new):,}. A verdict takes "
            f"{_FEWEST_TESTED} to test on, and some to learn from. Record more."
        )
    earlier = new[:-tested]
    later = new[-tested:]

    taught = untaught.frozen()
    taught.learn(earlier)
    before = evaluate_runs(untaught, later, **options)
    after = evaluate_runs(taught, later, **options)
    proof = Proof(
        learned=tuple(earlier), before=before, after=after, comparison=compare(before, after)
    )
    if keep and proof.helps:
        router.learn(earlier)
    return proof


def _new_runs(router: Router, runs: Runs) -> list[RecordedRun]:
    """Oldest first, and each tied to the catalog's tools."""
    known = set(router.runs)
    new = []
    for run in oldest_first(list(dict.fromkeys(read_runs(runs)))):
        tied = run.tied_to(router.exporter, router.catalog)
        if tied.tools and run not in known:
            new.append(tied)
    return new
