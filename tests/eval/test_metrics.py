import random

import numpy as np
import pytest
import pytrec_eval
from scipy import stats
from sklearn.metrics import roc_auc_score

from toolsift.eval._metrics import scores_of
from toolsift.eval._outcome import Outcome
from toolsift.eval._statistics import auroc, paired_p, share

TREC = {
    **{f"recall@{k}": f"recall_{k}" for k in (1, 5, 10)},
    "top1": "P_1",
    "mrr": "recip_rank",
    "ndcg": "ndcg_cut_10",
}
TREC_SELECTION = {"recall": "set_recall", "top1": "P_1", "mrr": "recip_rank", "ndcg": "ndcg_cut_10"}


def outcome(needs, ranked, selected=(), **fields):
    return Outcome(
        id="",
        key="",
        request="",
        needs=needs,
        ranked=tuple(ranked),
        selected=tuple(selected),
        **fields,
    )


def trec_eval(wanted, ranked):
    measures = {"recall.1,5,10", "P.1", "recip_rank", "ndcg_cut.10", "set_recall"}
    evaluator = pytrec_eval.RelevanceEvaluator({"q": dict.fromkeys(wanted, 1)}, measures)
    return evaluator.evaluate({"q": {name: 100.0 - rank for rank, name in enumerate(ranked)}})["q"]


def test_metrics_match_trec_eval():
    rng, tools = random.Random(0), list("abcdefghijklmnopqrst")
    for _ in range(300):
        wanted, ranked = rng.sample(tools, rng.choice([1, 1, 2, 3, 12])), rng.sample(tools, 10)
        selected = ranked[: rng.randint(5, 10)]
        scores = scores_of(outcome(tuple((name,) for name in wanted), ranked, selected))
        fixed, cut = trec_eval(wanted, ranked), trec_eval(wanted, selected)
        theirs = {ours: fixed[name] for ours, name in TREC.items()}
        theirs |= {f"selection.{ours}": cut[name] for ours, name in TREC_SELECTION.items()}
        theirs |= {
            "complete@5": fixed["recall_5"] == 1,
            "selection.complete": cut["set_recall"] == 1,
        }
        assert {name: float(scores[name]) for name in theirs} == pytest.approx(
            {n: float(v) for n, v in theirs.items()}
        )


def test_alternatives_count_once():
    scores = scores_of(outcome((("a", "b"), ("c",)), "baxyz", "bax", forbidden=("x",)))
    assert (scores["recall@1"], scores["recall@10"], scores["selection.forbidden"]) == (
        0.5,
        0.5,
        True,
    )
    assert scores_of(outcome((("a", "b"),), "ba"))["ndcg"] == 1


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (1, 1), (7, 10), (290, 310)])
def test_the_interval_is_wilsons(hits, count):
    found, wilson = (
        share([1] * hits + [0] * (count - hits)),
        stats.binomtest(hits, count).proportion_ci(method="wilson"),
    )
    assert (found.low, found.high) == pytest.approx((wilson.low, wilson.high), abs=1e-6)


def test_intervals_of_fractions_cover_the_truth():
    samples = np.random.default_rng(0).choice(
        [0, 1 / 3, 0.5, 1], (1000, 40), p=[0.1, 0.1, 0.2, 0.6]
    )
    assert (
        0.93
        < np.mean(
            [(found := share(sample)).low <= 0.1 / 3 + 0.7 <= found.high for sample in samples]
        )
        < 0.98
    )


def test_auroc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    served, unserved = rng.normal(1, 1, 200).round(1), rng.normal(0, 1, 30).round(1)
    found = auroc(served, unserved)
    assert found.value == pytest.approx(roc_auc_score([1] * 200 + [0] * 30, [*served, *unserved]))
    assert found.value - 0.15 < found.low < found.value < found.high < found.value + 0.15


@pytest.mark.parametrize(("better", "worse"), [(9, 1), (3, 3), (0, 6), (700, 640)])
def test_the_paired_test_is_mcnemars_for_hits_and_misses(better, worse):
    exact = stats.binomtest(better, better + worse).pvalue
    assert paired_p([1] * better + [-1] * worse + [0] * 20) == pytest.approx(exact)


@pytest.mark.parametrize("count", [12, 400])
def test_the_paired_test_matches_scipy_for_fractions(count):
    differences = np.random.default_rng(1).choice([-1, -0.5, 0.25, 0.5, 1], count)
    theirs = stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", random_state=0
    ).pvalue
    assert paired_p(differences) == pytest.approx(theirs, abs=0.02)
    assert paired_p([0, 0]) == 1
