"""A model's replies on disk, within a bound in bytes."""

import os
import threading
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from toolsift._cache import read_cached, write_cached

MAX_BYTES = 256 * 2**20
# A file takes at least one block of the disk, and most replies are far smaller than that.
_BLOCK_BYTES = 4096
# Pruning lists the whole folder, so it frees this share of the bound and then waits as long.
_SLACK = 0.1
# The folder may be one of the user's own, so only files with the cache's kind of name are pruned.
_ENTRIES = f"{'[0-9a-f]' * 2}/{'[0-9a-f]' * 64}"


class ReplyCache:
    """Bytes by request. Past the bound, the entries that were used longest ago are deleted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        # What may be written before the next pruning. Earlier processes may have filled the folder.
        self._room = 0

    def get(self, request: str) -> bytes | None:
        path = self._path(request)
        content = read_cached(path)
        if content is not None:
            with suppress(OSError):
                os.utime(path)
        return content

    def put(self, request: str, content: bytes) -> None:
        write_cached(self._path(request), content)
        with self._lock:
            self._room -= max(len(content), _BLOCK_BYTES)
            if self._room < 0:
                self._room = int(_SLACK * MAX_BYTES)
                self._prune(MAX_BYTES - self._room)

    def _path(self, request: str) -> Path:
        key = sha256(request.encode()).hexdigest()
        return self._folder / key[:2] / key

    def _prune(self, most_bytes: int) -> None:
        entries = []
        for path in self._folder.glob(_ENTRIES):
            # Another process may be pruning too.
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), path))
        held = 0
        for _, size, path in sorted(entries, reverse=True):
            held += size
            if held > most_bytes:
                with suppress(OSError):
                    path.unlink()
