"""Which encoder reads a catalog, and which reads a request. One encoder serves a whole request."""

import threading
from collections.abc import Iterable, Sequence

from toolsift.encoding import Encoder, VectorStore, default_encoder
from toolsift.ranking._indexed_tool import IndexedTool
from toolsift.ranking._lexical import LexicalIndex
from toolsift.ranking._terms import term_list
from toolsift.ranking._vector_index import VectorIndex, reads

# This few tools of jargon in an English catalog are taken for English too.
_JARGON_SHARE = 0.05


class VectorIndexes:
    """A catalog's index from the main encoder, from the multilingual one, or from both.

    The multilingual encoder takes a catalog that has any tool which the main one cannot read. It
    indexes any other catalog only once a request needs it.
    """

    def __init__(
        self,
        tools: Sequence[IndexedTool],
        encoder: Encoder,
        multilingual_encoder: Encoder | None,
        store: VectorStore | None,
        previous: "VectorIndexes | None",
    ) -> None:
        self._tools = tools
        self._encoder = encoder
        self._multilingual_encoder = multilingual_encoder
        self._store = store
        self._building = threading.Lock()
        self._main: VectorIndex | None = None
        self._multilingual: VectorIndex | None = None
        if not tools:
            return
        earlier_main = previous._main if previous else None
        earlier_multilingual = previous._multilingual if previous else None
        if _all_readable(tools):
            self._main = VectorIndex(encoder, tools, store, earlier_main)
        if self._main is None or earlier_multilingual:
            encoder = multilingual_encoder or default_encoder("multilingual")
            self._multilingual = VectorIndex(encoder, tools, store, earlier_multilingual)

    @property
    def default(self) -> VectorIndex:
        """The index of the encoder that reads the catalog."""
        return self._main or self._multilingual_index()

    def for_request(self, texts: Iterable[str], lexical: LexicalIndex) -> VectorIndex:
        """The index whose encoder can read both the catalog and these texts."""
        if self._main and all(self._main_reads(text, lexical) for text in texts):
            return self._main
        return self._multilingual_index()

    def _main_reads(self, text: str, lexical: LexicalIndex) -> bool:
        if reads(self._encoder, text):
            return True
        if not text.isascii():
            return False
        # The jargon of an English catalog can pass for another language, so judge the rest.
        strange = [word for word in text.split() if not lexical.has_all(term_list(word))]
        return not strange or reads(self._encoder, " ".join(strange))

    def _multilingual_index(self) -> VectorIndex:
        with self._building:
            if self._multilingual is None:
                encoder = self._multilingual_encoder or default_encoder("multilingual")
                self._multilingual = VectorIndex(encoder, self._tools, self._store, None)
            return self._multilingual


def _all_readable(tools: Sequence[IndexedTool]) -> bool:
    unreadable = [tool for tool in tools if not tool.readable]
    is_few = len(unreadable) <= _JARGON_SHARE * len(tools)
    return is_few and all(tool.is_jargon for tool in unreadable)
