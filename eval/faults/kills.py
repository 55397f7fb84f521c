"""Kill a first start at random moments, and damage the model. The next start must answer as a clean one does.

    python -m eval.faults.kills [ROUNDS]

The model comes slowly from a stand-in hub on loopback, so the kills fall in the download, the compile and the indexing.
"""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from toolsift.encoding._base import ENGLISH
from toolsift.encoding._download import locate

FILES = {name: locate(ENGLISH, name, None).read_bytes() for name in ENGLISH.checksums}
SELECT = """
from toolsift import Router
tools = [{"name": f"report_{n}", "description": f"Show the sales report of shop {n}."} for n in range(600)]
print(Router(tools).select("how did shop 77 do").to_dict())
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.send_response(200 if name in FILES else 404)
        self.send_header("x-repo-commit", ENGLISH.revision)
        self.send_header("etag", ENGLISH.checksums.get(name, ""))
        self.send_header("content-length", len(FILES.get(name, b"")))
        self.end_headers()
        return FILES.get(name, b"")

    def do_GET(self):
        content = self.do_HEAD()
        with suppress(ConnectionError):
            for start in range(0, len(content), 2**20):
                self.wfile.write(content[start : start + 2**20])
                time.sleep(0.01)

    def log_message(self, *_):
        pass


def main(rounds):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()

    def start(folder):
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": f"{folder}/hub",
        }
        settings |= {"TOOLSIFT_CACHE": f"{folder}/cache", "HF_HUB_DISABLE_TELEMETRY": "1"}
        return subprocess.Popen(
            [sys.executable, "-c", SELECT], env=os.environ | settings, stdout=subprocess.PIPE
        )

    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        expected = start(folder).communicate()[0]
        duration = time.monotonic() - started
        assert b"report_77" in expected
        for name in FILES:
            next(Path(folder).rglob(name)).write_bytes(FILES[name][:1000])
            assert start(folder).communicate()[0] == expected, f"after damage to {name}"
    for turn in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            with start(folder) as victim:
                time.sleep(moment := duration * (turn + random.random()) / rounds)
                victim.kill()
            assert start(folder).communicate()[0] == expected, f"after a kill at {moment:.2f} s"
    print(
        f"The answer was the same after {len(FILES)} damaged model files and {rounds} kills over {duration:.1f} s."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
