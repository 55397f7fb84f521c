"""Time whole processes, from their start to their first answer, and weigh their memory."""

import asyncio
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import faiss
from eval.speed.inputs import chinese_tools, write_catalog
from eval.speed.library import USUAL_SIZE, baseline
from eval.speed.load import COMMAND, Connection, memory_of, server
from eval.speed.report import note, row, table
from eval.speed.rivals import ENGLISH, MULTILINGUAL
from eval.speed.stand_ins import Impostor

from toolsift import Router
from toolsift.encoding import default_encoder
from toolsift.encoding._model_files import model_folder

ENGLISH_REQUEST = "who owes rent"
CHINESE_REQUEST = "谁还没交房租"
SMALL_SIZE = 200
LARGE_SIZE = 20_000
TRIES = 3

# A child's peak memory starts from its parent's, so a small process starts the one that is weighed.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def cost_of(*command, tries=1, cache=None):
    """That of the quickest try."""
    environment = dict(os.environ)
    if cache:
        environment["TOOLSIFT_CACHE"] = str(cache)
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    costs = []
    for _ in range(tries):
        seconds, megabytes = subprocess.check_output(arguments, env=environment).split()
        costs.append(Cost(float(seconds), float(megabytes)))
    return min(costs)


def toolsift_start(catalog, request, *, stand_in=False):
    cache = None
    if stand_in:
        cache = catalog.with_name("cache")
        Router(catalog, encoder=Impostor(default_encoder("english")), cache=cache)
    # The first try may fill the cache, and is then not the quickest.
    return cost_of(*COMMAND, "select", catalog, request, tries=1 + TRIES, cache=cache)


def baseline_start(tools, request, folder, tries):
    dense = baseline(ENGLISH if request.isascii() else MULTILINGUAL)
    dense.hold(tools)
    index = str(folder / "index")
    faiss.write_index(dense.index, index)
    return cost_of(sys.executable, "-m", "eval.speed.rivals", index, request, tries=tries)


def start_row(label, ours, theirs):
    row(
        label,
        f"{ours.seconds:.2f}",
        f"{theirs.seconds:.2f}",
        f"{ours.megabytes:.0f}",
        f"{theirs.megabytes:.0f}",
        f"{ours.megabytes / theirs.megabytes:.0%}",
    )


async def server_memory(catalog, requests):
    with server(catalog.parent, catalog.name) as (process, port):
        async with Connection(port) as connection:
            for request in requests:
                status, _, answer = await connection.send("/v1/select", {"query": request})
                assert status == 200, answer
        return memory_of(process.pid, "VmHWM")


def start(plan):
    baseline_tries = 1 if plan.quick else 2
    table("Cached start", "toolsift, s", "Baseline, s", "toolsift, MB", "Baseline, MB", "Memory")
    costs = {}
    for size in (SMALL_SIZE, LARGE_SIZE, len(plan.tools)):
        tools = plan.tools[:size]
        stand_in = size > max(plan.sizes)
        with tempfile.TemporaryDirectory() as name:
            catalog = write_catalog(tools, Path(name, "catalog"))
            costs[size] = toolsift_start(catalog, ENGLISH_REQUEST, stand_in=stand_in)
            theirs = baseline_start(tools, ENGLISH_REQUEST, Path(name), baseline_tries)
        label = f"`toolsift select`, {size:,} tools"
        if stand_in:
            label += ", stand-in vectors in the cache"
        start_row(label, costs[size], theirs)

    tools = chinese_tools(USUAL_SIZE)
    with tempfile.TemporaryDirectory() as name:
        catalog = write_catalog(tools, Path(name, "catalog"))
        theirs = baseline_start(tools, CHINESE_REQUEST, Path(name), baseline_tries)
        ours = toolsift_start(catalog, CHINESE_REQUEST)
        start_row("`toolsift select`, 1,000 Chinese tools", ours, theirs)
        served = asyncio.run(server_memory(catalog, plan.requests.take("Chinese", 50)))
    share = f"{served / theirs.megabytes:.0%}"
    row("`toolsift serve`, the same, after 50 requests", "", "", f"{served:.0f}", "", share)
    row("`--help`", f"{cost_of(*COMMAND, '--help', tries=TRIES).seconds:.2f}", "", "", "", "")
    ratio = costs[LARGE_SIZE].seconds / costs[SMALL_SIZE].seconds
    note(f"{LARGE_SIZE:,} tools take {ratio:.2f} times as long to start as {SMALL_SIZE}.")


def model_megabytes(language):
    base = default_encoder(language).base
    folder = model_folder(base, None)
    return sum((folder / file).stat().st_size for file in base.checksums) / 1e6


def downloads(plan):
    english = model_megabytes("english")
    multilingual = model_megabytes("multilingual")
    table("First download", "MB")
    row("English", f"{english:.0f}")
    row("Chinese, with a Chinese catalog", f"{multilingual:.0f}")
    row("Chinese, with an English catalog", f"{english + multilingual:.0f}")
