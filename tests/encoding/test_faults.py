"""Damaged, full, read-only and contended caches, missing models, and saves that are cut short."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from toolsift import EncoderError, OnnxEncoder, Router
from toolsift.encoding import DiskStore, _runtime
from toolsift.encoding._base import ENGLISH
from toolsift.encoding._model_files import model_folder

TOOLS = [
    {"name": "get_weather", "description": "The weather."},
    {"name": "send_email", "description": "Send mail."},
]
SELECT = f"from toolsift import Router; print(Router({TOOLS}).select('will it rain').names[0])"


def start(code, *, file_limit=None, **environment):
    def limit():
        if file_limit is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

    return subprocess.Popen(
        [sys.executable, "-B", "-c", code],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=limit,
    )


def select():
    return Router(TOOLS, encoder=OnnxEncoder()).select("will it rain")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def models(tmp_path):
    (folder := tmp_path / "models" / "all-MiniLM-L6-v2").mkdir(parents=True)
    for name in ENGLISH.checksums:
        shutil.copyfile(model_folder(ENGLISH, None) / name, folder / name)
    return folder


DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: os.urandom(len(content)),
    "flipped": lambda content: content[:-20] + bytes([content[-20] ^ 64]) + content[-19:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_cache_file_rebuilds_itself(cache, damage):
    expected = select()
    files = [path for path in cache.rglob("*") if path.is_file()]
    assert len(files) >= 2
    for path in files:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert select() == expected
    assert all(path.stat().st_size for path in files)


def test_a_cache_that_cannot_be_written(cache):
    cache.write_text("A file is in the folder's way, which stops root too.")
    assert select().names[0] == "get_weather"


def test_a_full_disk(cache):
    assert start(SELECT, file_limit=5000).communicate()[0] == "get_weather\n"
    assert not list(cache.rglob("*.tmp"))
    assert select().names[0] == "get_weather"


def test_several_processes_on_one_cold_cache(cache):
    assert [process.communicate() for process in [start(SELECT) for _ in range(3)]] == [
        ("get_weather\n", "")
    ] * 3


def test_no_network_with_and_without_a_cached_model(cache, tmp_path):
    model_folder(ENGLISH, None)
    assert start(SELECT, HF_HUB_OFFLINE=1).communicate()[0] == "get_weather\n"
    error = (
        start(SELECT, HF_HUB_OFFLINE=1, HF_HUB_CACHE=tmp_path / "hub")
        .communicate()[1]
        .splitlines()[-1]
    )
    assert "EncoderError" in error
    assert "TOOLSIFT_MODELS" in error


def test_models_from_a_folder_are_verified(cache, models):
    assert OnnxEncoder(folder=models.parent).encode(["hello"]).shape == (1, 384)
    with (models / "model.safetensors").open("r+b") as weights:
        weights.truncate(10**6)
    with pytest.raises(EncoderError, match="damaged"):
        OnnxEncoder(folder=models.parent).encode(["hello"])
    with pytest.raises(EncoderError, match="hf download"):
        OnnxEncoder("multilingual", folder=models.parent).encode(["hello"])


def test_the_oldest_vectors_are_pruned(tmp_path):
    store = DiskStore(tmp_path, max_bytes=500_000)
    keys = [number.to_bytes(16) for number in range(2_000)]
    for start in range(0, len(keys), 20):
        store.put(dict.fromkeys(keys[start : start + 20], bytes(1540)))
    assert (tmp_path / "vectors.sqlite").stat().st_size < 600_000
    assert not store.get(keys[:1000])
    assert len(store.get(keys[-150:])) == 150


def test_the_compiled_models_used_longest_ago_are_pruned(cache, monkeypatch):
    monkeypatch.setattr(_runtime, "MAX_GRAPH_BYTES", 30 * 2**20)
    used = OnnxEncoder()
    used.encode(["hello"])
    (cache / "graphs" / "onnx1-english-0123456-unused").write_bytes(bytes(12 * 2**20))
    os.utime(cache / "graphs" / "onnx1-english-0123456-unused", (2, 2))
    os.utime(cache / "graphs" / used.name, (1, 1))
    (cache / "graphs" / "mine.png").write_bytes(b"The user's own")
    os.utime(cache / "graphs" / "mine.png", (0, 0))
    OnnxEncoder().encode(["hello"])
    new = OnnxEncoder(update=False)
    new.encode(["hello"])
    left = {path.name for path in (cache / "graphs").iterdir()}
    assert left == {used.name, new.name, "mine.png"}


@pytest.mark.parametrize("step", ["shutil.copymode", "os.fsync", "os.replace", "full disk"])
def test_a_save_that_is_cut_short_leaves_the_old_file(tmp_path, step):
    (path := tmp_path / "examples.jsonl").write_text(
        old := json.dumps({"query": "old", "expected": ["a"]})
    )
    code = f"""
import os, shutil
from toolsift.examples import Example, ExampleFile
{"" if step == "full disk" else f"{step} = lambda *_: os.kill(os.getpid(), 9)"}
ExampleFile({str(path)!r}).add([Example("new " * 999, "a")])
"""
    process = start(code, file_limit=1000 if step == "full disk" else None)
    error = process.communicate()[1]
    assert (
        "The file is as it was" in error
        if step == "full disk"
        else process.returncode == -signal.SIGKILL
    )
    assert path.read_text() == old
