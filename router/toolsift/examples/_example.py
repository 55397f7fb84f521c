"""An example request, and how one is read from a row."""

from dataclasses import dataclass, replace
from typing import Any

from toolsift.catalog import Tool
from toolsift.examples._rows import Row, example_text_of
from toolsift.examples._stamp import Stamped, digest, stamp_in


@dataclass(frozen=True)
class Example(Stamped):
    """A request that one tool serves. `tool` is that tool's original name."""

    query: str
    tool: str
    source: str = ""

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", digest(f"{self.source}\n{self.tool}\n{self.query}"))

    def tied_to(self, tool: Tool) -> "Example":
        if (self.source, self.tool) == tool.id:
            return self
        return replace(self, tool=tool.original_name, source=tool.source)

    def to_dict(self) -> dict[str, Any]:
        """Its content, as `learn` takes it."""
        row = {"query": self.query, "expected": [self.tool]}
        if self.source:
            row["source"] = self.source
        return row

    def to_row(self) -> dict[str, Any]:
        """Its line in a file of examples."""
        return self.to_dict() | self.stamp()


def examples_in(row: Row) -> list[Example]:
    """One example for each tool that a row names."""
    if not row.is_labelled:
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
    stamp = stamp_in(row)
    if len(names) > 1:
        # The row's one id cannot tell its examples apart.
        stamp.pop("id", None)
    return [Example(query, name, row.text("source"), **stamp) for name in names]
