"""One event loop on a thread of its own, so that plain code and any other loop can share async resources."""

import asyncio
import os
import threading
from collections.abc import Awaitable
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
            _loops[os.getpid()] = loop = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(loop,), name=_NAME, daemon=True).start()

    async def awaited() -> T:
        return await work

    return asyncio.run_coroutine_threadsafe(awaited(), _loops[os.getpid()])


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio stops a loop when a task raises these. That task's caller gets them, and everyone else needs the loop.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


def wait_for(work: Awaitable[T]) -> T:
    """Block until it is done. An interrupt cancels it."""
    if threading.current_thread().name == _NAME:
        getattr(work, "close", lambda: None)()
        raise AgentError(
            "An async handler cannot make a blocking call to toolsift. Await the async form instead."
        )
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()
