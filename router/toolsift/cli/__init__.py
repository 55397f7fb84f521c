"""The command line.

Each command is a function in a module of its own, which imports the library only when it runs.
"""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from toolsift._errors import ToolsiftError
from toolsift.cli import (
    _chat,
    _compare,
    _draft,
    _eval,
    _learn,
    _lint,
    _prepare,
    _select,
    _serve,
    _traffic,
    _tune,
)
from toolsift.cli._output import warn

__all__ = ["app", "main"]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("select")(_select.command)
app.command("chat")(_chat.command)
app.command("learn")(_learn.command)
app.command("lint")(_lint.command)
app.command("eval")(_eval.command)
app.command("compare")(_compare.command)
app.command("enrich")(_draft.enrich)
app.command("generate")(_draft.generate)
app.command("tune")(_tune.command)
app.command("prepare")(_prepare.command)
app.command("serve")(_serve.command)
app.command("traffic")(_traffic.command)
app.command("mcp")(_serve.gateway)


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        # Typer would show "SOURCE... REQUEST" as "{SOURCE... REQUEST}...".
        arguments = (each for each in self.params if each.param_type_name == "argument")
        return ["[OPTIONS]", *(each.metavar or str(each.name).upper() for each in arguments)]


for _each in app.registered_commands:
    _each.cls = _Command


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"toolsift {version('toolsift')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Pick the few tools that matter from a large catalog."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0 on success, 1 if a gate failed, or 2 on an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show Chinese.
    # openpyxl warns of each feature that saving a workbook would lose, and none is ever saved.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        app(arguments, prog_name="toolsift")
    except ToolsiftError as error:
        warn(f"Error: {error}")
        sys.exit(2)
