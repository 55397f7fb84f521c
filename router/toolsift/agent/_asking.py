"""Send one request to the model, and read its reply."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from toolsift._errors import AgentError
from toolsift._json import Json, mapping
from toolsift.agent._events import Text
from toolsift.agent._run import Do, Steps
from toolsift.agent._settings import Settings
from toolsift.messages import FOR_THE_CLIENT, Api, Reply

HOW_TO_RESUME = "Pass this error's `messages` to the agent to go on."
_TOKEN_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


def ask(settings: Settings, request: Json, *, stream: bool) -> Steps[Reply]:
    api = settings.api
    try:
        if stream:
            chunks = yield Do(partial(api.create, settings.client, {**request, "stream": True}))
            body = yield from _read_stream(api, chunks)
        else:
            answer = yield Do(partial(api.create, settings.client, request))
            body = _body(answer)
        reply = api.read(_with_valid_unicode(body))
        _check_answerable(reply)
    except Exception as error:
        cause = str(error).rstrip(".")
        if not isinstance(error, AgentError):
            cause = f"{type(error).__name__}: {cause}"
        raise AgentError(
            f"The request to {settings.model} failed: {cause:.1000}. {HOW_TO_RESUME}"
        ) from error
    if _stopped_at_limit(request, reply):
        return replace(reply, cut_off=True)
    return reply


def _read_stream(api: Api, stream: Any) -> Steps[Json]:
    """Yield the text as it comes, and return the body that an unstreamed reply would have."""
    if hasattr(stream, "__aiter__"):
        fetch = Do(partial(anext, aiter(stream), None), blocks=False)
        close = Do(stream.close, blocks=False)
    else:
        chunks: Iterator[Any] = iter(stream)
        fetch = Do(partial(next, chunks, None))
        close = Do(stream.close)

    assembler = api.stream()
    try:
        while (chunk := (yield fetch)) is not None:
            text = assembler.feed(_body(chunk))
            if text:
                yield Text(text)
    finally:
        yield close
    return assembler.whole()


def _check_answerable(reply: Reply) -> None:
    """Such a reply would end the run with no answer, and leave a history that is refused."""
    # A shell that the provider hosts has its output in the same reply.
    answered = {item.get("call_id") for item in reply.items if "output" in item}
    answered.update(call.id for call in reply.calls)
    for item in reply.items:
        if item.get("type") in FOR_THE_CLIENT and item.get("call_id", "") not in answered:
            raise AgentError(
                f"the model wrote a {item['type']}, and the agent runs only functions. "
                "Take that tool out of `request`"
            )


def _stopped_at_limit(request: Json, reply: Reply) -> bool:
    """Some servers, such as llama.cpp, report a reply that they cut off as completed."""
    written = reply.usage.output_tokens
    # DashScope's limit leaves reasoning out, so a reply that is longer than the limit was not cut.
    counts = (written, written - reply.reasoning_tokens)
    return any(request.get(limit) in counts for limit in _TOKEN_LIMITS if request.get(limit))


def _body(answer: Any) -> Json:
    if not hasattr(answer, "to_dict"):
        raise AgentError(f"the answer is not JSON, so check the base URL: {answer!r:.100}")
    body: Json = answer.to_dict(warnings=False)
    return body


def _with_valid_unicode(body: Json) -> Json:
    """Join the surrogate pairs that a stream split. The SDK could never send a lone half back."""
    text = json.dumps(body, ensure_ascii=False)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return mapping(json.loads(text))
