"""A cached start and an update must rank as a catalog that is indexed from nothing does."""

import random
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest
from tests.topics import TOPICS

from toolsift import Catalog, Router, Tool
from toolsift.ranking import (
    _analysis_cache,
    _lexical,
    _nearest,
    _snapshot,
    _text_vectors,
    prepare_cache,
)

REQUESTS = [f"look up the {topic} and the violin" for topic in TOPICS[:8]]
EXAMPLE = "my private zeppelin request"


class Words:
    """Sums a random vector for each word."""

    name = "words"

    def __init__(self, seed=0):
        self.table = np.random.default_rng(seed).standard_normal((997, 64))
        self.texts = []

    def encode(self, texts):
        self.texts += texts
        rows = [[zlib.crc32(word) % 997 for word in text.encode().split()] for text in texts]
        return [self.table[each].sum(axis=0) for each in rows]


def make_tool(number, rng):
    first, second, third = rng.sample(TOPICS, 3)
    description = f"Look up the {first}, with its {second}."
    if number % 4 == 0:
        description += f" Not for the {third}."
    return Tool(
        name=f"{rng.choice(['get', 'delete'])}_{first}_{number}",
        description=description,
        parameters={"type": "object", "properties": {f"{third}_id": {"type": "string"}}},
        source=f"source{number % 3}",
        examples=[f"{EXAMPLE} {third}"] * (number % 5 == 0),
    )


@pytest.fixture
def tools():
    rng = random.Random(0)
    return [make_tool(number, rng) for number in range(100)]


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(_analysis_cache, "CACHED_FROM", 10)
    monkeypatch.setattr(_text_vectors, "_SHARED_FROM", 10)


@pytest.fixture
def analysed(monkeypatch):
    """The names of the tools that were worked out."""
    names = []
    analyse = _snapshot.analyse

    def noting(indexed, **options):
        names.append(indexed.tool.name)
        return analyse(indexed, **options)

    monkeypatch.setattr(_snapshot, "analyse", noting)
    return names


def assert_ranks_as_new(router, **options):
    options.setdefault("encoder", Words())
    new = Router(router.catalog, cache=False, **options)
    new.learn(router.examples)
    assert router.revision == new.revision
    for request in REQUESTS:
        got = router.select(request, k=10)
        expected = new.select(request, k=10)
        assert got.names == expected.names
        assert got.tokens == expected.tokens
        scores = [pick.score for pick in expected]
        assert [pick.score for pick in got] == pytest.approx(scores, abs=1e-5)


def test_a_second_start_works_nothing_out(tools, tmp_path, analysed):
    Router(tools, encoder=Words(), cache=tmp_path)
    (tmp_path / "vectors.sqlite").unlink()
    analysed.clear()
    encoder = Words()
    router = Router([replace(tool) for tool in tools], encoder=encoder, cache=tmp_path)
    assert analysed == []
    assert not any("Look up the" in text for text in encoder.texts)
    assert_ranks_as_new(router)
    router.remove(tools[0].name)
    assert_ranks_as_new(router)


@pytest.mark.parametrize(
    "change",
    [
        {"name": "other", "original_name": "other"},
        {"description": "Tunes a violin."},
        {"parameters": {"type": "object", "properties": {"violin": {}}}},
        {"source": "elsewhere"},
        {"tags": ("violin",)},
        {"annotations": {"destructiveHint": True}},
        {"examples": ("look up the violin",)},
        {"format": "openapi"},
        {"requires": (make_tool(0, random.Random(0)).name,)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_tool_is_never_stale(tools, tmp_path, analysed, change):
    Router(tools, encoder=Words(), cache=tmp_path)
    analysed.clear()
    Router([replace(tools[0], **change), *tools[1:]], encoder=Words(), cache=tmp_path)
    assert analysed


def test_a_prepared_folder_holds_the_analysis(tools, tmp_path, analysed):
    router = Router(tools, encoder=Words(), cache=False)
    prepare_cache([router], tmp_path / "built", multilingual=False)
    copy = shutil.copytree(tmp_path / "built", tmp_path / "copy", copy_function=shutil.copy)
    analysed.clear()
    encoder = Words()
    Router(tools, encoder=encoder, cache=copy)
    assert analysed == []
    assert encoder.texts == []


def test_other_code_is_never_stale(tools, tmp_path, analysed, monkeypatch):
    Router(tools, encoder=Words(), cache=tmp_path)
    monkeypatch.setattr(_analysis_cache, "_CODE_DIGEST", b"upgraded")
    Router(tools, encoder=Words(), cache=tmp_path)
    assert len(analysed) == 2 * len(tools)


def test_another_counter_or_model_is_never_stale(tools, tmp_path):
    Router(tools, encoder=Words(), cache=tmp_path)
    counting = Router(tools, encoder=Words(), cache=tmp_path, count_tokens=len)
    assert_ranks_as_new(counting, count_tokens=len)
    (tmp_path / "vectors.sqlite").unlink()
    assert_ranks_as_new(Router(tools, encoder=Words(1), cache=tmp_path), encoder=Words(1))


def test_what_no_key_can_stand_for_is_not_kept(tools, tmp_path):
    class OwnLanguages(Words):
        def reads(self, text):
            return True

    Router(tools, encoder=OwnLanguages(), cache=tmp_path)
    odd = replace(tools[0], parameters={"type": "object", "default": object()})
    Router([odd, *tools[1:]], encoder=Words(), cache=tmp_path)
    assert not (tmp_path / "catalogs").exists()


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-4] + b"\xff" * 4]
)
def test_a_damaged_file_is_rebuilt(tools, tmp_path, damage):
    Router(tools, encoder=Words(), cache=tmp_path)
    whole = {path: path.read_bytes() for path in (tmp_path / "catalogs").iterdir()}
    for path, content in whole.items():
        path.write_bytes(damage(content))
    assert_ranks_as_new(Router(tools, encoder=Words(), cache=tmp_path))
    assert {path: path.read_bytes() for path in whole} == whole


