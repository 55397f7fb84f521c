"""The function-calling loop."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from toolsift._errors import AgentError, ToolsiftError
from toolsift._json import Json, mapping
from toolsift.agent._batch import Batch
from toolsift.agent._events import Outcome, Result, Selected, Text
from toolsift.agent._report import Reporter
from toolsift.agent._request import next_request
from toolsift.agent._run import Do, Steps
from toolsift.agent._settings import Settings
from toolsift.examples import read_examples
from toolsift.messages import Choice, Reply, Usage, read_messages
from toolsift.toolset import ToolAccess

_RESUME = "Pass this error's `messages` to the agent to go on."
_TOKEN_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


def loop(settings: Settings, messages: list[Json], *, stream: bool) -> Steps[None]:
    """Adds to `messages`, which are a valid history whenever it yields or raises."""
    try:
        yield (yield from _converse(settings, messages, stream))
    except AgentError as error:
        error.messages = list(messages)
        raise
    except Exception as error:
        cause = error if isinstance(error, ToolsiftError) else f"{type(error).__name__}: {error}"
        raise AgentError(f"The run stopped at {cause!s:.1000}", messages) from error


def _converse(settings: Settings, messages: list[Json], stream: bool) -> Steps[Result]:
    outcomes: list[Outcome] = []
    usage, held = Usage(), tuple[str, ...]()
    reporter = Reporter(settings)
    for _ in range(settings.max_steps):
        reporter.start()
        access = ToolAccess(settings.router, settings.selecting, check=False)
        choice = _choice(settings, access, messages)
        request, working = yield Do(partial(next_request, settings, access, messages, choice))
        reporter.chosen()
        names = tuple(
            dict.fromkeys(
                tool.name
                for tools in (working.tools, *working.additions.values())
                for tool in tools
            )
        )
        yield Selected(
            names=names,
            added=tuple(name for name in names if name not in held),
            picks=working.picks,
        )
        held = names

        reply = yield from _ask(settings, request, stream)
        if reply.usage.output_tokens >= min(request.get(limit) or inf for limit in _TOKEN_LIMITS):
            reply = replace(
                reply, cut_off=True
            )  # Some servers, such as llama.cpp, report it as completed.
        usage += reply.usage
        reporter.replied(access, working, messages, reply.items)
        batch = Batch(settings, access, working, choice, reply, messages)
        if not reply.calls:
            if settings.record:
                yield Do(partial(_record, settings, access, messages, outcomes))
            return Result(
                text=reply.text,
                messages=list(messages),
                outcomes=tuple(outcomes),
                usage=usage,
                cut_off=reply.cut_off,
            )
        yield from batch.run()
        outcomes += batch.outcomes
    raise AgentError(
        f"The model was still calling tools after max_steps={settings.max_steps} requests. {_RESUME}"
    )


def _choice(settings: Settings, access: ToolAccess, messages: list[Json]) -> Choice:
    """A call is forced once in a turn, or the model could never answer."""
    choice = settings.choice(access)
    if choice.mode == "required" and _ends_in_results(messages):
        return replace(choice, mode="auto") if choice.subset else Choice("auto")
    return choice


def _ends_in_results(messages: list[Json]) -> bool:
    [last] = read_messages(messages[-1:])
    return last.role == "tool" or bool(last.results)


def _ask(settings: Settings, request: Json, stream: bool) -> Steps[Reply]:
    api = settings.api
    try:
        answer = yield Do(
            partial(api.create, settings.client, request | ({"stream": True} if stream else {}))
        )
        if not stream:
            return api.read(_mended(_body(answer)))
        assembler = api.stream()
        chunks: Iterator[Any] | AsyncIterator[Any] = (
            aiter(answer) if hasattr(answer, "__aiter__") else iter(answer)
        )
        if isinstance(chunks, Iterator):
            fetch, close = Do(partial(next, chunks, None)), Do(answer.close)
        else:
            fetch, close = (
                Do(partial(anext, chunks, None), blocks=False),
                Do(answer.close, blocks=False),
            )
        try:
            while (chunk := (yield fetch)) is not None:
                if text := assembler.feed(_body(chunk)):
                    yield Text(text)
        finally:
            yield close
        return api.read(_mended(assembler.whole()))
    except Exception as error:
        cause = (
            str(error).rstrip(".")
            if isinstance(error, AgentError)
            else f"{type(error).__name__}: {error}"
        )
        raise AgentError(
            f"The request to {settings.model} failed: {cause.rstrip('.'):.1000}. {_RESUME}"
        ) from error


def _body(answer: Any) -> Json:
    if not hasattr(answer, "to_dict"):
        raise AgentError(f"the answer is not JSON, so check the base URL: {answer!r:.100}")
    body: Json = answer.to_dict(warnings=False)
    return body


def _mended(body: Json) -> Json:
    """Join surrogate pairs that a stream split, and replace lone halves, which the SDK could never send back."""
    text = (
        json.dumps(body, ensure_ascii=False)
        .encode("utf-16", "surrogatepass")
        .decode("utf-16", "replace")
    )
    return mapping(json.loads(text))


def _record(
    settings: Settings, access: ToolAccess, messages: list[Json], outcomes: list[Outcome]
) -> object:
    """The tools that served the latest turn. A prerequisite served another tool, and is selected with it anyway."""
    tools = dict.fromkeys(
        outcome.call.tool for outcome in outcomes if outcome.call and not outcome.error
    )
    helpers = {needed for tool in tools for needed in access.prerequisites(tool)}
    served = [tool.name for tool in tools if tool not in helpers and tool in access.catalog]
    asked = any(message.is_user_turn for message in read_messages(messages))
    if settings.record and served and asked:
        return settings.record(
            read_examples({"messages": messages, "expected": served}, access.catalog)
        )
    return None
