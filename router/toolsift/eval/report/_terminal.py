"""What `toolsift eval` prints of a result."""

from toolsift._display import Table
from toolsift.eval._result import Result
from toolsift.eval._run import Run
from toolsift.eval.replay._result import ReplayResult
from toolsift.eval.report import _case_tables as cases
from toolsift.eval.report import _replay_tables as replays


def summary_tables(result: Result, most: int | None = None) -> list[Table]:
    """`most` is the most rows in a list of tools or cases."""
    if isinstance(result, ReplayResult):
        return [
            replays.headline(result),
            replays.by_tag(result),
            replays.by_kind(result),
            replays.by_tool(result, most),
        ]
    assert isinstance(result, Run)
    return [
        cases.headline(result),
        cases.by_offer(result),
        cases.by_tag(result),
        cases.groups(result, most),
        cases.confusions("Most confused", result.diagnosis.confusions, most),
        cases.confusions(cases.DESTRUCTIVE_TITLE, result.diagnosis.destructive, most),
        cases.never_found(result, most),
        cases.crowding(result, most),
        cases.forbidden(result, most),
    ]
