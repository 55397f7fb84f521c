"""Show how time and peak memory grow with the input, as one Markdown table.

    python -m eval.speed.growth [--scale 0.1] [--only JOB ...]

Each cell is measured in a process of its own. The encoder is a stand-in, since embedding costs the
same for each tool and would hide everything else. Memory is read from Linux's /proc.
"""

import ctypes
import gc
import json
import os
import random
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import yaml
from eval.speed.load import ROOT, argument_parser, memory_of
from eval.speed.proxy_apis import Chat
from eval.speed.report import row, table
from eval.speed.stand_ins import WordSums

from toolsift import Catalog, Router
from toolsift.eval import Case, Suite, evaluate, lint
from toolsift.eval._lookalikes import Lookalikes

REAL = list(Catalog.load(ROOT / "catalog" / "workplace.jsonl"))
WORDS = sorted({word for tool in REAL for word in re.findall(r"[a-z]{4,}", tool.description)})
MULTIPLES = (1, 4, 16)
FAMILY_SIZE = 4
CALLS_IN_A_RUN = 10


def tools(count):
    """Distinct tools with real schemas, in families of look-alikes that share most words."""
    generator = random.Random(0)
    for number in range(count):
        if number % FAMILY_SIZE == 0:
            subject = generator.sample(WORDS, 9)
        own = generator.sample(WORDS, 3)
        yield {
            "name": f"{own[0]}_{subject[0]}_{number}",
            "description": f"Use it for the {' '.join(subject)} and {' '.join(own)}.",
            "parameters": json.loads(json.dumps(generator.choice(REAL).parameters)),
        }


def router_of(count):
    encoder = WordSums()
    return Router(tools(count), encoder=encoder, multilingual_encoder=encoder, cache=False)


def loading(path, text):
    path.write_text(text, encoding="utf-8")
    return lambda: Catalog.load(path)


def json_lines(count, folder):
    return loading(folder / "tools.jsonl", "\n".join(map(json.dumps, tools(count))))


def yaml_file(count, folder):
    entries = [yaml.dump([tool], Dumper=yaml.CSafeDumper) for tool in tools(count)]
    return loading(folder / "tools.yaml", "".join(entries))


def openapi(count, folder):
    """Each body refers to three other models, in circles, so only the size limit ends it."""
    generator = random.Random(0)
    models = {}
    paths = {}
    for number, tool in enumerate(tools(count)):
        properties = dict(tool["parameters"].get("properties", {}))
        for link in ("link0", "link1", "link2"):
            properties[link] = {"$ref": f"#/components/schemas/M{generator.randrange(count)}"}
        models[f"M{number}"] = {"type": "object", "properties": properties}
        schema = {"$ref": f"#/components/schemas/M{number}"}
        body = {"content": {"application/json": {"schema": schema}}}
        paths[f"/{tool['name']}"] = {"post": {"summary": tool["description"], "requestBody": body}}
    document = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": models}}
    return loading(folder / "api.json", json.dumps(document))


def grouping(count, folder):
    router = router_of(count)
    return lambda: Lookalikes(router).group_of


def linting(count, folder):
    router = router_of(count)
    return lambda: lint(router)


def evaluation(tool_count, case_count):
    router = router_of(tool_count)
    router.warm()
    generator = random.Random(0)
    cases = []
    for number, tool in enumerate(generator.choices(list(router.catalog), k=case_count)):
        request = " ".join(generator.sample(tool.description.split(), 8))
        cases.append(Case(id=str(number), request=request, needs=((tool.name,),)))
    suite = Suite(name="growth", catalog=router.catalog, cases=tuple(cases))
    return lambda: evaluate(router, suite).to_dict()


def some_lookups(tool_count, asked_count):
    """A tool's lookups are worked out when it first leads a ranking."""
    lookups = router_of(tool_count)._snapshot.lookups
    return lambda: [lookups.of(position) for position in range(min(asked_count, tool_count))]


def learning_runs(count, folder):
    router = router_of(1_000)
    router.warm()
    generator = random.Random(0)
    chat = Chat()
    runs = []
    for _ in range(count):
        messages = [chat.user_turn(" ".join(generator.sample(WORDS, 8)))]
        for step, name in enumerate(generator.sample(router.catalog.names, CALLS_IN_A_RUN)):
            messages += chat.step(f"call_{step}", name, "ok")
        runs.append({"messages": messages})

    def learn():
        router.learn(runs)
        # The counts wait for the first selection.
        router.select("send an email")

    return learn


@dataclass(frozen=True)
class Job:
    """`prepare` takes a count of units and a folder, and gives the function that is measured."""

    unit: str
    smallest: int
    prepare: Callable


AGENT_JOBS = {
    "Lookups of 500 tools": Job("tools", 1_250, lambda count, _: some_lookups(count, 500)),
    "Lookups, among 8,000 tools": Job("tools", 500, lambda count, _: some_lookups(8_000, count)),
    "Learning from runs, 1,000 tools": Job("runs", 500, learning_runs),
}
JOBS = {
    "Loading JSON Lines": Job("tools", 6_250, json_lines),
    "Loading YAML": Job("tools", 1_000, yaml_file),
    "OpenAPI expansion": Job("operations", 200, openapi),
    "Look-alike grouping": Job("tools", 5_000, grouping),
    "Lint": Job("tools", 2_500, linting),
    "Eval, 1,000 tools": Job("cases", 250, lambda count, _: evaluation(1_000, count)),
    "Eval, 250 cases": Job("tools", 2_000, lambda count, _: evaluation(count, 250)),
    **AGENT_JOBS,
}


def measure(name, count):
    """CPU seconds, and the most megabytes held beyond what preparing the input left in use."""
    prepare = JOBS[name].prepare
    with tempfile.TemporaryDirectory() as folder:
        # A small run first, since imports are not growth.
        prepare(20, Path(folder))()
        run = prepare(count, Path(folder))
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
        held = memory_of("self", "VmRSS")
        started = time.process_time()
        run()
        return time.process_time() - started, memory_of("self", "VmHWM") - held


def cells(figures, digits):
    """The figures, and how many times the first the last is."""
    listed = " / ".join(f"{figure:.{digits}f}" for figure in figures)
    if figures[0] <= 0:
        return listed, ""
    return listed, f"x{figures[-1] / figures[0]:.1f}"


def report(scale=1.0, jobs=JOBS):
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    table("Job", f"Input (x{MULTIPLES[-1]})", "CPU seconds", "Growth", "Peak MB", "Growth")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in jobs:
            job = JOBS[name]
            sizes = [round(job.smallest * scale) * multiple for multiple in MULTIPLES]
            results = [pool.submit(measure, name, size).result() for size in sizes]
            times, peaks = zip(*results, strict=True)
            listed = " / ".join(f"{size:,}" for size in sizes)
            row(name, f"{listed} {job.unit}", *cells(times, 2), *cells(peaks, 1))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB")
    options = parser.parse_args()
    report(options.scale, options.only)


if __name__ == "__main__":
    main()
