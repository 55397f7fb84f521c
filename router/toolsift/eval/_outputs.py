"""Write reports, and never over a file that is not one."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from toolsift._errors import SuiteError
from toolsift._files import write_whole

# How each kind of file that eval and lint write begins.
_REPORT_STARTS = (
    b'{"toolsift_',
    b'{\n  "toolsift_',
    b"<!doctype html>\n<html data-toolsift",
    b'\xef\xbb\xbf"id","request","expected"',
    b'\xef\xbb\xbf"run","step","request"',
)


def write_report(path: str | os.PathLike[str], text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_whole(Path(path), text.encode(errors="backslashreplace"))
    except OSError as error:
        raise SuiteError(f"Cannot write {path}: {error.strerror}. Check the path.") from error


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """A report may replace an earlier report, but never the user's cases, tools or baseline."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        start = _start_of(path)
        if path.resolve() in taken or (start and not start.startswith(_REPORT_STARTS)):
            raise SuiteError(
                f"Writing a report to {path} would replace another file. Choose another name."
            )
        taken.add(path.resolve())


def _start_of(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SuiteError(
                f"{path} is not a file, so no report can be written to it. Name a file."
            )
        with path.open("rb") as file:
            return file.read(max(map(len, _REPORT_STARTS)))
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise SuiteError(f"Cannot write {path}: {error.strerror}. Name a file.") from error
