"""Any sentence-transformers model as an encoder."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from toolsift._errors import EncoderError, needs_extra
from toolsift.encoding._language import is_english
from toolsift.encoding._protocol import Vectors


class SentenceTransformerEncoder:
    """A sentence-transformers model. It needs the `models` extra.

    Args:
        model: A name on the model hub, a folder, or a loaded SentenceTransformer.
        multilingual: Whether it reads more than English. By default, its vocabulary decides.
        options: Passed to SentenceTransformer, such as `device`.
    """

    def __init__(self, model: Any, *, multilingual: bool | None = None, **options: Any) -> None:
        with needs_extra("models"):
            from sentence_transformers import SentenceTransformer

        try:
            loaded = hasattr(model, "encode") and not isinstance(model, str)
            self._model = model if loaded else SentenceTransformer(str(model), **options)
        except Exception as error:
            raise EncoderError(
                f"Cannot load the model {str(model)!r}. Check the name or folder. {error}"
            ) from error
        self._lock = threading.Lock()  # Its tokenizer is reconfigured on every call.
        self._multilingual = (
            _knows_other_scripts(self._model) if multilingual is None else multilingual
        )
        self.name = f"sentence-transformers-{_fingerprint(self._model)}"

    def reads(self, text: str) -> bool:
        return self._multilingual or is_english(text)

    def encode(self, texts: Sequence[str], /) -> Vectors:
        with self._lock:
            return np.asarray(
                self._model.encode(list(texts), show_progress_bar=False), dtype=np.float32
            )


def _knows_other_scripts(model: Any) -> bool:
    # English vocabularies hold at most a few hundred Chinese characters; multilingual ones hold thousands.
    characters = {character for token in model.tokenizer.get_vocab() for character in token}
    return sum("\u4e00" <= character <= "\u9fff" for character in characters) > 2000 or (
        len(model.tokenizer.get_vocab())
        > 100_000  # A byte-level vocabulary shows no characters, only its size.
    )


def _fingerprint(model: Any) -> str:
    """A digest of a sample of every weight, so that a model retrained in place is not served stale vectors."""
    digest = hashlib.sha256(
        f"{model!r}{model.prompts}{model.default_prompt_name}{model.truncate_dim}".encode()
    )
    for weight in model.state_dict().values():
        flat = weight.flatten()
        digest.update(flat[:: max(1, len(flat) // 4096)].float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
