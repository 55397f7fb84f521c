"""Any sentence-transformers model as an encoder."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from toolsift._errors import EncoderError, needs_extra
from toolsift._locks import Lock
from toolsift.encoding._language import is_english
from toolsift.encoding._protocol import Vectors

# English vocabularies hold at most a few hundred Chinese characters, and others thousands.
_MANY_CHINESE_CHARACTERS = 2_000
_LARGE_VOCABULARY = 100_000
_VALUES_SAMPLED = 4096


class SentenceTransformerEncoder:
    """A sentence-transformers model. It needs the `models` extra.

    Args:
        model: A name on the model hub, a folder, or a loaded SentenceTransformer.
        multilingual: Whether it reads more than English. By default, its vocabulary decides.
        options: Passed to SentenceTransformer, such as `device`.
    """

    def __init__(self, model: Any, *, multilingual: bool | None = None, **options: Any) -> None:
        is_loaded = hasattr(model, "encode") and not isinstance(model, str)
        self._model = model if is_loaded else _load(str(model), options)
        self._lock = Lock()  # Its tokenizer is reconfigured on every call.
        if multilingual is None:
            multilingual = _knows_other_scripts(self._model)
        self._multilingual = multilingual
        self.name = f"sentence-transformers-{_fingerprint(self._model)}"

    def reads(self, text: str) -> bool:
        return self._multilingual or is_english(text)

    def encode(self, texts: Sequence[str], /) -> Vectors:
        with self._lock:
            vectors = self._model.encode(list(texts), show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)


def _load(name: str, options: dict[str, Any]) -> Any:
    with needs_extra("models"):
        from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, **options)
    except Exception as error:
        raise EncoderError(
            f"Cannot load the model {name!r}. Check the name or folder. {error}"
        ) from error


def _knows_other_scripts(model: Any) -> bool:
    vocabulary = model.tokenizer.get_vocab()
    # A byte-level vocabulary shows no characters, only its size.
    if len(vocabulary) > _LARGE_VOCABULARY:
        return True
    characters = set("".join(vocabulary))
    chinese_count = sum("\u4e00" <= character <= "\u9fff" for character in characters)
    return chinese_count > _MANY_CHINESE_CHARACTERS


def _fingerprint(model: Any) -> str:
    """A digest of a sample of each weight, so that a model retrained in place gets new vectors."""
    settings = f"{model!r}{model.prompts}{model.default_prompt_name}{model.truncate_dim}"
    digest = hashlib.sha256(settings.encode())
    for weight in model.state_dict().values():
        flat = weight.flatten()
        sample = flat[:: max(1, len(flat) // _VALUES_SAMPLED)]
        digest.update(sample.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
