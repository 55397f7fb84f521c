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
    """A file's text, from UTF-8, UTF-16 or UTF-32, with no byte order mark and with line feeds for line ends."""
    try:
        with Path(path).open("rb") as file:
            # A pipe has no size, so the read is bounded too.
            data = (
                None
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
                else file.read(MAX_FILE_BYTES + 1)
            )
    except (OSError, ValueError) as error:
        raise CatalogError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path."
        ) from error
    if data is None or len(data) > MAX_FILE_BYTES:
        raise CatalogError(
            f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it into several files."
        )
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CatalogError(
            f"{path}, line {line}: this is not {error.encoding} text. Save it as UTF-8."
        ) from error


def read_documents(path: str | os.PathLike[str]) -> list[tuple[int, object]]:
    """Each value in a JSON, JSON Lines or YAML file, with the line that it starts on. An empty file is an error."""
    text = read_text(path)
    suffix = Path(path).suffix.lower()
    documents: list[tuple[int, object]] = []
    if first := re.search(r"\S", text):
        if suffix in _JSON or (suffix not in _YAML and first.group() in "{["):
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


def _json_documents(text: str, start: int, path: Path) -> list[tuple[int, object]]:
    try:
        return [(text.count("\n", 0, start) + 1, parse_json(text))]
    except ValueError as error:
        # JSON Lines is often saved as .json, and then shows as text after the first line's value.
        first_line = text[start:].partition("\n")[0].rstrip()
        if path.suffix.lower() not in LINE_SUFFIXES and not (
            str(error).startswith("trailing char") and first_line[-1] == "}"
        ):
            raise _invalid(path, error) from error
    documents = []
    # str.splitlines would also split at U+2028, which JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined with cat each bring their own byte order mark.
        if (line := line.removeprefix("\ufeff")).strip():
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
