"""The tools in a set of files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from toolsift._errors import CatalogError
from toolsift._json import mapping
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.readers._document import read_document, read_lines
from toolsift.catalog.readers._files import LINE_SUFFIXES, documents_in, read_documents, text_in
from toolsift.catalog.readers._recognize import is_openapi


@dataclass
class _File:
    """What reading one file gave.

    Attributes:
        parts: The real paths of the files that it refers to, if it is a split OpenAPI document.
    """

    path: Path
    source: str
    items: list[Tool | Note] = field(default_factory=list)
    error: CatalogError | None = None
    is_openapi: bool = False
    parts: set[Path] = field(default_factory=set)

    @property
    def has_tools(self) -> bool:
        return any(isinstance(item, Tool) for item in self.items)


def read_files(sources: Mapping[Path, str]) -> tuple[list[Tool | Note], set[Path]]:
    """The tools and notes of these files, and the parts of any split documents among them.

    Args:
        sources: The name of each file's source.
    """
    files = [_read(path, source) for path, source in sources.items()]
    parts: set[Path] = set()
    for file in files:
        parts |= file.parts
    if parts:
        files = _without_parts(files, parts)
    for file in files:
        if file.error:
            raise file.error
    if files and not any(file.has_tools for file in files):
        raise _no_tools(files[0])

    found: list[Tool | Note] = []
    for file in files:
        found += file.items
        if not file.has_tools:
            found.append(Note(source=file.source, tool="", message=f"{file.path} holds no tools."))
    return found, parts


def read_file_bytes(data: bytes, name: str, source: str) -> list[Tool | Note]:
    """The tools and notes of an uploaded file. Nothing on the disk is read, whatever it names."""
    documents = documents_in(text_in(data, name), name)
    if _is_in_lines(documents, Path(name)):
        return read_lines(documents, source, name)
    _, document = documents[0]
    return read_document(document, source, name, alone=True)


def _is_in_lines(documents: list[tuple[int, object]], path: Path) -> bool:
    return len(documents) > 1 or path.suffix.lower() in LINE_SUFFIXES


def _read(path: Path, source: str) -> _File:
    file = _File(path, source)
    try:
        documents = read_documents(path)
        if _is_in_lines(documents, path):
            file.items = read_lines(documents, source, str(path))
            return file
        _, document = documents[0]
        if is_openapi(document):
            from toolsift.catalog.openapi._bundle import bundle

            file.is_openapi = True
            document, file.parts = bundle(mapping(document), path)
        file.items = read_document(document, source, str(path), alone=True)
    except CatalogError as error:
        if file.is_openapi:
            raise
        # It is no error if a later file turns out to have this one as a part.
        file.error = error
    return file


def _without_parts(files: list[_File], parts: set[Path]) -> list[_File]:
    """Leave out what was read already as a part of an OpenAPI document in the same folder."""
    kept = []
    for file in files:
        # One API may borrow the schemas of another, which still has tools of its own.
        is_an_api = file.is_openapi and file.has_tools
        if is_an_api or file.parts or Path(os.path.realpath(file.path)) not in parts:
            kept.append(file)
    return kept


def _no_tools(file: _File) -> CatalogError:
    reasons = [item.message for item in file.items[:3] if isinstance(item, Note)]
    sentences = (f"{file.path} holds no tools.", *reasons, "Add some, or leave the file out.")
    return CatalogError(" ".join(sentences))
