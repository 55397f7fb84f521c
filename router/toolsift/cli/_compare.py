"""toolsift compare"""

import os
import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from toolsift._errors import RequestError
from toolsift.cli import _eval
from toolsift.cli import _options as shared
from toolsift.cli._output import exit_with_gates, say_json, show

if TYPE_CHECKING:
    from toolsift.eval import Result

Before = Annotated[
    str,
    Argument(
        metavar="BEFORE",
        help="A file from eval --save, or the arguments of an eval in quotes, "
        'such as "my-suite --examples".',
    ),
]
After = Annotated[str, Argument(metavar="AFTER", help="The same, for the other side.")]
MaxDrop = Annotated[
    str | None,
    Option(metavar="SHARE", help="Exit with 1 if AFTER is worse by more than this, such as 1%."),
]


def command(
    before: Before,
    after: After,
    max_drop: MaxDrop = None,
    as_json: shared.Json = False,
    top: shared.Top = 5,
) -> None:
    """Set two results or configurations side by side, with a paired test and what changed."""
    from toolsift.eval import amount, changes, compare, regressions

    allowed_drop = None if max_drop is None else amount(max_drop)
    comparison = compare(_result(before), _result(after))
    if as_json:
        say_json(comparison.to_dict())
    else:
        show(changes(comparison, top or None))
    if allowed_drop is not None:
        exit_with_gates(regressions(comparison, max_drop=allowed_drop))


def _result(side: str) -> "Result":
    from toolsift.eval import Result

    arguments = _arguments(side)
    if len(arguments) == 1 and side.lower().endswith(".json"):
        return Result.load(side)
    results: list[Result] = []
    evaluate = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    evaluate.command()(_eval.command)
    try:
        evaluate(arguments, prog_name="toolsift eval", obj=results)
    except SystemExit:
        # A command ends so on success too.
        if not results:
            raise
    return results[0]


def _arguments(side: str) -> list[str]:
    # A path may hold spaces. Unlike Path.exists, this bears a text too long to be one.
    if os.path.exists(side):  # noqa: PTH110
        return [side]
    try:
        return shlex.split(side)
    except ValueError as error:
        raise RequestError(
            f"Cannot read {side!r:.200} as the arguments of an eval: {error}."
        ) from error
