"""Kill a first start at random moments, and damage the model. The next start must be unharmed.

    python -m eval.faults.kills [ROUNDS]

The model comes slowly from a stand-in hub on loopback, so that the kills fall in the download, the
compile and the indexing.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.hub import running_hub

from toolsift.encoding._base import ENGLISH

SELECT = """
from toolsift import Router
tools = [
    {"name": f"report_{number}", "description": f"Show the sales report of shop {number}."}
    for number in range(600)
]
print(Router(tools).select("how did shop 77 do").to_dict())
"""


def start(hub, folder):
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_HUB_CACHE": f"{folder}/hub",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOOLSIFT_CACHE": f"{folder}/cache",
    }
    command = [sys.executable, "-c", SELECT]
    return subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE)


def answer(hub, folder):
    return start(hub, folder).communicate()[0]


def main(hub, rounds):
    hub.pause = 0.01
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        expected = answer(hub, folder)
        duration = time.monotonic() - started
        assert b"report_77" in expected
        for name in ENGLISH.checksums:
            os.truncate(next(Path(folder).rglob(name)), 1000)
            assert answer(hub, folder) == expected, f"after damage to {name}"

    for turn in range(rounds):
        # Each round has its own slice of the start, so that together they cover all of it.
        moment = duration * (turn + random.random()) / rounds
        with tempfile.TemporaryDirectory() as folder:
            with start(hub, folder) as victim:
                time.sleep(moment)
                victim.kill()
            assert answer(hub, folder) == expected, f"after a kill at {moment:.2f} s"
    print(
        f"The answer was the same after {len(ENGLISH.checksums)} damaged model files "
        f"and {rounds} kills over {duration:.1f} s."
    )


if __name__ == "__main__":
    with running_hub() as stand_in:
        main(stand_in, int(sys.argv[1]) if sys.argv[1:] else 20)
