"""Files to values."""

import io
import json
import os
import re
from pathlib import Path

from toolsift._errors import CatalogError
from toolsift._json import MAX_DEPTH, parse_json

MAX_FILE_BYTES = 256 * 2**20
LINE_SUFFIXES = (".jsonl", ".ndjson")
_JSON = (".json", *LINE_SUFFIXES)
_YAML = (".yaml", ".yml")
DATA_SUFFIXES = (*_JSON, *_YAML)


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8, UTF-16 or UTF-32 file's text, with line feeds and with no byte order mark."""
    return text_in(_read_bytes(path), path)


def text_in(data: bytes, path: str | os.PathLike[str]) -> str:
    """`read_text`, for the bytes of a file of this name."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CatalogError(
            f"{path}, line {line}: this is not {error.encoding} text. Save it as UTF-8."
        ) from error


def read_documents(path: str | os.PathLike[str]) -> list[tuple[int, object]]:
    """Each value in a JSON, JSON Lines or YAML file, with the line that it starts on.

    An empty file is an error.
    """
    return documents_in(read_text(path), path)


def documents_in(text: str, path: str | os.PathLike[str]) -> list[tuple[int, object]]:
    """`read_documents`, for the text of a file of this name."""
    suffix = Path(path).suffix.lower()
    first = re.search(r"\S", text)
    documents: list[tuple[int, object]]
    if first is None:
        documents = []
    elif suffix in _JSON or (suffix not in _YAML and first.group() in "{["):
        documents = _json_documents(text, first.start(), Path(path))
    else:
        documents = yaml_documents(text, str(path))
    if not documents:
        raise CatalogError(f"{path} is empty. Fill it in, or leave it out.")
    return documents


def yaml_documents(text: str, place: str) -> list[tuple[int, object]]:
    """Each document of a YAML text, with its line. `place` names the text in errors."""
    # PyYAML is slow to import, and most catalogs are JSON.
    from toolsift.catalog.readers._yaml import parse_yaml

    return parse_yaml(text, place)


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES:
                # A pipe has no size, so the read is bounded too.
                data = file.read(MAX_FILE_BYTES + 1)
                if len(data) <= MAX_FILE_BYTES:
                    return data
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise CatalogError(f"Cannot read {path}: {reason}. Check the path.") from error
    raise CatalogError(
        f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it into several files."
    )


def _json_documents(text: str, start: int, path: Path) -> list[tuple[int, object]]:
    """`start` is the position of the first character that is not white space."""
    try:
        return [(text.count("\n", 0, start) + 1, parse_json(text))]
    except ValueError as error:
        # JSON Lines is often saved as .json, and then shows as text after the first line's value.
        first_line = text[start : text.find("\n", start)].rstrip()
        looks_like_lines = str(error).startswith("trailing char") and first_line.endswith("}")
        if path.suffix.lower() not in LINE_SUFFIXES and not looks_like_lines:
            raise _invalid(path, error) from error
    return _json_lines(text, path)


def _json_lines(text: str, path: Path) -> list[tuple[int, object]]:
    documents = []
    # str.splitlines would also split at U+2028, which JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined with cat each bring their own byte order mark.
        line = line.removeprefix("\ufeff")
        if not line or line.isspace():
            continue
        try:
            documents.append((number, parse_json(line)))
        except ValueError as error:
            raise _invalid(path, error, number) from error
    return documents


def _invalid(path: Path, error: ValueError, line: int | None = None) -> CatalogError:
    problem, _, position = str(error).rpartition(" at line ")
    own_line, _, column = position.partition(" column ")
    where = f"{path}, line {line or own_line}, column {column}"
    if problem.startswith("recursion limit"):
        return CatalogError(f"{where}: nested more than {MAX_DEPTH} levels deep. Flatten it.")
    remedy = "JSON Lines needs one whole value on each line" if line else "Correct it there"
    if problem in ("expected value", "key must be a string"):
        remedy += ", with no comments, Markdown fences, single quotes, NaN or Infinity"
    return CatalogError(f"{where}: invalid JSON: {problem}. {remedy}.")
