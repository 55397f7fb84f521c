"""Time what an eval adds to the selections themselves.

python -m eval.speed.overhead SUITE_DIR [CASES]
"""

import sys
import time

from toolsift import Router
from toolsift._display import json_text
from toolsift.eval import Suite, evaluate, html_report

suite = Suite.load(sys.argv[1]).sample(int(sys.argv[2]) if sys.argv[2:] else 1000)
router = Router(suite.catalog)
router.warm()
started = time.perf_counter()
run = evaluate(router, suite)
json_text(run.to_dict())
html_report(run)
total = time.perf_counter() - started
selecting = sum(outcome.milliseconds for outcome in run.outcomes) / 1000
print(
    f"{len(suite.cases):,} cases over {run.tools:,} tools: selections {selecting:.2f} s; scoring, diagnosis, JSON and "
    f"HTML {total - selecting:.2f} s more ({total / selecting - 1:.1%})"
)
