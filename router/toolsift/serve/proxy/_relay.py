"""Send a request's rounds upstream, and one answer to the client."""

import asyncio
import json
from collections.abc import Iterable

import aiohttp
from starlette.types import Send
from yarl import URL

from toolsift._json import mapping
from toolsift.messages import EventReader, write_event
from toolsift.serve.proxy._body import json_bytes
from toolsift.serve.proxy._trimming import Outgoing
from toolsift.serve.proxy._upstream import HeaderList, returned_headers
from toolsift.toolset import Recovery, with_betas

_JSON = "application/json"
_NO_BODY = (204, 304)


class Relay:
    """The client's answer starts with the first output, so until then any round may fail it."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        method: str,
        url: URL,
        headers: HeaderList,
        outgoing: Outgoing,
        send: Send,
    ) -> None:
        self._session = session
        self._method = method
        self._url = url
        self._headers = headers
        self._outgoing = outgoing
        self._send = send
        self._rounds_sent = 0
        self._has_started = False
        # Gemini's stream is one JSON array, unless the client asks for events.
        self._array_items: list[object] = []

    async def run(self) -> None:
        recovery = self._outgoing.recovery
        is_over = False
        while not is_over:
            async with await self._ask() as answer:
                if recovery is None or answer.status in _NO_BODY or 300 <= answer.status < 400:
                    await self._pass_on(answer)
                    is_over = True
                elif not answer.ok:
                    is_over = await self._take_error(recovery, answer)
                elif self._is_stream(recovery, answer):
                    is_over = await self._take_stream(recovery, answer)
                else:
                    is_over = await self._take_whole(recovery, answer)
        await self._send({"type": "http.response.body"})

    async def _ask(self) -> aiohttp.ClientResponse:
        body = self._outgoing.next_body()
        headers = self._headers
        if body is not self._outgoing.sent:
            headers = _without(headers, "content-encoding")
        if self._rounds_sent:
            # The upstream would answer the same key with the first round's reply.
            headers = _without(headers, "idempotency-key")
        recovery = self._outgoing.recovery
        if recovery and recovery.trimmed.betas:
            given = ",".join(value for name, value in headers if name == "anthropic-beta")
            betas = with_betas(given, recovery.trimmed.betas)
            headers = [*_without(headers, "anthropic-beta"), ("anthropic-beta", betas)]
        self._rounds_sent += 1
        return await self._session.request(
            self._method, self._url, data=body or None, headers=headers, allow_redirects=False
        )

    def _is_stream(self, recovery: Recovery, answer: aiohttp.ClientResponse) -> bool:
        if answer.content_type in (_JSON, "text/event-stream"):
            return answer.content_type != _JSON
        # Some servers give no type, or text/plain.
        return bool(recovery.request.get("stream"))

    async def _pass_on(self, answer: aiohttp.ClientResponse) -> None:
        if answer.status not in _NO_BODY and answer.content_type == _JSON:
            await self._write_whole(answer, await answer.read())
            return
        await self._write(answer, b"")
        async for piece in answer.content.iter_any():
            await self._write(answer, piece)

    async def _take_error(self, recovery: Recovery, answer: aiohttp.ClientResponse) -> bool:
        body = await answer.read()
        if recovery.mend(body.decode(errors="replace")):
            return False
        event = recovery.fail(answer.status, body)
        if self._has_started:
            await self._write(answer, event)
        else:
            await self._write_whole(answer, body)
        return True

    async def _take_stream(self, recovery: Recovery, answer: aiohttp.ClientResponse) -> bool:
        if recovery.rounds is None:
            await self._write(answer, b"")
        async for piece in answer.content.iter_any():
            if passed := recovery.feed(piece):
                await self._write(answer, passed)
        passed = await asyncio.to_thread(recovery.end_stream)
        if passed or recovery.is_done:
            await self._write(answer, passed)
        return recovery.is_done

    async def _take_whole(self, recovery: Recovery, answer: aiohttp.ClientResponse) -> bool:
        body = await answer.read()
        try:
            reply = json.loads(body)
        except (ValueError, RecursionError):
            reply = None
        if isinstance(reply, list) and recovery.rounds:
            await asyncio.to_thread(self._take_array, recovery, reply)
            body = json_bytes(self._array_items)
        else:
            joined = await asyncio.to_thread(recovery.read, mapping(reply))
            if recovery.changed_reply:
                body = json_bytes(joined)
        if recovery.is_done:
            await self._write_whole(answer, body)
        return recovery.is_done

    def _take_array(self, recovery: Recovery, items: list[object]) -> None:
        passed = recovery.feed(b"".join(write_event(mapping(item)) for item in items))
        passed += recovery.end_stream()
        self._array_items += [event.data for event in EventReader().feed(passed)]

    async def _write_whole(self, answer: aiohttp.ClientResponse, body: bytes) -> None:
        await self._write(answer, body, [("content-length", str(len(body)))])

    async def _write(
        self, answer: aiohttp.ClientResponse, piece: bytes, more: Iterable[tuple[str, str]] = ()
    ) -> None:
        if not self._has_started:
            self._has_started = True
            headers = [*returned_headers(answer), *self._outgoing.report(), *more]
            raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            start = {"type": "http.response.start", "status": answer.status, "headers": raw}
            await self._send(start)
        await self._send({"type": "http.response.body", "body": piece, "more_body": True})


def _without(headers: HeaderList, dropped: str) -> HeaderList:
    return [(name, value) for name, value in headers if name != dropped]
