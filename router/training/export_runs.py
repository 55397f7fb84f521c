"""Write the long tasks of the large validation catalogs as suites of runs, for `toolsift eval`.

python router/training/export_runs.py FOLDER
"""

import json
import random
import sys
from pathlib import Path

from augment import with_results
from corpus import Labelled, read_corpus
from splits import VALIDATION

from toolsift.messages import chat_messages

FEWEST_TOOLS = 400
FEWEST_STEPS = 6


def export(catalog: Labelled, folder: Path) -> None:
    runs = []
    for number, task in enumerate(with_results(catalog, random.Random(0))):
        if len(task.tools) >= FEWEST_STEPS:
            runs.append({"id": str(number), "messages": chat_messages(task.messages, str)})
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("tools.jsonl", catalog.tools), ("runs.jsonl", runs)):
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (folder / name).write_text(lines, encoding="utf-8")
    print(f"{folder}: {len(catalog.tools)} tools, {len(runs)} runs")


if __name__ == "__main__":
    for each in read_corpus():
        if each.name in VALIDATION and len(each.tools) >= FEWEST_TOOLS:
            export(each, Path(sys.argv[1], each.name))
