"""Send many requests during catalog updates, then overload the server and let it recover.

    python -m eval.faults.soak --requests 100000

Each update replaces a set of marked tools, all at once. An answer is mixed if it holds any set but
the whole one that belongs to the revision in its header. It exits with 1 if a check fails.
"""

import asyncio
import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import count, islice
from pathlib import Path

import psutil
from eval.speed.load import Connection, argument_parser, percentile, requests, server, tools

MARKED = 4
QUEUE = 128
MOST_GROWTH = 0.03
REQUESTS_PER_MEMORY_SAMPLE = 50


def marked(revision):
    return [f"marked_{revision}_{number}" for number in range(MARKED)]


async def update(connection, revision):
    """Replace the marked tools, and say whether that was stored as this revision."""
    body = [
        {"name": name, "description": f"Release {name} to a region.", "tags": ["marked"]}
        for name in marked(revision)
    ]
    status, _, answer = await connection.send("/v1/catalogs/default/tools", body, "PUT")
    return status == 200 and json.loads(answer)["revision"] == revision


def private_mebibytes(process):
    # Less the models' files, which are mapped as they are read.
    used = process.memory_info()
    return (used.rss - getattr(used, "shared", 0)) / 2**20


class Soak:
    """Clients that select while one writer updates."""

    def __init__(self, port, process, options):
        self._port = port
        self._process = process
        self._options = options
        self._work = enumerate(islice(requests(), options.requests))
        self._acknowledged = 0
        self._faults = Counter()
        self._seconds = []
        self._memory = []

    async def run(self):
        """Whether each check passed, by name."""
        async with Connection(self._port) as connection:
            assert await update(connection, 1)
            writing = asyncio.create_task(self._write(connection))
            started = time.perf_counter()
            await asyncio.gather(*(self._read() for _ in range(self._options.clients)))
            elapsed = time.perf_counter() - started
            if writing.done():
                # It never ends by itself, so this raises what stopped it.
                writing.result()
            writing.cancel()
        return self._report(elapsed)

    async def _write(self, connection):
        for revision in count(2):
            await asyncio.sleep(self._options.pause)
            if not await update(connection, revision):
                self._faults["errors"] += 1
            self._acknowledged = revision

    async def _read(self):
        async with Connection(self._port) as connection:
            for number, text in self._work:
                await self._select(connection, text, only_marked=number % 2 == 1)
                if number % REQUESTS_PER_MEMORY_SAMPLE == 0:
                    self._memory.append(private_mebibytes(self._process))

    async def _select(self, connection, text, *, only_marked):
        body = {"query": text}
        if only_marked:
            body["allow"] = ["tag:marked"]
        oldest_allowed = self._acknowledged
        started = time.perf_counter()
        status, head, answer = await connection.send("/v1/select", body)
        self._seconds.append(time.perf_counter() - started)
        if status != 200:
            self._faults["errors"] += 1
            return
        revision = int(re.search(r"x-toolsift-revision: (\d+)", head)[1])
        expected = set(marked(revision))
        names = [tool["name"] for tool in json.loads(answer)["tools"]]
        found = {name for name in names if name.startswith("marked_")}
        if not found <= expected or (only_marked and found != expected):
            self._faults["mixed"] += 1
        if revision < oldest_allowed:
            self._faults["stale"] += 1

    def _report(self, elapsed):
        seconds = self._seconds
        faults = self._faults
        size = len(self._memory) // 4
        quarters = [statistics.median(self._memory[at * size : (at + 1) * size]) for at in range(4)]
        print(
            f"{len(seconds):,} requests from {self._options.clients} clients during "
            f"{self._acknowledged:,} updates: {len(seconds) / elapsed:,.0f} a second, median "
            f"{percentile(seconds, 0.5):.1f} ms, 99th percentile {percentile(seconds, 0.99):.1f} ms"
        )
        print(f"Errors {faults['errors']}, mixed {faults['mixed']}, stale {faults['stale']}.")
        print(f"Memory by quarter: {', '.join(f'{each:.0f}' for each in quarters)} MiB.")
        checks = {name: faults[name] == 0 for name in ("errors", "mixed", "stale")}
        # The first quarter fills the bounded caches.
        checks["memory"] = quarters[3] <= quarters[1] * (1 + MOST_GROWTH)
        return checks


async def burst(title, port, clients, requests_each):
    """The median milliseconds that an answer took, by status."""
    seconds = defaultdict(list)
    texts = requests()

    async def client():
        async with Connection(port) as connection:
            for text in islice(texts, requests_each):
                started = time.perf_counter()
                status, _, _ = await connection.send("/v1/select", {"query": text})
                seconds[status].append(time.perf_counter() - started)
                if status == 503:
                    await asyncio.sleep(0.25)

    await asyncio.gather(*(client() for _ in range(clients)))
    medians = {}
    for status, times in sorted(seconds.items()):
        medians[status] = percentile(times, 0.5)
        print(f"{title}: {len(times):,} answers of {status}, median {medians[status]:.1f} ms.")
    return medians


async def overload(port):
    """Whether refusals were quick, and the server was as fast afterwards."""
    before = await burst("Before", port, 1, 200)
    during = await burst(f"With {3 * QUEUE} clients", port, 3 * QUEUE, 10)
    after = await burst("After", port, 1, 200)
    return {
        "refusals": during.keys() == {200, 503} and during[503] < during[200] / 4,
        "recovery": after.keys() == {200} and after[200] < 2 * before[200],
    }


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="200 or more")
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--pause", type=float, default=0.2, help="seconds between updates")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools.json").write_text(json.dumps(tools(options.tools)))
        with server(folder, "tools.json", "--max-queue", str(QUEUE)) as (process, port):
            checks = asyncio.run(Soak(port, psutil.Process(process.pid), options).run())
            checks.update(asyncio.run(overload(port)))
    failed = [name for name, passed in checks.items() if not passed]
    if failed:
        return f"Failed: {', '.join(failed)}."
    print("Every check passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
