"""Fit the classifier that tells English from other languages in the Latin alphabet."""

import math
import random
import string

import numpy as np
from corpus import Labelled
from safetensors.numpy import save_file
from scipy.sparse import coo_array
from sklearn.linear_model import LogisticRegression
from splits import Splits

from toolsift import Catalog
from toolsift.encoding._base import WEIGHTS
from toolsift.encoding._language import BUCKETS, buckets_of, has_other_script, words_in
from toolsift.ranking._tool_text import tool_text


def train_language(splits: Splits) -> None:
    rng = random.Random(0)
    texts = _texts(splits.encoder + splits.ranker)
    labelled, names = list(texts), _foreign_names(splits.encoder)
    for words, foreign in texts:
        # Short runs make each word earn its own weight. Real catalogs are also full of acronyms and product names.
        for _ in range(2 if words else 0):
            run = words[rng.randrange(len(words)) :][: rng.randint(2 if foreign else 1, 4)]
            labelled.append(
                (
                    run
                    + [_acronym(rng) for _ in range(0 if foreign else rng.choice((0, 0, 1, 2)))],
                    foreign,
                )
            )
        # English requests name people and places from everywhere.
        if not foreign and len(words) >= 4 and rng.random() < 0.3:
            labelled.append(
                (words[: rng.randint(4, 8)] + rng.sample(names, rng.randint(1, 2)), False)
            )
    model = LogisticRegression(C=10, class_weight={False: 1, True: 2}, max_iter=300).fit(
        *_features(labelled)
    )
    weights = np.append(model.coef_, model.intercept_).astype(np.float16)
    save_file({"weights": weights}, WEIGHTS / "language.safetensors")
    features, foreign = _features(_texts(splits.validation))
    said = model.predict(features)
    print(f"English taken for foreign: {said[~foreign].sum()} of {(~foreign).sum()}")
    print(f"Foreign taken for English: {(~said[foreign]).sum()} of {foreign.sum()}")


def _acronym(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 4)))


def _foreign_names(catalogs: list[Labelled]) -> list[str]:
    """The capitalised words inside foreign requests."""
    requests = [
        str(case.request)
        for catalog in catalogs
        for case in catalog.cases
        if case.kind == "languages" or catalog.name.startswith("latin_")
    ]
    inside = {
        word
        for text in requests
        if not has_other_script(text)
        for word in text.split()[1:]
        if word.istitle()
    }
    return sorted({name for word in inside for name in words_in(word)})


def _texts(catalogs: list[Labelled]) -> list[tuple[list[str], bool]]:
    """The words of each text in the Latin alphabet, and whether it is foreign."""
    texts = []
    for catalog in catalogs:
        latin = catalog.name.startswith("latin_")
        texts += [
            (tool.description if latin else tool_text(tool), latin)
            for tool in Catalog(catalog.tools)
        ]
        texts += [(case.request, latin or case.kind == "languages") for case in catalog.cases]
    return [
        (words_in(text), foreign)
        for text, foreign in texts
        if isinstance(text, str) and not has_other_script(text)
    ]


def _features(labelled: list[tuple[list[str], bool]]):
    cells = [
        (1 / math.sqrt(len(words)), row, bucket)
        for row, (words, _) in enumerate(labelled)
        for word in words
        for bucket in buckets_of(word)
    ]
    values, rows, columns = zip(*cells, strict=True)
    features = coo_array(
        (values, (np.int32(rows), np.int32(columns))), shape=(len(labelled), BUCKETS)
    )
    return features.tocsr(), np.array([foreign for _, foreign in labelled])
