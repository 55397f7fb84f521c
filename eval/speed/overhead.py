"""Time what an eval adds to the selections themselves.

python -m eval.speed.overhead SUITE_DIR [CASES]
"""

import argparse
import json
import time

from toolsift import Router
from toolsift.eval import Suite, evaluate, html_report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("cases", type=int, nargs="?", default=1000)
    arguments = parser.parse_args()

    suite = Suite.load(arguments.suite).sample(arguments.cases)
    router = Router(suite.catalog)
    router.warm()

    started = time.perf_counter()
    run = evaluate(router, suite)
    json.dumps(run.to_dict())
    html_report(run)
    total = time.perf_counter() - started

    selecting = sum(outcome.milliseconds for outcome in run.outcomes) / 1000
    added = total - selecting
    print(f"{len(suite.cases):,} cases over {run.tools:,} tools: selections {selecting:.2f} s")
    print(f"Scoring, diagnosis, JSON and HTML: {added:.2f} s more ({added / selecting:.1%})")


if __name__ == "__main__":
    main()
