"""Send many requests from concurrent clients during catalog updates, then overload the server and let it recover.

    python -m eval.faults.soak --requests 100000

Each update replaces a set of marked tools, all at once. An answer is mixed if it holds any set but the whole one that
belongs to the revision in its header. It exits with 1 if a check fails.
"""

import argparse
import asyncio
import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from itertools import count, islice
from pathlib import Path

import psutil
from eval.speed.load import Connection, percentile, requests, server, tools

MARKED = 4
QUEUE = 128
MOST_GROWTH = 0.03


def marked(revision):
    return [f"marked_{revision}_{number}" for number in range(MARKED)]


async def update(connection, revision):
    body = [
        {"name": name, "description": f"Release {name} to a region.", "tags": ["marked"]}
        for name in marked(revision)
    ]
    status, _, answer = await connection.send("/v1/catalogs/default/tools", body, "PUT")
    return status == 200 and json.loads(answer)["revision"] == revision


async def soak(port, process, options):
    work, faults, seconds, memory = (
        enumerate(islice(requests(), options.requests)),
        Counter(),
        [],
        [],
    )
    acknowledged = 0

    async def writer(connection):
        nonlocal acknowledged
        for revision in count(2):
            await asyncio.sleep(options.pause)
            faults["errors"] += not await update(connection, revision)
            acknowledged = revision

    async def client():
        async with Connection(port) as connection:
            for number, text in work:
                filtered, least, started = number % 2, acknowledged, time.perf_counter()
                body = {"query": text} | ({"allow": ["tag:marked"]} if filtered else {})
                status, head, answer = await connection.send("/v1/select", body)
                seconds.append(time.perf_counter() - started)
                if number % 50 == 0:
                    used = (
                        process.memory_info()
                    )  # Less the models' files, which are mapped as they are read.
                    memory.append((used.rss - getattr(used, "shared", 0)) / 2**20)
                if status != 200:
                    faults["errors"] += 1
                    continue
                revision = int(re.search(r"x-toolsift-revision: (\d+)", head)[1])
                found = {
                    each["name"]
                    for each in json.loads(answer)["tools"]
                    if each["name"].startswith("marked_")
                }
                faults["mixed"] += (
                    found != set(marked(revision))
                    if filtered
                    else not found <= set(marked(revision))
                )
                faults["stale"] += revision < least

    async with Connection(port) as connection:
        assert await update(connection, 1)
        writing, started = asyncio.create_task(writer(connection)), time.perf_counter()
        await asyncio.gather(*(client() for _ in range(options.clients)))
        if writing.done():
            writing.result()
        writing.cancel()
    quarter = len(memory) // 4
    quarters = [statistics.median(memory[at * quarter :][:quarter]) for at in range(4)]
    print(
        f"{len(seconds):,} requests from {options.clients} clients during {acknowledged:,} updates: "
        f"{len(seconds) / (time.perf_counter() - started):,.0f} a second, median {percentile(seconds, 0.5):.1f} ms, "
        f"99th percentile {percentile(seconds, 0.99):.1f} ms.\n"
        f"Errors {faults['errors']}, mixed {faults['mixed']}, stale {faults['stale']}. "
        f"Memory by quarter: {', '.join(f'{each:.0f}' for each in quarters)} MiB."
    )
    # The first quarter fills the bounded caches.
    return {name: not faults[name] for name in ("errors", "mixed", "stale")} | {
        "memory": quarters[3] <= quarters[1] * (1 + MOST_GROWTH)
    }


async def burst(port, clients, each):
    """The time that each answer took, by status."""
    seconds, texts = {}, requests()

    async def client():
        async with Connection(port) as connection:
            for text in islice(texts, each):
                started = time.perf_counter()
                status, _, _ = await connection.send("/v1/select", {"query": text})
                seconds.setdefault(status, []).append(time.perf_counter() - started)
                await asyncio.sleep(0.25 if status == 503 else 0)

    await asyncio.gather(*(client() for _ in range(clients)))
    return seconds


async def overload(port):
    before, during, after = (
        await burst(port, 1, 200),
        await burst(port, 3 * QUEUE, 10),
        await burst(port, 1, 200),
    )
    for name, seconds in (
        ("Before", before),
        (f"With {3 * QUEUE} clients", during),
        ("After", after),
    ):
        for status, each in sorted(seconds.items()):
            print(
                f"{name}: {len(each):,} answers of {status}, median {percentile(each, 0.5):.1f} ms."
            )
    refused = during.keys() == {200, 503}
    return {
        "refusals": refused and percentile(during[503], 0.5) < percentile(during[200], 0.5) / 4,
        "recovery": after.keys() == {200}
        and percentile(after[200], 0.5) < 2 * percentile(before[200], 0.5),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--requests", type=int, default=100_000, help="200 or more")
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--pause", type=float, default=0.2, help="seconds between updates")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools.json").write_text(json.dumps(tools(options.tools)))
        with server(folder, "tools.json", "--max-queue", str(QUEUE)) as (process, port):
            checks = asyncio.run(soak(port, psutil.Process(process.pid), options)) | asyncio.run(
                overload(port)
            )
    failed = [name for name, passed in checks.items() if not passed]
    print(f"Failed: {', '.join(failed)}." if failed else "Every check passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
