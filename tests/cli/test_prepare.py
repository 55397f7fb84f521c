import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolsift.encoding._base import ENGLISH, MULTILINGUAL

CHINESE = [{"name": "查询快递", "description": "根据单号查询快递的物流进度。"}]
START = """
import sys
from toolsift import OnnxEncoder, Router

OnnxEncoder.encode = None  # Only indexing calls this.
router = Router("tools.json")
router.learn("toolsift.examples.jsonl")
requests = ["what erupts with lava", "火山", "the usual"]
print(*(router.select(request).names[0] for request in requests))
print(Router("chinese.json").select("我的包裹到哪了").names[0])

# The server, with each of them as a catalog.
from toolsift.serve import Files, Settings, create_app
files = {"default": Files(["tools.json"]), "chinese": Files(["chinese.json"])}
create_app(Settings(files=files, multilingual=True))
print("compiled" if "onnx" in sys.modules else "cached")
"""


def without_roots_rights(command):
    """Root can write to a read-only folder, unless it gives up that right."""
    if os.geteuid() != 0:
        return command
    return ["setpriv", "--bounding-set=-dac_override", *command]


def contents(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*")}


@pytest.fixture
def chinese(cli):
    Path("chinese.json").write_text(json.dumps(CHINESE))


def test_a_copy_starts_offline_and_read_only(cli, chinese, tmp_path):
    assert cli("learn", "tools.json", "-t", "get_coffee", "-q", "the usual").status == 0
    result = cli("prepare", "tools.json", "--catalog", "chinese.json", "-o", "built")
    assert result.out == "Prepared 51 tools. To use the folder, set TOOLSIFT_CACHE=built\n"

    copied = tmp_path / "elsewhere"
    shutil.copytree("built", copied, copy_function=shutil.copyfile)
    shutil.rmtree("built")
    for path in [copied, *copied.rglob("*")]:
        path.chmod(0o555)
    before = contents(copied)
    settings = {
        "TOOLSIFT_CACHE": str(copied),
        "HF_HUB_CACHE": str(copied / "no-hub"),
        "HF_HUB_OFFLINE": "1",
    }
    command = without_roots_rights([sys.executable, "-c", START])
    started = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert started.stderr == ""
    expected = ["get_volcano", "get_volcano", "get_coffee", "查询快递", "cached"]
    assert started.stdout.split() == expected
    assert contents(copied) == before


@pytest.mark.parametrize(
    ("arguments", "base"),
    [(["tools.json", "--no-multilingual"], ENGLISH), (["chinese.json"], MULTILINGUAL)],
)
def test_only_the_models_in_use_are_put_in(cli, chinese, arguments, base):
    assert cli("prepare", *arguments).status == 0
    assert [path.name for path in Path("toolsift.cache/models").iterdir()] == [base.name]


@pytest.mark.parametrize("obstacle", ["built", "built/vectors.sqlite/file", "built/graphs"])
def test_a_folder_that_cannot_be_written_is_an_error(cli, obstacle):
    Path(obstacle).parent.mkdir(parents=True, exist_ok=True)
    Path(obstacle).write_text("in the way")
    result = cli("prepare", "tools.json", "--no-multilingual", "-o", "built")
    assert result.status == 2
    assert "Cannot write to built" in result.err
