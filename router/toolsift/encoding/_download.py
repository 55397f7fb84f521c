"""Find a base model's files, in a folder or in the hub's cache, and fetch them if need be."""

import hashlib
from pathlib import Path
from typing import Any

from toolsift._errors import EncoderError
from toolsift._progress import on_terminal
from toolsift.encoding._base import BaseModel


def locate(base: BaseModel, file: str, folder: Path | None) -> Path:
    """Find a file under `folder`, or else in the hub's cache, or else download it."""
    if folder:
        path = folder / base.name / file
        if not path.is_file():
            command = _fetch_command(base, folder / base.name)
            raise EncoderError(f"{path} is missing. Fetch it with: {command}")
        return path
    return _cached(base, file) or _download(base, file)


def verified(base: BaseModel, file: str, folder: Path | None) -> Path:
    """Locate a file and check it. A damaged one in the hub's cache is fetched again."""
    path = locate(base, file, folder)
    if _is_intact(base, path):
        return path
    if folder is None:
        path = _download(base, file, again=True)
        if _is_intact(base, path):
            return path
    raise EncoderError(
        f"{path} is damaged, or is not from {base.repository} at {base.revision[:7]}. "
        f"Delete {path.resolve()} and fetch it again."
    )


def is_at_hand(base: BaseModel, folder: Path | None) -> bool:
    """Whether the model can be loaded with no download."""
    if folder:
        return all((folder / base.name / file).is_file() for file in base.checksums)
    return all(_cached(base, file) for file in base.checksums)


def _cached(base: BaseModel, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(base.repository, file, revision=base.revision)
    if isinstance(cached, str):
        return Path(cached)
    return None


def _is_intact(base: BaseModel, path: Path) -> bool:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == base.checksums[path.name]


def _download(base: BaseModel, file: str, *, again: bool = False) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options["disable"] = not on_terminal()
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    try:
        path = hf_hub_download(
            base.repository, file, revision=base.revision, force_download=again, tqdm_class=Bar
        )
    except Exception as error:
        command = _fetch_command(base, Path("models", base.name))
        raise EncoderError(
            f"The model {base.repository} is not cached and could not be downloaded "
            f"({type(error).__name__}). Connect once, or on another machine run `{command}`, "
            "copy that models folder here and set TOOLSIFT_MODELS to it."
        ) from error
    return Path(path)


def _fetch_command(base: BaseModel, folder: Path) -> str:
    files = " ".join(base.checksums)
    return f"hf download {base.repository} {files} --revision {base.revision} --local-dir {folder}"
