"""Takes decisions from requests at once, and writes them to the database on its own thread."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from toolsift.decisions import Decision, Totals
from toolsift.serve._problems import log, log_failure
from toolsift.serve._settings import Recording
from toolsift.serve.storage._database import Database, DatabaseError
from toolsift.serve.traffic._rows import Entry, rows_of
from toolsift.serve.traffic._writing import Hours, overdue, write

_WRITE_SECONDS = 2
_PRUNE_SECONDS = 60
_QUEUE_BYTES = 64 * 2**20
# About what a message or an offered tool takes in memory, beside its text.
_OBJECT_BYTES = 200
_UNWRITTEN_SECONDS = 30 * 24 * 3600


class Recorder:
    """Counts every decision. With `recording`, it also stores them with their conversations.

    Without it, nothing is written, and the counts last as long as the process.

    Args:
        on_dropped: Is told how many decisions could not be stored.
    """

    def __init__(
        self,
        database: Database,
        recording: Recording | None,
        on_dropped: Callable[[int], object],
    ) -> None:
        self._database = database
        self._recording = recording
        self._on_dropped = on_dropped
        # Requests take this lock, so it is never held while the database is used.
        self._adding = threading.Lock()
        self._hours: dict[tuple[str, int], Totals] = defaultdict(Totals)
        self._queue: list[Entry] = []
        self._queue_bytes = 0
        self._writing = threading.RLock()
        self._bytes_since_pruning = 0
        self._next_pruning = 0.0
        self._last_failure = ""

    def add(self, caller: str, decision: Decision) -> None:
        hour = int(decision.time) // 3600 * 3600
        size = _size_of(decision) if self._recording else 0
        with self._adding:
            self._hours[caller, hour].add(decision)
            if self._recording is None:
                return
            if self._queue_bytes + size > _QUEUE_BYTES:
                self._on_dropped(1)
                return
            self._queue.append(Entry(caller, decision))
            self._queue_bytes += size

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def keep_writing() -> None:
            while not stop.wait(_WRITE_SECONDS):
                self.flush()
            self.flush()

        thread = threading.Thread(target=keep_writing, name="toolsift-recorder", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(10)

    @contextmanager
    def flushed(self) -> Iterator[Hours]:
        """Write what is waiting, and nothing more until the end. Gives the counts not written."""
        with self._writing:
            self.flush()
            with self._adding:
                unwritten = {key: replace(totals) for key, totals in self._hours.items()}
            yield unwritten

    def forget_counts(self, callers: list[str]) -> None:
        self._drop_counts(lambda caller, _: caller in callers)

    def flush(self) -> None:
        with self._writing:
            try:
                self._write()
                self._prune()
            except DatabaseError as error:
                if error.cause != self._last_failure:
                    log.warning("Cannot update the traffic log: %s", error.cause)
                self._last_failure = error.cause
            except Exception as error:
                log_failure("Updating the traffic log failed", error)
            else:
                self._last_failure = ""

    def _write(self) -> None:
        if self._recording is None or not self._hours:
            return
        with self._adding:
            hours = self._hours
            entries = self._queue
            self._hours = defaultdict(Totals)
            self._queue = []
            self._queue_bytes = 0
        try:
            rows = rows_of(entries, self._recording.redact)
            with self._database.writing() as connection:
                self._bytes_since_pruning += write(connection, hours, rows, self._recording)
        except Exception:
            self._on_dropped(len(entries))
            # Counts are small, so they can wait for the database to come back.
            with self._adding:
                for key, totals in hours.items():
                    self._hours[key].merge(totals)
            raise

    def _prune(self) -> None:
        now = time.time()
        recording = self._recording
        has_grown = recording and self._bytes_since_pruning > recording.max_bytes / 64
        if now < self._next_pruning and not has_grown:
            return
        self._next_pruning = now + _PRUNE_SECONDS
        self._bytes_since_pruning = 0
        self._drop_counts(lambda _, hour: hour < now - _UNWRITTEN_SECONDS)
        if not self._database.has_tables:
            return
        with self._database.reading() as connection:
            deletions = overdue(connection, recording, now)
        if deletions:
            with self._database.writing() as connection:
                for deletion in deletions:
                    connection.execute(deletion)

    def _drop_counts(self, is_unwanted: Callable[[str, int], bool]) -> None:
        with self._adding:
            for caller, hour in list(self._hours):
                if is_unwanted(caller, hour):
                    del self._hours[caller, hour]


def _size_of(decision: Decision) -> int:
    size = _OBJECT_BYTES * (1 + len(decision.offered) + len(decision.messages))
    for message in decision.messages:
        size += 4 * message.estimated_tokens()
    return size
