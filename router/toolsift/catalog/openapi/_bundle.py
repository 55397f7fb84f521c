"""Join an OpenAPI document that is split over several files.

Only data files under the document's own folder are read. A document may come from anyone, and
what it refers to ends up in front of a model.
"""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic_core import to_json

from toolsift._errors import CatalogError
from toolsift._json import Json, mapping
from toolsift.catalog.readers._files import DATA_SUFFIXES, MAX_FILE_BYTES, read_documents
from toolsift.catalog.schema._walk import lookup

_PARTS_KEY = "x-toolsift-parts"
_REFERENCE_TO_A_FILE = re.compile(rb'"\$ref":"[^#]')
_SECTIONS = ("paths", "components", "definitions", "parameters", "securityDefinitions")


def bundle(document: Json, file: Path) -> tuple[Json, set[Path]]:
    """The document with the files that it refers to inside it, and those files' real paths."""
    if not _REFERENCE_TO_A_FILE.search(to_json(document)):
        return document, set()
    bundler = _Bundler(document, file)
    return bundler.run(), set(bundler.files[1:])


class _Bundler:
    """Lists each file's content under one key, and points every `$ref` into that list."""

    def __init__(self, document: Json, file: Path) -> None:
        root = Path(os.path.realpath(file))
        self._name = file
        self._folder = root.parent
        self._bytes = 0
        # These three are in step, and the root document is number 0.
        self.files = [root]
        self._contents: list[Any] = [document]
        self._numbers = {root: 0}

    def run(self) -> Json:
        parts: list[Any] = []
        # Rewriting one file finds more, so the list grows as it is worked through.
        while len(parts) < len(self.files):
            number = len(parts)
            parts.append(self._rewritten(self._contents[number], number))
        bundled: Json = {**parts[0], _PARTS_KEY: parts}

        # Whole sections are often moved out too, though OpenAPI allows no `$ref` there.
        _inline_sections(bundled, bundled, _SECTIONS)
        components = mapping(bundled.get("components"))
        _inline_sections(bundled, components, tuple(components))
        return bundled

    def _rewritten(self, value: Any, number: int) -> Any:
        if isinstance(value, list):
            return [self._rewritten(item, number) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {key: self._rewritten(item, number) for key, item in value.items()}
        if isinstance(value.get("$ref"), str):
            copy["$ref"] = self._local_reference(value["$ref"], number)
        return copy

    def _local_reference(self, reference: str, number: int) -> str:
        """A reference in file `number` as a pointer into the bundle. A broken one is unchanged."""
        address, _, pointer = reference.partition("#")
        target: int | None = number
        if address:
            target = self._number_of(address, self.files[number].parent)
        if target is None:
            return reference
        if target == 0:
            return f"#{pointer}"
        if lookup(self._contents[target], f"#{pointer}") is None:
            # Parts often write `#/components/...` for the root's components, which this keeps.
            return reference
        return f"#/{_PARTS_KEY}/{target}{pointer}"

    def _number_of(self, address: str, folder: Path) -> int | None:
        """Read the file at a relative address, once. None if it is missing or may not be read."""
        address = unquote(address)
        if ":" in address or "\0" in address or address.startswith(("//", "\\")):
            return None
        # Links are resolved first, so that none leads out of the folder.
        file = Path(os.path.realpath(folder / address))
        if file not in self._numbers:
            if not self._may_read(file):
                return None
            self._read(file)
        return self._numbers[file]

    def _may_read(self, file: Path) -> bool:
        if not file.is_relative_to(self._folder) or file.suffix.lower() not in DATA_SUFFIXES:
            return False
        if any(part.startswith(".") for part in file.relative_to(self._folder).parts):
            return False
        # Path.is_file raises on a name that is too long.
        return os.path.isfile(file)  # noqa: PTH113

    def _read(self, file: Path) -> None:
        self._bytes += file.stat().st_size
        if self._bytes > MAX_FILE_BYTES:
            raise CatalogError(
                f"The files that {self._name} refers to are over the limit of "
                f"{MAX_FILE_BYTES // 2**20} MiB. Split the API into several documents."
            )
        _, content = read_documents(file)[0]
        self._numbers[file] = len(self.files)
        self.files.append(file)
        self._contents.append(content)


def _inline_sections(document: Json, holder: Json, keys: tuple[str, ...]) -> None:
    for key in keys:
        target = lookup(document, mapping(holder.get(key)).get("$ref"))
        if isinstance(target, dict):
            holder[key] = target
