"""A folder of tuned encoders."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from toolsift._errors import EncoderError
from toolsift._files import write_whole
from toolsift.encoding import OnnxEncoder

Language = Literal["english", "multilingual"]

# The Router's argument for each encoder.
ARGUMENTS: dict[Language, str] = {"english": "encoder", "multilingual": "multilingual_encoder"}
_MANIFEST = "toolsift-tuned.json"


class _Manifest(BaseModel):
    version: Literal[1]
    checksums: dict[Language, str]
    trained: list[str]


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """What `tune` saved.

    Attributes:
        encoders: Keyword arguments for the Router: `Router(catalog, **tuned.encoders)`.
        trained: Fingerprints of the requests that it has seen, for `evaluate(..., trained=)`.
    """

    encoders: dict[str, OnnxEncoder]
    trained: frozenset[str]

    @staticmethod
    def is_at(folder: str | os.PathLike[str]) -> bool:
        return os.path.lexists(Path(folder, _MANIFEST))

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Tuned":
        try:
            manifest = _Manifest.model_validate_json(_read(Path(folder, _MANIFEST)))
        except ValidationError as error:
            raise _damaged(folder) from error
        encoders = {}
        for language, checksum in manifest.checksums.items():
            file = _file(Path(folder), language, checksum)
            if _checksum(_read(file)) != checksum:
                raise _damaged(folder)
            encoders[ARGUMENTS[language]] = OnnxEncoder(language, update=file)
        return cls(encoders=encoders, trained=frozenset(manifest.trained))


def save_tuned(folder: Path, updates: Mapping[Language, bytes], trained: Collection[str]) -> None:
    """Replace the folder's encoders, all at once.

    Weights are named by their checksum and the manifest is written last, so a crash leaves the old
    result whole.
    """
    checksums = {language: _checksum(update) for language, update in updates.items()}
    manifest = {"version": 1, "checksums": checksums, "trained": sorted(trained)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        outdated = set(folder.glob("tuned-*-????????????.safetensors"))
        for language, update in updates.items():
            file = _file(folder, language, checksums[language])
            write_whole(file, update)
            outdated.discard(file)
        write_whole(folder / _MANIFEST, json.dumps(manifest).encode())
        for file in outdated:
            file.unlink()
    except OSError as error:
        raise EncoderError(
            f"Cannot save to {folder}: {error.strerror}. Choose another folder."
        ) from error


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EncoderError(
            f"Cannot read {path}: {error.strerror}. Run toolsift tune again."
        ) from error


def _damaged(folder: str | os.PathLike[str]) -> EncoderError:
    return EncoderError(f"{folder} is damaged, or from a newer toolsift. Run toolsift tune again.")


def _file(folder: Path, language: Language, checksum: str) -> Path:
    return folder / f"tuned-{language}-{checksum[:12]}.safetensors"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
