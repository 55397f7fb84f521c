import bm25s
import numpy as np
import pytest

from toolsift.ranking import _nearest
from toolsift.ranking._lexical import Field, LexicalIndex, Postings, occurrences
from toolsift.ranking._terms import term_list


def test_bm25_matches_an_independent_library():
    texts = [
        "send mail",
        "send a long mail to a list",
        "list mail mail",
        "weather",
        "查询天气预报",
        "list the weather",
    ]
    ours = LexicalIndex(Postings.of([occurrences(["", text]) for text in texts]))
    theirs = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    theirs.index([list(map(str, term_list(text))) for text in texts], show_progress=False)
    for query in ("sending mail", "list", "天气"):
        terms = term_list(query)
        scores = ours.scores(np.array(terms), np.arange(len(texts)))[:, :, Field.PURPOSE].sum(
            axis=0
        )
        assert scores * np.log(len(texts) + 1.5) == pytest.approx(
            theirs.get_scores(list(map(str, terms))), abs=1e-5
        )


@pytest.mark.parametrize("exact_up_to", [10_000, 100])
@pytest.mark.parametrize("share", [1, 0.3, 0.002, 0])
def test_nearest_vectors_with_and_without_a_filter(monkeypatch, exact_up_to, share):
    monkeypatch.setattr(_nearest, "EXACT_UP_TO", exact_up_to)
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(3001, 12)) @ rng.normal(size=(12, 380))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    allowed = rng.random(len(vectors)) < share
    expected = [row for row in np.argsort(-vectors @ vectors[0]) if allowed[row]][:10]
    assert set(
        _nearest.Nearest(vectors).search(vectors[:1], 10, None if share == 1 else allowed)[0]
    ) == set(expected)
