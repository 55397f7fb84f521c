"""Show how time and peak memory grow with the input, as one Markdown table.

python -m eval.speed.growth [--scale 0.1]

Each cell is measured in a process of its own. The encoder is a stand-in that sums random word vectors, since
embedding costs the same for each tool and would hide everything else. Memory is read from Linux's /proc.
"""

import argparse
import ctypes
import gc
import json
import os
import random
import re
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import yaml

from toolsift import Catalog, Router
from toolsift.eval import Case, Suite, evaluate, lint
from toolsift.eval._lookalikes import Lookalikes

REAL = list(Catalog.load(Path(__file__).parents[2] / "catalog" / "workplace.jsonl"))
WORDS = sorted({word for tool in REAL for word in re.findall(r"[a-z]{4,}", tool.description)})
STEPS = (1, 4, 16)
FAMILY = 4


class WordSums:
    name = "word-sums"
    table = np.random.default_rng(0).standard_normal((4096, 384), dtype=np.float32)

    def encode(self, texts):
        return [
            self.table[[zlib.crc32(word) % 4096 for word in text.encode().split()]].sum(axis=0)
            for text in texts
        ]


def tools(count):
    """Distinct tools with real schemas, in families of look-alikes that share most of their words."""
    rng = random.Random(0)
    for number in range(count):
        if number % FAMILY == 0:
            subject = rng.sample(WORDS, 9)
        own = rng.sample(WORDS, 3)
        yield {
            "name": f"{own[0]}_{subject[0]}_{number}",
            "description": f"Use it for the {' '.join(subject)} and {' '.join(own)}.",
            "parameters": json.loads(json.dumps(rng.choice(REAL).parameters)),
        }


def saved(folder, name, text):
    (path := Path(folder, name)).write_text(text, encoding="utf-8")
    return lambda: Catalog.load(path)


def router_of(count):
    encoder = WordSums()
    return Router(tools(count), encoder=encoder, multilingual_encoder=encoder, cache=False)


def json_lines(count, folder):
    return saved(folder, "tools.jsonl", "\n".join(map(json.dumps, tools(count))))


def yaml_file(count, folder):
    return saved(
        folder,
        "tools.yaml",
        "".join(yaml.dump([tool], Dumper=yaml.CSafeDumper) for tool in tools(count)),
    )


def openapi(count, folder):
    """Each body refers to three other models, and so on in circles: only the size limit ends its expansion."""
    rng, models, paths = random.Random(0), {}, {}
    for number, tool in enumerate(tools(count)):
        links = {
            f"link{at}": {"$ref": f"#/components/schemas/M{rng.randrange(count)}"}
            for at in range(3)
        }
        models[f"M{number}"] = {
            "type": "object",
            "properties": tool["parameters"].get("properties", {}) | links,
        }
        body = {
            "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/M{number}"}}}
        }
        paths[f"/{tool['name']}"] = {"post": {"summary": tool["description"], "requestBody": body}}
    return saved(
        folder,
        "api.json",
        json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": models}}),
    )


def grouping(count, folder):
    router = router_of(count)
    return lambda: Lookalikes(router).group_of


def linting(count, folder):
    router = router_of(count)
    return lambda: lint(router)


def evaluation(size, count):
    router, rng = router_of(size), random.Random(0)
    cases = tuple(
        Case(
            id=str(number),
            request=" ".join(rng.sample(tool.description.split(), 8)),
            needs=((tool.name,),),
        )
        for number, tool in enumerate(rng.choices(list(router.catalog), k=count))
    )
    router.warm()
    return lambda: evaluate(
        router, Suite(name="growth", catalog=router.catalog, cases=cases)
    ).to_dict()


JOBS = {
    "Loading JSON Lines": ("tools", 6_250, json_lines),
    "Loading YAML": ("tools", 1_000, yaml_file),
    "OpenAPI expansion": ("operations", 200, openapi),
    "Look-alike grouping": ("tools", 5_000, grouping),
    "Lint": ("tools", 2_500, linting),
    "Eval, 1,000 tools": ("cases", 250, lambda count, folder: evaluation(1_000, count)),
    "Eval, 250 cases": ("tools", 2_000, lambda count, folder: evaluation(count, 250)),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(job, count):
    """CPU seconds, and the most memory held beyond what preparing the input left in use."""
    with tempfile.TemporaryDirectory() as folder:
        JOBS[job][2](20, folder)()  # Imports are not growth.
        run = JOBS[job][2](count, folder)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
        before, started = megabytes("VmRSS"), time.process_time()
        run()
        return time.process_time() - started, megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    scale = parser.parse_args().scale
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(
        f"| Job | Input (x{STEPS[-1]}) | CPU seconds | Growth | Peak MB | Growth |\n|---|---|---|---|---|---|"
    )
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job, (unit, smallest, _) in JOBS.items():
            sizes = [round(smallest * scale) * step for step in STEPS]
            cells = [job, f"{' / '.join(f'{size:,}' for size in sizes)} {unit}"]
            results = pool.map(measure, [job] * len(sizes), sizes)
            for figures, digits in zip(zip(*results, strict=True), (2, 1), strict=True):
                cells.append(" / ".join(f"{figure:.{digits}f}" for figure in figures))
                cells.append(f"x{figures[-1] / figures[0]:.1f}" if figures[0] > 0 else "")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
