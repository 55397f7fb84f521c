"""The rivals, as their own docs use them. Each sees the last message of a conversation.

Run as a script, it is the baseline's start: python -m eval.speed.rivals INDEX_FILE REQUEST
"""

import asyncio
import sys

import faiss
import numpy as np

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Beyond this the baseline's vectors repeat. A flat search takes the same time whatever they hold.
EMBEDDED = 100
DEPTH = 10


def last_message(request):
    if isinstance(request, str):
        return request
    return request[-1]["content"]


class Baseline:
    """sentence-transformers and an exact FAISS index."""

    def __init__(self, name):
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(name, device="cpu")
        self.index = None

    def encode(self, texts):
        return self.model.encode(texts, normalize_embeddings=True, show_progress_bar=False)

    def hold(self, tools):
        texts = [f"{tool.original_name}: {tool.description}" for tool in tools[:EMBEDDED]]
        vectors = self.encode(texts)
        self.index = faiss.IndexFlatIP(vectors.shape[1])
        self.index.add(np.resize(vectors, (len(tools), self.index.d)))

    def search(self, request):
        return self.search_many([request])

    def search_many(self, requests):
        texts = [last_message(request) for request in requests]
        return self.index.search(self.encode(texts), DEPTH)


def ratel(tools, method):
    """A search with ratel-ai, by "bm25" or "hybrid"."""
    from huggingface_hub import snapshot_download
    from ratel_ai import ExecutableTool, ToolCatalog

    embedding = None
    if method == "hybrid":
        files = ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"]
        embedding = {"local": snapshot_download(ENGLISH, allow_patterns=files)}
    catalog = ToolCatalog(method=method, embedding=embedding)
    given = []
    for position, tool in enumerate(tools):
        fields = (str(position), tool.original_name, tool.description, dict(tool.parameters))
        given.append(ExecutableTool(*fields, execute=print))
    loop = asyncio.new_event_loop()
    loop.run_until_complete(catalog.register(given))

    def search(request):
        if method == "bm25":
            return catalog.search(last_message(request), DEPTH)
        return loop.run_until_complete(catalog.search_async(last_message(request), DEPTH))

    return search


def main():
    index_file, request = sys.argv[1:]
    baseline = Baseline(ENGLISH if request.isascii() else MULTILINGUAL)
    baseline.index = faiss.read_index(index_file)
    print(baseline.search(request))


if __name__ == "__main__":
    main()
