"""The function-calling loop."""

from dataclasses import replace
from functools import partial

from toolsift._errors import AgentError, ToolsiftError
from toolsift._json import Json
from toolsift.agent._asking import HOW_TO_RESUME, ask
from toolsift.agent._calls import PendingCalls
from toolsift.agent._events import Outcome, Result, Selected
from toolsift.agent._report import Reporter
from toolsift.agent._request import next_request
from toolsift.agent._run import Do, Steps
from toolsift.agent._settings import Settings
from toolsift.catalog import Tool
from toolsift.examples import read_examples
from toolsift.messages import Choice, Usage, read_messages
from toolsift.toolset import ToolAccess, WorkingSet


def loop(settings: Settings, messages: list[Json], *, stream: bool) -> Steps[None]:
    """Adds to `messages`, which are a valid history whenever it yields or raises."""
    try:
        result = yield from _converse(settings, messages, stream)
        yield result
    except AgentError as error:
        error.messages = list(messages)
        raise
    except Exception as error:
        cause = str(error)
        if not isinstance(error, ToolsiftError):
            cause = f"{type(error).__name__}: {cause}"
        raise AgentError(f"The run stopped at {cause:.1000}", messages) from error


def _converse(settings: Settings, messages: list[Json], stream: bool) -> Steps[Result]:
    outcomes: list[Outcome] = []
    usage = Usage()
    offered_before: tuple[str, ...] = ()
    reporter = Reporter(settings)
    for _ in range(settings.max_steps):
        reporter.start()
        # The router may have changed since the last step.
        access = ToolAccess(settings.router, settings.selection_options, check=False)
        choice = _choice(settings, access, messages)
        request, working = yield Do(partial(next_request, settings, access, messages, choice))
        reporter.chosen()
        selected = _selected(working, offered_before)
        offered_before = selected.names
        yield selected

        reply = yield from ask(settings, request, stream=stream)
        usage += reply.usage
        reporter.replied(access, working, messages, reply.items)
        if not reply.calls:
            messages += reply.items
            if settings.record:
                yield Do(partial(_record, settings, access, messages, outcomes))
            return Result(
                text=reply.text,
                messages=list(messages),
                outcomes=tuple(outcomes),
                usage=usage,
                cut_off=reply.cut_off,
            )
        calls = PendingCalls(settings, access, working, choice, reply, messages)
        yield from calls.run()
        outcomes += calls.outcomes
    raise AgentError(
        f"The model was still calling tools after max_steps={settings.max_steps} requests. "
        f"{HOW_TO_RESUME}"
    )


def _choice(settings: Settings, access: ToolAccess, messages: list[Json]) -> Choice:
    """A call is forced once in a turn, or the model could never answer."""
    choice = settings.choice(access)
    if choice.mode != "required" or not _ends_in_results(messages):
        return choice
    if choice.subset:
        return replace(choice, mode="auto")
    return Choice("auto")


def _ends_in_results(messages: list[Json]) -> bool:
    [last] = read_messages(messages[-1:])
    return last.role == "tool" or bool(last.results)


def _selected(working: WorkingSet, offered_before: tuple[str, ...]) -> Selected:
    tools = list(working.tools)
    for addition in working.additions.values():
        tools += addition
    names = tuple(dict.fromkeys(tool.name for tool in tools))
    added = tuple(name for name in names if name not in offered_before)
    return Selected(names=names, added=added, picks=working.picks)


def _record(
    settings: Settings, access: ToolAccess, messages: list[Json], outcomes: list[Outcome]
) -> object:
    """Hand over the latest turn as an example for the tools that served it."""
    succeeded: list[Tool] = []
    for outcome in outcomes:
        if outcome.call and not outcome.error and outcome.call.tool not in succeeded:
            succeeded.append(outcome.call.tool)
    # A prerequisite served another tool, and is selected with that one anyway.
    prerequisites: set[Tool] = set()
    for tool in succeeded:
        prerequisites.update(access.prerequisites(tool))
    served = [
        tool.name for tool in succeeded if tool not in prerequisites and tool in access.catalog
    ]

    has_request = any(message.is_user_turn for message in read_messages(messages))
    if not (settings.record and served and has_request):
        return None
    examples = read_examples({"messages": messages, "expected": served}, access.catalog)
    # The driver awaits this, if the hook is async.
    return settings.record(examples)
