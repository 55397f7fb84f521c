"""Print toolsift's recall beside that of the baselines, as Markdown.

    python -m eval.accuracy.suites SUITES_DIR

SUITES_DIR holds a folder for each suite, or is one itself. It needs the `dev` extra.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean

from eval.accuracy import baselines

from toolsift import Router
from toolsift.eval import Suite, evaluate
from toolsift.messages._request import read_request

SYSTEMS = ("Dense", "BM25", "RRF", "toolsift")
DEPTHS = (1, 5, 10)


def measure(suite, with_baselines):
    """Each system's figures, all from the same scoring code."""
    run = evaluate(Router(suite.catalog), suite)
    figures = {"toolsift": run.figures}
    if with_baselines:
        tools = list(suite.catalog)
        requests = [read_request(case.request).latest for case in suite.cases]
        rankings = [baselines.dense(tools, requests), baselines.bm25(tools, requests)]
        for system, found in zip(SYSTEMS, [*rankings, baselines.rrf(*rankings)], strict=False):
            names = (
                tuple(tools[position].name for position in ranking[: max(DEPTHS)])
                for ranking in found
            )
            outcomes = (
                replace(outcome, ranked=ranked)
                for outcome, ranked in zip(run.outcomes, names, strict=True)
            )
            figures[system] = replace(run, outcomes=tuple(outcomes)).figures
    return figures


def recall_row(figures):
    recall = {
        (system, k): 100 * own[f"recall@{k}"].value
        for system, own in figures.items()
        for k in DEPTHS
    }
    rivals = [system for system in figures if system != "toolsift"]
    row = {f"{system} R@5": recall[system, 5] for system in [*rivals, "toolsift"]}
    for k in (1, 10):
        row |= (
            {f"Best baseline R@{k}": max(recall[system, k] for system in rivals)} if rivals else {}
        )
        row[f"toolsift R@{k}"] = recall["toolsift", k]
    return row


def selection_row(figures):
    own = figures["toolsift"]
    area = own.get("no_tool.auroc")
    return {
        "Recall of the default selection": 100 * own["selection.recall"].value,
        "Tools returned": own["selection.tools"].value,
        "No-tool AUROC (%)": area and 100 * area.value,
    }


def markdown(rows):
    columns = list(next(iter(rows.values())))
    means = {
        name: mean(values)
        for name in columns
        if all(values := [row[name] for row in rows.values()])
    }
    lines = [["Suite", *columns], ["---", *["---:"] * len(columns)]]
    for suite, row in (*rows.items(), *([("**mean**", means)] if len(rows) > 1 else [])):
        lines.append(
            [suite, *("" if row.get(name) is None else f"{row[name]:.1f}" for name in columns)]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", type=Path, metavar="SUITES_DIR")
    parser.add_argument("--sample", type=int, metavar="N", help="use only N cases of each suite")
    parser.add_argument("--no-baselines", action="store_true", help="measure toolsift alone")
    arguments = parser.parse_args()
    folders = sorted(
        {
            file.parent
            for pattern in ("cases.*", "*/cases.*")
            for file in arguments.suites.glob(pattern)
        }
    )
    if not folders:
        parser.error(f"{arguments.suites} holds no suite")
    measured = {}
    for folder in folders:
        print(f"Measuring {folder}", file=sys.stderr)
        suite = Suite.load(folder)
        measured[suite.name] = measure(
            suite.sample(arguments.sample or len(suite.cases)), not arguments.no_baselines
        )
    tables = (
        markdown({name: row(each) for name, each in measured.items()})
        for row in (recall_row, selection_row)
    )
    print(*tables, sep="\n\n")


if __name__ == "__main__":
    main()
