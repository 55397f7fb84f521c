"""What a release stored must open whole in every later one.

Each folder here was written by the release that it is named for. Never edit one.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from starlette.testclient import TestClient
from tests.serve.support import EXAMPLES, TOOLS, names, ok

from toolsift import Catalog, Router
from toolsift.eval import Run, compare
from toolsift.examples import ExampleFile
from toolsift.serve import Files, Settings, create_app
from toolsift.tuning import Tuned

RELEASE = Path(__file__).with_name("0.1.0")
TAUGHT = {
    "do I need a brolly?": "get_weather",
    "what do we owe Acme?": "get_invoice",
    "it is out of toner": "get_printer",
    "明天去上海的航班": "get_flight",
    "a ride to the station": "get_taxi",
}


def test_the_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "toolsift.db")) as connection:
        connection.executescript((RELEASE / "database.sql").read_text())
    settings = Settings(
        files={"default": Files([RELEASE / "tools"])}, database=tmp_path / "toolsift.db"
    )
    with TestClient(create_app(settings), "http://localhost") as client:
        assert ok(client.get("/readyz")) == {"status": "ok"}
        examples = ok(client.get(EXAMPLES))["examples"]
        taught = {each["query"]: each["expected"][0] for each in examples}
        assert taught == TAUGHT | {"thar she blows": "get_whale"}
        assert all(each.get("attached", True) for each in examples)
        picked = client.post("/v1/select", json={"query": "get_whale", "k": 2})
        assert set(names(picked)) == {"get_whale", "get_invoice"}
        assert names(client.get("/v1/catalogs/zoo/tools")) == ["get_dinosaur", "get_volcano"]
        assert ok(client.get("/v1/catalogs/zoo/examples"))["total"] == 1

        ok(client.post(f"{EXAMPLES}/delete", json={"examples": examples}))
        assert ok(client.get(EXAMPLES))["total"] == 0
        ok(client.delete(f"{TOOLS}/get_whale"))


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
