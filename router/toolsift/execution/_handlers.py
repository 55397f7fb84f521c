"""Run handlers side by side, and put what they give into words."""

import asyncio
import contextvars
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from pydantic_core import to_json

from toolsift._errors import ToolError

UNSURE = (
    "It may or may not have taken effect. Check before you repeat a call that changes something."
)

_log = logging.getLogger("toolsift")


@dataclass(frozen=True, kw_only=True)
class Job:
    """`report` is given each state of the call as it is reached: a ToolError, or the text of its result."""

    work: Callable[[], Any]
    is_async: bool
    report: Callable[[str | ToolError], None]


def is_async(handler: object) -> bool:
    return iscoroutinefunction(handler) or iscoroutinefunction(type(handler).__call__)


async def run_jobs(jobs: Iterable[Job], *, limit: int, timeout: float | None) -> None:
    places = asyncio.Semaphore(limit)

    async def one(job: Job) -> None:
        async with places:
            job.report(
                ToolError(
                    "The run was interrupted during this call.", code="interrupted", fix=UNSURE
                )
            )
            task = asyncio.ensure_future(_outcome(job))
            try:
                # Not wait_for, which would wait on for a handler that holds off its cancellation.
                await asyncio.wait([task], timeout=timeout)
                late = ToolError(
                    f"The tool gave no answer in {timeout} s.", code="timeout", fix=UNSURE
                )
                job.report(task.result() if task.done() else late)
            except (
                KeyboardInterrupt
            ):  # A handler raised it, and no call that is still waiting may start.
                for each in running:
                    each.cancel()
                raise
            finally:
                task.cancel()

    running = [asyncio.ensure_future(one(job)) for job in jobs]
    await asyncio.gather(*running)


async def _outcome(job: Job) -> str | ToolError:
    try:
        value = job.work() if job.is_async else await asyncio.wrap_future(_in_thread(job.work))
        value = await value if isawaitable(value) else value
        # A generator has done none of its work yet, and that work can block or fail like any other.
        if isinstance(value, Iterator):
            value = await asyncio.wrap_future(_in_thread(partial(list, value)))
        elif isinstance(value, AsyncIterator):
            value = [item async for item in value]
    except ToolError as error:
        return error
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        _log.debug("A tool failed.", exc_info=True)
        # A message can hold another process's traceback, whose last line is the part that helps.
        text = str(error).strip()
        text = text.rpartition("\n")[2] if "Traceback (most recent call last)" in text else text
        return ToolError(f"{type(error).__name__}: {text:.2000}")
    try:
        return (
            value
            if isinstance(value, str)
            else to_json(value, fallback=str, inf_nan_mode="strings").decode()
        )
    except ValueError:  # The call succeeded, and an error would have the model repeat it.
        with suppress(Exception):
            return repr(value)
        return f"[a {type(value).__name__}, not shown]"


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """A thread cannot be stopped, so one that hangs must hold up neither a pool nor the end of the process."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # An asyncio future refuses it, and would never finish.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=(run,), name="toolsift-call", daemon=True
    ).start()
    return future


def content_of(result: str | ToolError, limit: int) -> str:
    """What the model is told: at most about `limit` characters, all of which UTF-8 can carry."""
    if isinstance(result, ToolError):
        told = result.to_dict() | {"message": _cut(str(result), limit)}
        text = json.dumps(told, ensure_ascii=False, default=str)
    else:
        text = _cut(result, limit)
    return text.encode(errors="replace").decode()


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    note = f"The result was cut to its first {limit:,} of {len(text):,} characters. Ask for less to see other parts."
    return f"{text[:limit]}\n[{note}]"
