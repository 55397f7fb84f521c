"""The proxy's use of the Trimmer: on which threads, and what happens when it fails."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import msgspec

from toolsift._errors import ToolsiftError
from toolsift._json import Json, mapping, sequence
from toolsift._lru import LRUCache
from toolsift.ranking import Router
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError, log, log_failure
from toolsift.serve._settings import Settings
from toolsift.toolset import RouterCache, Trimmed, Trimmer

_VECTORS_KEPT = 50_000
_LISTS_KEPT, _LARGEST_KEPT = 16, 2 * 2**20
Texts = dict[str, msgspec.Raw]
_split = msgspec.json.Decoder(Texts).decode


@dataclass(frozen=True)
class Outgoing:
    """`outcome` is "trimmed", "failed", or the Trimmer's reason for skipping."""

    body: bytes
    outcome: str
    trimmed: Trimmed | None = None


class _Vectors:
    """Clients' tools come without end, so their vectors stay off the disk."""

    def __init__(self) -> None:
        self._held: LRUCache[bytes, bytes] = LRUCache(_VECTORS_KEPT)

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        return {key: value for key in keys if (value := self._held.get(key))}

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        for key, value in entries.items():
            self._held.put(key, value)


class _Unchanging(dict[str, Any]):
    """The cache of routers keeps this very object, and so knows it again without comparing its contents."""

    def __deepcopy__(self, _: object) -> Self:
        return self


class _NotIndexed(Exception):
    pass


class _ReadyRouters(RouterCache):
    """Never indexes on a thread that serves selections."""

    def get(self, tools: Sequence[Any]) -> Router:
        if tools not in self:
            raise _NotIndexed(partial(super().get, tools))
        return super().get(tools)


class Trimming:
    def __init__(self, settings: Settings, pools: Pools) -> None:
        build = partial(
            Router,
            encoder=settings.encoder,
            multilingual_encoder=settings.multilingual_encoder,
            cache=_Vectors(),
        )
        self._trimmer = Trimmer(routers=_ReadyRouters(build=build))
        self._lists: LRUCache[int, tuple[msgspec.Raw, object]] = LRUCache(_LISTS_KEPT)
        self._pools, self._most = pools, settings.limits.proxy_tools

    async def trim(self, body: bytes, caller: str) -> Outgoing:
        """Raises only at a limit. After any other failure the body goes on as it came."""
        try:
            request, texts = self._parsed(body)
            if (count := len(sequence(request.get("tools")))) > self._most:
                raise ServeError(
                    f"That is {count:,} tools, and the limit is {self._most:,}. Send fewer.", 413
                )
            if not count:
                return Outgoing(body, "no-tools")
            trim = partial(self._trim, request, texts, body, caller)
            pool = self._pools.selecting(request.get("messages") or request.get("input") or "")
            try:
                return await pool.run(trim)
            except _NotIndexed as new:
                index = new.args[0]
            return await self._pools.proxy_index.run(lambda: (index(), trim())[1])
        except ServeError:
            raise
        except (ToolsiftError, ValueError, RecursionError) as error:
            log.warning(
                "A request could not be trimmed (%s), and went on whole.", type(error).__name__
            )
        except Exception as error:
            log_failure("A request went on whole, since trimming failed", error)
        return Outgoing(body, "failed")

    def remember(self, trimmed: Trimmed, caller: str, text: bytes) -> None:
        """Note a Responses result, or the event that carries one."""
        with suppress(ValueError, RecursionError):
            value = mapping(json.loads(text))
            self._trimmer.remember(trimmed, mapping(value.get("response", value)), caller=caller)

    def _parsed(self, body: bytes) -> tuple[Json, Texts]:
        """The request, and the text of each of its fields."""
        try:
            texts = _split(body)
        except (
            msgspec.DecodeError
        ):  # It refuses half of a surrogate pair, which JavaScript leaves when it cuts a text.
            return mapping(json.loads(body)), {}
        request = {
            name: self._tools(text) if name == "tools" else json.loads(bytes(text))
            for name, text in texts.items()
        }
        return request, texts

    def _tools(self, text: msgspec.Raw) -> object:
        """Parsing hundreds of tools takes as long as selecting among them, and a client sends the same each time."""
        if (seen := self._lists.get(len(text))) and seen[
            0
        ] == text:  # Comparing is quicker than hashing.
            return seen[1]
        if isinstance(tools := json.loads(bytes(text)), list):
            tools = [_Unchanging(tool) if isinstance(tool, dict) else tool for tool in tools]
        if len(text) <= _LARGEST_KEPT:
            self._lists.put(
                len(text), (text.copy(), tools)
            )  # A copy, which does not keep the conversation alive.
        return tools

    def _trim(self, request: Json, texts: Texts, body: bytes, caller: str) -> Outgoing:
        trimmed = self._trimmer.trim(request, caller=caller)
        if trimmed.skipped:
            return Outgoing(body, trimmed.skipped, trimmed)
        fields = {
            name: texts[name] if name in texts and value is request[name] else _written(value)
            for name, value in trimmed.request.items()
        }
        return Outgoing(msgspec.json.encode(fields), "trimmed", trimmed)


def _written(value: object) -> msgspec.Raw:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return msgspec.Raw(
        text.encode(errors="backslashreplace")
    )  # This writes half of a surrogate pair as JSON does.
