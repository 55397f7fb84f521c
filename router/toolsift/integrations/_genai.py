"""Wrap a google-genai client. Its models and chats all send through four methods of one object."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from typing import Any
from urllib.parse import urlsplit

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
from toolsift.messages import EventReader, api_of_path, write_event
from toolsift.toolset import Recovery


def wrap_genai(client: Any, starter: Starter) -> Any:
    """Takes a `Client` or its `aio`."""
    api_client = _TrimmingApiClient(client, starter)
    wrapped = _with_api_client(client, api_client)
    if hasattr(client, "_aio"):
        wrapped._aio = _with_api_client(client._aio, api_client)
    return wrapped


def _with_api_client(client: Any, api_client: "_TrimmingApiClient") -> Any:
    # A client closes its connections when it is collected, and these are still the original's.
    kind = type(type(client).__name__, (type(client),), {"__del__": lambda self: None})
    copy: Any = object.__new__(kind)
    vars(copy).update(vars(client))
    copy._api_client = api_client
    copy._models = type(client._models)(api_client)
    return copy


class _TrimmingApiClient:
    """Stands in for the SDK's `BaseApiClient`."""

    def __init__(self, client: Any, starter: Starter) -> None:
        self._client = client  # Held so that it is not collected, and closed, while we use it.
        self._inner = client._api_client
        self._starter = starter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def request(
        self, http_method: str, path: str, request_dict: Json, http_options: Any = None
    ) -> Any:
        recovery = self._begin(path, request_dict)
        if recovery is None:
            return self._inner.request(http_method, path, request_dict, http_options)
        last: Any = None

        def ask() -> Json:
            nonlocal last
            last = self._inner.request(http_method, path, dict(recovery.request), http_options)
            return _json_of(last)

        reply = whole_reply(recovery, ask)
        return _with_body(last, reply)

    async def async_request(
        self, http_method: str, path: str, request_dict: Json, http_options: Any = None
    ) -> Any:
        send = self._inner.async_request
        recovery = await asyncio.to_thread(self._begin, path, request_dict)
        if recovery is None:
            return await send(http_method, path, request_dict, http_options)
        last: Any = None

        async def ask() -> Json:
            nonlocal last
            last = await send(http_method, path, dict(recovery.request), http_options)
            return _json_of(last)

        reply = await async_whole_reply(recovery, ask)
        return _with_body(last, reply)

    def request_streamed(
        self, http_method: str, path: str, request_dict: Json, http_options: Any = None
    ) -> Iterator[Any]:
        send = self._inner.request_streamed
        recovery = self._begin(path, request_dict)
        if recovery is None:
            yield from send(http_method, path, request_dict, http_options)
            return
        last: Any = None

        def ask() -> Pieces:
            nonlocal last
            with closing(send(http_method, path, dict(recovery.request), http_options)) as chunks:
                for last in chunks:
                    yield write_event(_json_of(last))

        with closing(streamed_reply(recovery, ask)) as pieces:
            for piece in pieces:
                yield from _chunks_of(piece, last)

    async def async_request_streamed(
        self, http_method: str, path: str, request_dict: Json, http_options: Any = None
    ) -> Any:
        send = self._inner.async_request_streamed
        recovery = await asyncio.to_thread(self._begin, path, request_dict)
        if recovery is None:
            return await send(http_method, path, request_dict, http_options)
        last: Any = None

        async def ask() -> AsyncPieces:
            nonlocal last
            chunks = await send(http_method, path, dict(recovery.request), http_options)
            async with aclosing(chunks):
                async for last in chunks:
                    yield write_event(_json_of(last))

        async def joined() -> AsyncIterator[Any]:
            async with aclosing(async_streamed_reply(recovery, ask)) as pieces:
                async for piece in pieces:
                    for chunk in _chunks_of(piece, last):
                        yield chunk

        return joined()

    def _begin(self, path: str, body: Json) -> Recovery | None:
        if api_of_path(path) != "gemini":
            return None
        host = urlsplit(self._inner._http_options.base_url or "").hostname or ""
        return self._starter.begin(body, "gemini", host, model=path)


def _json_of(response: Any) -> Json:
    return mapping(json.loads(response.body or "{}"))


def _with_body(response: Any, body: Json) -> Any:
    return response.model_copy(update={"body": json.dumps(body)})


def _chunks_of(piece: bytes, like: Any) -> list[Any]:
    """A Recovery writes only whole events."""
    return [_with_body(like, event.data) for event in EventReader().feed(piece) if event.data]
