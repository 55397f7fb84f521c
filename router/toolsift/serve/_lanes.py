"""Threads for each kind of work, so that a slow kind never holds up a quick one."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from toolsift._errors import RequestError
from toolsift._text import clip
from toolsift.encoding import is_english
from toolsift.messages import RequestLike, context_text, read_request
from toolsift.serve._problems import ServeError

Result = TypeVar("Result")
_READ = 6_000  # Ranking reads about this much of a long request, half at each end.


class Lane:
    """Some threads and a bounded queue, for one event loop.

    It is not an executor, whose two futures for each job cost nearly a tenth of a selection.
    """

    def __init__(self, name: str, threads: int, queue: int) -> None:
        self.name, self.busy = name, 0
        self._threads, self._queue, self._started = threads, queue, 0
        self._jobs: SimpleQueue[tuple[asyncio.Future[Any], Callable[[], object]] | None] = (
            SimpleQueue()
        )

    def check_room(self) -> None:
        if self.busy >= self._threads + self._queue:
            raise ServeError(
                f"The server is busy: the limit is {self._queue:,} waiting requests. Try again.",
                503,
            )

    def run(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Work that is cancelled before it starts is dropped."""
        self.check_room()
        self.busy += 1
        if self._started < min(self.busy, self._threads):
            threading.Thread(target=self._work, name=f"toolsift-{self.name}", daemon=True).start()
            self._started += 1
        answer: asyncio.Future[Result] = asyncio.Future()
        self._jobs.put((answer, work))
        return answer

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)
        self._started = 0

    def _work(self) -> None:
        while self._do(
            self._jobs.get()
        ):  # No local variable keeps an idle thread's last catalog alive.
            pass

    def _do(self, job: tuple[asyncio.Future[Any], Callable[[], object]] | None) -> bool:
        if job is None:
            return False
        answer, work = job
        try:
            settle = partial(answer.set_result, None if answer.cancelled() else work())
        except BaseException as error:
            # A future takes neither StopIteration nor what is not an Exception, such as a panic in a Rust library.
            usual = isinstance(error, Exception) and not isinstance(error, StopIteration)
            settle = partial(
                answer.set_exception, error if usual else RuntimeError(type(error).__name__)
            )
        with suppress(RuntimeError):  # The loop has closed.
            answer.get_loop().call_soon_threadsafe(self._finish, answer, settle)
        return True

    def _finish(self, answer: asyncio.Future[Any], settle: Callable[[], None]) -> None:
        self.busy -= 1
        if not answer.cancelled():
            settle()


class Lanes:
    def __init__(self, threads: int | None, queue: int) -> None:
        threads = threads or min(4, os.cpu_count() or 1)
        self.select = Lane("select", threads, queue)
        self.multilingual = Lane("multilingual", threads, queue)
        self.bulk = Lane("bulk", 2, queue)
        self.index = Lane("index", 4, queue)
        self.proxy_index = Lane("proxy_index", 4, queue)

    def __iter__(self) -> Iterator[Lane]:
        return iter((self.select, self.multilingual, self.bulk, self.index, self.proxy_index))

    def close(self) -> None:
        for lane in self:
            lane.close()

    def selecting(self, asked: RequestLike) -> Lane:
        """The first request with another language in it has a catalog indexed again, which must not delay the rest."""
        try:
            request = read_request(asked)
        except RequestError:  # The work itself meets this again, and answers it.
            return self.select
        english = is_english(clip(request.latest, _READ))
        if english and (request.asked or request.reply):
            english = is_english(context_text(request))
        return self.select if english else self.multilingual
