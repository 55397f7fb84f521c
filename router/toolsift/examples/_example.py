"""An example request, and how one is read from a row."""

from dataclasses import dataclass
from typing import Any

from toolsift.examples._rows import Row, example_text_of


@dataclass(frozen=True)
class Example:
    """A request that one tool serves. `tool` is that tool's original name."""

    query: str
    tool: str
    source: str = ""

    def to_dict(self) -> dict[str, Any]:
        row = {"query": self.query, "expected": [self.tool]}
        if self.source:
            row["source"] = self.source
        return row


def examples_in(row: Row) -> list[Example]:
    """One example for each tool that a row names."""
    if "expected" not in row.fields and "any_of" not in row.fields:
        raise row.wrong(
            "there is no `expected`. Add the name of the tool that serves this request."
        )
    # A row may be an eval case, whose alternatives each serve the request.
    written = []
    for item in [*row.items("expected"), *row.items("any_of")]:
        if isinstance(item, list):
            written += item
        else:
            written.append(item)
    names = row.texts("expected", written)
    if isinstance(row.fields.get("expected"), str):
        # A spreadsheet's cell writes alternatives as "a|b".
        names = [part.strip() for name in names for part in name.split("|")]
    query = example_text_of(row)
    return [Example(query, name, row.text("source")) for name in names]
