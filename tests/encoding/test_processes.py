"""Copies, pickles and forks of a Router, and the libraries that share its process."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from tests.topics import plain_definitions

from toolsift import OnnxEncoder, Router
from toolsift.encoding import default_encoder
from toolsift.eval._neighbours import neighbours
from toolsift.ranking import exact_search

COPIES = {"deepcopy": copy.deepcopy, "pickle": lambda value: pickle.loads(pickle.dumps(value))}


def run(code):
    setup = f"TOOLS = {plain_definitions()}\n"
    return subprocess.check_output([sys.executable, "-c", setup + code], text=True, timeout=300)


@pytest.mark.parametrize("kind", COPIES)
@pytest.mark.parametrize("is_stock", [False, True])
def test_a_copy_selects_alike_and_changes_apart(kind, is_stock):
    router = Router(plain_definitions(), encoder=OnnxEncoder(update=False) if is_stock else None)
    router.learn([{"query": "the usual", "expected": ["get_coffee"]}])
    expected = router.select("the usual").to_dict()
    twin = COPIES[kind](router)
    assert twin.select("the usual").to_dict() == expected
    assert twin.encoder_name == router.encoder_name
    twin.remove("get_coffee")
    assert router.select("the usual").to_dict() == expected


def test_a_pickle_holds_no_request_and_shares_the_default_model():
    router = Router(plain_definitions())
    router.select("a private matter")
    assert b"private" not in pickle.dumps(router)
    assert COPIES["pickle"](default_encoder("english")) is default_encoder("english")


def test_a_fork_while_the_model_loads():
    code = """
import os, signal, threading
from toolsift import OnnxEncoder, Router, _locks
from toolsift.encoding import _runtime

Router(TOOLS, encoder=OnnxEncoder())  # With its vectors cached, the next one loads nothing yet.
router = Router(TOOLS)
loading, forking = threading.Event(), threading.Event()
load_tokenizer = _runtime.load_tokenizer

def held_until_the_fork(path):
    loading.set()
    forking.wait()
    return load_tokenizer(path)

_runtime.load_tokenizer = held_until_the_fork
os.register_at_fork(before=forking.set)
threading.Thread(target=router.warm).start()
loading.wait()
with router._updating:
    child = os.fork()
    if child == 0:
        signal.alarm(200)
        router.remove("get_taxi")
        print(router.select("look up the volcano").names[0], flush=True)
        os._exit(0)
os.waitpid(child, 0)
print(router.select("look up the taxi").names[0])
"""
    assert run(code).split() == ["get_volcano", "get_taxi"]


def test_faiss_stays_out_of_a_process_on_macos_that_could_load_pytorch():
    code = """
import sys
from unittest import mock
from toolsift import Router
from toolsift.eval._neighbours import neighbours
from toolsift.ranking import faiss_is_safe

with mock.patch("sys.platform", "darwin"):
    faiss_is_safe()
router = Router(TOOLS)
vectors = router.tool_vectors()[0][1]
neighbours(vectors, vectors, 3)
print(router.select("look up the volcano", deny="get_weather").names[0], "faiss" in sys.modules)
"""
    assert run(code).split() == ["get_volcano", "False"]


@pytest.mark.parametrize("count", [3, 500])
def test_the_search_without_faiss_agrees_with_it(count):
    vectors = np.random.default_rng(0).normal(size=(count, 16)).astype(np.float32)
    cosines, rows = exact_search(vectors, vectors, 5)
    expected_cosines, expected_rows = neighbours(vectors, vectors, 5)
    assert (rows == expected_rows).all()
    assert np.allclose(cosines, expected_cosines, atol=1e-4)
