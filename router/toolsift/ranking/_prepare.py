"""Build a cache folder ahead of time, from which routers start with no network and no writes."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from toolsift._errors import EncoderError
from toolsift.encoding import DiskStore, Encoder, OnnxEncoder, save_vectors
from toolsift.ranking._learned import Learned
from toolsift.ranking._router import Router
from toolsift.ranking._snapshot import Snapshot


def prepare_cache(
    routers: Iterable[Router], folder: str | os.PathLike[str], *, multilingual: bool = True
) -> list[Encoder]:
    """Add the routers' vectors, base models and compiled models to a folder for $TOOLSIFT_CACHE.

    Args:
        multilingual: Also prepare an English catalog for requests in other languages.

    Returns:
        The encoders that the routers use. Only an OnnxEncoder's model is in the folder.
    """
    folder = Path(folder)
    store = DiskStore(folder)
    encoders: dict[str, Encoder] = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for router in routers:
            for index in router._snapshot.vectors.complete(multilingual=multilingual):
                save_vectors(index.encoder, index.vectors_by_text(), store)
                encoders[index.encoder.name] = index.encoder
            # Indexing a large catalog from the folder leaves its analysis there too.
            setup = replace(router._snapshot.setup, store=store)
            Snapshot(router.catalog, Learned(), setup).vectors.complete(multilingual=multilingual)
        for encoder in encoders.values():
            if isinstance(encoder, OnnxEncoder):
                encoder.save_to_cache(folder)
    except OSError as error:
        raise EncoderError(f"Cannot write to {folder}: {error}. Choose another folder.") from error
    return list(encoders.values())
