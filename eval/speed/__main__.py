"""Print every figure of docs/speed.md as Markdown. It needs Linux and the `bench` extra.

    python -m eval.speed [CATALOG ...] [--quick] [--only PART ...]

The catalogs give the text that is recombined into large ones. The first run embeds those: 20,000
tools with --quick, and 100,000 without. A row says so where a stand-in takes the encoder's place.
"""

import os

# Each system gets one thread. The libraries read these as they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(MKL_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import platform
import re
import time
from dataclasses import dataclass
from pathlib import Path

from eval.speed import growth, library, server, start, steps
from eval.speed.inputs import Requests, english_tools
from eval.speed.load import argument_parser
from eval.speed.report import note

LARGEST_SIZE = 100_000


@dataclass(frozen=True)
class Plan:
    """What each part is given.

    Attributes:
        tools: The largest catalog. Each smaller one is its start.
        sizes: Those at which selections are timed. The real encoder embeds up to the largest.
    """

    quick: bool
    tools: list
    sizes: tuple[int, ...]
    requests: Requests


def server_part(plan):
    if plan.quick:
        server.report(requests_in_a_round=40, rounds=3)
    else:
        server.report()


def steps_part(plan):
    steps.report(run_count=5 if plan.quick else 9)


def growth_part(plan):
    if plan.quick:
        growth.report(scale=0.25, jobs=growth.AGENT_JOBS)
    else:
        growth.report()


PARTS = {
    "latency": library.latency,
    "languages": library.languages,
    "steps": steps_part,
    "start": start.start,
    "updates": library.updates,
    "indexing": library.indexing,
    "downloads": start.downloads,
    "server": server_part,
    "throughput": library.throughput,
    "approximation": library.approximation,
    "growth": growth_part,
}


def machine():
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    processor = name[1] if name else platform.machine()
    vnni = "with" if "vnni" in about else "without"
    return f"{processor}, {os.cpu_count()} cores, {vnni} VNNI, Python {platform.python_version()}."


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("catalogs", nargs="*")
    parser.add_argument("--quick", action="store_true", help="fewer sizes and tries")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    sizes = (1_000, 20_000) if options.quick else (100, 1_000, 20_000, LARGEST_SIZE)
    plan = Plan(options.quick, english_tools(LARGEST_SIZE, options.catalogs), sizes, Requests())

    print(machine())
    for name in options.only:
        started = time.perf_counter()
        note(f"## {name.capitalize()}")
        PARTS[name](plan)
        note(f"This part took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
