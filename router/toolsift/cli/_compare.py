"""toolsift compare"""

import shlex
from os.path import isfile  # Unlike Path.is_file, it bears arguments that are too long for a path.
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from toolsift._errors import RequestError
from toolsift.cli import _eval
from toolsift.cli import _options as shared
from toolsift.cli._output import say_json, show, warn

if TYPE_CHECKING:
    from toolsift.eval import Run

_SIDE = 'A run saved by eval --save, or the arguments of an eval in quotes, such as "my-suite --examples".'


def command(
    before: Annotated[str, Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, Argument(metavar="AFTER", help="The same, for the other side.")],
    max_drop: Annotated[
        str | None,
        Option(
            metavar="SHARE", help="Exit with 1 if AFTER is worse by more than this, such as 1%."
        ),
    ] = None,
    as_json: shared.Json = False,
    top: shared.Top = 5,
) -> None:
    """Set two runs or configurations side by side, with a paired test and the cases that changed."""
    from toolsift.eval import amount, changes, compare, regressions

    drop = None if max_drop is None else amount(max_drop)
    comparison = compare(_run(before), _run(after))
    if as_json:
        say_json(comparison.to_dict())
    else:
        show(changes(comparison, top or None))
    failures = [] if drop is None else regressions(comparison, max_drop=drop)
    for failure in failures:
        warn(f"Gate failed: {failure}")
    raise Exit(bool(failures))


def _run(given: str) -> "Run":
    from toolsift.eval import Run

    try:
        arguments = [given] if isfile(given) else shlex.split(given)  # noqa: PTH113
    except ValueError as error:
        raise RequestError(
            f"Cannot read {given!r:.200} as the arguments of an eval: {error}."
        ) from error
    if len(arguments) == 1 and given.lower().endswith(".json"):
        return Run.load(given)
    runs: list[Run] = []
    single = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    single.command()(_eval.command)
    try:
        single(arguments, prog_name="toolsift eval", obj=runs)
    except SystemExit:  # It ends so on success too.
        if not runs:
            raise
    return runs[0]
