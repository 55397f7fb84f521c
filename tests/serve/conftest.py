from contextlib import ExitStack, closing

import pytest
from tests.serve.postgres import Cluster
from tests.serve.support import Watched, in_thread, write_tools

from toolsift.serve import Files, Settings


@pytest.fixture
def start(tmp_path):
    """Starts a server on twelve tools in tmp_path/tools.json, unless the settings say otherwise."""
    path = write_tools(tmp_path / "tools.json")
    defaults = {"files": {"default": Files([path])}, "database": tmp_path / "toolsift.db"}
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(in_thread(Settings(**defaults | settings)))


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """With an empty vector cache, so that it sees every text."""
    monkeypatch.setattr("toolsift.ranking._router.cache_folder", lambda: tmp_path / "cache")
    watched = Watched()
    yield watched
    watched.go.set()


@pytest.fixture(scope="module")
def cluster():
    with closing(Cluster()) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    return (
        str(tmp_path / "a?b#.db")
        if request.param == "sqlite"
        else request.getfixturevalue("cluster").new_database()
    )
