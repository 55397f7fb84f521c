"""A pool of threads for each kind of work, so that a slow kind never holds up a quick one."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from toolsift._errors import RequestError
from toolsift._text import clip
from toolsift.encoding import is_english
from toolsift.messages import RequestLike, context_text, read_request
from toolsift.serve._problems import ServeError

Result = TypeVar("Result")

# Ranking reads about this many characters of a long request, half at each end.
_CHARACTERS_READ = 6_000


class WorkerPool:
    """A thread pool with a bounded queue, for one event loop.

    Attributes:
        busy: The jobs that are running or waiting.
    """

    def __init__(self, name: str, threads: int, queue: int) -> None:
        self.name = name
        self.busy = 0
        self._threads = threads
        self._queue = queue
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=f"toolsift-{name}")

    def check_room(self) -> None:
        if self.busy >= self._threads + self._queue:
            raise ServeError(
                f"The server is busy: the limit is {self._queue:,} waiting requests. Try again.",
                503,
            )

    async def run(self, work: Callable[[], Result]) -> Result:
        """Do some work on a thread. Work that is cancelled before it starts is dropped."""
        self.check_room()
        self.busy += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, _do, work)
        finally:
            self.busy -= 1

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


def _do(work: Callable[[], Result]) -> Result:
    try:
        return work()
    except StopIteration as error:
        # An asyncio future cannot hold this one, so its request would wait for ever.
        raise RuntimeError("StopIteration") from error


class Pools:
    """The server's thread pools."""

    def __init__(self, threads: int | None, queue: int) -> None:
        threads = threads or min(4, os.cpu_count() or 1)
        self.select = WorkerPool("select", threads, queue)
        self.multilingual = WorkerPool("multilingual", threads, queue)
        self.bulk = WorkerPool("bulk", 2, queue)
        self.index = WorkerPool("index", 4, queue)
        self.proxy_index = WorkerPool("proxy_index", 4, queue)
        # A test of recorded runs can take minutes.
        self.learn = WorkerPool("learn", 1, min(queue, 2))

    def __iter__(self) -> Iterator[WorkerPool]:
        return iter(
            (self.select, self.multilingual, self.bulk, self.index, self.proxy_index, self.learn)
        )

    def close(self) -> None:
        for pool in self:
            pool.close()

    def selecting(self, asked: RequestLike) -> WorkerPool:
        """The pool for a selection.

        The first request in another language has a catalog indexed again, which must not delay
        the English ones.
        """
        try:
            request = read_request(asked)
        except RequestError:
            # The work itself meets this again, and answers it.
            return self.select
        if not is_english(clip(request.latest, _CHARACTERS_READ)):
            return self.multilingual
        if (request.asked or request.reply) and not is_english(context_text(request)):
            return self.multilingual
        return self.select
