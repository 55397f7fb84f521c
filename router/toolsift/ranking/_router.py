"""The one way in to ranking."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from toolsift._cache import cache_folder
from toolsift._errors import EncoderError, RequestError, SuiteError
from toolsift.catalog import Catalog, Exporter, Tool
from toolsift.encoding import (
    DiskStore,
    Encoder,
    SentenceTransformerEncoder,
    Vectors,
    VectorStore,
    default_encoder,
)
from toolsift.examples import Example, ExampleFile, Examples, read_examples
from toolsift.messages import Request, RequestLike, read_request
from toolsift.ranking._cut import prerequisites_of
from toolsift.ranking._indexed_tool import estimate_tokens
from toolsift.ranking._options import Options, ResolvedOptions, resolve_options
from toolsift.ranking._select import NEAR_MISSES, select
from toolsift.ranking._selection import Selection
from toolsift.ranking._snapshot import Learned, Setup, Snapshot


class Router:
    """Indexes a catalog and picks the tools that a request needs.

    It is safe across threads. A search sees the catalog as it was before or after an update, never in between,
    and an update that fails changes nothing.

    Args:
        tools: A Catalog, the path of a file or folder, or anything that `Catalog(...)` takes.
        encoder: An Encoder, or the name of a sentence-transformers model. The default is toolsift's English one.
        multilingual_encoder: Takes the text that `encoder` cannot read. The default is toolsift's own.
        cache: Where vectors are kept: a folder, a VectorStore, True for the user's cache folder, or False.
        count_tokens: Counts the tokens of a tool's JSON, in place of the estimate.
    """

    def __init__(
        self,
        tools: object = (),
        *,
        encoder: Encoder | str | None = None,
        multilingual_encoder: Encoder | str | None = None,
        cache: bool | str | os.PathLike[str] | VectorStore = True,
        count_tokens: Callable[[str], int] | None = None,
    ) -> None:
        catalog = _catalog(tools)
        if isinstance(cache, bool):
            store: VectorStore | None = DiskStore(cache_folder()) if cache else None
        else:
            store = DiskStore(Path(cache)) if isinstance(cache, str | os.PathLike) else cache
        main, fallback = (
            _encoder(encoder) or default_encoder("english"),
            _encoder(multilingual_encoder),
        )
        setup = Setup(
            main,
            lambda: fallback or default_encoder("multilingual"),
            store,
            count_tokens or estimate_tokens,
            estimates_tokens=count_tokens is None,
        )
        self._snapshot = Snapshot(catalog, {}, setup)
        self._updating = threading.Lock()

    def __repr__(self) -> str:
        return f"<Router of {len(self.catalog)} tools>"

    @property
    def catalog(self) -> Catalog:
        return self._snapshot.catalog

    @property
    def exporter(self) -> Exporter:
        """Writes any of the current catalog's tools for a provider, and maps calls back."""
        return self._snapshot.exporter

    @property
    def examples(self) -> list[Example]:
        """What `learn` has attached to the catalog's tools. Those written in the catalog are on each Tool."""
        snapshot = self._snapshot
        return [
            Example(query, name, source)
            for (source, name), queries in snapshot.learned.items()
            if (source, name) in snapshot.position
            for query in queries
        ]

    def select(self, request: RequestLike, **options: Unpack[Options]) -> Selection:
        """Pick 5 to 10 tools for a string or a conversation. See Options for `k`, `budget`, `always` and filters."""
        snapshot = self._snapshot
        return select(
            snapshot, read_request(request, snapshot.catalog), resolve_options(snapshot, options)
        )

    async def aselect(self, request: RequestLike, **options: Unpack[Options]) -> Selection:
        """`select`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.select, request, **options)

    def select_many(
        self, requests: Iterable[RequestLike], **options: Unpack[Options]
    ) -> list[Selection]:
        """`select` for each request, in order, on several cores and from one state of the catalog."""
        if isinstance(requests, str) or not isinstance(requests, Iterable):
            raise RequestError("select_many takes a list of requests. For one request, use select.")
        snapshot = self._snapshot
        one = partial(select, snapshot, options=resolve_options(snapshot, options))
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return list(
                pool.map(one, [read_request(request, snapshot.catalog) for request in requests])
            )

    def warm(self, *, multilingual: bool = False) -> None:
        """Load the models now, not on the first request. `multilingual` also indexes English tools for Chinese."""
        for greeting in ("how are you today?", "你好")[: 1 + multilingual]:
            self.select(greeting)

    def tool_vectors(self) -> list[tuple[list[Tool], Vectors]]:
        """The tools with their unit vectors, from the encoder that reads the catalog."""
        snapshot = self._snapshot
        if not snapshot.tools:
            return []
        vectors = snapshot.vectors.default.tool_vectors(np.arange(len(snapshot.tools)))
        return [(list(snapshot.catalog), vectors)]

    @property
    def encoder_name(self) -> str:
        return self._snapshot.setup.encoder.name

    def frozen(self) -> "Router":
        """A Router with this one's present state, at no cost. Updates to either leave the other as it is."""
        twin = Router.__new__(Router)
        twin._snapshot, twin._updating = self._snapshot, threading.Lock()
        return twin

    # The next six serve the other packages, which read a request and resolve options once and use
    # them often. Positions hold for one state of the catalog, so call these on a `frozen` router.

    def resolve_options(self, options: Options, *, check: bool = True) -> ResolvedOptions:
        return resolve_options(self._snapshot, options, check=check)

    def rank(
        self, request: Request, options: ResolvedOptions, *, near_misses: int = NEAR_MISSES
    ) -> Selection:
        return select(self._snapshot, request, options, near_misses)

    def named_in(self, text: str) -> list[Tool]:
        """The tools whose names a text writes as code, such as `list_tags` or help()."""
        return [self.tool_at(position) for position in self._snapshot.named_in(text)]

    def prerequisites(self, tool: Tool, options: ResolvedOptions) -> list[Tool]:
        """The permitted tools that a tool `requires`, directly or not."""
        positions = prerequisites_of(self._snapshot, self._snapshot.position[tool.id], options)
        return [self.tool_at(position) for position in positions]

    def tool_at(self, position: int) -> Tool:
        return self._snapshot.tools[position].tool

    def position_of(self, tool: Tool) -> int | None:
        return self._snapshot.position.get(tool.id)

    def add(self, tools: object, *, source: str = "", replace: bool = False) -> None:
        """Add tools. With `replace`, one that is already here is changed."""
        self._change(
            lambda now: (
                now.catalog.with_tools(_loaded(tools), source=source, replace=replace),
                now.learned,
            )
        )

    def remove(self, names: str | Tool | Iterable[str | Tool]) -> None:
        self._change(lambda now: (now.catalog.without(names), now.learned))

    def reload(self, tools: object) -> None:
        """Make `tools` the whole catalog. Learned examples stay with the tools of the same source and name."""
        self._change(lambda now: (_catalog(tools), now.learned))

    def learn(self, examples: Examples) -> None:
        """Attach example requests to tools: dicts of `query` and `expected`, or the path of a file of them."""

        def taught(now: Snapshot) -> tuple[Catalog, Learned]:
            added: dict[tuple[str, str], list[str]] = {}
            for example in read_examples(examples, now.catalog):
                added.setdefault((example.source, example.tool), []).append(example.query)
            merged = {
                key: tuple(dict.fromkeys([*now.learned.get(key, ()), *new]))
                for key, new in added.items()
            }
            return now.catalog, {**now.learned, **merged}

        self._change(taught)

    def forget(self, examples: Examples) -> None:
        """Remove learned examples, given as for `learn`. `forget(router.examples)` removes them all."""

        def untaught(now: Snapshot) -> tuple[Catalog, Learned]:
            learned = dict(now.learned)
            for example in dict.fromkeys(read_examples(examples, now.catalog)):
                if example.query not in (
                    held := learned.get(key := (example.source, example.tool), ())
                ):
                    raise SuiteError(
                        f"{example.tool} has no learned example {example.query!r:.200}. Check the list."
                    )
                learned[key] = tuple(query for query in held if query != example.query)
            return now.catalog, learned

        self._change(untaught)

    def save_examples(self, path: str | os.PathLike[str]) -> None:
        """Write the learned examples as JSON Lines, for `learn(path)`. Other catalogs' lines stay."""
        frozen = self.frozen()
        ExampleFile(path).replace(frozen.catalog, frozen.examples)

    def _change(self, change: Callable[[Snapshot], tuple[Catalog, Learned]]) -> None:
        with self._updating:
            now = self._snapshot
            self._snapshot = Snapshot(*change(now), now.setup, now)


def _loaded(tools: object) -> object:
    return Catalog.load(tools) if isinstance(tools, str | os.PathLike) else tools


def _catalog(tools: object) -> Catalog:
    tools = _loaded(tools)
    return tools if isinstance(tools, Catalog) else Catalog(tools)


def _encoder(given: Encoder | str | None) -> Encoder | None:
    if isinstance(given, str) or hasattr(given, "max_seq_length"):
        return SentenceTransformerEncoder(given)
    if given is not None and not (
        isinstance(getattr(given, "name", None), str) and hasattr(given, "encode")
    ):
        raise EncoderError(
            f"{given!r:.60} is not an encoder. It needs a `name` string and an `encode(texts)` method."
        )
    return given
