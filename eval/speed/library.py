"""Time toolsift beside sentence-transformers + FAISS and ratel-ai, on one thread, and print Markdown tables.

    python -m eval.speed.library [CATALOG ...] [--sizes 100 1000] [--only latency start]

The catalogs give the text that is recombined. The first run at 100,000 tools embeds them, which takes minutes.
"""

import os

os.environ |= dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import mean, median

from eval.speed.inputs import build_requests, build_tools, labelled_requests
from eval.speed.rivals import ENGLISH, MULTILINGUAL, Baseline, ratel

from toolsift import Catalog, OnnxEncoder, Router
from toolsift.ranking import _nearest
from toolsift.ranking._tool_text import tool_text

CHINESE_UP_TO, HYBRID_UP_TO = (
    10_000,
    100,
)  # Beyond these, embedding the catalog once more takes too long.
baseline = cache(Baseline)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def median_times(systems, requests):
    """Median milliseconds. The systems take turns in runs of 20, so that a noisy moment falls on all of them."""
    times = {name: [] for name in systems}
    for start in range(0, len(requests), 20):
        for name, search in systems.items():
            search("warm up" if str(requests[0]).isascii() else "预热")
            times[name] += [
                seconds(partial(search, request)) for request in requests[start : start + 20]
            ]
    return {name: 1000 * median(taken) for name, taken in times.items()}


def latency(tools, sizes):
    table(
        "Tools",
        "Request",
        "toolsift, ms",
        "Baseline, ms",
        "Times faster",
        "Ratel hybrid, ms",
        "Ratel BM25, ms",
    )
    for size in sizes:
        router = Router(tools[:size])
        rivals = {
            method: ratel(tools[:size], method)
            for method in ("bm25", "hybrid")[: 1 + (size <= HYBRID_UP_TO)]
        }
        for kind, requests in build_requests(200 if size == 1000 else 60).items():
            if kind == "Chinese" and size > CHINESE_UP_TO:
                continue
            (dense := baseline(MULTILINGUAL if kind == "Chinese" else ENGLISH)).hold(tools[:size])
            # Ratel has no Chinese model here, and takes seconds for each paste over a large catalog.
            alone = kind == "Chinese" or (kind == "50,000 characters" and size > 1000)
            ms = median_times(
                {"ours": router.select, "dense": dense} | ({} if alone else rivals), requests
            )
            cells = [
                f"{ms[name]:.1f}" if name in ms else ""
                for name in ("ours", "dense", "hybrid", "bm25")
            ]
            row(f"{size:,}", kind, *cells[:2], f"{ms['dense'] / ms['ours']:.1f}", *cells[2:])


def forms(tools, sizes):
    router, dense, requests = (
        Router(tools[:1000]),
        baseline(ENGLISH),
        build_requests(1200)["One sentence"][200:],
    )
    router.warm()
    dense.hold(tools[:1000])
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])

    async def gathered(part):
        await asyncio.gather(*map(router.aselect, part))

    table("1,000 tools, one core", "Requests a second")
    for name, work, part in (
        ("`select`", lambda part: list(map(router.select, part)), requests[0::3]),
        ("`select_many`", router.select_many, requests[1::3]),
        ("`aselect`", lambda part: asyncio.run(gathered(part)), requests[2::3]),
        ("Baseline, in batches", dense.search_many, requests[1::3]),
    ):
        row(name, f"{len(part) / seconds(partial(work, part)):,.0f}")
    os.sched_setaffinity(0, cores)


def process(*command):
    """Seconds and peak megabytes of a whole process. A small parent starts it, as a child inherits its peak."""
    measure = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    return [
        *map(
            float,
            subprocess.check_output([sys.executable, "-c", measure, *map(str, command)]).split(),
        )
    ]


def start(tools, sizes):
    import faiss

    table(
        "Process start to first answer",
        "toolsift, s",
        "Baseline, s",
        "toolsift, MB",
        "Baseline, MB",
    )
    command = Path(sys.executable).with_name("toolsift")
    runs = [(size, "English", "who owes rent") for size in sizes] + [
        (1000, "Chinese", "谁还没交房租")
    ]
    for size, language, request in runs:
        with tempfile.TemporaryDirectory() as folder:
            (catalog := Path(folder, "catalog")).mkdir()
            for tool in tools[:size]:
                with (catalog / f"{tool.source}.jsonl").open("a") as file:
                    fields = {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    }
                    print(json.dumps(fields), file=file)
            (dense := baseline(ENGLISH if language == "English" else MULTILINGUAL)).hold(
                tools[:size]
            )
            faiss.write_index(dense.index, index := f"{folder}/index")
            repeats = range(3 if size <= 10_000 else 1)
            Router(catalog).select(request)
            ours = min(process(command, "select", catalog, request) for _ in repeats)
            rival = Path(__file__).with_name("rivals.py")
            theirs = min(process(sys.executable, rival, index, request) for _ in repeats[:2])
        row(
            f"{size:,} tools, {language}",
            f"{ours[0]:.2f}",
            f"{theirs[0]:.2f}",
            f"{ours[1]:.0f}",
            f"{theirs[1]:.0f}",
        )
    row("`--help`", f"{min(process(command, '--help') for _ in range(3))[0]:.2f}", "", "", "")


def indexing(tools, sizes):
    table("Indexing", "Measured")
    encoder, dense, part = OnnxEncoder(threads=1), baseline(ENGLISH), tools[1000:2000] or tools
    encoder.encode(["warm up"])
    rate = len(part) / seconds(lambda: Router(part, encoder=encoder, cache=False))
    row("toolsift, tools a second", f"{rate:.0f}")
    texts = [tool_text(tool) for tool in part]
    row(
        "Baseline on the same texts, tools a second",
        f"{len(part) / seconds(lambda: dense.encode(texts)):.0f}",
    )
    router = Router(part := tools[:10_000])
    router.warm()
    changes = [
        replace(tool, description=f"{tool.description} Changed at {time.time()}.")
        for tool in part[-5:]
    ]
    taken = median(seconds(partial(router.add, [tool], replace=True)) for tool in changes)
    row(
        f"Changing 1 tool of {len(part):,}",
        f"{1000 * taken:.0f} ms, {taken * rate / len(part):.2%} of a full build",
    )


def approximation(tools, sizes):
    cases, router = labelled_requests(600), Router(tools)
    exact, limit = router.frozen(), _nearest.EXACT_UP_TO
    _nearest.EXACT_UP_TO = len(tools)
    exact.reload(Catalog(tools))
    _nearest.EXACT_UP_TO = limit
    table(f"{len(tools):,} tools", "Recall@10, approximate", "Recall@10, exact", "Approximate, ms")
    for name, deny in (
        ("No filter", None),
        ("Half denied", "tag:half"),
        ("95% denied", "tag:most"),
    ):
        recalls = [
            mean(
                wanted in [tool.id for tool in each.select(text, k=10, deny=deny).tools]
                for text, wanted in cases
            )
            for each in (router, exact)
        ]
        ms = median_times(
            {"": partial(router.select, deny=deny)}, build_requests(1200)["One sentence"][-100:]
        )
        row(name, *(f"{100 * recall:.1f}" for recall in recalls), f"{ms['']:.1f}")


PARTS = {part.__name__: part for part in (latency, forms, start, indexing, approximation)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("catalogs", nargs="*")
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 1000, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    everything = build_tools(max(1000, *arguments.sizes), arguments.catalogs)
    for name in arguments.only:
        PARTS[name](everything, arguments.sizes)
