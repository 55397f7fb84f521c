"""Locks that survive a fork or a pickle, and a way to make a fork wait for work in progress.

A child process has only the thread that forked. Whatever another thread held stays held for ever.
"""

import logging  # noqa: F401 - Its fork hook must be registered first, so that it runs after ours.
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 30  # Seconds. A fork is never held up for good.


class Lock:
    """A lock for `with`. In a copy, a pickle or a forked child, it starts out free."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        # The thread that forked may have been inside, and its child then has a free lock.
        if self._lock.locked():
            self._lock.release()

    def __reduce__(self) -> tuple[type["Lock"], tuple[()]]:
        return Lock, ()


class _ForkGate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._waiting_forks = 0

    @contextmanager
    def no_fork(self) -> Iterator[None]:
        """Make a fork wait until this block ends. Any number of threads can be in one.

        It is for code that holds locks which we cannot renew: imports, SQLite and ONNX Runtime.
        """
        thread = threading.get_ident()
        inside = self._inside
        with self._changed:
            # A waiting fork goes first, or a busy process would never let it through.
            while self._waiting_forks and thread not in inside:
                self._changed.wait()
            inside.append(thread)
        try:
            yield
        finally:
            with self._changed:
                inside.remove(thread)
                self._changed.notify_all()

    def close(self) -> None:
        own = {threading.get_ident()}
        with self._changed:
            self._waiting_forks += 1
            self._changed.wait_for(lambda: own.issuperset(self._inside), _LONGEST_WAIT)

    def open(self) -> None:
        with self._changed:
            self._waiting_forks -= 1
            self._changed.notify_all()


def _renew_in_child() -> None:
    _gate.reset()
    for lock in _locks:
        lock._lock = threading.Lock()


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()
_gate = _ForkGate()
no_fork = _gate.no_fork

if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_gate.close, after_in_parent=_gate.open, after_in_child=_renew_in_child
    )
