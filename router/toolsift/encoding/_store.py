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

from toolsift._locks import no_fork
from toolsift._progress import progress
from toolsift.encoding._protocol import Encoder, Vectors, embed

_log = logging.getLogger("toolsift")
_TEXTS_IN_A_STEP = 256
_KEYS_IN_A_QUERY = 900  # Older SQLite takes 999 parameters.
_CHECKSUM_BYTES = 4
# About a million of the default encoders' vectors.
_MAX_BYTES = 2 * 2**30
# Pruning leaves this share of the bound, so that it is rare.
_SHARE_AFTER_PRUNING = 0.9
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class VectorStore(Protocol):
    """Bytes by key. It may forget anything, and reports an outage as a miss."""

    def get(self, keys: Sequence[bytes], /) -> Mapping[bytes, bytes]:
        """Return the entries that it has."""

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        """Store entries, replacing any with the same key."""


class DiskStore:
    """A SQLite file that several processes can share. A damaged one is thrown away.

    Args:
        max_bytes: Past this size, the entries that were stored first are dropped.
    """

    def __init__(self, folder: Path, *, max_bytes: int = _MAX_BYTES) -> None:
        self.folder = folder
        self._path = folder / "vectors.sqlite"
        self._max_bytes = max_bytes

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._forgiving(), self._connect() as database:
            for start in range(0, len(keys), _KEYS_IN_A_QUERY):
                part = keys[start : start + _KEYS_IN_A_QUERY]
                marks = ",".join("?" * len(part))
                query = f"SELECT key, value FROM vectors WHERE key IN ({marks})"
                found.update(database.execute(query, part))
        return found

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        with self._forgiving(), self._connect() as database, database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", entries.items())
            self._prune(database)

    def _prune(self, database: sqlite3.Connection) -> None:
        """Drop the oldest entries. The file does not shrink, but new entries take their pages."""
        (used_bytes,) = database.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        if used_bytes <= self._max_bytes:
            return
        (count,) = database.execute("SELECT count(*) FROM vectors").fetchone()
        kept = int(count * _SHARE_AFTER_PRUNING * self._max_bytes / used_bytes)
        oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT ?"
        database.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})", (count - kept,))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with no_fork(), closing(sqlite3.connect(self._path, timeout=30)) as database:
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
            if _is_damage(error):
                with suppress(OSError):
                    self._path.unlink()


def _is_damage(error: Exception) -> bool:
    """Whether the file is at fault, and not the disk or another process."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        return not isinstance(error, OSError)
    # The low byte is the primary result code.
    return code & 0xFF in _DAMAGE_CODES


def embed_stored(
    encoder: Encoder, texts: Sequence[str], store: VectorStore | None
) -> dict[str, Vectors]:
    """Return the vector of each text, computing only those that the store lacks."""
    keys = {text: _key(encoder, text) for text in texts}
    vectors = _read(store, keys) if store and keys else {}
    missing = [text for text in keys if text not in vectors]
    starts = range(0, len(missing), _TEXTS_IN_A_STEP)
    for start in progress(starts, f"Indexing {len(missing):,} texts"):
        part = missing[start : start + _TEXTS_IN_A_STEP]
        fresh = dict(zip(part, embed(encoder, part), strict=True))
        vectors.update(fresh)
        # Each step is stored at once, so that a start that is cut short loses little.
        if store:
            store.put(_entries(encoder, fresh))
    return vectors


def save_vectors(encoder: Encoder, vectors: Mapping[str, Vectors], store: VectorStore) -> None:
    """Store the vectors of some texts for `embed_stored`, or raise OSError."""
    entries = _entries(encoder, vectors)
    store.put(entries)
    # A store takes a failure for a miss, so only reading them back shows that they are there.
    if store.get(list(entries)) != entries:
        raise OSError("The vectors could not be stored")


def _entries(encoder: Encoder, vectors: Mapping[str, Vectors]) -> dict[bytes, bytes]:
    entries = {}
    for text, vector in vectors.items():
        key = _key(encoder, text)
        entries[key] = _with_checksum(key, vector.astype("<f4").tobytes())
    return entries


def _read(store: VectorStore, keys: Mapping[str, bytes]) -> dict[str, Vectors]:
    """The vectors that are stored and undamaged, by text."""
    stored = store.get(list(keys.values()))
    vectors = {}
    for text, key in keys.items():
        value = stored.get(key)
        if isinstance(value, bytes) and value == _with_checksum(key, value[_CHECKSUM_BYTES:]):
            vectors[text] = np.frombuffer(value, dtype="<f4", offset=_CHECKSUM_BYTES)
    return vectors


def _key(encoder: Encoder, text: str) -> bytes:
    return hashlib.sha256(f"{encoder.name}\0{text}".encode(errors="replace")).digest()[:16]


def _with_checksum(key: bytes, content: bytes) -> bytes:
    # It covers the key too, so that a value under the wrong key is caught.
    return zlib.crc32(content, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES) + content
