"""What the server's benchmark and fault tests share: tools, requests, a server and a client."""

import argparse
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


def argument_parser(description):
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def _rows(path):
    return [json.loads(line) for line in (ROOT / path).read_text(encoding="utf-8").splitlines()]


def tools(count):
    """Distinct tools, recombined from the example catalog's names, descriptions and schemas."""
    english = [row for row in _rows("catalog/workplace.jsonl") if row["description"].isascii()]
    generator = random.Random(0)
    made = []
    for number in range(count):
        base = generator.choice(english)
        other = generator.choice(english)
        made.append(
            {
                "name": f"{base['name']}_{number}",
                "description": f"{base['description']} {other['description']}",
                "parameters": base["parameters"],
            }
        )
    return made


def requests():
    """Endless English requests of one sentence. None comes twice, so no cache can help."""
    rows = _rows("eval/workplace/examples.jsonl")
    queries = [row["query"] for row in rows if row["query"].isascii()]
    random.Random(0).shuffle(queries)
    for turn in itertools.count():
        for query in dict.fromkeys(queries):
            yield f"{query} #{turn}"


@contextmanager
def server(folder, *arguments):
    """Runs `toolsift serve`, and gives its process and port."""
    log = Path(folder, "serve.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*COMMAND, "serve", "--port", "0", *arguments], cwd=folder, stderr=output
        )
    try:
        yield process, _port_once_ready(process, log)
    finally:
        process.terminate()
        process.wait()


def _port_once_ready(process, log):
    while process.poll() is None:
        found = re.search(r"Serving at \S+:(\d+)\n", log.read_text())
        if found:
            return int(found[1])
        time.sleep(0.1)
    sys.exit(log.read_text())


async def read_message(reader):
    """The head, in lower case, and the body of an HTTP message that states its length."""
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    length = int(re.search(r"content-length: (\d+)", head)[1])
    return head, await reader.readexactly(length)


class Connection:
    """A bare HTTP client.

    The load shares the server's cores, and a full client would cost a large part of a selection.
    """

    def __init__(self, port):
        self._port = port

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    async def send(self, path, body, method="POST", headers=""):
        """Gives the status, the head and the body."""
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        head = (
            f"{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
            f"{headers}content-length: {len(body)}\r\n\r\n"
        )
        self._writer.write(head.encode() + body)
        head, body = await read_message(self._reader)
        status = int(head.split()[1])
        return status, head, body


def percentile(seconds, share):
    """In milliseconds."""
    rank = min(len(seconds) - 1, int(share * len(seconds)))
    return 1000 * sorted(seconds)[rank]


def memory_of(process_id, field):
    """Megabytes from Linux's /proc: "VmRSS" is what a process holds now, and "VmHWM" its peak."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024
