"""One event loop on a thread of its own, whose resources plain code and other loops can share."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from toolsift._errors import AgentError

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process, as a fork keeps no thread.
_lock = threading.Lock()
_NAME = "toolsift-loop"


def submit(work: Awaitable[T]) -> Future[T]:
    with _lock:
        if os.getpid() not in _loops:
            loop = asyncio.new_event_loop()
            _loops[os.getpid()] = loop
            threading.Thread(target=_keep_running, args=(loop,), name=_NAME, daemon=True).start()

    async def awaited() -> T:
        return await work

    return asyncio.run_coroutine_threadsafe(awaited(), _loops[os.getpid()])


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio stops a loop when a task raises these. That task's caller gets them, and
        # everyone else needs the loop.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


def wait_for(work: Awaitable[T]) -> T:
    """Block until it is done. An interrupt cancels it."""
    if threading.current_thread().name == _NAME:
        if isinstance(work, Coroutine):
            work.close()  # Or Python warns that it was never awaited.
        raise AgentError(
            "An async handler cannot make a blocking call to toolsift. "
            "Await the async form instead."
        )
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()
