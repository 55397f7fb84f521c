"""The format of a trained update: each matrix's change from the base model, four bits a value."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from toolsift._errors import EncoderError
from toolsift.encoding._protocol import Vectors

_STEP = 0.335  # In standard deviations: the best even spacing of 16 levels for bell-shaped values.


def save_update(changes: Mapping[str, Vectors], path: Path, *, base: str) -> None:
    """Write the changes to the weights of the model named `base`."""
    tensors = {}
    for name, change in changes.items():
        if change.ndim == 1:
            tensors[name] = change
            continue
        row_deviations = np.sqrt(np.square(change).mean(axis=1, keepdims=True))
        step = np.maximum(_STEP * row_deviations, 1e-12)
        levels = np.clip(np.floor(change / step) + 8, 0, 15).astype(np.uint8)
        # Two values share a byte, the first in its high half.
        tensors[name] = levels[:, 0::2] << 4 | levels[:, 1::2]
        tensors[f"{name}:step"] = step.astype(np.float32)
    save_file(tensors, path, metadata={"base": base})


def base_named_in(path: Path) -> str | None:
    """The base model that an update is for, if it says."""
    try:
        with safe_open(path, "numpy") as file:
            return (file.metadata() or {}).get("base")
    except SafetensorError as error:
        raise _not_an_update(path, error) from error


def load_update(path: Path) -> dict[str, Vectors]:
    """Return what to add to each of the base model's weights."""
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise _not_an_update(path, error) from error
    changes = {}
    for name, stored in tensors.items():
        step = tensors.get(f"{name}:step")
        if step is not None:
            levels = np.stack([stored >> 4, stored & 15], axis=2).reshape(len(stored), -1)
            # The 16 levels stand evenly on both sides of zero.
            changes[name] = (levels.astype(np.float32) - np.float32(7.5)) * step
        elif not name.endswith(":step"):
            changes[name] = stored
    return changes


def _not_an_update(path: Path, error: Exception) -> EncoderError:
    return EncoderError(f"{path} is not an encoder update ({error}). `toolsift tune` writes one.")
