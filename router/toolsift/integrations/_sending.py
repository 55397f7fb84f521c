"""Drive a Recovery through an SDK, sync or async. Each SDK supplies the way to send a round."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass

from toolsift._errors import CatalogError, EncoderError
from toolsift._json import Json
from toolsift.toolset import Recovery, Trimmer

log = logging.getLogger("toolsift")

Pieces = Generator[bytes, None, None]
AsyncPieces = AsyncGenerator[bytes, None]


@dataclass(frozen=True)
class Starter:
    """A wrapped client's settings."""

    trimmer: Trimmer
    search: bool
    has_filter: bool

    def begin(self, body: Json, api: str, host: str, model: str | None = None) -> Recovery | None:
        """None if the body is to go on as it is."""
        try:
            return self.trimmer.begin(body, api=api, host=host, model=model, search=self.search)
        except (CatalogError, EncoderError) as error:
            if self.has_filter:
                raise
            log.warning("Sending every tool, as selection failed: %s", error)
            return None


def whole_reply(recovery: Recovery, ask: Callable[[], Json]) -> Json:
    """`ask` sends `recovery.request`."""
    while (reply := recovery.read(ask())) is None:
        pass
    return reply


async def async_whole_reply(recovery: Recovery, ask: Callable[[], Awaitable[Json]]) -> Json:
    while (reply := await asyncio.to_thread(recovery.read, await ask())) is None:
        pass
    return reply


def streamed_reply(recovery: Recovery, ask: Callable[[], Pieces]) -> Pieces:
    """Closing this closes the round that is under way, and starts no other."""
    while not recovery.is_done:
        with closing(ask()) as pieces:
            for piece in pieces:
                if passed := recovery.feed(piece):
                    yield passed
        if passed := recovery.end_stream():
            yield passed


async def async_streamed_reply(recovery: Recovery, ask: Callable[[], AsyncPieces]) -> AsyncPieces:
    while not recovery.is_done:
        async with aclosing(ask()) as pieces:
            async for piece in pieces:
                if passed := recovery.feed(piece):
                    yield passed
        if passed := await asyncio.to_thread(recovery.end_stream):
            yield passed
