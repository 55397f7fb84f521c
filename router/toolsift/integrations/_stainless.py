"""Wrap an OpenAI or Anthropic client. Both SDKs come from one generator, and work alike inside.

Every helper (parse, stream, with_raw_response) ends in the client's `post`. Ours sends each round
through the SDK's own, with its retries and errors, and has the SDK parse the joined reply.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

from toolsift._json import Json, mapping
from toolsift.integrations._sending import (
    AsyncPieces,
    Pieces,
    Starter,
    async_streamed_reply,
    async_whole_reply,
    streamed_reply,
    whole_reply,
)
from toolsift.messages import api_of_path
from toolsift.toolset import Recovery, with_betas

# These describe the bytes of one round, and not those of the joined reply.
_STALE_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


def wrap_stainless(client: Any, starter: Starter) -> Any:
    base = type(client)

    def post(self: Any, path: str, **arguments: Any) -> Any:
        call = _Call(self, base, path, arguments)
        recovery = call.begin(starter)
        if recovery is None:
            return base.post(self, path, **call.arguments)
        return call.parse(_response(call, recovery))

    async def async_post(self: Any, path: str, **arguments: Any) -> Any:
        call = _Call(self, base, path, arguments)
        recovery = await asyncio.to_thread(call.begin, starter)
        if recovery is None:
            return await base.post(self, path, **call.arguments)
        return await call.parse(await _async_response(call, recovery))

    own_post = async_post if iscoroutinefunction(base.post) else post
    wrapped = client.with_options()
    # `with_options` keeps the class, so copies of the wrapped client are wrapped too.
    wrapped.__class__ = type(base.__name__, (base,), {"post": own_post})
    return wrapped


class _Call:
    """One call to `post`.

    Attributes:
        last: The HTTP response of the latest round.
    """

    def __init__(self, client: Any, base: Any, path: str, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self.last: Any = None
        self._client = client
        self._base = base
        self._path = path
        self._sdk = _module_of(base, "._base_client")

    @property
    def is_stream(self) -> bool:
        return bool(self.arguments.get("stream"))

    def begin(self, starter: Starter) -> Recovery | None:
        api = api_of_path(self._path)
        if api is None or not isinstance(self.arguments.get("body"), dict):
            return None
        options = dict(self.arguments.get("options", {}))
        body = self._plain({**self.arguments["body"], **(options.pop("extra_json", None) or {})})
        self.arguments |= {"body": body, "options": options}
        recovery = starter.begin(body, api, self._client.base_url.host)
        if recovery is not None and recovery.trimmed.skipped == "no-tools":
            # Only the call ids of its history may have changed, and its reply is none of ours.
            self.arguments["body"] = recovery.request
            return None
        return recovery

    def send(self, recovery: Recovery) -> Any:
        """Send the next round. What comes back, or is awaited, has an `http_response`."""
        options = dict(self.arguments["options"])
        headers = dict(options.get("headers") or {})
        if recovery.trimmed.betas:
            headers = self._with_betas(headers, recovery.trimmed.betas)
        if self.last is not None:
            # The server would answer the same key with the first round's reply.
            options.pop("idempotency_key", None)
            headers = _without(headers, "idempotency-key")
        headers.pop(self._sdk.OVERRIDE_CAST_TO_HEADER, None)
        # OpenAI's SDK and Anthropic's differ in the word that asks for an unparsed response.
        headers[self._sdk.RAW_RESPONSE_HEADER] = (
            "raw" if recovery.wire.name == "anthropic" else "true"
        )
        options["headers"] = headers
        arguments = {**self.arguments, "body": recovery.request, "options": options}
        arguments["cast_to"] = object  # Only the joined reply is parsed.
        return self._base.post(self._client, self._path, **arguments)

    def joined(self, **content: Any) -> Any:
        """An HTTP response like the last round's, with other content."""
        headers = self.last.headers.multi_items()
        headers = [(name, value) for name, value in headers if name not in _STALE_HEADERS]
        response = type(self.last)(
            self.last.status_code,
            headers=headers,
            request=self.last.request,
            extensions=self.last.extensions,
            **content,
        )
        with suppress(RuntimeError):  # A round that is still open has no time yet.
            response.elapsed = self.last.elapsed
        return response

    def parse(self, response: Any) -> Any:
        """Have the SDK make of the response what the caller asked for."""
        options = self._sdk.FinalRequestOptions.construct(
            method="post",
            url=self._path,
            json_data=self.arguments["body"],
            **self.arguments["options"],
        )
        # The SDK reads from this header whether the caller wants the response unparsed.
        raw_header = self._sdk.RAW_RESPONSE_HEADER
        del response.request.headers[raw_header]
        if asked := (self.arguments["options"].get("headers") or {}).get(raw_header):
            response.request.headers[raw_header] = asked
        return self._client._process_response(
            cast_to=self._client._maybe_override_cast_to(self.arguments["cast_to"], options),
            options=options,
            response=response,
            stream=self.is_stream,
            stream_cls=self.arguments.get("stream_cls"),
        )

    def _plain(self, body: Json) -> Json:
        """The body as the SDK will write it, with no omitted arguments, iterators or models."""
        left_out = ("Omit", "NotGiven")
        body = {key: value for key, value in body.items() if type(value).__name__ not in left_out}
        # OpenAI's SDK has done this before `post`, and Anthropic's does it after.
        if prepare := getattr(self._sdk, "prepare_request_data", None):
            return mapping(prepare(body, location="body"))
        return body

    def _with_betas(self, headers: Mapping[str, Any], betas: tuple[str, ...]) -> Json:
        given = ""
        for name, value in (*self._client.default_headers.items(), *headers.items()):
            if name.lower() == "anthropic-beta":
                given = value or ""
        return {**_without(headers, "anthropic-beta"), "anthropic-beta": with_betas(given, betas)}


