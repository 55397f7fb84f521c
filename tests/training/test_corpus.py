import json
from pathlib import Path

import numpy as np
import pytest
from check_corpus import overlaps, strings_in
from corpus import Case, Labelled, read_corpus
from splits import RANKER, VALIDATION
from train_ranker import fit, samples_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def corpus():
    return read_corpus()


def test_every_label_names_a_tool_of_its_catalog(corpus):
    assert {catalog.name for catalog in corpus} > {*VALIDATION, *RANKER}
    for catalog in corpus:
        labels = {name for case in catalog.cases for name in case.expected}
        labels.update(name for task in catalog.tasks for name in task.tools)
        assert labels <= {tool["name"] for tool in catalog.tools}, catalog.name


def test_nothing_overlaps_the_workplace_suite(corpus):
    files = [ROOT / "catalog" / "workplace.jsonl", *(ROOT / "eval" / "workplace").glob("*.jsonl")]
    texts = set(
        strings_in([json.loads(line) for file in files for line in file.read_bytes().splitlines()])
    )
    assert list(overlaps(corpus, texts)) == []


def test_the_overlap_check_sees_a_light_rewording():
    catalog = Labelled(
        "c", [], [Case("Please move my Monday meeting to the big room!", (), "none")]
    )
    assert len(list(overlaps([catalog], {"move my monday meeting to the big room"}))) == 1


def test_a_fitted_ranker_works_in_numpy(corpus):
    small = next(catalog for catalog in corpus if catalog.name == "travel")
    cases = [
        Case(case.request, case.expected, "public")
        for case in small.cases[:150]
        if str(case.request).isascii()
    ]
    samples = samples_of([Labelled("small", small.tools, cases)])
    ranker = fit(samples, epochs=20)
    assert (
        np.mean(
            [sample.recall(sample.scores(ranker), 1) for sample in samples if sample.case.expected]
        )
        > 0.4
    )
