"""An OpenAI or Anthropic client that trims `tools=`."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from inspect import iscoroutinefunction
from typing import Any, TypeVar, Unpack

from toolsift._errors import CatalogError, EncoderError, RequestError
from toolsift.integrations._shared import log
from toolsift.ranking import Options
from toolsift.toolset import MAX_TOOLS, WHOLE_UP_TO, RouterCache, Trimmed, Trimmer

Client = TypeVar("Client")

_PATHS = (
    "/chat/completions",
    "/responses",
    "/responses/input_tokens",
    "/messages",
    "/messages/count_tokens",
)
_ADDITION_BETAS = ("mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15")


def wrap(
    client: Client,
    *,
    routers: RouterCache | None = None,
    max_tools: int = MAX_TOOLS,
    whole_up_to: int = WHOLE_UP_TO,
    additional_tools: bool = False,
    **options: Unpack[Options],
) -> Client:
    """A copy of a client, sync or async, that sends only a conversation's working set of the tools that you pass.

    It adds no tool, and shares the original's connections. The options are those of `Trimmer`. If selection fails,
    every tool is sent and a warning is logged, unless there is a filter.
    """
    base: Any = type(client)
    if not (hasattr(base, "post") and hasattr(base, "with_options")):
        raise RequestError(f"wrap takes an OpenAI or Anthropic client, not {client!r:.60}.")
    trimmer = Trimmer(
        routers=routers,
        max_tools=max_tools,
        whole_up_to=whole_up_to,
        additional_tools=additional_tools,
        **options,
    )

    def trim(self: Any, path: str, request: dict[str, Any]) -> Trimmed | None:
        body = request.get("body")
        if not (
            path.partition("?")[0].endswith(_PATHS) and isinstance(body, dict) and body.get("tools")
        ):
            return None
        # Anthropic's SDK has yet to drop the arguments that were left out, and to read iterables.
        request["body"] = body = {
            key: list(value) if key in ("tools", "messages") else value
            for key, value in body.items()
            if type(value).__name__ not in ("Omit", "NotGiven")
        }
        try:
            trimmed = trimmer.trim(body)
        except (CatalogError, EncoderError) as error:
            if options.get("allow") is not None or options.get("deny"):
                raise
            log.warning("Sending every tool, as selection failed: %s", error)
            return None
        request["body"] = trimmed.request
        if additional_tools and "/messages" in path and not trimmed.skipped:
            request["options"] = _with_betas(self.default_headers, request.get("options", {}))
        return trimmed

    def post(self: Any, path: str, **request: Any) -> Any:
        trimmed = trim(self, path, request)
        return _watched(base.post(self, path, **request), trimmer, trimmed)

    async def apost(self: Any, path: str, **request: Any) -> Any:
        trimmed = await asyncio.to_thread(trim, self, path, request)
        return _watched(await base.post(self, path, **request), trimmer, trimmed)

    # Every helper (parse, stream, with_raw_response) ends in `post`, and `with_options` keeps the class.
    wrapped: Client = base.with_options(client)
    wrapped.__class__ = type(
        base.__name__, (base,), {"post": apost if iscoroutinefunction(base.post) else post}
    )
    return wrapped


def _with_betas(defaults: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    headers = dict(options.get("headers", {}))
    own = {name.lower(): value for name, value in (*defaults.items(), *headers.items())}.get(
        "anthropic-beta"
    ) or ""
    betas = dict.fromkeys([*own.replace(",", " ").split(), *_ADDITION_BETAS])
    return {**options, "headers": headers | {"anthropic-beta": ",".join(betas)}}


def _watched(answer: Any, trimmer: Trimmer, trimmed: Trimmed | None) -> Any:
    """Remember a Responses result, for a later `previous_response_id`."""
    if trimmed is None or "messages" in trimmed.request:
        return answer

    def note(item: Any) -> Any:
        response = (
            item.response
            if getattr(item, "type", "") in ("response.completed", "response.incomplete")
            else item
        )
        if getattr(response, "object", "") == "response":
            trimmer.remember(
                trimmed,
                {"id": response.id, "output": [vars(each) for each in response.output or ()]},
            )
        return item

    events = getattr(answer, "_iterator", None)
    if isinstance(events, Iterator):
        answer._iterator = (note(event) for event in events)
    elif isinstance(events, AsyncIterator):
        answer._iterator = (note(event) async for event in events)
    return note(answer)