def test_no_text_is_stored_and_learning_stores_no_analysis(tools, tmp_path):
    router = Router(tools, encoder=Words(), cache=tmp_path)
    files = set((tmp_path / "catalogs").iterdir())
    router.learn([{"query": f"another {EXAMPLE}", "expected": [tools[1].name]}])
    router.select(EXAMPLE)
    assert set((tmp_path / "catalogs").iterdir()) == files
    for path in [*files, tmp_path / "vectors.sqlite"]:
        assert b"zeppelin" not in path.read_bytes()


def test_with_no_cache_nothing_is_stored(tools, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_CACHE", str(tmp_path))
    Router(tools, encoder=Words(), cache=False)
    assert not list(tmp_path.iterdir())


def test_the_folder_is_bounded(tools, tmp_path, monkeypatch):
    monkeypatch.setattr(_analysis_cache, "MAX_BYTES", 200_000)
    for size in range(90, 100):
        Router(tools[:size], encoder=Words(), cache=tmp_path)
    sizes = [path.stat().st_size for path in (tmp_path / "catalogs").iterdir()]
    assert 100_000 < sum(sizes) <= 200_000


def test_an_update_works_out_only_what_changed(tools, analysed):
    encoder = Words()
    router = Router(tools, encoder=encoder, cache=False)
    analysed.clear()
    encoder.texts.clear()
    router.add([replace(tools[7], description="Tunes a violin.")], replace=True)
    router.remove(tools[3].name)
    assert analysed == [tools[7].name]
    assert len(encoder.texts) == 1
    router.reload([replace(tool) for tool in router.catalog])
    assert len(encoder.texts) == 1


@pytest.mark.parametrize("exact_up_to", [1000, 10])
def test_any_series_of_updates_ranks_as_a_new_index(tools, monkeypatch, exact_up_to):
    monkeypatch.setattr(_nearest, "EXACT_UP_TO", exact_up_to)
    rng = random.Random(1)
    router = Router(tools, encoder=Words(), cache=False)
    for number in range(100, 106):
        one, another, taught = rng.sample(list(router.catalog), 3)
        router.add([make_tool(number, rng)])
        router.add([replace(one, description=f"Look up the violin {number}.")], replace=True)
        router.remove(another)
        assert_ranks_as_new(router)
        router.learn([{"query": f"the {rng.choice(TOPICS)} please", "expected": [taught.name]}])
        router.reload(Catalog(rng.sample(list(router.catalog), len(router.catalog))))
        assert_ranks_as_new(router)
    router.forget(router.examples)
    assert_ranks_as_new(router)


def test_sign_bits_follow_their_rows_through_an_update(monkeypatch):
    monkeypatch.setattr(_nearest, "EXACT_UP_TO", 10)
    vectors = np.random.default_rng(0).standard_normal((2001, 64), dtype=np.float32)
    before = _nearest.Nearest(vectors[:2000])
    # The first row goes, and a new one comes last.
    origins = np.append(np.arange(1, 2000), -1)
    after = _nearest.Nearest(vectors[1:], before, origins)
    assert after.search(vectors[[1, 1000, 2000]], 1, None).ravel().tolist() == [0, 999, 1999]


def test_postings_score_the_same_when_first_needed(tools, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_lexical, "_SCORED_AT_ONCE_UP_TO", 0)
        router = Router(tools, encoder=Words(), cache=False)
    assert_ranks_as_new(router)
