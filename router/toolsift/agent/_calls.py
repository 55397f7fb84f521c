"""Answer the calls of one reply: each exactly once, under its own id."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from toolsift._errors import ToolError
from toolsift._json import Json
from toolsift.agent._events import Call, Outcome
from toolsift.agent._run import Do, Steps
from toolsift.agent._settings import Settings
from toolsift.catalog import Tool
from toolsift.execution import (
    Job,
    check_arguments,
    content_of,
    is_async,
    is_read_only,
    needs_approval,
    run_jobs,
)
from toolsift.messages import Asked, Choice, Reply
from toolsift.toolset import ToolAccess, ToolSearch, WorkingSet, compact, search_result

_NOT_RUN = ToolError(
    "The run was interrupted before this call.",
    code="not_run",
    fix="Call it again if it is needed.",
)
_CUT_OFF = ToolError(
    "The reply reached the token limit, so none of its calls ran.",
    code="cut_off",
    fix="Call again, with shorter arguments or fewer calls at a time.",
)
_DO_NOT_RETRY = "Do not try it again or work around it. Tell the user."
_NO_HANDLER = ToolError(
    "Nothing is set up to run this tool.", code="unavailable", fix=_DO_NOT_RETRY
)


class PendingCalls:
    """Adds a reply to the history, with an answer to each call that is kept true from then on.

    Attributes:
        outcomes: One for each call, in order.
    """

    def __init__(
        self,
        settings: Settings,
        access: ToolAccess,
        working: WorkingSet,
        choice: Choice,
        reply: Reply,
        messages: list[Json],
    ) -> None:
        self._settings = settings
        self._access = access
        self._working = working
        self._choice = choice
        self._reply = reply
        self._messages = messages
        self._search = ToolSearch(access, provider=settings.api.provider, context=messages.copy())
        self.outcomes = [Outcome(id=asked.id, name=asked.name, content="") for asked in reply.calls]

        # Each call has an answer from the start, so the history is valid if the run is interrupted.
        self._first_answer = len(messages) + len(reply.items)
        not_run = content_of(_NOT_RUN, settings.max_result_chars)
        answers = [settings.api.answer(asked, not_run) for asked in reply.calls]
        messages += [*reply.items, *answers]

    def run(self) -> Steps[None]:
        settings = self._settings
        ready = yield Do(self._prepare)
        jobs = []
        for index, (call, job) in ready.items():
            yield call
            try:
                yield from self._approve(call)
                jobs.append(job)
            except ToolError as error:
                self._answer(index, error)
        if jobs:
            limit = 1 if settings.parallel_tool_calls is False else settings.max_parallel
            yield Do(partial(run_jobs, jobs, limit=limit, timeout=settings.timeout), blocks=False)
        # `yield from` would fail: the driver sends values, which a list's iterator cannot take.
        for outcome in self.outcomes:  # noqa: UP028
            yield outcome

    def _answer(self, index: int, result: str | ToolError, *, uncut: bool = False) -> None:
        limit = len(str(result)) if uncut else self._settings.max_result_chars
        content = content_of(result, limit)
        error = result.code if isinstance(result, ToolError) else ""
        self.outcomes[index] = replace(self.outcomes[index], content=content, error=error)
        answer = self._settings.api.answer(self._reply.calls[index], content)
        self._messages[self._first_answer + index] = answer

    def _prepare(self) -> dict[int, tuple[Call, Job]]:
        """Answer the searches and the mistakes, and return the other calls by their index."""
        ready = {}
        called = [self._tool_of(asked) for asked in self._reply.calls]
        for index, (asked, tool) in enumerate(zip(self._reply.calls, called, strict=True)):
            name = asked.name
            if tool is not None:
                name = tool.name
            elif asked.native:
                name = self._search.search_name
            self.outcomes[index] = replace(self.outcomes[index], name=name)
            try:
                if self._reply.cut_off:
                    raise _CUT_OFF.with_traceback(None)
                if asked.is_foreign:
                    raise _NO_HANDLER.with_traceback(None)
                if name == self._search.search_name and self._settings.search:
                    self._check_choice(name)
                    self._answer(index, self._found(asked), uncut=True)
                else:
                    ready[index] = self._checked(index, asked, called)
            except ToolError as error:
                self._answer(index, error)
        return ready

    def _found(self, asked: Asked) -> str:
        """The answer to a search."""
        result = self._search.result(asked.arguments)
        found = self._search.describe(result.tools)
        if asked.native:
            return compact({"tools": found})
        held = {self._shown(tool) for tool in (*self._working.tools, *self._working.defined)}
        return search_result(found, held, "" if result.fits_well else self._search.poor_fit_note)

    def _tool_of(self, asked: Asked) -> Tool | None:
        if asked.is_foreign:
            return None
        if asked.name != self._search.call_name:
            return self._access.find(asked.name)
        try:
            tool, _ = self._search.unwrap(asked.arguments)
        except ToolError:
            return None
        return tool

    def _checked(self, index: int, asked: Asked, called: list[Tool | None]) -> tuple[Call, Job]:
        """Raise a ToolError unless the call is fit to run. `called` are all the reply's tools."""
        if asked.name == self._search.call_name:
            tool, arguments = self._search.unwrap(asked.arguments)
        else:
            tool, arguments = self._search.resolve(asked.name, asked.arguments)
        self._check_choice(self._shown(tool))
        self._check_prerequisites(tool, called)
        checked = check_arguments(tool, arguments)
        handler = self._handler(tool)
        if handler is None:
            raise _NO_HANDLER.with_traceback(None)

        # The hook is shown the values that the handler gets: "yes" may have become True.
        if checked:
            shown = checked.model_dump(by_alias=True, exclude_unset=True)
        else:
            shown = copy.deepcopy(arguments)
        # What a catalog says of a tool need not hold for a handler that the user put in its place.
        read_only = handler is tool.handler and is_read_only(tool)
        call = Call(id=asked.id, name=tool.name, arguments=shown, tool=tool, read_only=read_only)
        self.outcomes[index] = replace(self.outcomes[index], call=call)
        work = _bound(handler, tool, arguments, checked)
        job = Job(work=work, is_async=is_async(handler), report=partial(self._answer, index))
        return call, job

    def _check_choice(self, name: str) -> None:
        """Several servers ignore `tool_choice`, so it is held to here as well."""
        choice = self._choice
        is_limited = bool(choice.names) or choice.subset
        if choice.mode != "none" and (not is_limited or name in choice.names):
            return
        fix = "Answer without tools."
        if choice.names:
            fix = f"Call one of: {', '.join(choice.names)}."
        raise ToolError(f"{name} may not be called now.", code="not_allowed", fix=fix)

    def _check_prerequisites(self, tool: Tool, called: list[Tool | None]) -> None:
        """Without the result of its prerequisite, the model can only have guessed the arguments."""
        pending = [self._shown(each) for each in self._access.prerequisites(tool) if each in called]
        if pending:
            raise ToolError(
                f"This tool needs the result of {' and '.join(pending)}, called at the same time. "
                "It did not run.",
                code="prerequisite_pending",
                fix="Call it again now, with arguments taken from that result.",
            )

    def _approve(self, call: Call) -> Steps[None]:
        """Raise a ToolError unless the call may run."""
        settings = self._settings
        approved = settings.auto_approve.permitted(self._access.catalog, check=False) or ()
        if self._access.router.position_of(call.tool) in approved:
            return
        if settings.approve is not None:
            answer = yield Do(partial(settings.approve, call))
            if answer is not True:
                raise ToolError("The user declined this call.", code="declined", fix=_DO_NOT_RETRY)
        elif needs_approval(call.tool, self._handler(call.tool)):
            raise ToolError(
                "This tool may change something, and the agent has no `approve` hook or "
                "`auto_approve` rule for it.",
                code="needs_approval",
                fix=_DO_NOT_RETRY,
            )

    def _handler(self, tool: Tool) -> Callable[..., Any] | None:
        return self._settings.handlers.get(tool.id, tool.handler)

    def _shown(self, tool: Tool) -> str:
        """The name that the model knows a tool by."""
        return self._access.exporter.name(tool, self._settings.api.provider)


def _bound(
    handler: Callable[..., Any], tool: Tool, arguments: Json, checked: BaseModel | None
) -> Callable[[], Any]:
    """A function takes its arguments by name. A Pydantic model's handler takes an instance."""
    if checked is None:
        return partial(handler, **arguments)
    if tool.format != "function":
        return partial(handler, checked)
    values = {}
    for name, field in type(checked).model_fields.items():
        # A parameter whose name Pydantic reserves has a stand-in, with its own name as the alias.
        parameter = field.alias if name.startswith("field_") and field.alias else name
        values[parameter] = getattr(checked, name)
    return partial(handler, **values, **(checked.model_extra or {}))
