"""The one way in to ranking."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from toolsift._cache import cache_folder
from toolsift._errors import EncoderError, RequestError
from toolsift._locks import Lock
from toolsift.catalog import Catalog, Exporter, Tool
from toolsift.decisions import OnDecision, check_callback, report
from toolsift.encoding import (
    DiskStore,
    Encoder,
    SentenceTransformerEncoder,
    Vectors,
    VectorStore,
    default_encoder,
)
from toolsift.examples import Example, ExampleFile, Examples, RecordedRun, read_examples_and_runs
from toolsift.messages import Request, RequestLike, read_request
from toolsift.ranking._cut import prerequisites_of
from toolsift.ranking._indexed_tool import estimate_tokens
from toolsift.ranking._learned import Learned
from toolsift.ranking._options import Options, ResolvedOptions, resolve_options
from toolsift.ranking._report import decision_of, revision_of
from toolsift.ranking._select import NEAR_MISSES, select
from toolsift.ranking._selection import Selection
from toolsift.ranking._snapshot import Setup, Snapshot


class Router:
    """Indexes a catalog and picks the tools that a request needs.

    It is safe across threads. A search sees the catalog as it was before or after an update, never
    in between, and an update that fails changes nothing.

    Args:
        tools: A Catalog, the path of a file or folder, or anything that `Catalog(...)` takes.
        encoder: An Encoder, or the name of a sentence-transformers model. The default is toolsift's
            English one.
        multilingual_encoder: Takes a catalog or a request that `encoder` cannot read. The default
            is toolsift's own.
        cache: Where vectors are kept: a folder, a VectorStore, True for the user's cache folder,
            or False.
        count_tokens: Counts the tokens of a tool's JSON, in place of the estimate.
        on_decision: Is given a Decision for each selection, on the thread that made it.
    """

    def __init__(
        self,
        tools: object = (),
        *,
        encoder: Encoder | str | None = None,
        multilingual_encoder: Encoder | str | None = None,
        cache: bool | str | os.PathLike[str] | VectorStore = True,
        count_tokens: Callable[[str], int] | None = None,
        on_decision: OnDecision | None = None,
    ) -> None:
        check_callback(on_decision)
        self._on_decision = on_decision
        catalog = _catalog(tools)
        setup = Setup(
            encoder=_encoder(encoder) or default_encoder("english"),
            multilingual_encoder=_encoder(multilingual_encoder),
            store=_store(cache),
            count_tokens=count_tokens or estimate_tokens,
            estimates_tokens=count_tokens is None,
        )
        self._snapshot = Snapshot(catalog, Learned(), setup)
        self._updating = Lock()

    def __repr__(self) -> str:
        return f"<Router of {len(self.catalog)} tools>"

    def __deepcopy__(self, memo: object) -> "Router":
        # A snapshot never changes, so copies can share it.
        return self.frozen(on_decision=self._on_decision)

    def __getstate__(self) -> tuple[Any, ...]:
        """A pickle holds no indexes. They are built again, from the vector cache."""
        snapshot = self._snapshot
        return snapshot.catalog, snapshot.learned, snapshot.setup, self._on_decision

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        catalog, learned, setup, self._on_decision = state
        self._snapshot = Snapshot(catalog, learned, setup)
        self._updating = Lock()

    @property
    def catalog(self) -> Catalog:
        return self._snapshot.catalog

    @property
    def exporter(self) -> Exporter:
        """Writes any of the current catalog's tools for a provider, and maps calls back."""
        return self._snapshot.exporter

    @property
    def examples(self) -> list[Example]:
        """What `learn` has attached to the catalog's tools. A catalog's own are on each Tool."""
        snapshot = self._snapshot
        examples: list[Example] = []
        for tool_id, by_query in snapshot.learned.examples.items():
            if tool_id in snapshot.position:
                examples += by_query.values()
        return examples

    @property
    def runs(self) -> list[RecordedRun]:
        """The recorded runs that `learn` was given."""
        return list(self._snapshot.learned.runs)

    def select(self, request: RequestLike, **options: Unpack[Options]) -> Selection:
        """Pick 5 to 10 tools for a string, or for the next step of a conversation.

        See Options for `k`, `budget`, `always` and filters.
        """
        snapshot = self._snapshot
        read = read_request(request, snapshot.catalog)
        return self._select(snapshot, resolve_options(snapshot, options), request, read)

    async def aselect(self, request: RequestLike, **options: Unpack[Options]) -> Selection:
        """`select`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.select, request, **options)

    def select_many(
        self, requests: Iterable[RequestLike], **options: Unpack[Options]
    ) -> list[Selection]:
        """`select` for each request, in order, on several cores and from one snapshot."""
        if isinstance(requests, str) or not isinstance(requests, Iterable):
            raise RequestError("select_many takes a list of requests. For one request, use select.")
        snapshot = self._snapshot
        select_one = partial(self._select, snapshot, resolve_options(snapshot, options))
        given = list(requests)
        read = [read_request(request, snapshot.catalog) for request in given]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return list(pool.map(select_one, given, read))

    def _select(
        self, snapshot: Snapshot, options: ResolvedOptions, given: RequestLike, read: Request
    ) -> Selection:
        started = time.time()
        selection = select(snapshot, read, options)
        seconds = max(0.0, time.time() - started)
        report(self._on_decision, lambda: decision_of(snapshot, given, selection, started, seconds))
        return selection

    def warm(self, *, multilingual: bool = False) -> None:
        """Load the models now, and not on the first request.

        Args:
            multilingual: Also index an English catalog for requests in other languages.
        """
        unreported = self.frozen()
        unreported.select("Hello. How are you today?")
        if multilingual:
            unreported.select("你好")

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

    @property
    def revision(self) -> str:
        """A digest of the tools and of what they were taught. It is the same in every process."""
        return revision_of(self._snapshot)

    def frozen(self, *, on_decision: OnDecision | None = None) -> "Router":
        """A Router with this one's present state, at no cost. Neither sees the other's updates.

        It reports its decisions only to a callback of its own.
        """
        twin = Router.__new__(Router)
        twin._on_decision = on_decision
        twin._snapshot = self._snapshot
        twin._updating = Lock()
        return twin

    # The next few serve the other packages, which read a request and resolve options once and use
    # them often. Positions hold for one state of the catalog, so call these on a `frozen` router.

    def resolve_options(self, options: Options, *, check: bool = True) -> ResolvedOptions:
        return resolve_options(self._snapshot, options, check=check)

    def rank(
        self, request: Request, options: ResolvedOptions, *, near_misses: int = NEAR_MISSES
    ) -> Selection:
        return select(self._snapshot, request, options, near_misses)

    def workspace_tools(self, options: ResolvedOptions) -> list[Tool]:
        """The permitted tools that read and write local files and run commands."""
        if not self._snapshot.tools:
            return []
        positions = self._snapshot.vectors.default.workspace_tools(options.allowed)
        return [self.tool_at(position) for position in positions]

    def named_in(self, text: str) -> list[Tool]:
        """The tools whose names a text writes as code, such as `list_tags` or help()."""
        return [self.tool_at(position) for position in self._snapshot.named_in(text)]

    def prerequisites(self, tool: Tool, options: ResolvedOptions) -> list[Tool]:
        """The permitted tools that a tool `requires`, directly or not."""
        positions = prerequisites_of(self._snapshot, self._snapshot.position[tool.id], options)
        return [self.tool_at(position) for position in positions]

    def tokens_of(self, tools: Iterable[Tool]) -> int:
        """The size of some tools' schemas."""
        return int(self._snapshot.tokens[self._snapshot.positions_of(tools)].sum())

    def tool_at(self, position: int) -> Tool:
        return self._snapshot.tools.tool_at(position)

    def position_of(self, tool: Tool) -> int | None:
        return self._snapshot.position.get(tool.id)

    def add(self, tools: object, *, source: str = "", replace: bool = False) -> None:
        """Add tools. With `replace`, one that is already here is changed."""
        with self._updating:
            catalog = self.catalog.with_tools(_loaded(tools), source=source, replace=replace)
            self._swap(catalog, self._snapshot.learned)

    def remove(self, names: str | Tool | Iterable[str | Tool]) -> None:
        with self._updating:
            self._swap(self.catalog.without(names), self._snapshot.learned)

    def reload(self, tools: object) -> None:
        """Make `tools` the whole catalog. Examples stay with their tools."""
        with self._updating:
            self._swap(_catalog(tools), self._snapshot.learned)

    def learn(self, examples: Examples) -> None:
        """Learn from example requests and recorded runs, or from the path of a file of them.

        An example is a dict of `query` and `expected`. A run is a dict of `messages` alone.
        """
        with self._updating:
            requests, runs = read_examples_and_runs(examples, self.catalog)
            self._swap(self.catalog, self._snapshot.learned.plus(requests, runs, self.catalog))

    def forget(self, examples: Examples) -> None:
        """Remove what was learned, given as for `learn`, such as `router.examples`."""
        with self._updating:
            requests, runs = read_examples_and_runs(examples, self.catalog)
            self._swap(self.catalog, self._snapshot.learned.minus(requests, runs))

    def save_examples(self, path: str | os.PathLike[str]) -> None:
        """Write the learned examples and runs, for `learn(path)`. Other catalogs' lines stay."""
        frozen = self.frozen()
        ExampleFile(path).replace(frozen.catalog, [*frozen.examples, *frozen.runs])

    def _swap(self, catalog: Catalog, learned: Learned) -> None:
        """Build the next snapshot whole, so that a failure leaves the present one in place."""
        self._snapshot = Snapshot(catalog, learned, self._snapshot.setup, self._snapshot)


def _loaded(tools: object) -> object:
    if isinstance(tools, str | os.PathLike):
        return Catalog.load(tools)
    return tools


def _catalog(tools: object) -> Catalog:
    tools = _loaded(tools)
    if isinstance(tools, Catalog):
        return tools
    return Catalog(tools)


def _store(cache: bool | str | os.PathLike[str] | VectorStore) -> VectorStore | None:
    if isinstance(cache, bool):
        return DiskStore(cache_folder()) if cache else None
    if isinstance(cache, str | os.PathLike):
        return DiskStore(Path(cache))
    return cache


def _encoder(given: Encoder | str | None) -> Encoder | None:
    if given is None:
        return None
    # A loaded SentenceTransformer is known by this attribute, so that it need not be imported.
    if isinstance(given, str) or hasattr(given, "max_seq_length"):
        return SentenceTransformerEncoder(given)
    if not isinstance(getattr(given, "name", None), str) or not hasattr(given, "encode"):
        raise EncoderError(
            f"{given!r:.60} is not an encoder. "
            "It needs a `name` string and an `encode(texts)` method."
        )
    return given
