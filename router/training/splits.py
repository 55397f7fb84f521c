"""Which data trains the encoders, which trains the ranker, and which only validates."""

from dataclasses import dataclass, replace
from pathlib import Path

from corpus import Labelled, read_corpus, read_suite

VALIDATION = (
    "property_management",
    "clinic",
    "research",
    "zh_office_automation",
    "construction",
    "sports_club",
)
# The ranker must see the encoders' scores on catalogs that they have not learnt, as it will in use.
RANKER = (
    "online_store",
    "logistics",
    "entertainment",
    "smart_home",
    "zh_city_life",
    "lifestyle_apps",
    "school",
    "zh_public_services",
    "airline_operations",
    "museum_and_library",
    "game_studio",
    "zh_campus",
)


@dataclass(frozen=True)
class Splits:
    encoder: list[Labelled]
    ranker: list[Labelled]
    validation: list[Labelled]


def read_splits(public: Path) -> Splits:
    """`public` holds the public training suites. Each is divided by tool, so the ranker's tools are new to it too."""
    corpus = read_corpus()
    splits = Splits(
        [catalog for catalog in corpus if catalog.name not in VALIDATION + RANKER],
        [catalog for catalog in corpus if catalog.name in RANKER],
        [catalog for catalog in corpus if catalog.name in VALIDATION],
    )
    for suite in map(read_suite, sorted(public.iterdir())):
        fifth = {
            tool["name"]: 5 * index // len(suite.tools) for index, tool in enumerate(suite.tools)
        }
        for part, fifths in (
            (splits.encoder, (0, 3)),
            (splits.ranker, (1, 4)),
            (splits.validation, (2,)),
        ):
            part.append(
                replace(
                    suite,
                    cases=[case for case in suite.cases if fifth[case.expected[-1]] in fifths],
                )
            )
    return splits
