"""Files of cases or examples, in JSON Lines, JSON, YAML or CSV, as rows with known field names."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from toolsift._errors import CatalogError, RequestError, SuiteError
from toolsift.catalog import read_documents, read_text, yaml_documents
from toolsift.messages import Request, context_text, read_request

TABLE_SUFFIXES = (".csv", ".tsv")
# Where a row has several names for one field, the earliest wins.
_NAMES = {
    "id": ("id", "编号"),
    "query": ("query", "request", "question", "prompt", "问题", "请求", "查询"),
    "messages": ("messages",),
    "expected": (
        "expected",
        "expected_tools",
        "expected_tool",
        "tool",
        "tools",
        "预期工具",
        "期望工具",
        "工具",
    ),
    "any_of": ("any_of",),
    "forbidden": ("forbidden", "forbidden_tools", "forbid", "禁用工具"),
    "tags": ("tags", "tag", "标签"),
    "source": ("source",),
}
_HEADER_WITHIN = 20
_SEPARATOR = re.compile(r"[,;\n，；、]")


@dataclass(frozen=True)
class Row:
    """One case or example, and where it was written."""

    place: str
    fields: Mapping[str, Any]

    def wrong(self, problem: str) -> SuiteError:
        return SuiteError(f"{self.place}: {problem}")

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        return "" if value is None else self._text(field, value)

    def items(self, field: str) -> list[Any]:
        """A list, which a cell holds either in brackets or with commas or semicolons between its items."""
        value = self.fields.get(field)
        if isinstance(value, str) and value.lstrip().startswith("["):
            try:
                value = yaml_documents(value, f"its {field}")[0][1]
            except CatalogError as error:
                raise self.wrong(str(error)) from error
        elif isinstance(value, str):
            value = [item for item in _SEPARATOR.split(value) if item.strip()]
        return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]

    def texts(self, field: str, values: list[Any] | None = None) -> list[str]:
        return list(
            dict.fromkeys(
                self._text(field, item)
                for item in (self.items(field) if values is None else values)
            )
        )

    def request(self) -> str | list[Any]:
        """The query or the conversation, checked."""
        talk = "query" if isinstance(self.fields.get("query"), list) else "messages"
        request = (talk == "messages" and self.text("query")) or self.items(talk)
        if not request:
            raise self.wrong("the request is empty. Add a `query` or `messages`, or remove it.")
        if request == "```":  # In a CSV file it would pass for a request that needs no tool.
            raise self.wrong(
                "this is a Markdown fence. Remove it, and the one that opens the table."
            )
        try:
            read_request(request)
        except RequestError as error:
            raise self.wrong(str(error)) from error
        return request

    def _text(self, field: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self.wrong(
                f"`{field}` holds {value!r:.60} where text belongs. Write it in quotes."
            )
        return str(value).strip()


def example_text(request: Request) -> str:
    """What a Router keeps of a request that it learns."""
    return context_text(request) if request.asked else request.latest


def example_text_of(row: Row) -> str:
    return example_text(read_request(row.request()))


def row_of(place: str, item: object) -> Row:
    if not isinstance(item, Mapping):
        raise SuiteError(
            f'{place}: {item!r:.60} should look like {{"query": "...", "expected": ["tool_name"]}}.'
        )
    try:
        return Row(place, {field: item[key] for field, key in _keys(tuple(item)).items()})
    except ValueError as error:
        raise SuiteError(f"{place}: {error}") from error


def read_rows(path: Path, encoding: str | None = None) -> list[Row]:
    """Every row of a file. `encoding` is that of a CSV file which is not Unicode."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise SuiteError(f"{path} is a workbook. Save the sheet as CSV UTF-8.")
    try:
        is_table = path.suffix.lower() in (
            *TABLE_SUFFIXES,
            ".txt",
        )  # Excel's "Unicode Text" is a .txt file.
        items = _table(path, encoding) if is_table else _documents(path)
        return [row_of(place, item) for place, item in items]
    except CatalogError as error:
        raise SuiteError(str(error)) from error


def _documents(path: Path) -> Iterator[tuple[str, object]]:
    for line, document in read_documents(path):
        if isinstance(document, dict):
            document = document.get("cases", document.get("examples", document))
        if isinstance(document, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(document, 1))
        else:
            yield f"{path}, line {line}", document


def _table(path: Path, encoding: str | None) -> Iterator[tuple[str, object]]:
    text = _decoded(path, encoding)
    delimiter, above, header = _header(text, path)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader):
            if number > above and any(map(str.strip, cells)) and cells != header:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise csv.Error(f"{len(cells)} cells under {len(header)} headings")
                yield (
                    f"{path}, line {line}",
                    dict(zip(header, cells + [""] * len(header), strict=False)),
                )
            line = reader.line_num + 1
    except csv.Error as error:
        raise SuiteError(
            f"{path}, line {line}: {error}. Put quotes around a cell that holds {delimiter!r}, and double those in it."
        ) from error


def _decoded(path: Path, encoding: str | None) -> str:
    try:
        return path.read_text(encoding) if encoding else read_text(path)
    except (OSError, LookupError, UnicodeError) as error:
        raise SuiteError(
            f"Cannot read {path} as {encoding}: {error}. Check the path and the encoding."
        ) from error
    except CatalogError as error:
        if isinstance(error.__cause__, UnicodeError):
            raise SuiteError(
                f"{error} Or name its encoding, as in --encoding gbk or --encoding cp1252."
            ) from error
        raise


def _header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, the number of rows above the header, and the header. Known headings give all three away."""
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text[:50_000]), delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(islice(rows, _HEADER_WITHIN)):
            headings = [_folded(cell) for cell in cells]
            found = {
                field for field, names in _NAMES.items() if not set(names).isdisjoint(headings)
            }
            if found & {"query", "messages"} and (len(found) > 1 or len(cells) == 1):
                if twice := [
                    name for names in _NAMES.values() for name in names if headings.count(name) > 1
                ]:
                    raise SuiteError(
                        f"{path} has two columns headed {twice[0]!r}. Merge them, or rename one."
                    )
                return delimiter, number, cells
    raise SuiteError(
        f"{path} has no header row. Add one that names the columns, such as: query,expected"
    )


@lru_cache(maxsize=64)
def _keys(written: tuple[object, ...]) -> dict[str, object]:
    """The key under which each field is written."""
    folded = {_folded(key): key for key in written}
    found = {
        field: folded[name]
        for field, names in _NAMES.items()
        for name in reversed(names)
        if name in folded
    }
    # Other keys are the user's own notes, but a misspelt optional one would quietly change the result.
    absent = {"any_of", "forbidden", "tags"} - found.keys()
    for name, key in folded.items():
        if meant := difflib.get_close_matches(name, absent, n=1, cutoff=0.85):
            raise ValueError(f"{key!r} is not a field. Did you mean {meant[0]!r}?")
    return found


def _folded(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().casefold())
