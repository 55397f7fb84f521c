"""Users' text, made safe to show, and tables for the terminal and the HTML report."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from unicodedata import east_asian_width

# Control characters, those that reorder the text around them, and halves of surrogate pairs.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    """Plain text in rows. `figures` lists the columns that are set to the right."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: Sequence[int] = ()
    note: str = ""


def visible(text: str) -> str:
    """Write out, as in JSON, each character that a terminal or a page would obey."""
    return _HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_text(value: object, indent: int | None = 2) -> str:
    return visible(json.dumps(value, ensure_ascii=False, indent=indent))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, limit: int) -> str:
    """One line of at most `limit` columns, of which a Chinese character takes two."""
    line = " ".join(text[: 20 * limit].split())
    head = line[: limit + 1]
    widths = accumulate(1 + (east_asian_width(each) in "WF") for each in head)
    ends: Sequence[int] = range(1, len(head) + 1) if head.isascii() else list(widths)
    return (
        line if not line or ends[-1] <= limit else f"{line[: bisect_left(ends, limit)].rstrip()}…"
    )


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )
