"""The base models, pinned by revision and checksum, and how their weights are laid out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolsift.encoding._protocol import Vectors

WEIGHTS = Path(__file__).parent.parent / "weights"
WEIGHTS_FILE = "model.safetensors"

Language = Literal["english", "multilingual"]


@dataclass(frozen=True)
class BaseModel:
    """A BERT-like model on the hub.

    Attributes:
        checksums: The SHA-256 of each file that is needed.
        tokenizer: Which of those files is the tokenizer.
        pooling: Whether a text's vector is the mean of its tokens, or its first (CLS) token.
        first_position: The position id of the first token. XLM-RoBERTa starts after its pad id.
        scale: What training multiplies cosines by. A model whose cosines are bunched needs more.
    """

    language: Language
    repository: str
    revision: str
    checksums: dict[str, str]
    tokenizer: str = "tokenizer.json"
    pooling: Literal["mean", "cls"] = "mean"
    first_position: int = 0
    scale: float = 20.0

    @property
    def update(self) -> Path:
        return WEIGHTS / f"{self.language}.safetensors"

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]


ENGLISH = BaseModel(
    "english",
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
)
MULTILINGUAL = BaseModel(
    "multilingual",
    "ibm-granite/granite-embedding-107m-multilingual",
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    {
        "model.safetensors": "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
        "sentencepiece.bpe.model": (
            "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"
        ),
    },
    tokenizer="sentencepiece.bpe.model",
    pooling="cls",
    first_position=2,
    scale=40.0,
)
# Users' folders from `tune` hold updates to this one, which do not name their base model.
MULTILINGUAL_MINILM = BaseModel(
    "multilingual",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    },
)

# NumPy has no bfloat16, so such values are held as their bits until `as_float32` needs them.
_STORED_TYPES = {"F32": np.float32, "BF16": np.uint16}


def map_weights(path: Path) -> dict[str, NDArray[Any]]:
    """Map a safetensors file without reading it, so that only the word rows in use take memory."""
    content = np.asarray(np.memmap(path, mode="r"))
    # The file is the header's length in eight bytes, the header in JSON, and then the tensors.
    header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:header_end].tobytes())
    weights = {}
    for name, entry in header.items():
        if entry.get("dtype") in _STORED_TYPES:
            start, end = entry["data_offsets"]
            stored = content[header_end + start : header_end + end]
            weights[name] = stored.view(_STORED_TYPES[entry["dtype"]]).reshape(entry["shape"])
    return weights


def as_float32(stored: NDArray[Any]) -> Vectors:
    if stored.dtype == np.uint16:
        # A bfloat16 is the upper half of a float32.
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored
