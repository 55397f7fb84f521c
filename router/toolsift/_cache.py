"""The cache folder. All of it can be rebuilt, so a file that cannot be used is only a miss."""

import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs

from toolsift._files import write_whole

_log = logging.getLogger("toolsift")
_CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    return Path(os.environ.get("TOOLSIFT_CACHE") or platformdirs.user_cache_dir("toolsift"))


def read_cached(path: Path) -> bytes | None:
    """Return what `write_cached` stored, or None if it is missing or damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            checksum = file.read(_CHECKSUM_BYTES)
            content = file.read()
    except OSError:
        return None
    if content and checksum == _checksum(content):
        return content
    return None


def write_cached(path: Path, content: bytes) -> None:
    """Store `content` if the folder allows it."""
    try:
        write_checksummed(path, content)
    except OSError as error:
        _log.warning("Could not write to the cache, so the next start will be slow: %s", error)


def write_checksummed(path: Path, content: bytes) -> None:
    """Store `content` for `read_cached`, all at once, or raise OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, _checksum(content), content)


def mark_used(path: Path) -> None:
    """Put a file last in line for `prune`."""
    with suppress(OSError):
        os.utime(path)


def prune(folder: Path, pattern: str, max_bytes: int) -> None:
    """Delete the matching files that were used longest ago, until the rest of them fit."""
    # Another process may be pruning too. The next write makes up for what this one leaves.
    with suppress(OSError):
        files = {path: path.stat() for path in folder.glob(pattern)}
        total = 0
        for path in sorted(files, key=lambda path: files[path].st_mtime_ns, reverse=True):
            total += files[path].st_size
            if total > max_bytes:
                path.unlink()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
