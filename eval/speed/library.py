"""Time the library's selections, indexing and updates beside the baseline, on one thread."""

import asyncio
import os
import uuid
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from statistics import mean, median
from unittest.mock import patch

from eval.speed.inputs import chinese_tools, labelled_requests
from eval.speed.report import note, row, seconds, table
from eval.speed.rivals import ENGLISH, MULTILINGUAL, Baseline, ratel
from eval.speed.stand_ins import WordSums

from toolsift import OnnxEncoder, Router
from toolsift.messages import Message
from toolsift.ranking import _nearest
from toolsift.ranking._tool_text import tool_text
from toolsift.toolset import ToolAccess, directory

USUAL_SIZE = 1_000
# Beyond this, ratel-ai takes minutes to embed the catalog.
RATEL_HYBRID_UP_TO = 100
# The systems take turns of this many requests, so that a noisy moment falls on all of them.
REQUESTS_IN_A_TURN = 20
EARLIER_TURNS_SELECTED = 4
# The requests of each kind at the usual size. Other sizes get a quarter of them.
COUNTS = {
    "One sentence": 200,
    "One sentence, 15+ words": 20,
    "Multi-part": 80,
    "A new turn": 80,
    "50,000 characters": 16,
}
CHINESE_COUNT = 100
UPDATES = 9

baseline = cache(Baseline)


def select_earlier_turns(router, conversation):
    """Do what an agent would have done before the last turn came."""
    ends = [end for end, message in enumerate(conversation, 1) if message["role"] == "user"]
    for end in ends[-EARLIER_TURNS_SELECTED - 1 : -1]:
        router.select(conversation[:end])


def median_times(router, rivals, requests):
    """The median milliseconds of toolsift, and of each rival, by name."""
    searches = {"toolsift": router.select, **rivals}
    times = {name: [] for name in searches}
    warm_up = "warm up" if str(requests[0]).isascii() else "预热一下"
    for start in range(0, len(requests), REQUESTS_IN_A_TURN):
        for name, search in searches.items():
            search(warm_up)
            for request in requests[start : start + REQUESTS_IN_A_TURN]:
                if name == "toolsift" and isinstance(request, list):
                    select_earlier_turns(router, request)
                times[name].append(seconds(search, request))
    return {name: 1000 * median(taken) for name, taken in times.items()}


def latency_row(size, label, times):
    others = [f"{name} {times[name]:.1f}" for name in times if name.startswith("Ratel")]
    row(
        f"{size:,}",
        label,
        f"{times['toolsift']:.2f}",
        f"{times['baseline']:.2f}",
        f"{times['baseline'] / times['toolsift']:.1f}",
        ", ".join(others),
    )


def rivals_for(tools, *, with_ratel):
    dense = baseline(ENGLISH)
    dense.hold(tools)
    rivals = {"baseline": dense.search}
    if with_ratel and len(tools) <= USUAL_SIZE:
        rivals["Ratel BM25"] = ratel(tools, "bm25")
    if with_ratel and len(tools) <= RATEL_HYBRID_UP_TO:
        rivals["Ratel hybrid"] = ratel(tools, "hybrid")
    return rivals


def latency(plan):
    with_ratel = not plan.quick and find_spec("ratel_ai") is not None
    table("Tools", "Request", "toolsift, ms", "Baseline, ms", "Times faster", "Others, ms")
    for size in plan.sizes:
        router = Router(plan.tools[:size])
        rivals = rivals_for(plan.tools[:size], with_ratel=with_ratel)
        for kind, usual_count in COUNTS.items():
            count = usual_count if size == USUAL_SIZE else usual_count // 4
            latency_row(size, kind, median_times(router, rivals, plan.requests.take(kind, count)))


def languages(plan):
    english = plan.tools[:USUAL_SIZE]
    chinese = chinese_tools(USUAL_SIZE)
    mixed = english[:-100] + chinese[:100]
    dense = baseline(MULTILINGUAL)
    dense.hold(chinese)
    rivals = {"baseline": dense.search}
    table("Tools", "Request", "toolsift, ms", "Baseline, ms", "Times faster", "Others, ms")
    for label, tools in (("a Chinese", chinese), ("an English", english)):
        requests = plan.requests.take("Chinese", CHINESE_COUNT)
        times = median_times(Router(tools), rivals, requests)
        latency_row(USUAL_SIZE, f"Chinese, over {label} catalog", times)

    rivals["English catalog"] = Router(english).select
    times = median_times(Router(mixed), rivals, plan.requests.take("One sentence", 100))
    latency_row(USUAL_SIZE, "English, over a catalog that is a tenth Chinese", times)
    ratio = times["toolsift"] / times["English catalog"]
    note(f"English over the mixed catalog takes {ratio:.2f} times an English catalog's time.")


