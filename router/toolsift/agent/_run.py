"""The loop is one generator that waits for nothing. Here it is driven, blocking or not."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, TypeVar

from toolsift._errors import AgentError
from toolsift._json import Json
from toolsift.agent._events import Event, Result
from toolsift.execution import wait_for

T = TypeVar("T")


@dataclass(frozen=True)
class Do:
    """Work for the driver, which sends back its value, awaited if need be, or throws its error.

    Attributes:
        blocks: Whether an async driver has to do it in a thread.
    """

    work: Callable[[], Any]
    blocks: bool = True


Steps = Generator[Event | Do, Any, T]


class _Abandoned(BaseException):
    """Stands in for GeneratorExit, after which the loop could not have its connection closed."""


class Run:
    """The events of a run, for `for` or `async for`. The last is the Result.

    Nothing happens until it is iterated.
    """

    def __init__(self, steps: Steps[None], messages: list[Json]) -> None:
        self._steps = steps
        self._messages = messages
        self._started = False
        self._result: Result | None = None

    @property
    def messages(self) -> list[Json]:
        """The history so far. It is always valid, so an interrupted run can resume from it."""
        return list(self._messages)

    @property
    def result(self) -> Result:
        if self._result is None:
            raise AgentError("The run has not finished. Iterate over it first.", self._messages)
        return self._result

    def __iter__(self) -> Iterator[Event]:
        step = self._start()
        while step is not None:
            try:
                if isinstance(step, Do):
                    value = step.work()
                else:
                    value = yield step
                if isawaitable(value):
                    value = wait_for(value)
            except BaseException as error:
                step = self._advance(None, error)
            else:
                step = self._advance(value)

    async def __aiter__(self) -> AsyncIterator[Event]:
        step = self._start()
        while step is not None:
            try:
                if not isinstance(step, Do):
                    value = yield step
                elif step.blocks:
                    value = await asyncio.to_thread(step.work)
                else:
                    value = step.work()
                if isawaitable(value):
                    value = await value
            except BaseException as error:
                step = self._advance(None, error)
            else:
                step = self._advance(value)

    def _start(self) -> Event | Do | None:
        if self._started:
            raise AgentError(
                "A run is iterated once. To go on, pass its messages to the agent.", self._messages
            )
        self._started = True
        return self._advance(None)

    def _advance(self, value: object, error: BaseException | None = None) -> Event | Do | None:
        """The loop's next step, or None once it has ended."""
        if isinstance(error, GeneratorExit):
            error = _Abandoned()
        try:
            step = self._steps.send(value) if error is None else self._steps.throw(error)
        except (StopIteration, _Abandoned):
            return None
        if isinstance(step, Result):
            self._result = step
        return step
