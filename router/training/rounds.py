"""Measure what more data gives: train the English encoder for one epoch on parts of the corpus, and rank by cosine.

python router/training/rounds.py
"""

import random
import tempfile
from itertools import accumulate
from pathlib import Path

import numpy as np
from corpus import read_corpus
from splits import RANKER, VALIDATION
from train_encoder import train_encoder

from toolsift import Catalog, OnnxEncoder
from toolsift.encoding import embed_passages
from toolsift.ranking._tool_text import tool_text

SIZES = (3_000, 10_000, 25_000)


def report(title, encoder, catalogs):
    ranks = []
    for catalog in catalogs:
        tools = Catalog(catalog.tools)
        cases = [case for case in catalog.cases if case.kind == "single" and case.request.isascii()]
        requests, documents = (
            embed_passages(encoder, [(text, []) for text in texts])
            for texts in ([case.request for case in cases], map(tool_text, tools))
        )
        for case, cosines in zip(cases, requests @ documents.T, strict=True):
            ranks.append((cosines > cosines[tools.names.index(case.expected[0])]).sum())
    print(
        f"| {title} |",
        " | ".join(f"{100 * np.mean(np.less(ranks, k)):.1f}" for k in (1, 5, 10)),
        "|",
        flush=True,
    )


def main():
    corpus = read_corpus()
    held_out = [catalog for catalog in corpus if catalog.name in VALIDATION and catalog.english]
    pool = [catalog for catalog in corpus if catalog.name not in VALIDATION + RANKER]
    random.Random(0).shuffle(pool)
    totals = list(accumulate(len(catalog.cases) for catalog in pool))
    report("Stock", OnnxEncoder(update=False), held_out)
    for size in SIZES:
        last = np.abs(np.subtract(totals, size)).argmin()
        with tempfile.TemporaryDirectory() as folder:
            train_encoder(
                "english", pool[: last + 1], update := Path(folder, "update.safetensors"), epochs=1
            )
            report(
                f"{totals[last]:,} requests, {last + 1} catalogs",
                OnnxEncoder(update=update),
                held_out,
            )
    report(
        f"Shipped: {totals[-1]:,} requests, {len(pool)} catalogs and the public suites",
        OnnxEncoder(),
        held_out,
    )


if __name__ == "__main__":
    main()
