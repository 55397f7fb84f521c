"""Keep the arrays that index a large catalog, so that its next start need not work them out.

A file holds numbers only, and no text. Its name is a digest of all that went into them, so a file
is either right or never found.
"""

import hashlib
import marshal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
import Stemmer
from numpy.typing import NDArray

from toolsift._cache import mark_used, prune, read_cached, write_cached
from toolsift.catalog import Catalog, Tool
from toolsift.encoding import WEIGHTS, Encoder

Arrays = Mapping[str, NDArray[Any]]

# A smaller catalog is worked out in a few hundredths of a second.
CACHED_FROM = 1_000
# With the default encoders, a tool takes about 2 KB.
MAX_BYTES = 2**30
_SUFFIX = ".arrays"
_PACKAGE = Path(__file__).parents[1]
# Later versions write equal values differently, by which of their objects are shared.
_MARSHAL_VERSION = 2


@dataclass(frozen=True)
class CachedAnalysis:
    """The place of one catalog's arrays, in several named parts."""

    folder: Path
    key: str

    def load(self, part: str) -> Arrays | None:
        path = self._path(part)
        content = read_cached(path)
        if content is None:
            return None
        try:
            arrays = safetensors.numpy.load(content)
        except safetensors.SafetensorError:
            return None
        mark_used(path)
        return arrays

    def save(self, part: str, arrays: Arrays) -> None:
        if sum(array.nbytes for array in arrays.values()) < MAX_BYTES:
            write_cached(self._path(part), safetensors.numpy.save(dict(arrays)))
            prune(self.folder, f"*{_SUFFIX}", MAX_BYTES)

    def _path(self, part: str) -> Path:
        name = hashlib.sha256(f"{self.key}\0{part}".encode(errors="replace")).hexdigest()
        return self.folder / f"{name[:32]}{_SUFFIX}"


def cached_analysis(cache: Path, catalog: Catalog, encoder: Encoder) -> CachedAnalysis | None:
    """Where the catalog's arrays are kept, or None if they are not to be."""
    if len(catalog) < CACHED_FROM or not has_known_languages(encoder):
        return None
    digest = hashlib.sha256(_CODE_DIGEST)
    digest.update(encoder_key(encoder).encode(errors="replace"))
    try:
        for tool in catalog:
            digest.update(marshal.dumps(_analysed_fields(tool), _MARSHAL_VERSION))
    except ValueError:
        # A schema holds an object of some class, and no digest can vouch for its state.
        return None
    return CachedAnalysis(cache / "catalogs", digest.hexdigest())


def encoder_key(encoder: Encoder) -> str:
    """Its name, which stands for its vectors, and whether it reads more than English."""
    check = getattr(encoder, "reads", None)
    return f"{encoder.name}\0{check is None or check('你好')}"


def has_known_languages(encoder: Encoder) -> bool:
    """A `reads` method of the user's own may change while the encoder's name stays."""
    check = getattr(encoder, "reads", None)
    return check is None or getattr(check, "__module__", "").startswith("toolsift.")


def _analysed_fields(tool: Tool) -> tuple[Any, ...]:
    operation = None
    if tool.http:
        operation = (tool.http.method, tool.http.path)
    return (
        tool.name,
        tool.original_name,
        tool.source,
        tool.description,
        tool.parameters,
        tool.annotations,
        tool.tags,
        tool.examples,
        tool.requires,
        tool.format,
        operation,
    )


def _code_digest() -> bytes:
    """Stands for the code and weights that analyse a tool, whatever the version number says."""
    digest = hashlib.sha256(f"{sys.version_info[:2]} {Stemmer.version()}".encode())
    paths = [WEIGHTS / "language.safetensors", WEIGHTS / "popularity.safetensors"]
    for package in (".", "catalog", "catalog/schema", "encoding", "ranking"):
        # An application may be shipped as bytecode alone.
        paths += sorted((_PACKAGE / package).glob("*.py*"))
    for path in paths:
        digest.update(path.read_bytes())
    return digest.digest()


# Taken at import, as an upgrade may later replace the files under a running process.
_CODE_DIGEST = _code_digest()
