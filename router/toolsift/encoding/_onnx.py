"""The default encoders: int8 in ONNX Runtime, with no PyTorch."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from toolsift._cache import write_checksummed
from toolsift._errors import EncoderError
from toolsift._locks import Lock, no_fork
from toolsift.encoding._base import (
    ENGLISH,
    MULTILINGUAL,
    MULTILINGUAL_MINILM,
    BaseModel,
    Language,
)
from toolsift.encoding._language import is_english
from toolsift.encoding._model_files import MODELS, is_at_hand, model_folder, verified_folder
from toolsift.encoding._protocol import Span, Vectors
from toolsift.encoding._runtime import GRAPHS, LoadedModel, compiled_graph
from toolsift.encoding._update import base_named_in

_GRAPH_VERSION = 1
_POOL_FROM = 16  # Fewer texts than this are not worth starting threads for.


class OnnxEncoder:
    """One of toolsift's two tuned encoders. It loads on first use.

    Args:
        folder: Holds each base model in a subfolder of its name, so that nothing is downloaded.
            The default is $TOOLSIFT_MODELS, or else the model hub.
        update: A trained update to the base weights. True is the one that toolsift ships, and
            False is the stock model.
        threads: How many texts are indexed at once. One request always takes one thread.
    """

    def __init__(
        self,
        language: Language = "english",
        *,
        folder: str | os.PathLike[str] | None = None,
        update: bool | str | os.PathLike[str] = True,
        threads: int | None = None,
    ) -> None:
        self._recipe = partial(OnnxEncoder, language, folder=folder, update=update, threads=threads)
        self.base = _base_for(language)
        self.update: Path | None = None
        if update is True:
            self.update = self.base.update
        elif update is not False:
            self.update = Path(update)
        fingerprint = _fingerprint(self.update)
        if self.update:
            self.base = _base_of_update(self.update, self.base)
        self.name = f"onnx{_GRAPH_VERSION}-{language}-{self.base.revision[:7]}-{fingerprint}"
        folder = folder or os.environ.get("TOOLSIFT_MODELS")
        self._models = Path(folder) if folder else None
        self._threads = threads or min(8, os.cpu_count() or 1)
        self._loading = Lock()
        self._loaded: LoadedModel | None = None

    def __reduce__(self) -> tuple[Callable[..., "OnnxEncoder"], tuple[str, ...]]:
        """A copy loads the model for itself, except that a default encoder stays shared."""
        if self is default_encoder(self.base.language):
            return default_encoder, (self.base.language,)
        return self._recipe, ()

    def reads(self, text: str) -> bool:
        return self.base.language == "multilingual" or is_english(text)

    def is_at_hand(self) -> bool:
        """Whether it can answer with no download."""
        return self._loaded is not None or is_at_hand(self.base, self._models)

    def fetch(self, *, patience: float | None = None) -> None:
        """Download the base model if it is missing.

        Args:
            patience: The seconds to wait on a download that makes no progress. The download goes
                on after that, but this raises EncoderError.
        """
        if self._loaded is None:
            model_folder(self.base, self._models, patience)

    def encode(self, texts: Sequence[str], /) -> Vectors:
        model = self._model()
        if len(texts) < _POOL_FROM or self._threads == 1:
            return np.array([model.encode(text) for text in texts])
        with ThreadPoolExecutor(self._threads) as pool:
            return np.array(list(pool.map(model.encode, texts)))

    def encode_spans(self, text: str, spans: Sequence[Span], /) -> Vectors:
        """Return the vector of the whole text, then that of each span, from one pass."""
        return self._model().encode_spans(text, spans)

    def save_to_cache(self, cache: Path) -> None:
        """Put all that it needs to start into a cache folder, or raise OSError."""
        source = verified_folder(self.base, self._models)
        target = cache / MODELS / self.base.name
        target.mkdir(parents=True, exist_ok=True)
        for file in self.base.checksums:
            # A running process may have the old file mapped, so it is replaced, not overwritten.
            draft = target / f".{file}.tmp"
            shutil.copyfile(source / file, draft)
            draft.replace(target / file)
        write_checksummed(cache / GRAPHS / self.name, self._graph(source))

    def _model(self) -> LoadedModel:
        with self._loading:
            if self._loaded is None:
                folder = verified_folder(self.base, self._models)
                with no_fork():
                    self._loaded = LoadedModel(self.base, folder, self._graph(folder))
            return self._loaded

    def _graph(self, folder: Path) -> bytes:
        return compiled_graph(self.name, self.base, folder, self.update)


def _base_for(language: Language) -> BaseModel:
    for base in (ENGLISH, MULTILINGUAL):
        if base.language == language:
            return base
    raise EncoderError(f"The language is 'english' or 'multilingual', not {language!r}.")


def _base_of_update(update: Path, expected: BaseModel) -> BaseModel:
    named = base_named_in(update)
    if named is None and expected is MULTILINGUAL:
        return MULTILINGUAL_MINILM
    # Both default models have layers of the same shapes, so the wrong update would load.
    if named not in (None, expected.name):
        raise EncoderError(
            f"{update} is an update to {named}, not to {expected.name}. Check the language."
        )
    return expected


def _fingerprint(update: Path | None) -> str:
    if update is None:
        return "stock"
    try:
        with update.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()[:12]
    except OSError as error:
        raise EncoderError(f"Cannot read the encoder update {update}: {error.strerror}.") from error


def default_encoder(language: Language) -> OnnxEncoder:
    """The instance that every Router in the process shares."""
    return _shared(language, os.environ.get("TOOLSIFT_MODELS"))


@cache
def _shared(language: Language, folder: str | None) -> OnnxEncoder:
    return OnnxEncoder(language, folder=folder)
