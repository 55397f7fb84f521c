"""Servers for tests: in a thread, which is quick, or as a process, as users run them."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import httpx2
import psycopg
import uvicorn
from tests.topics import TOPICS

from toolsift.encoding import default_encoder
from toolsift.serve import Key, create_app

TOOLS = "/v1/catalogs/default/tools"
EXAMPLES = "/v1/catalogs/default/examples"
COMMAND = [sys.executable, "-m", "toolsift.cli"]


def tool(topic, **more):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {
        "name": f"get_{topic}",
        "description": f"Look up the {topic}.",
        "parameters": schema,
        **more,
    }


def write_tools(path, topics=TOPICS[:12]):
    path.write_text(json.dumps([tool(topic) for topic in topics]))
    return path


def key(name, **rights):
    return Key(secret=f"{name}-0123456789abcdef", name=name, **rights)


def bearer(key):
    return {"authorization": f"Bearer {key.secret}"}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refused(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def names(answer):
    return [each["name"] for each in (answer if isinstance(answer, dict) else ok(answer))["tools"]]


def listed_examples(response):
    """A page of examples, without when and whence each came."""
    stamp = ("id", "time", "origin", "batch")
    rows = ok(response)["examples"]
    return [{name: value for name, value in row.items() if name not in stamp} for row in rows]


def best(client, topic, **options):
    return names(client.post("/v1/select", json={"query": f"Look up the {topic}", **options}))[0]


def url_of(client):
    return str(client.base_url).rstrip("/")


def execute(database, script):
    """Run statements, and give the last one's rows."""
    with closing(
        psycopg.connect(database) if "://" in database else sqlite3.connect(database)
    ) as connection:
        cursor = [connection.execute(statement) for statement in script.strip().split(";\n")][-1]
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
    return rows


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return value


class Watched:
    """The default encoder. It records what it reads, and holds up a "snag" until `go` is set."""

    def __init__(self):
        self._encoder = default_encoder("english")
        self.name, self.texts, self.broken = f"watched-{self._encoder.name}", [], False
        self.stalled, self.go = threading.Event(), threading.Event()

    def encode(self, texts):
        if self.broken:
            raise RuntimeError(f"Cannot read {texts}")
        self.texts += texts
        if any("snag" in text for text in texts):
            self.stalled.set()
            assert self.go.wait(30)
        return self._encoder.encode(texts)


@contextmanager
def in_thread(settings):
    server = uvicorn.Server(
        uvicorn.Config(create_app(settings), log_config=None, access_log=False, ws="none")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        until(lambda: server.started)
        try:
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def as_process(folder, *arguments, **environment):
    """The client has the `process`, and the `log` file of all that it printed."""
    log = folder / f"{time.monotonic_ns()}.log"
    with log.open("wb") as output:
        command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        until(lambda: process.poll() is not None or "Serving at" in log.read_text(), 120)
        assert process.poll() is None, log.read_text()
        url = until(lambda: re.search(r"Serving at (\S+)\n", log.read_text()))[1]
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            client.process, client.log = process, log
            yield client
    finally:
        process.terminate()
        process.wait(30)
