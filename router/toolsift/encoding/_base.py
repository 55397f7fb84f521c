"""The two base models, pinned by revision and checksum, and where their files are."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolsift._errors import EncoderError
from toolsift._progress import on_terminal
from toolsift.encoding._protocol import Vectors

WEIGHTS = Path(__file__).parent.parent / "weights"


@dataclass(frozen=True)
class BaseModel:
    language: str
    repository: str
    revision: str
    checksums: dict[str, str]

    @property
    def update(self) -> Path:
        return WEIGHTS / f"{self.language}.safetensors"

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    def locate(self, file: str, folder: Path | None) -> Path:
        """Find a file under `folder`, or else in the hub's cache. The network is used only when it is not there."""
        if folder:
            if not (path := folder / self.name / file).is_file():
                raise EncoderError(
                    f"{path} is missing. Fetch it with: {self._fetch_command(folder / self.name)}"
                )
            return path
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, file, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else self._download(file)

    def verified(self, file: str, folder: Path | None) -> Path:
        """Locate a file and check it. A damaged one in the hub's cache is fetched again."""
        if not self._is_intact(path := self.locate(file, folder)) and not (
            folder is None and self._is_intact(path := self._download(file, again=True))
        ):
            raise EncoderError(
                f"{path} is damaged, or is not from {self.repository} at {self.revision[:7]}. "
                f"Delete {path.resolve()} and fetch it again."
            )
        return path

    def _is_intact(self, path: Path) -> bool:
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest() == self.checksums[path.name]

    def _download(self, file: str, *, again: bool = False) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        class Bar(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": not on_terminal()})  # type: ignore[no-untyped-call]

        try:
            return Path(
                hf_hub_download(
                    self.repository,
                    file,
                    revision=self.revision,
                    force_download=again,
                    tqdm_class=Bar,
                )
            )
        except Exception as error:
            raise EncoderError(
                f"The model {self.repository} is not cached and could not be downloaded ({type(error).__name__}). "
                f"Connect once, or on another machine run `{self._fetch_command(Path('models', self.name))}`, "
                "copy that models folder here and set TOOLSIFT_MODELS to it."
            ) from error

    def _fetch_command(self, folder: Path) -> str:
        return f"hf download {self.repository} {' '.join(self.checksums)} --revision {self.revision} --local-dir {folder}"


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
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    },
)


def map_weights(path: Path) -> dict[str, Vectors]:
    """Map a safetensors file without reading it, so that only the word rows in use ever take memory."""
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    return {
        name: content[start:][slice(*entry["data_offsets"])]
        .view(np.float32)
        .reshape(entry["shape"])
        for name, entry in json.loads(content[8:start].tobytes()).items()
        if entry.get("dtype") == "F32"
    }
