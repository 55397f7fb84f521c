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


class Batch:
    """Adds a reply to the history, with an answer to each call that is kept true from then on."""

    def __init__(
        self,
        settings: Settings,
        access: ToolAccess,
        working: WorkingSet,
        choice: Choice,
        reply: Reply,
        messages: list[Json],
    ) -> None:
        self._working = working
        self._settings, self._access, self._choice, self._reply = settings, access, choice, reply
        self._pair = ToolSearch(access, provider=settings.api.provider, context=messages.copy())
        self._messages, self._first = messages, len(messages) + len(reply.items)
        self.outcomes = [Outcome(id=asked.id, name=asked.name, content="") for asked in reply.calls]
        waiting = content_of(_NOT_RUN, settings.max_result_chars)
        messages += [*reply.items, *(settings.api.answer(asked, waiting) for asked in reply.calls)]

    def run(self) -> Steps[None]:
        settings, jobs = self._settings, []
        for at, (call, job) in (yield Do(self._prepare)).items():
            yield call
            try:
                yield from self._approve(call)
                jobs.append(job)
            except ToolError as error:
                self._report(at, error)
        if jobs:
            limit = 1 if settings.parallel_tool_calls is False else settings.max_parallel
            yield Do(partial(run_jobs, jobs, limit=limit, timeout=settings.timeout), blocks=False)
        for outcome in self.outcomes:  # noqa: UP028 - The driver sends values, which a list's iterator cannot take.
            yield outcome

    def _report(self, at: int, result: str | ToolError, *, whole: bool = False) -> None:
        content = content_of(result, len(str(result)) if whole else self._settings.max_result_chars)
        error = result.code if isinstance(result, ToolError) else ""
        self.outcomes[at] = replace(self.outcomes[at], content=content, error=error)
        self._messages[self._first + at] = self._settings.api.answer(self._reply.calls[at], content)

    def _prepare(self) -> dict[int, tuple[Call, Job]]:
        """Answer the searches and the mistakes, and return the rest."""
        ready, named = {}, [self._named(asked) for asked in self._reply.calls]
        for at, asked in enumerate(self._reply.calls):
            tool = named[at]
            name = tool.name if tool else self._pair.search_name if asked.native else asked.name
            self.outcomes[at] = replace(self.outcomes[at], name=name)
            try:
                if self._reply.cut_off:
                    raise _CUT_OFF.with_traceback(None)
                if name == self._pair.search_name and self._settings.search:
                    self._check_choice(name)
                    self._report(at, self._search(asked), whole=True)
                else:
                    ready[at] = self._ready(at, asked, named)
            except ToolError as error:
                self._report(at, error)
        return ready

    def _search(self, asked: Asked) -> str:
        result = self._pair.result(asked.arguments)
        found = self._pair.describe(result.tools)
        if asked.native:
            return compact({"tools": found})
        held = {*map(self._shown, (*self._working.tools, *self._working.defined))}
        return search_result(found, held, "" if result.fits_well else self._pair.poor_fit_note)

    def _named(self, asked: Asked) -> Tool | None:
        if asked.name != self._pair.call_name:
            return self._access.find(asked.name)
        try:
            return self._pair.unwrap(asked.arguments)[0]
        except ToolError:
            return None

    def _ready(self, at: int, asked: Asked, others: list[Tool | None]) -> tuple[Call, Job]:
        if asked.name == self._pair.call_name:
            tool, arguments = self._pair.unwrap(asked.arguments)
        else:
            tool, arguments = self._pair.resolve(asked.name, asked.arguments)
        self._check_choice(self._shown(tool))
        if early := [
            self._shown(each) for each in self._access.prerequisites(tool) if each in others
        ]:
            raise ToolError(
                f"This tool needs the result of {' and '.join(early)}, called at the same time. It did not run.",
                code="prerequisite_pending",
                fix="Call it again now, with arguments taken from that result.",
            )
        checked = check_arguments(tool, arguments)
        if (handler := self._handler(tool)) is None:
            raise ToolError(
                "Nothing is set up to run this tool.", code="unavailable", fix=_DO_NOT_RETRY
            )
        # The hook is shown the values that the handler gets: "yes" may have become True.
        shown = (
            checked.model_dump(by_alias=True, exclude_unset=True)
            if checked
            else copy.deepcopy(arguments)
        )
        read_only = handler is tool.handler and is_read_only(tool)
        call = Call(id=asked.id, name=tool.name, arguments=shown, tool=tool, read_only=read_only)
        self.outcomes[at] = replace(self.outcomes[at], call=call)
        work = _bound(handler, tool, arguments, checked)
        return call, Job(work=work, is_async=is_async(handler), report=partial(self._report, at))

    def _check_choice(self, name: str) -> None:
        """Several servers ignore `tool_choice`, so it is held to here as well."""
        choice = self._choice
        if choice.mode == "none" or ((choice.names or choice.subset) and name not in choice.names):
            fix = (
                f"Call one of: {', '.join(choice.names)}."
                if choice.names
                else "Answer without tools."
            )
            raise ToolError(f"{name} may not be called now.", code="not_allowed", fix=fix)

    def _approve(self, call: Call) -> Steps[None]:
        """Raise a ToolError unless the call may run."""
        settings = self._settings
        catalog = self._access.catalog
        approved = settings.auto_approve.permitted(catalog, check=False) or ()
        if catalog._positions[call.tool.id] in approved:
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
        return self._access.exporter.name(tool, self._settings.api.provider)


def _bound(
    handler: Callable[..., Any], tool: Tool, arguments: Json, checked: BaseModel | None
) -> Callable[[], Any]:
    """A function takes its arguments by name. The handler of a Pydantic model takes an instance."""
    if checked is None:
        return partial(handler, **arguments)
    if tool.format != "function":
        return partial(handler, checked)
    fields = type(checked).model_fields
    values = {
        (field.alias or name) if name.startswith("field_") else name: getattr(checked, name)
        for name, field in fields.items()
    }
    return partial(handler, **values, **(checked.model_extra or {}))
