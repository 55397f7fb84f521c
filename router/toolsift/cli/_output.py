"""All that commands print. Text is never read as markup, and control characters are written out."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from typer import Exit

from toolsift._display import Table, json_text, visible

if TYPE_CHECKING:
    from rich.table import Table as Grid

_PIPED_WIDTH = 120
# The narrowest that a column of prose may wrap to, and the widest name that is kept whole.
_PROSE_WIDTH = 20
_NAME_WIDTH = 49
_COLUMN_GAP = 2


def say(text: str = "") -> None:
    print(visible(text))


def warn(text: str) -> None:
    """Print to stderr, which keeps stdout fit for a pipe."""
    print(visible(text), file=sys.stderr)


def say_json(value: object) -> None:
    if (sys.stdout.encoding or "").lower().startswith("utf"):
        print(json_text(value))
    else:
        print(json.dumps(value, indent=2))


def say_text_or_json(text: str, value: object, as_json: bool) -> None:
    if as_json:
        say_json(value)
    else:
        say(text)


def exit_with_gates(failures: Iterable[str | None]) -> None:
    """Say why each gate failed, and exit with 1 if any did. None is a gate that passed."""
    messages = [failure for failure in failures if failure]
    for message in messages:
        warn(f"Gate failed: {message}")
    if messages:
        raise Exit(1)


def line_width() -> int:
    if sys.stdout.isatty():
        return shutil.get_terminal_size().columns
    return _PIPED_WIDTH


def show(tables: Iterable[Table]) -> None:
    """Draw the tables that have rows, with a blank line after each."""
    for table in tables:
        if table.rows:
            for line in _drawn(table, line_width()).splitlines():
                print(line.rstrip())
            print()


class _Column:
    """A heading and its cells. Prose wraps. Figures and names stay whole, to be copied."""

    def __init__(self, cells: Sequence[str], is_figure: bool) -> None:
        from rich.cells import cell_len

        one_line = [visible(" ".join(cell.split())) for cell in cells]
        self.heading, *self.cells = one_line
        self.is_figure = is_figure
        widest = max(map(cell_len, one_line))
        holds_names = all(cell.isascii() and " " not in cell for cell in self.cells)
        self.stays_whole = is_figure or (holds_names and widest <= _NAME_WIDTH)
        self.least_width = widest if self.stays_whole else min(widest, _PROSE_WIDTH)


def _drawn(table: Table, width: int) -> str:
    from rich.console import Console
    from rich.text import Text

    columns = []
    for index, cells in enumerate(zip(table.columns, *table.rows, strict=True)):
        columns.append(_Column(cells, index in table.figures))
    console = Console(width=width)
    with console.capture() as drawn:
        if table.title:
            console.print(Text(visible(table.title), "bold"))
        for part in _parts(columns, width):
            # Better a long line than a figure cut short.
            console.width = max(width, _least_width(part))
            console.print(_grid(part))
            console.width = width
        if table.note:
            console.print(Text(visible(table.note), "dim"))
    return drawn.get()


def _grid(columns: Sequence[_Column]) -> "Grid":
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=None, pad_edge=False, header_style="dim")
    for column in columns:
        grid.add_column(
            Text(column.heading),
            justify="right" if column.is_figure else "left",
            overflow="fold",
            no_wrap=column.stays_whole,
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*map(Text, row))
    return grid


def _least_width(columns: Sequence[_Column]) -> int:
    return sum(column.least_width for column in columns) + _COLUMN_GAP * (len(columns) - 1)


def _parts(columns: list[_Column], width: int) -> list[list[_Column]]:
    """A table of figures that is too wide goes on below, with its first column again."""
    if not all(column.is_figure for column in columns[1:]):
        return [columns]
    parts = [columns[:2]]
    for column in columns[2:]:
        if _least_width([*parts[-1], column]) > width:
            parts.append(columns[:1])
        parts[-1].append(column)
    return parts