def _response(call: _Call, recovery: Recovery) -> Any:
    def send() -> Any:
        try:
            call.last = call.send(recovery).http_response
        except Exception as error:
            if not recovery.mend(str(error)):
                raise
            call.last = call.send(recovery).http_response
        return call.last

    def ask_for_stream() -> Pieces:
        response = send()
        try:
            yield from response.iter_bytes()
        finally:
            response.close()

    if not call.is_stream:
        reply = whole_reply(recovery, lambda: _json_of(send()))
        return _whole_response(call, recovery, reply)

    pieces = streamed_reply(recovery, ask_for_stream)
    # An error in any round before the first output is raised here, as the SDK raises its own.
    first = next(pieces, b"")

    class Stream(_http_library(call.last).SyncByteStream):  # type: ignore[misc]
        def __iter__(self) -> Iterator[bytes]:
            yield first
            yield from pieces

        def close(self) -> None:
            call.last.close()

    return call.joined(stream=Stream())


async def _async_response(call: _Call, recovery: Recovery) -> Any:
    async def send() -> Any:
        try:
            call.last = (await call.send(recovery)).http_response
        except Exception as error:
            if not recovery.mend(str(error)):
                raise
            call.last = (await call.send(recovery)).http_response
        return call.last

    async def ask() -> Json:
        return _json_of(await send())

    async def ask_for_stream() -> AsyncPieces:
        response = await send()
        try:
            async for piece in response.aiter_bytes():
                yield piece
        finally:
            await response.aclose()

    if not call.is_stream:
        return _whole_response(call, recovery, await async_whole_reply(recovery, ask))

    pieces = async_streamed_reply(recovery, ask_for_stream)
    first = await anext(pieces, b"")

    class Stream(_http_library(call.last).AsyncByteStream):  # type: ignore[misc]
        async def __aiter__(self) -> AsyncIterator[bytes]:
            yield first
            async for piece in pieces:
                yield piece

        async def aclose(self) -> None:
            await call.last.aclose()
            # Another task may be waiting in it, and then ends at the closed connection.
            with suppress(RuntimeError):
                await pieces.aclose()

    return call.joined(stream=Stream())


def _whole_response(call: _Call, recovery: Recovery, reply: Json) -> Any:
    if not recovery.changed_reply:
        return call.last
    return call.joined(content=json.dumps(reply).encode())


def _json_of(response: Any) -> Json:
    """A body that is not JSON has no calls, and so goes on to the SDK as it is."""
    try:
        return mapping(response.json())
    except ValueError:
        return {}


def _without(headers: Mapping[str, Any], name: str) -> Json:
    return {key: value for key, value in headers.items() if key.lower() != name}


def _http_library(response: Any) -> Any:
    """httpx2, or httpx, whose clients OpenAI's SDK takes too."""
    return sys.modules[type(response).__module__.partition(".")[0]]


def _module_of(base: type, suffix: str) -> ModuleType:
    """The SDK's own module, even if the client's class is a subclass from elsewhere."""
    names = [each.__module__ for each in base.__mro__ if each.__module__.endswith(suffix)]
    return sys.modules[names[0]]
