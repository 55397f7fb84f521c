"""The baselines: dense retrieval, BM25, and the two fused. Each sees the last user message."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise

import bm25s
import faiss
import Stemmer

from toolsift.catalog import parameter_texts

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEPTH = 100
RRF_CONSTANT = 60
CHINESE = re.compile("[\u4e00-\u9fff]+")


@cache
def model_named(name):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


def dense(tools, requests):
    """sentence-transformers on "name: description". A Chinese catalog gets the other model."""
    texts = [f"{tool.name}: {tool.description}" for tool in tools]
    model = model_named(
        MULTILINGUAL
        if sum(bool(CHINESE.search(text)) for text in texts) > len(texts) / 2
        else ENGLISH
    )
    vectors = model.encode(texts, normalize_embeddings=True)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index.search(model.encode(requests, normalize_embeddings=True), min(DEPTH, len(tools)))[
        1
    ].tolist()


def bm25(tools, requests):
    """bm25s over names (twice), descriptions and parameters.

    Words are stemmed, and Chinese characters count singly and in pairs.
    """
    index = bm25s.BM25()
    index.index(tokens([document(tool) for tool in tools]), show_progress=False)
    found, scores = index.retrieve(tokens(requests), k=min(DEPTH, len(tools)), show_progress=False)
    return [row[own > 0].tolist() for row, own in zip(found, scores, strict=True)]


def rrf(*rankings):
    """Reciprocal rank fusion of several systems' rankings for the same requests."""
    fused = []
    for lists in zip(*rankings, strict=True):
        scores = Counter()
        for ranking in lists:
            scores.update({tool: 1 / (RRF_CONSTANT + rank) for rank, tool in enumerate(ranking, 1)})
        fused.append([tool for tool, _ in scores.most_common()])
    return fused


def document(tool):
    parameters = (
        f"{name} {text} {' '.join(values)}"
        for name, text, values in parameter_texts(tool.parameters)
    )
    return " ".join([tool.name, tool.name, tool.description, *parameters])


def tokens(texts):
    def pairs(run):
        return f" {' '.join(run[0])} {' '.join(map(''.join, pairwise(run[0])))} "

    spaced = [CHINESE.sub(pairs, re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text)) for text in texts]
    options = {
        "stopwords": "en_plus",
        "token_pattern": r"\w+",
        "stemmer": Stemmer.Stemmer("english"),
    }
    return bm25s.tokenize(spaced, return_ids=False, show_progress=False, **options)
