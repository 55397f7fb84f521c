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
            manifest = _Manifest.model_validate_json(Path(folder, _MANIFEST).read_bytes())
            files = {
                language: _file(Path(folder), language, own)
                for language, own in manifest.checksums.items()
            }
            sound = all(
                _checksum(files[language].read_bytes()) == own
                for language, own in manifest.checksums.items()
            )
        except OSError as error:
            raise EncoderError(
                f"Cannot read {error.filename}: {error.strerror}. Run toolsift tune again."
            ) from error
        except ValidationError:
            sound = False
        if not sound:
            raise EncoderError(
                f"{folder} is damaged, or from a newer toolsift. Run toolsift tune again."
            )
        encoders = {
            ARGUMENTS[language]: OnnxEncoder(language, update=file)
            for language, file in files.items()
        }
        return cls(encoders=encoders, trained=frozenset(manifest.trained))


def save_tuned(folder: Path, updates: Mapping[Language, bytes], trained: Collection[str]) -> None:
    """The manifest is replaced last, and names weights by their checksum, so a crash leaves the old result whole."""
    checksums = {language: _checksum(update) for language, update in updates.items()}
    files = {
        _file(folder, language, checksums[language]): update for language, update in updates.items()
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, update in files.items():
            write_whole(file, update)
        manifest = {"version": 1, "checksums": checksums, "trained": sorted(trained)}
        write_whole(folder / _MANIFEST, json.dumps(manifest).encode())
        for old in set(folder.glob("tuned-*-????????????.safetensors")) - files.keys():
            old.unlink()
    except OSError as error:
        raise EncoderError(
            f"Cannot save to {folder}: {error.strerror}. Choose another folder."
        ) from error


def _file(folder: Path, language: Language, checksum: str) -> Path:
    return folder / f"tuned-{language}-{checksum[:12]}.safetensors"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
