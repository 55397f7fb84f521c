"""Fit the model that tells a sentence which asks for something from background."""

import json
import math
import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
from augment import background_sentences
from corpus import Labelled
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sparse import sparse_rows
from splits import Splits

from toolsift.encoding import WEIGHTS
from toolsift.ranking._need_model import need_features
from toolsift.ranking._sentences import sentences_of

FEWEST_SIGHTINGS = 3
SMALLEST_WEIGHT = 0.08
# Replies and results ask for nothing either, but are less like what surrounds a request.
REPLY_WEIGHT = 0.25


def train_needs(splits: Splits) -> None:
    needs, background, replies = _sentences(splits.encoder)
    sentences = needs + background + replies
    sightings = Counter(name for each in sentences for name in {*_features(each)})
    names = sorted(name for name, count in sightings.items() if count >= FEWEST_SIGHTINGS)
    column = {name: index for index, name in enumerate(names)}

    def matrix(texts: Sequence[str]):
        rows = [_features(text).items() for text in texts]
        cells = [[(column[name], value) for name, value in row if name in column] for row in rows]
        return sparse_rows(cells, len(names))

    is_need = np.arange(len(sentences)) < len(needs)
    # The two classes weigh the same in all.
    each_other = len(needs) / (len(background) + REPLY_WEIGHT * len(replies))
    counts = [len(needs), len(background), len(replies)]
    weights = np.repeat([1, each_other, REPLY_WEIGHT * each_other], counts)
    model = LogisticRegression(C=1.0, fit_intercept=False, solver="liblinear")
    model.fit(matrix(sentences), is_need, weights)

    kept = {}
    for name, weight in zip(names, model.coef_[0].tolist(), strict=True):
        if abs(weight) >= SMALLEST_WEIGHT:
            kept[name] = round(weight, 2)
    text = json.dumps(kept, ensure_ascii=False, separators=(",", ":"))
    (WEIGHTS / "needs.json").write_text(text, encoding="utf-8")

    needs, background, _ = _sentences(splits.validation)
    scores = model.decision_function(matrix(needs + background))
    auroc = roc_auc_score(np.arange(len(scores)) < len(needs), scores)
    print(f"{len(kept):,} features. AUROC on the validation catalogs: {auroc:.3f}")


def _features(sentence: str) -> Counter:
    words, shape = need_features(sentence)
    features = Counter(shape)
    for word in words:
        features[word] += 1 / math.sqrt(len(words) + 1)
    return features


def _sentences(catalogs: Sequence[Labelled]) -> tuple[list[str], list[str], list[str]]:
    """Those of requests, those of frames, and those of replies and results."""
    rng = random.Random(0)
    requests = []
    others = []
    for catalog in catalogs:
        for case in catalog.cases:
            if isinstance(case.request, str) and case.expected:
                requests.append(case.request)
        for task in catalog.tasks:
            requests.append(task.opening)
            for message in task.messages:
                others += [result.text for result in message.results]
                if message.role in ("assistant", "system"):
                    others.append(message.text)
    needs = []
    for request in requests:
        own = sentences_of(request)
        # A long request is mostly circumstances, so only one of its sentences is taken.
        needs += own if len(own) < 3 else [rng.choice(own[1:])]
    # The corpus often writes in lower case and with no full stop, where background seldom does.
    needs = [_tidied(each) if rng.random() < 0.4 else each for each in needs]
    background = background_sentences(frame for each in catalogs for frame in each.frames)
    return needs, background, [each for text in others for each in sentences_of(text)]


def _tidied(sentence: str) -> str:
    if not sentence[-1].isalnum():
        return sentence
    return sentence + ("." if sentence.isascii() else "。")
