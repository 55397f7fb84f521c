"""The proxy's use of the Trimmer: with which options, on which threads, and what if it fails."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request

from toolsift._errors import EncoderError, ToolsiftError
from toolsift._lru import LRUCache
from toolsift.catalog import Tool
from toolsift.messages import WIRES, Declaration
from toolsift.ranking import Options, Router
from toolsift.serve._guard import key_of
from toolsift.serve._keys import Key
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError, log, log_failure
from toolsift.serve._settings import Settings
from toolsift.serve.proxy._body import Body
from toolsift.serve.proxy._recognition import Recognition
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.traffic._traffic import Traffic
from toolsift.toolset import Recovery, RouterCache, Trimmer

_VECTORS_KEPT = 50_000
_VECTOR_BYTES_KEPT = 128 * 2**20

_may_index = ContextVar("may_index", default=False)


@dataclass(frozen=True)
class Outgoing:
    """A request on its way upstream.

    Attributes:
        sent: The body as the client sent it.
        outcome: "trimmed", "failed", or the Trimmer's reason for skipping. Empty on a path whose
            requests have no tools.
    """

    sent: bytes
    outcome: str = ""
    body: Body | None = None
    recovery: Recovery | None = None

    def next_body(self) -> bytes:
        """The body of the next round. It is `sent` itself if nothing in it has changed."""
        if self.body is None or self.recovery is None or self.recovery.request == self.body.request:
            return self.sent
        return self.body.written(self.recovery.request)

    def report(self) -> list[tuple[str, str]]:
        """The headers that tell the client what happened."""
        headers = []
        if self.outcome:
            headers.append(("x-toolsift", self.outcome))
        if self.recovery and self.recovery.trimmed.offered:
            trimmed = self.recovery.trimmed
            headers.append(("x-toolsift-tools", f"{len(trimmed.kept)}/{trimmed.offered}"))
        if self.recovery and self.recovery.rounds:
            headers.append(("x-toolsift-rounds", str(self.recovery.rounds.count)))
        return headers


class _Vectors:
    """Clients' tools come without end, so their vectors stay off the disk."""

    def __init__(self) -> None:
        self._held: LRUCache[bytes, bytes] = LRUCache(_VECTORS_KEPT, max_bytes=_VECTOR_BYTES_KEPT)

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        found = {}
        for key in keys:
            if vector := self._held.get(key):
                found[key] = vector
        return found

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        for key, vector in entries.items():
            self._held.put(key, vector)


class _NotIndexedError(Exception):
    pass


class _ReadyRouters(RouterCache):
    """Never indexes on a thread that serves selections, where other requests would wait for it."""

    def get(self, tools: Sequence[Any]) -> Router:
        if not _may_index.get() and tools not in self:
            raise _NotIndexedError
        return super().get(tools)


class Trimming:
    def __init__(
        self, settings: Settings, catalogs: Catalogs, pools: Pools, traffic: Traffic
    ) -> None:
        build = partial(
            Router,
            encoder=settings.encoder,
            multilingual_encoder=settings.multilingual_encoder,
            cache=_Vectors(),
        )
        self._options = settings.proxy
        self._limits = settings.limits
        self._catalogs = catalogs
        self._pools = pools
        self._traffic = traffic
        self._trimmer = Trimmer(
            routers=_ReadyRouters(build=build),
            whole_up_to=self._options.whole_up_to,
            deferred_loading=self._options.deferred_loading,
            relay=self._options.relay,
            shadow=self._options.shadow,
            origin="proxy",
            k=self._options.k,
            budget=self._options.budget,
        )

    async def begin(self, request: Request, sent: bytes, api: str, host: str) -> Outgoing:
        """Raises at a limit. After any other failure the body goes on whole, if no rule applies."""
        key = key_of(request)
        if not sent:
            return Outgoing(sent, "failed")
        try:
            body = Body(sent, request.headers.get("content-encoding", ""), self._limits.body_bytes)
            recovery = await self._begin(body, api, host, request.path_params.get("model"), key)
            return Outgoing(sent, recovery.trimmed.skipped or "trimmed", body, recovery)
        except ServeError:
            raise
        except (ToolsiftError, ValueError, RecursionError) as error:
            kind = type(error).__name__
            if not self._rules_for(key):
                log.warning("A request could not be trimmed (%s), and went on whole.", kind)
            elif isinstance(error, EncoderError):
                raise
            else:
                raise ServeError(
                    f"The request cannot be read ({kind}), so the rules for its tools cannot be "
                    "applied. Send valid JSON, with a name and a schema for each tool."
                ) from None
        except Exception as error:
            if self._rules_for(key):
                raise
            log_failure("A request went on whole, since trimming failed", error)
        return Outgoing(sent, "failed")

    async def _begin(
        self, body: Body, api: str, host: str, model: str | None, key: Key
    ) -> Recovery:
        wire = WIRES[api]
        declarations = wire.declarations(wire.inner_request(body.request))
        if len(declarations) > self._limits.proxy_tools:
            raise ServeError(
                f"That is {len(declarations):,} tools, and the limit is "
                f"{self._limits.proxy_tools:,}. Send fewer.",
                413,
            )

        def begin() -> Recovery:
            recognition = Recognition(self._catalogs, key)
            return self._trimmer.begin(
                body.request,
                api=api,
                model=model,
                host=host,
                search=self._options.search,
                caller=key.secret,
                examples_of=recognition.examples_of,
                teach=recognition.taught,
                on_decision=self._traffic.callback(key),
                **self._options_for(key, recognition, declarations),
            )

        if not declarations:
            return begin()  # Nothing is selected, so it need not wait for a thread.
        pool = self._pools.selecting(wire.history(wire.inner_request(body.request)))
        with suppress(_NotIndexedError):
            return await pool.run(begin)
        indexing = Context()
        indexing.run(_may_index.set, True)
        return await self._pools.proxy_index.run(partial(indexing.run, begin))

    def _rules_for(self, key: Key) -> list[tuple[Sequence[str] | None, Sequence[str]]]:
        """The allow and deny rules of the server and of the key. A tool has to pass both."""
        rules = [(self._options.allow, self._options.deny), (key.allow, key.deny)]
        return [(allow, deny) for allow, deny in rules if allow is not None or deny]

    def _options_for(
        self, key: Key, recognition: Recognition, declarations: list[Declaration]
    ) -> Options:
        options: Options = {}
        if key.k is not None:
            options["k"] = key.k
        if key.budget is not None:
            options["budget"] = key.budget
        if self._options.always or key.always:
            options["always"] = [*self._options.always, *key.always]

        functions = [each for each in declarations if each.name]
        forbidden = set()
        for allow, deny in self._rules_for(key):
            for function in recognition.forbidden(functions, allow, deny):
                forbidden.add((function.namespace, function.name))

        def is_forbidden(tool: Tool) -> bool:
            return tool.id in forbidden

        if forbidden:
            options["deny"] = is_forbidden
        return options
