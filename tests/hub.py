"""A stand-in model hub on loopback, which serves the default models and can misbehave."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toolsift.encoding._base import ENGLISH, MULTILINGUAL
from toolsift.encoding._model_files import model_folder

_PIECE = 2**20


class Hub(ThreadingHTTPServer):
    """
    Attributes:
        mode: "up", "down" (503), "silent" (never answers) or "stalls" (part of a file).
        pause: Seconds after each megabyte.
        asked: The repositories that were asked for.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mode = "up"
        self.pause = 0
        self.asked = set()
        self.released = threading.Event()
        self.files = {}
        for base in (ENGLISH, MULTILINGUAL):
            folder = model_folder(base, None)
            for name in base.checksums:
                self.files[f"/{base.repository}/resolve/{base.revision}/{name}"] = (
                    base,
                    folder / name,
                )

    def recover(self):
        self.mode = "up"
        self.released.set()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        with suppress(ConnectionError):
            self._send_headers()

    def do_GET(self):
        with suppress(ConnectionError):
            path = self._send_headers()
            if path:
                self._send_file(path)

    def _send_headers(self):
        hub = self.server
        if self.path not in hub.files:
            self.send_error(404)
            return None
        base, path = hub.files[self.path]
        hub.asked.add(base.repository)
        if hub.mode == "silent":
            hub.released.wait()
        if hub.mode == "down":
            self.send_error(503)
            return None
        self.send_response(200)
        self.send_header("x-repo-commit", base.revision)
        self.send_header("etag", base.checksums[path.name])
        self.send_header("content-length", path.stat().st_size)
        self.end_headers()
        return path

    def _send_file(self, path):
        hub = self.server
        with path.open("rb") as file:
            while piece := file.read(_PIECE):
                self.wfile.write(piece)
                if hub.mode == "stalls":
                    hub.released.wait()
                threading.Event().wait(hub.pause)

    def log_message(self, *_):
        pass


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.released.set()
            hub.shutdown()
