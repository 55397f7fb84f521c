"""What a release stored must open whole in every later one.

Each folder here was written by the release that it is named for. Never edit one.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from toolsift import Catalog, Router
from toolsift.eval import Run, compare
from toolsift.examples import ExampleFile
from toolsift.tuning import Tuned

RELEASE = Path(__file__).with_name("0.1.0")
TAUGHT = {
    "do I need a brolly?": "get_weather",
    "what do we owe Acme?": "get_invoice",
    "it is out of toner": "get_printer",
    "明天去上海的航班": "get_flight",
    "a ride to the station": "get_taxi",
}


def test_the_examples_file(tmp_path):
    path = Path(shutil.copy(RELEASE / "toolsift.examples.jsonl", tmp_path))
    catalog = Catalog.load(RELEASE / "tools")
    shared = ExampleFile(path).matched(catalog)
    assert {each.query: each.tool for each in shared.examples} == TAUGHT

    router = Router(catalog)
    router.learn(path)
    router.save_examples(path)
    assert {each.query: each.tool for each in router.examples} == TAUGHT
    assert len(ExampleFile(path).read()) == len(TAUGHT)


def test_the_saved_eval_run():
    run = Run.load(RELEASE / "run.json")
    assert (run.tools, len(run.outcomes)) == (7, 3)
    assert run.figures["top1"].value == 0.5
    assert run.figures["mrr"].value == pytest.approx(0.625)
    assert run.tags["plain"]["top1"].value == 1
    compare(run, run)


@pytest.mark.parametrize("argument", ["encoder", "multilingual_encoder"])
def test_the_tuned_folder(argument):
    tuned = Tuned.load(RELEASE / "tuned")
    assert tuned.trained == {"0123456789abcdef"}
    # The multilingual update changes the last of twelve layers, and fits only that base model.
    [vector] = tuned.encoders[argument].encode(["What is the weather in 北京?"])
    released = json.loads((RELEASE / "tuned-vectors.json").read_text())[argument]
    # Quantized arithmetic differs a little between processors.
    assert np.dot(vector, released) > 0.97
