"""All that commands print. Text is never read as markup, and control characters are written out."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Literal

from toolsift._display import Table, json_text, visible

_PIPED_WIDTH = 120
_PROSE_WIDTH = 20


def say(text: str = "") -> None:
    print(visible(text))


def warn(text: str) -> None:
    """Print to stderr, which keeps stdout fit for a pipe."""
    print(visible(text), file=sys.stderr)


def say_json(value: object) -> None:
    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    print(json_text(value) if unicode else json.dumps(value, indent=2))


def show(tables: Iterable[Table]) -> None:
    """Draw the tables that have rows, with a blank line after each."""
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    console = Console()
    width = console.width if sys.stdout.isatty() else _PIPED_WIDTH
    for table in tables:
        if not table.rows:
            continue
        cells = [
            [visible(" ".join(cell.split())) for cell in row]
            for row in (table.columns, *table.rows)
        ]
        columns = [
            _Column(own, index in table.figures)
            for index, own in enumerate(zip(*cells, strict=True))
        ]
        console.width = width
        with console.capture() as drawn:
            if table.title:
                console.print(Text(visible(table.title), "bold"))
            for part in _parts(columns, width):
                grid = Grid(box=None, pad_edge=False, header_style="dim")
                for each in part:
                    justify: Literal["left", "right"] = "right" if each.figure else "left"
                    grid.add_column(
                        Text(each.cells[0]), justify=justify, overflow="fold", no_wrap=each.whole
                    )
                for row in zip(*(each.cells[1:] for each in part), strict=True):
                    grid.add_row(*map(Text, row))
                console.width = max(
                    width, _least(part)
                )  # Better a long line than a figure cut short.
                console.print(grid)
                console.width = width
            if table.note:
                console.print(Text(visible(table.note), "dim"))
        print(*(line.rstrip() for line in drawn.get().splitlines()), "", sep="\n")


class _Column:
    """A heading and its cells. Figures and names stay whole, so that they can be copied; prose wraps."""

    def __init__(self, cells: Sequence[str], figure: bool) -> None:
        from rich.cells import cell_len

        self.cells, self.figure = cells, figure
        widest = max(map(cell_len, cells))
        self.whole = figure or (
            widest < 50 and all(cell.isascii() and " " not in cell for cell in cells[1:])
        )
        self.least = widest if self.whole else min(widest, _PROSE_WIDTH)


def _least(columns: Sequence[_Column]) -> int:
    return sum(column.least + 2 for column in columns) - 2


def _parts(columns: list[_Column], width: int) -> list[list[_Column]]:
    """A table of figures that is too wide goes on below, with its first column again."""
    if not all(column.figure for column in columns[1:]):
        return [columns]
    parts = [columns[:2]]
    for column in columns[2:]:
        if _least([*parts[-1], column]) > width:
            parts.append(columns[:1])
        parts[-1].append(column)
    return parts
