"""The rivals, as their own docs use them. Each is built from (name, description, parameters) and returns a search.

Run as a script, it is the baseline's cold start: python -m eval.speed.rivals INDEX_FILE REQUEST
"""

import asyncio
import sys

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDED = 1000  # Beyond this the baseline's vectors repeat. A flat search takes the same time whatever they hold.


def last_message(request):
    return request if isinstance(request, str) else request[-1]["content"]


class Baseline:
    """sentence-transformers and an exact FAISS index."""

    def __init__(self, name):
        from sentence_transformers import SentenceTransformer

        self.model, self.index, self._vectors = SentenceTransformer(name, device="cpu"), None, {}

    def encode(self, texts):
        return self.model.encode(texts, normalize_embeddings=True, show_progress_bar=False)

    def hold(self, tools):
        import faiss
        import numpy as np

        texts = tuple(f"{tool.original_name}: {tool.description}" for tool in tools[:EMBEDDED])
        if texts not in self._vectors:
            self._vectors[texts] = self.encode(list(texts))
        self.index = faiss.IndexFlatIP(self._vectors[texts].shape[1])
        self.index.add(np.resize(self._vectors[texts], (len(tools), self.index.d)))

    def __call__(self, request):
        return self.search_many([request])

    def search_many(self, requests):
        return self.index.search(self.encode([last_message(request) for request in requests]), 10)


def ratel(tools, method):
    from huggingface_hub import snapshot_download
    from ratel_ai import ExecutableTool, ToolCatalog

    files = ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"]
    model = (
        {"local": snapshot_download(ENGLISH, allow_patterns=files)} if method == "hybrid" else None
    )
    catalog, loop = ToolCatalog(method=method, embedding=model), asyncio.new_event_loop()
    given = [
        ExecutableTool(
            str(at), tool.original_name, tool.description, dict(tool.parameters), execute=print
        )
        for at, tool in enumerate(tools)
    ]
    loop.run_until_complete(catalog.register(given))
    if method == "bm25":
        return lambda request: catalog.search(last_message(request), 10)
    return lambda request: loop.run_until_complete(catalog.search_async(last_message(request), 10))


if __name__ == "__main__":
    import faiss

    baseline = Baseline(ENGLISH if sys.argv[2].isascii() else MULTILINGUAL)
    baseline.index = faiss.read_index(sys.argv[1])
    print(baseline(sys.argv[2]))
