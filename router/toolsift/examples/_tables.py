"""The rows of a CSV file or an Excel workbook, under their headings."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from toolsift._errors import CatalogError, SuiteError
from toolsift.catalog import read_text
from toolsift.examples._fields import FIELD_NAMES, folded

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)

_HEADER_WITHIN = 20
_HEADER_CHARACTERS = 50_000
# A workbook is read whole, at about fifty bytes of memory for each of these.
_MAX_WORKBOOK_BYTES = 32 * 2**20
_MAX_CELLS = 2_000_000
_TOTAL = re.compile(
    r"(?:(?:grand |sub ?)?totals?(?: cases| rows)?|sum|count|合计|总计|小计|总数)[\s:：\d]*", re.I
)

# A row's place in its file, and its cells.
Cells = tuple[str, list[str]]
Record = tuple[str, dict[str, str]]


def csv_records(path: Path, encoding: str | None) -> Iterator[Record]:
    text = _decoded(path, encoding)
    # Known headings give the delimiter away.
    for delimiter in ",;\t|":
        start = io.StringIO(text[:_HEADER_CHARACTERS])
        rows = csv.reader(start, delimiter=delimiter, skipinitialspace=True)
        header_at = _find_header(rows, path)
        if header_at is not None:
            remedy = f"Put quotes around a cell that holds {delimiter!r}, and double those in it."
            return _records(
                islice(_csv_rows(path, text, delimiter, remedy), header_at, None), remedy
            )
    raise _no_header(path)


def workbook_records(path: Path) -> list[Record]:
    """The rows of every visible sheet that has a header."""
    records: list[Record] = []
    has_header = False
    for rows in _sheets(path):
        header_at = _find_header([cells for _, cells in rows[:_HEADER_WITHIN]], path)
        if header_at is not None:
            has_header = True
            records += _records(iter(rows[header_at:]), "Give that column a heading.")
    if not has_header:
        raise _no_header(path)
    return records


def _no_header(path: Path) -> SuiteError:
    return SuiteError(
        f"{path} has no header row. Add one that names the columns, such as: query,expected"
    )


def _find_header(rows: Iterable[Sequence[str]], path: Path) -> int | None:
    """The position of the header, which may stand under a title."""
    for position, cells in enumerate(islice(rows, _HEADER_WITHIN)):
        headings = [folded(cell) for cell in cells]
        known = [field for field, names in FIELD_NAMES.items() if set(names) & set(headings)]
        has_request = "query" in known or "messages" in known
        if not has_request or (len(known) == 1 and len(cells) > 1):
            continue
        for names in FIELD_NAMES.values():
            for name in names:
                if headings.count(name) > 1:
                    raise SuiteError(
                        f"{path} has two columns headed {name!r}. Merge them, or rename one."
                    )
        return position
    return None


def _records(rows: Iterator[Cells], remedy: str) -> Iterator[Record]:
    """The rows after the first, which is the header. `remedy` is for a cell under no heading."""
    _, header = next(rows)
    label_names = {*FIELD_NAMES["expected"], *FIELD_NAMES["any_of"]}
    for place, cells in rows:
        filled = [cell.strip() for cell in cells if cell.strip()]
        # A sheet that was made for printing repeats its header on each page.
        if not filled or cells == header:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise SuiteError(f"{place}: {len(cells)} cells under {len(header)} headings. {remedy}")
        record = dict(zip(header, cells + [""] * len(header), strict=False))
        labels = "".join(cell for key, cell in record.items() if folded(key) in label_names)
        if _TOTAL.fullmatch(filled[0]) and not labels.strip(" 0123456789"):
            raise SuiteError(
                f"{place}: {filled[0]!r} starts a row of totals, which is not a case. Remove the "
                "row. If it is a request that needs no tool, write [] as its expected tool."
            )
        yield place, record


def _csv_rows(path: Path, text: str, delimiter: str, remedy: str) -> Iterator[Cells]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SuiteError(f"{path}, line {line}: {error}. {remedy}") from error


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


def _sheets(path: Path) -> Iterator[list[Cells]]:
    values = _workbook(path, data_only=True)
    formulas = _workbook(path, data_only=False)
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > _MAX_CELLS:
            raise SuiteError(f"{path} has over {_MAX_CELLS:,} cells in a sheet. Save it as CSV.")
        grid = []
        for row in sheet.iter_rows():
            grid.append([_cell_text(cell, formulas[sheet.title], path) for cell in row])
        # Excel keeps a merged value in its first cell only, though it stands for every row.
        for merged in sheet.merged_cells.ranges:
            column = merged.min_col - 1
            for cells in grid[merged.min_row : merged.max_row]:
                cells[column] = grid[merged.min_row - 1][column]
        # The grid is as wide as the widest row, which would give stray cells an empty heading.
        for cells in grid:
            while cells and not cells[-1]:
                cells.pop()
        yield [(f"{path}, {sheet.title} row {number}", row) for number, row in enumerate(grid, 1)]


def _cell_text(cell: Any, formulas: Any, path: Path) -> str:
    if cell.value is not None:
        return str(cell.value)
    # Only a spreadsheet program stores a formula's result. One that is empty text is a "str".
    if cell.data_type != "str" and formulas[cell.coordinate].data_type == "f":
        raise SuiteError(
            f"{path}, {formulas.title} cell {cell.coordinate}: this formula has no stored result. "
            "Open the file in a spreadsheet program, and save it again."
        )
    return ""


def _workbook(path: Path, *, data_only: bool) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size > _MAX_WORKBOOK_BYTES:
            raise ValueError(f"it unpacks to over {_MAX_WORKBOOK_BYTES // 2**20} MiB")
        return openpyxl.load_workbook(path, data_only=data_only)
    except (OSError, LookupError, ValueError, TypeError, SyntaxError, zipfile.BadZipFile) as error:
        raise SuiteError(
            f"Cannot read the workbook {path}: {error}. Save the sheet as CSV UTF-8."
        ) from error
