"""What the server's benchmark and soak test share: a catalog of any size, requests, a server and a light client."""

import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "toolsift.cli"]


def _rows(path):
    return [json.loads(line) for line in (ROOT / path).read_text(encoding="utf-8").splitlines()]


def tools(count):
    """Distinct tools, each recombined from the example catalog's names, descriptions and schemas."""
    pool = [row for row in _rows("catalog/workplace.jsonl") if row["description"].isascii()]
    pick = random.Random(0).choice
    return [
        {
            "name": f"{(own := pick(pool))['name']}_{number}",
            "description": f"{own['description']} {pick(pool)['description']}",
            "parameters": own["parameters"],
        }
        for number in range(count)
    ]


def requests():
    """English requests of one sentence, none of them twice."""
    pool = [
        row["query"] for row in _rows("eval/workplace/examples.jsonl") if row["query"].isascii()
    ]
    random.Random(0).shuffle(pool)
    return (f"{query} #{turn}" for turn in itertools.count() for query in dict.fromkeys(pool))


@contextmanager
def server(folder, *arguments):
    """Runs `toolsift serve`, and gives its process and port."""
    log = Path(folder, "serve.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*COMMAND, "serve", "--port", "0", *arguments], cwd=folder, stderr=output
        )
    try:
        while not (found := re.search(r"Serving at \S+:(\d+)\n", log.read_text())):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield process, int(found[1])
    finally:
        process.terminate()
        process.wait()


async def read_message(reader):
    """The head and body of an HTTP message that states its length."""
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    return head, await reader.readexactly(int(re.search(r"content-length: (\d+)", head)[1]))


class Connection:
    """The load shares the server's cores, and a full HTTP client would cost a large part of a selection."""

    def __init__(self, port):
        self._port = port

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    async def send(self, path, body, method="POST", headers=""):
        """Gives the status, the head and the body."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n{headers}"
        self._writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        head, body = await read_message(self._reader)
        return int(head[9:12]), head, body


def percentile(seconds, share):
    """In milliseconds."""
    return 1000 * sorted(seconds)[min(len(seconds) - 1, int(share * len(seconds)))]
