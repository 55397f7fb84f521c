"""Find a base model's files, in a folder or in the hub's cache, and check them."""

import hashlib
from contextlib import suppress
from pathlib import Path

from toolsift._cache import cache_folder, read_cached, write_checksummed
from toolsift._errors import EncoderError
from toolsift.encoding._base import BaseModel
from toolsift.encoding._download import download, fetch_command, hub_folder

# Where in a cache folder `toolsift prepare` puts the base models.
MODELS = "models"


def model_folder(base: BaseModel, models: Path | None, patience: float | None = None) -> Path:
    """The folder that has all of a model's files. They are downloaded if need be.

    Args:
        models: The user's own folder of models. With one, nothing is downloaded.
        patience: As for `download`.
    """
    folder = _expected_folder(base, models)
    missing = _missing(base, folder)
    if missing and models:
        command = fetch_command(base, folder)
        raise EncoderError(f"{folder / missing[0]} is missing. Fetch it with: {command}")
    if missing:
        download(base, missing, patience=patience)
    return folder


def is_at_hand(base: BaseModel, models: Path | None) -> bool:
    return not _missing(base, _expected_folder(base, models))


def verified_folder(base: BaseModel, models: Path | None) -> Path:
    """`model_folder`, with its files checked. One damaged in the hub's cache is fetched again."""
    folder = model_folder(base, models)
    for file in base.checksums:
        path = folder / file
        if _is_intact(base, path):
            continue
        if models is None and folder == hub_folder(base):
            download(base, [file], again=True)
            if _is_intact(base, path):
                continue
        raise EncoderError(
            f"{path} is damaged, or is not from {base.repository} at {base.revision[:7]}. "
            f"Delete {path.resolve()} and fetch it again."
        )
    return folder


def _expected_folder(base: BaseModel, models: Path | None) -> Path:
    if models:
        return models / base.name
    prepared = cache_folder() / MODELS / base.name
    if not _missing(base, prepared):
        return prepared
    return hub_folder(base)


def _missing(base: BaseModel, folder: Path) -> list[str]:
    return [file for file in base.checksums if not (folder / file).is_file()]


def _is_intact(base: BaseModel, path: Path) -> bool:
    """Whether a file has its pinned checksum. It is read again only if it has changed since."""
    checksum = base.checksums[path.name]
    status = path.stat()
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode(errors="replace")
    record = cache_folder() / "verified" / checksum
    if read_cached(record) == stamp:
        return True
    with path.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != checksum:
            return False
    # A read-only cache is nothing to warn of: the file is just read again at the next start.
    with suppress(OSError):
        write_checksummed(record, stamp)
    return True
