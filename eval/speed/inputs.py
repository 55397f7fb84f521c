"""Catalogs of any size, and requests that no model was trained on."""

import random
import sys
from pathlib import Path

from toolsift import Catalog, Tool

sys.path.append(str(Path(__file__).parents[2] / "router" / "training"))
from corpus import CORPUS, read_catalog
from splits import VALIDATION

REQUEST_CATALOGS = [read_catalog(path) for path in sorted(CORPUS.glob("requests/*.txt"))]
HELD_OUT = [each for each in REQUEST_CATALOGS if each.name in VALIDATION and each.english]
SOURCE_SIZE = 200


def build_tools(size, sources):
    """The held-out catalogs, then distinct tools made from the names, sentences and schemas of three real ones each.

    A smaller catalog is the start of a larger one.
    """
    real = (
        Catalog.load(*sources)
        if sources
        else [t for c in REQUEST_CATALOGS if c.english for t in Catalog(c.tools)]
    )
    real = [tool for tool in real if tool.description and tool.description.isascii()]
    tools = [Tool(**tool, source=catalog.name) for catalog in HELD_OUT for tool in catalog.tools][
        :size
    ]
    rng, names = random.Random(0), set()
    while len(tools) < size:
        one, two, three = rng.sample(real, 3)
        if (name := f"{one.original_name}_{two.original_name.rpartition('_')[2]}") not in names:
            names.add(name)
            tools.append(
                Tool(
                    name=name,
                    description=" ".join(
                        tool.description.split(". ")[0][:100].rstrip(".") + "."
                        for tool in (one, two)
                    ),
                    parameters=three.parameters,
                    source=f"s{len(tools) // SOURCE_SIZE}",
                    tags=("half",) * (len(tools) % 2) + ("most",) * bool(len(tools) % 20),
                )
            )
    return tools


def build_requests(count):
    """Up to `count` distinct requests of each kind."""
    rng = random.Random(0)
    cases = [case for catalog in HELD_OUT for case in catalog.cases]
    rng.shuffle(cases)

    def english(kind):
        return [case.request for case in cases if case.kind == kind and str(case.request).isascii()]

    single, talks, filler = english("single"), english("followup"), english("long")
    kinds = {
        "One sentence": single,
        "One sentence, 15+ words": [text for text in single[count:] if len(text.split()) >= 15],
        "Multi-part": english("multi"),
        "Chinese": [
            case.request for case in cases if case.kind == "single" and not case.request.isascii()
        ],
        "50 turns": [
            [
                message
                for earlier in rng.choices(talks, k=24)
                for message in earlier
                if "tool" not in str(message)
            ]
            + talk
            for talk in talks
        ],
        "50,000 characters": [
            " ".join(rng.choices(filler, k=200))[: 50_000 - len(t)] + f"\n{t}" for t in single[-20:]
        ],
    }
    return {kind: requests[:count] for kind, requests in kinds.items()}


def labelled_requests(count):
    """English requests, each with the identity of its one tool."""
    return [
        (case.request, (catalog.name, case.expected[0]))
        for catalog in HELD_OUT
        for case in catalog.cases
        if case.kind == "single" and case.request.isascii()
    ][:count]