def throughput(plan):
    router = Router(plan.tools[:USUAL_SIZE])
    router.warm()
    dense = baseline(ENGLISH)
    dense.hold(plan.tools[:USUAL_SIZE])

    async def gathered(requests):
        await asyncio.gather(*map(router.aselect, requests))

    forms = {
        "`select`": lambda requests: list(map(router.select, requests)),
        "`select_many`": router.select_many,
        "`aselect`": lambda requests: asyncio.run(gathered(requests)),
        "Baseline, in batches": dense.search_many,
    }
    table("1,000 tools, one core", "Requests a second")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    for name, select_all in forms.items():
        requests = plan.requests.take("One sentence", 128)
        row(name, f"{len(requests) / seconds(select_all, requests):,.0f}")
    os.sched_setaffinity(0, cores)


def indexing(plan):
    tools = plan.tools[USUAL_SIZE : USUAL_SIZE + (500 if plan.quick else 1_000)]
    encoder = OnnxEncoder(threads=1)
    encoder.encode(["warm up"])

    def index():
        router = Router(tools, encoder=encoder, cache=False)
        # Lookups and the directory wait for their first use, which this is.
        for position in range(len(tools)):
            router._snapshot.lookups.of(position)
        [request] = plan.requests.take("One sentence", 1)
        directory(ToolAccess(router, {}), [Message("user", request)])

    ours = len(tools) / seconds(index)
    texts = [tool_text(tool) for tool in tools]
    theirs = len(tools) / seconds(baseline(ENGLISH).encode, texts)
    table("First indexing", "toolsift", "Baseline, on the same texts", "Times faster")
    row("Tools a second", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}")


def updates(plan):
    table("One update, ms", "Change", "Add", "Remove", "Learn an example", "The next selection")
    for size in (10_000, len(plan.tools)):
        tools = plan.tools[:size]
        label = f"{size:,} tools"
        if size <= max(plan.sizes):
            router = Router(tools)
        else:
            router = Router(tools, encoder=WordSums(), cache=False)
            label += ", stand-in encoder"
        router.warm()
        rounds = []
        for tool in tools[size // 2 : size // 2 + UPDATES]:
            rounds.append(one_of_each_update(router, tool, plan.requests))
        row(label, *(f"{1000 * median(times):.0f}" for times in zip(*rounds, strict=True)))


def one_of_each_update(router, tool, requests):
    # Texts that no earlier run has left in the cache.
    changed = replace(tool, description=f"{tool.description} Version {uuid.uuid4().hex[:6]}.")
    added = {"name": f"new_{uuid.uuid4().hex[:6]}", "description": tool.description}
    query, request = requests.take("One sentence", 2)
    example = {"query": query, "expected": [f"{tool.source}/{tool.name}"]}
    return (
        seconds(router.add, [changed], replace=True),
        seconds(router.add, [added]),
        seconds(router.remove, added["name"]),
        seconds(router.learn, [example]),
        seconds(router.select, request),
    )


def approximation(plan):
    tools = plan.tools[: max(plan.sizes)]
    approximate = Router(tools)
    with patch.object(_nearest, "EXACT_UP_TO", len(tools)):
        exact = Router(tools)
    cases = labelled_requests(100 if plan.quick else 600)

    def recall(router, deny):
        found = []
        for request, wanted in cases:
            selection = router.select(request, k=10, deny=deny)
            found.append(wanted in [tool.id for tool in selection.tools])
        return f"{100 * mean(found):.1f}"

    table(f"{len(tools):,} tools", "Recall@10, approximate", "Recall@10, exact")
    filters = {"No filter": None, "Half denied": "tag:half", "95% denied": "tag:most"}
    for label, deny in filters.items():
        row(label, recall(approximate, deny), recall(exact, deny))
