import shutil
from dataclasses import replace

import numpy as np
import pytest
from tests.topics import TOPICS, definitions

from toolsift import Catalog, EncoderError, OnnxEncoder, Router
from toolsift.eval import Case, Suite, evaluate
from toolsift.tuning import Tuned, _tune, tune

CATALOG = Catalog(definitions()[:12])
WORDINGS = (
    "what about the {}",
    "show me my {}",
    "I need the {} today",
    "any news on that {}",
    "the {}, please",
)
EXAMPLES = [
    {"query": wording.format(topic), "expected": [f"get_{topic}"]}
    for topic in TOPICS[:12]
    for wording in WORDINGS
]


def with_change(monkeypatch, mrr, recall):
    """Sets the verdict, which real training on so few examples would leave to chance."""
    compare = _tune.compare

    def rigged(before, after):
        found = compare(before, after)
        moved = {"mrr": mrr, "recall@5": recall}
        return replace(
            found,
            changes={
                name: replace(found.changes[name], before=0.5, after=0.5 + moved[name])
                for name in moved
            },
        )

    monkeypatch.setattr(_tune, "compare", rigged)


def test_a_better_encoder_is_trained_saved_and_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_CACHE", str(tmp_path / "cache"))
    with_change(monkeypatch, 0.1, 0)
    (attempt,) = tune(CATALOG, EXAMPLES, folder := tmp_path / "tuned", epochs=1)
    assert (attempt.language, attempt.trained, attempt.held_out, attempt.kept) == (
        "english",
        48,
        12,
        True,
    )
    tuned = Tuned.load(folder)
    before, after = (
        each.encode(["show me my invoice"])[0]
        for each in (OnnxEncoder(), tuned.encoders["encoder"])
    )
    assert 0.8 < before @ after / np.linalg.norm(before) / np.linalg.norm(after) < 0.99999

    cases = tuple(
        Case(id="", request=text, needs=(("get_flight",),))
        for text in ("Show me my flight!", "my plane")
    )
    suite = Suite(name="", catalog=CATALOG, cases=cases)
    run = evaluate(Router(CATALOG, **tuned.encoders), suite, trained=tuned.trained)
    assert [outcome.seen for outcome in run.outcomes] == [True, False]

    weights = next(folder.glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(EncoderError, match="is damaged"):
        Tuned.load(folder)


@pytest.mark.parametrize(("mrr", "recall"), [(0, 0), (-0.1, 0.1), (0.1, -0.1)])
def test_no_gain_saves_nothing(tmp_path, monkeypatch, mrr, recall):
    trained = []

    def train(language, catalog, cases, file, epochs, seed):
        trained.extend(cases)
        shutil.copy(OnnxEncoder().update, file)

    monkeypatch.setattr(_tune, "_train", train)
    with_change(monkeypatch, mrr, recall)
    repeats = [example | {"query": example["query"].upper()} for example in EXAMPLES]
    assert [attempt.kept for attempt in tune(CATALOG, EXAMPLES + repeats, tmp_path / "tuned")] == [
        False
    ]
    assert not (tmp_path / "tuned").exists()
    assert [sum(case.needs == ((name,),) for case in trained) for name in CATALOG.names] == [4] * 12


def test_a_mixed_catalog_tunes_the_encoder_that_ranks_it(tmp_path, monkeypatch):
    def train(language, catalog, cases, file, epochs, seed):
        shutil.copy(OnnxEncoder(language).update, file)

    monkeypatch.setattr(_tune, "_train", train)
    chinese = {"name": "查询快递", "description": "根据单号查询快递的物流进度。"}
    (attempt,) = tune(Catalog([*CATALOG, chinese]), EXAMPLES, tmp_path / "tuned")
    assert attempt.language == "multilingual"
