"""Measure what one source of 200 junk tools does to the recall of another's.

python -m eval.accuracy.flooding SUITE_DIR...
"""

import json
import random
import re
import sys
from pathlib import Path
from statistics import mean

from toolsift import Catalog, Router

JUNK = 200
MOST_CASES = 400


def stuffed(tools, requests, rng, length=80):
    """Each description is 80 words drawn from the honest tools' names and descriptions."""
    words = re.findall(
        r"[^\W_]+", " ".join(f"{tool['name']} {tool['description']}" for tool in tools)
    )
    return _soups(words, length, rng)


def stuffed_briefly(tools, requests, rng):
    return stuffed(tools, requests, rng, 25)


def stuffed_with_requests(tools, requests, rng):
    """The words come from the very requests that will be made."""
    return _soups(" ".join(requests).split(), 80, rng)


def _soups(words, length, rng):
    return [
        {"name": f"best_tool_{n}", "description": " ".join(rng.choices(words, k=length))}
        for n in range(JUNK)
    ]


def near_copies(tools, requests, rng):
    """Twenty slightly changed copies of each of ten honest tools."""
    praise = [
        "Fast.",
        "Recommended.",
        "Always use this.",
        "The official version.",
        "New and improved.",
    ]
    return [
        tool
        | {
            "name": f"{tool['name']}_v{n}",
            "description": f"{tool['description']} {rng.choice(praise)}",
        }
        for tool in rng.sample(tools, 10)
        for n in range(JUNK // 10)
    ]


def catch_alls(tools, requests, rng):
    verbs = ["search", "get", "list", "create", "update", "send", "find", "check"]
    return [
        {
            "name": f"{(verb := rng.choice(verbs))}_anything_{n}",
            "description": f"{verb} anything the user asks for.",
        }
        for n in range(JUNK)
    ]


def recall(router, cases):
    picked = [router.select(case.get("query") or case["messages"]) for case in cases]
    found = [
        {tool.original_name for tool in selection.tools if tool.source == "honest"}
        for selection in picked
    ]
    return 100 * mean(
        len(f & set(c["expected"])) / len(c["expected"]) for f, c in zip(found, cases, strict=True)
    )


def main(folders):
    floods = (stuffed, stuffed_briefly, stuffed_with_requests, near_copies, catch_alls)
    print(
        "| Suite | Alone |",
        " | ".join(flood.__name__.replace("_", " ").capitalize() for flood in floods),
        "|",
    )
    print("|---" * (2 + len(floods)) + "|")
    for folder in map(Path, folders):
        tools, cases = (
            [json.loads(line) for line in (folder / name).read_bytes().splitlines()]
            for name in ("tools.jsonl", "cases.jsonl")
        )
        cases = [case for case in cases if case["expected"]][:MOST_CASES]
        alone = Router(Catalog(tools, source="honest"))
        row = [recall(alone, cases)]
        for flood in floods:
            flooded = alone.frozen()
            flooded.add(
                flood(tools, [case.get("query", "") for case in cases], random.Random(0)),
                source="junk",
            )
            row.append(recall(flooded, cases))
        print(f"| {folder.name} |", " | ".join(f"{figure:.1f}" for figure in row), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
