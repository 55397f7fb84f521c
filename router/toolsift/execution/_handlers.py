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
    """One call. `report` is given each state as it is reached: a ToolError, or the result."""

    work: Callable[[], Any]
    is_async: bool
    report: Callable[[str | ToolError], None]


def is_async(handler: object) -> bool:
    return iscoroutinefunction(handler) or iscoroutinefunction(type(handler).__call__)


async def run_jobs(jobs: Iterable[Job], *, limit: int, timeout: float | None) -> None:
    """Run up to `limit` at a time, each for up to `timeout` seconds."""
    places = asyncio.Semaphore(limit)

    async def run(job: Job) -> None:
        async with places:
            try:
                await _run_job(job, timeout)
            except KeyboardInterrupt:
                # A handler raised it, and no call that is still waiting may start.
                for task in tasks:
                    task.cancel()
                raise

    tasks = [asyncio.ensure_future(run(job)) for job in jobs]
    await asyncio.gather(*tasks)


async def _run_job(job: Job, timeout: float | None) -> None:
    # This stands as the call's answer if the run ends before the call does.
    interrupted = "The run was interrupted during this call."
    job.report(ToolError(interrupted, code="interrupted", fix=UNSURE))
    task = asyncio.ensure_future(_outcome(job))
    try:
        # Not wait_for, which would wait on for a handler that holds off its cancellation.
        await asyncio.wait([task], timeout=timeout)
        if task.done():
            job.report(task.result())
        else:
            late = f"The tool gave no answer in {timeout} s."
            job.report(ToolError(late, code="timeout", fix=UNSURE))
    finally:
        task.cancel()


async def _outcome(job: Job) -> str | ToolError:
    try:
        value = await _value(job)
    except ToolError as error:
        return error
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        _log.debug("A tool failed.", exc_info=True)
        text = str(error).strip()
        if "Traceback (most recent call last)" in text:
            # It is another process's traceback, whose last line is the part that helps.
            text = text.rpartition("\n")[2]
        return ToolError(f"{type(error).__name__}: {text:.2000}")
    return _as_text(value)


async def _value(job: Job) -> Any:
    if job.is_async:
        value = job.work()
    else:
        value = await asyncio.wrap_future(_in_thread(job.work))
    if isawaitable(value):
        value = await value
    # A generator has done none of its work yet, and that work can block or fail like any other.
    if isinstance(value, Iterator):
        return await asyncio.wrap_future(_in_thread(partial(list, value)))
    if isinstance(value, AsyncIterator):
        return [item async for item in value]
    return value


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str, inf_nan_mode="strings").decode()
    except ValueError:  # The call succeeded, and an error would have the model repeat it.
        with suppress(Exception):
            return repr(value)
        return f"[a {type(value).__name__}, not shown]"


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Run on a daemon thread. One that hangs cannot be stopped, so it must hold nothing up."""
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
    note = (
        f"The result was cut to its first {limit:,} of {len(text):,} characters. "
        "Ask for less to see other parts."
    )
    return f"{text[:limit]}\n[{note}]"
