"""Measure what examples on half of a catalog do to the other half's Recall@10.

python -m eval.accuracy.examples SUITE_DIR...
"""

import json
import random
import sys
from pathlib import Path
from statistics import mean

from toolsift import Router

DRAWS, MOST_CASES = 4, 600


def recall(router, cases):
    picked = [router.select(case.get("query") or case["messages"], k=10).names for case in cases]
    return 100 * mean(
        mean(name in names for name in c["expected"])
        for names, c in zip(picked, cases, strict=True)
    )


def main(folders):
    print(
        "| Suite | Untaught half, no examples at all | With examples on the other half |\n"
        "|---|---|---|"
    )
    for folder in map(Path, folders):
        tools, cases, examples = (
            [json.loads(line) for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]
            for name in ("tools", "cases", "examples")
        )
        plain, figures = Router(tools), []
        for seed in range(DRAWS):
            half = set(random.Random(seed).sample(plain.catalog.names, len(tools) // 2))
            taught = plain.frozen()
            taught.learn(example for example in examples if half.issuperset(example["expected"]))
            others = [
                case
                for case in cases[:MOST_CASES]
                if case["expected"] and half.isdisjoint(case["expected"])
            ]
            figures.append((recall(plain, others), recall(taught, others)))
        print(
            f"| {folder.name} |",
            " | ".join(f"{mean(column):.1f}" for column in zip(*figures, strict=True)),
            "|",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
