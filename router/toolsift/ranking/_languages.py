"""Which encoder reads a catalog, and which reads a request. One encoder serves a whole request."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from toolsift._errors import EncoderError
from toolsift._locks import Lock
from toolsift.catalog import Tool
from toolsift.encoding import (
    Encoder,
    OnnxEncoder,
    VectorStore,
    default_encoder,
    english_word_count,
    is_english,
)
from toolsift.ranking._arrays import Mask
from toolsift.ranking._indexed_tool import IndexedTool, analyse
from toolsift.ranking._lexical import LexicalIndex
from toolsift.ranking._sentences import sentences_of
from toolsift.ranking._terms import term_list
from toolsift.ranking._tool_table import ToolTable
from toolsift.ranking._vector_index import VectorIndex, reads

_log = logging.getLogger("toolsift")

# This few tools of jargon in an English catalog are taken for English too.
_JARGON_SHARE = 0.05
# The seconds to wait on a silent hub, when the other encoder can stand in.
BRIEF_PATIENCE = 2.0
# With fewer English words than this, as in "ok, do it", the meaning is in the turn before.
_WORDS_OF_A_WHOLE_NEED = 4
_WORDS_OF_A_PARTIAL_NEED = 2


class VectorIndexes:
    """A catalog's index from the main encoder, from the multilingual one, or from both.

    The multilingual encoder takes a catalog that has any tool which the main one cannot read. It
    indexes any other catalog only once a request needs it. When one of the two models cannot be
    downloaded, the other stands in for whatever it can read.
    """

    def __init__(
        self,
        tools: ToolTable,
        encoder: Encoder,
        multilingual_encoder: Encoder | None,
        store: VectorStore | None,
        previous: "VectorIndexes | None",
    ) -> None:
        self._tools = tools
        self._encoder = encoder
        self._given_multilingual_encoder = multilingual_encoder
        self._store = store
        self._building = Lock()
        self._main: VectorIndex | None = None
        self._multilingual: VectorIndex | None = None
        self._has_warned: bool = previous._has_warned if previous else False
        self._is_mixed = not _all_readable(tools.column("readable"), tools.column("is_jargon"))
        if not tools:
            return
        earlier_main = previous._main if previous else None
        earlier_multilingual = previous._multilingual if previous else None
        if self._main_takes_catalog():
            self._main = VectorIndex(encoder, tools, store, earlier_main)
        if self._main is None or earlier_multilingual:
            self._multilingual_index(earlier_multilingual)

    @property
    def default(self) -> VectorIndex:
        """The index of the encoder that reads the catalog."""
        # The main encoder stands in for a mixed catalog only until the other has indexed it.
        if self._main and not (self._is_mixed and self._multilingual):
            return self._main
        return self._multilingual_index()

    def for_request(self, texts: Sequence[str], lexical: LexicalIndex) -> VectorIndex:
        """The index whose encoder can read both the catalog and these texts.

        Args:
            texts: The need, then the texts around it that may be part of it.
        """
        index = self.default
        if index is not self._main or all(self._main_reads(text, lexical) for text in texts):
            return index
        if self._multilingual is None:
            patience = self._patience_for(texts[0], lexical)
            if patience is not None and not self._arrives(self._multilingual_encoder, patience):
                return index
        return self._multilingual_index()

    def complete(self, *, multilingual: bool) -> list[VectorIndex]:
        """The indexes that requests use, with no encoder standing in for the other.

        Args:
            multilingual: Whether requests in other languages are expected.
        """
        indexes = []
        if self._tools and not self._is_mixed:
            _fetch(self._encoder)
            indexes.append(self._main or VectorIndex(self._encoder, self._tools, self._store, None))
        if self._tools and (self._is_mixed or multilingual):
            indexes.append(self._multilingual_index())
        return indexes

    @property
    def _multilingual_encoder(self) -> Encoder:
        return self._given_multilingual_encoder or default_encoder("multilingual")

    def _main_takes_catalog(self) -> bool:
        if not self._is_mixed:
            return _is_at_hand(self._encoder) or not self._multilingual_stands_in()
        readable_count = int(self._tools.column("readable").sum())
        is_mostly_readable = 2 * readable_count >= len(self._tools)
        if is_mostly_readable and _is_at_hand(self._encoder):
            return not self._arrives(self._multilingual_encoder, BRIEF_PATIENCE)
        return False

    def _multilingual_stands_in(self) -> bool:
        if not _is_at_hand(self._multilingual_encoder):
            return False
        return not self._arrives(self._encoder, BRIEF_PATIENCE)

    def _patience_for(self, need: str, lexical: LexicalIndex) -> float | None:
        """How long the multilingual model is worth waiting for, or None if it is essential."""
        word_count = max(map(english_word_count, sentences_of(need)), default=0)
        if word_count >= _WORDS_OF_A_WHOLE_NEED and self._main_reads(need, lexical):
            return 0
        if word_count >= _WORDS_OF_A_PARTIAL_NEED:
            return BRIEF_PATIENCE
        return None

    def _arrives(self, encoder: Encoder, patience: float) -> bool:
        """Whether its model is here or downloads in time. If not, the other encoder stands in."""
        try:
            _fetch(encoder, patience)
        except EncoderError as error:
            if not self._has_warned:
                self._has_warned = True
                _log.warning("One encoder stands in for the other, and may rank worse. %s", error)
            return False
        return True

    def _main_reads(self, text: str, lexical: LexicalIndex) -> bool:
        if reads(self._encoder, text):
            return True
        if not text.isascii() or self._is_mixed:
            return False
        # The jargon of an English catalog can pass for another language, so judge the rest.
        strange = [word for word in text.split() if not lexical.has_all(term_list(word))]
        return not strange or reads(self._encoder, " ".join(strange))

    def _multilingual_index(self, previous: VectorIndex | None = None) -> VectorIndex:
        if self._multilingual is None:
            # Outside the lock, so that no request waits on a download that it can do without.
            _fetch(self._multilingual_encoder)
        with self._building:
            if self._multilingual is None:
                encoder = self._multilingual_encoder
                self._multilingual = VectorIndex(encoder, self._tools, self._store, previous)
            return self._multilingual


def is_english_catalog(tools: Iterable[Tool]) -> bool:
    """Whether the default English encoder takes these tools."""
    analyses = [
        analyse(IndexedTool(tool, ()), reads=is_english, count_tokens=len) for tool in tools
    ]
    readable = np.array([each.readable for each in analyses], dtype=bool)
    is_jargon = np.array([each.is_jargon for each in analyses], dtype=bool)
    return _all_readable(readable, is_jargon)


def _fetch(encoder: Encoder, patience: float | None = None) -> None:
    # Any other encoder is ready once it is made.
    if isinstance(encoder, OnnxEncoder):
        encoder.fetch(patience=patience)


def _is_at_hand(encoder: Encoder) -> bool:
    return not isinstance(encoder, OnnxEncoder) or encoder.is_at_hand()


def _all_readable(readable: Mask, is_jargon: Mask) -> bool:
    is_few = np.count_nonzero(~readable) <= _JARGON_SHARE * len(readable)
    return bool(is_few and is_jargon[~readable].all())
