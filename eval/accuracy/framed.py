"""Recall@5 of requests inside other text, against the same requests bare.

    python -m eval.accuracy.framed SUITE_DIR...

Each request goes in the middle of one of the held-out frames, whose forms trained nothing.
"""

import random
import sys
from pathlib import Path
from statistics import mean

from toolsift import Router
from toolsift.eval import Suite

FRAMES = Path(__file__).parents[2] / "router/training/corpus/surroundings/surroundings_held_out.txt"
MOST_CASES = 300


def read_frames():
    lines = FRAMES.read_text(encoding="utf-8").splitlines()
    return [line.partition(" | ")[2].replace("\\n", "\n") for line in lines if "<<>>" in line]


def recall(router, request, case):
    best = router.select(request, k=5).names
    return mean(any(name in best for name in need) for need in case.needs)


def main(folders):
    frames = read_frames()
    print("| Suite | Bare | Inside other text |\n|---|---:|---:|")
    for folder in folders:
        rng = random.Random(0)
        suite = Suite.load(folder)
        router = Router(suite.catalog)
        cases = [case for case in suite.cases if case.needs and isinstance(case.request, str)]
        bare = []
        framed = []
        for case in rng.sample(cases, min(len(cases), MOST_CASES)):
            bare.append(recall(router, case.request, case))
            framed.append(recall(router, rng.choice(frames).replace("<<>>", case.request), case))
        print(f"| {suite.name} | {100 * mean(bare):.1f} | {100 * mean(framed):.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
