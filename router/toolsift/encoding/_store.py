"""Keep the vectors of tool texts, so that each is computed once."""

import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from toolsift._progress import progress
from toolsift.encoding._protocol import Encoder, Vectors, embed

_log = logging.getLogger("toolsift")
_STEP = 256


class VectorStore(Protocol):
    """Bytes by key. It may forget anything, and reports an outage as a miss."""

    def get(self, keys: Sequence[bytes], /) -> Mapping[bytes, bytes]:
        """Return the entries that it has."""

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        """Store entries, replacing any with the same key."""


class DiskStore:
    """A SQLite file that several processes can share. A damaged one is thrown away."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "vectors.sqlite"

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._forgiving(), self._connect() as database:
            for start in range(0, len(keys), 900):
                part = keys[start : start + 900]
                marks = ",".join("?" * len(part))
                found.update(
                    database.execute(f"SELECT key, value FROM vectors WHERE key IN ({marks})", part)
                )
        return found

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        with self._forgiving(), self._connect() as database, database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", entries.items())

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=30)) as database:
            database.execute("PRAGMA synchronous = OFF")  # Every value carries a checksum.
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
            )
            yield database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            _log.warning("Could not use the vector cache %s: %s", self._path, error)
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                with suppress(OSError):
                    self._path.unlink()


def embed_stored(
    encoder: Encoder, texts: Sequence[str], store: VectorStore | None
) -> dict[str, Vectors]:
    """Return the vector of each text, computing only those that the store lacks."""
    keys = {
        text: hashlib.sha256(f"{encoder.name}\0{text}".encode(errors="replace")).digest()[:16]
        for text in texts
    }
    stored = store.get(list(keys.values())) if store and keys else {}
    vectors = {
        text: np.frombuffer(value, dtype="<f4", offset=4)
        for text, key in keys.items()
        if isinstance(value := stored.get(key), bytes) and value == _sealed(key, value[4:])
    }
    missing = [text for text in keys if text not in vectors]
    for start in progress(range(0, len(missing), _STEP), f"Indexing {len(missing):,} texts"):
        part = missing[start : start + _STEP]
        vectors.update(zip(part, embed(encoder, part), strict=True))
        if store:
            store.put(
                {
                    keys[text]: _sealed(keys[text], vectors[text].astype("<f4").tobytes())
                    for text in part
                }
            )
    return vectors


def _sealed(key: bytes, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key)).to_bytes(4) + content
