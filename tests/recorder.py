"""A stand-in for any HTTP API."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def recording():
    """A server on loopback that keeps each request in `seen`, and answers with `reply`."""
    state = SimpleNamespace(seen=[], reply="{}")

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.seen.append(
                SimpleNamespace(
                    method=self.command, target=self.path, headers=self.headers, body=body
                )
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(state.reply.encode())

        do_GET = do_POST = do_DELETE = do_COPY = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()
