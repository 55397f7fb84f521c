import pytest


@pytest.fixture
def provider():
    """A scripted model server. See provider.py."""
    from tests.provider import Provider

    server = Provider()
    yield server
    server.close()
    server.verify()


@pytest.fixture
def recorder():
    """An HTTP API that keeps its requests. See recorder.py."""
    from tests.recorder import recording

    with recording() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
