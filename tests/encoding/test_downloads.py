"""Missing models, against a stand-in hub. A hub that stalls does so until the test ends."""

import json
import os
import subprocess
import sys

import pytest
from huggingface_hub import constants
from tests.hub import running_hub
from tests.topics import plain_definitions

from toolsift import EncoderError, OnnxEncoder, Router
from toolsift.encoding import _download
from toolsift.encoding._base import ENGLISH, MULTILINGUAL
from toolsift.encoding._model_files import model_folder
from toolsift.ranking import _languages
from toolsift.serve import Files, Settings, create_app

CHINESE_TOOLS = [
    {"name": "查询快递", "description": "根据单号查询快递的物流进度。"},
    {"name": "播放音乐", "description": "播放一首歌曲或一个歌单。"},
]
BROKEN = ["down", "silent", "stalls"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The only hub, with an empty cache of it. `hub.install(base)` puts a model in that cache."""
    folders = {base.name: model_folder(base, None) for base in (ENGLISH, MULTILINGUAL)}

    def install(base):
        target = _download.hub_folder(base)
        target.mkdir(parents=True)
        for name in base.checksums:
            (target / name).symlink_to(folders[base.name] / name)

    with running_hub() as hub, monkeypatch.context() as patch:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        patch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
        patch.setattr(_download, "_downloads", {})
        patch.delenv("TOOLSIFT_MODELS", raising=False)
        hub.install = install
        yield hub
        # No download may outlive the stand-in's settings.
        hub.recover()
        finish_downloads()


@pytest.fixture
def impatient(hub, monkeypatch):
    monkeypatch.setattr(_languages, "BRIEF_PATIENCE", 0.2)
    monkeypatch.setattr(_download._Download, "_limit", _tenth_of(_download._Download._limit))


def _tenth_of(limit):
    return lambda download, patience: limit(download, patience) / 10


def finish_downloads():
    for download in _download._downloads.values():
        download._thread.join()


def router_of(tools):
    """With encoders of its own, as the shared ones may be loaded already."""
    return Router(tools, encoder=OnnxEncoder(), multilingual_encoder=OnnxEncoder("multilingual"))


def test_english_with_foreign_names_asks_the_hub_nothing(hub):
    hub.install(ENGLISH)
    requests = ["taxi for José García", "weather in Rio de Janeiro", "send the invoice to 李伟"]
    selections = router_of(plain_definitions()).select_many([*requests, "ﬁnd a ﬂight"])
    firsts = [selection.names[0] for selection in selections]
    assert firsts == ["get_taxi", "get_weather", "get_invoice", "get_flight"]
    assert not _download._downloads


def test_a_chinese_catalog_downloads_one_model(hub):
    router = router_of(CHINESE_TOOLS)
    router.warm()
    assert router.select("我的包裹到哪了").names[0] == "查询快递"
    assert router.select("play a song").names[0] == "播放音乐"
    assert hub.asked == {MULTILINGUAL.repository}


@pytest.mark.parametrize("mode", BROKEN)
def test_the_english_model_answers_what_it_can(hub, impatient, mode, caplog):
    hub.install(ENGLISH)
    hub.mode = mode
    router = router_of(plain_definitions())
    need = "Look up the volcano for me."
    requests = [
        f"本邮件仅供内部使用，请勿转发。\n{need}\n此致敬礼，市场部全体同事。",
        "帮我 look up the volcano",
        [{"role": "user", "content": "今天天气怎么样"}, {"role": "user", "content": need}],
    ]
    for selection in router.select_many(requests):
        assert "get_volcano" in selection.names[:2]
    assert "stands in" in caplog.text
    for request in ("火山在哪里", "wo ist mein Paket"):
        with pytest.raises(EncoderError, match="HF_ENDPOINT"):
            router.select(request)


@pytest.mark.parametrize("mode", BROKEN)
def test_a_mostly_english_catalog_is_indexed_and_later_read_whole(
    hub, impatient, mode, monkeypatch
):
    hub.install(ENGLISH)
    hub.mode = mode
    router = router_of(plain_definitions() + CHINESE_TOOLS)
    assert router.select("what erupts with lava").names[0] == "get_volcano"
    router.remove("get_taxi")
    with pytest.raises(EncoderError, match="could not be downloaded"):
        router.select("我的包裹到哪了")

    hub.recover()
    finish_downloads()
    monkeypatch.setattr(_download, "RETRY_AFTER", 0)
    monkeypatch.setattr(_download._Download, "_limit", lambda *_: 60)
    assert router.select("我的包裹到哪了").names[0] == "查询快递"
    assert "查询快递" in router.select("track the delivery of my parcel").names[:3]


def test_the_multilingual_model_stands_in_for_the_english_one(hub, impatient):
    hub.install(MULTILINGUAL)
    hub.mode = "silent"
    assert router_of(plain_definitions()).select("look up the volcano").names[0] == "get_volcano"


def test_processes_share_a_download_and_one_that_is_stalled_can_exit(hub, tmp_path):
    settings = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "hub")}
    code = f"""
from toolsift import Router
print(Router({plain_definitions()}).select("帮我 look up the volcano" if STALLED else "volcano")
      .names[0])
"""

    def start(is_stalled):
        command = [sys.executable, "-c", f"STALLED = {is_stalled}\n{code}"]
        return subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE)

    for process in [start(False), start(False)]:
        assert process.communicate()[0] == b"get_volcano\n"
    hub.mode = "silent"
    process = start(True)
    assert process.communicate()[0] == b"get_volcano\n"
    assert process.returncode == 0


def test_a_server_of_chinese_tools_downloads_one_model(hub, tmp_path):
    tools = tmp_path / "tools.json"
    tools.write_text(json.dumps(CHINESE_TOOLS))
    hub.install(MULTILINGUAL)
    settings = Settings(
        files={"default": Files([tools])}, database=tmp_path / "db", encoder=OnnxEncoder()
    )
    create_app(settings)
    assert not _download._downloads
