"""Which data trains the encoders, which trains the ranker, and which only validates."""

from dataclasses import dataclass, replace
from pathlib import Path

from corpus import Labelled, read_corpus, read_suite

VALIDATION = (
    # Requests.
    "clinic",
    "construction",
    "property_management",
    "research",
    "sports_club",
    "zh_office_automation",
    # Tasks.
    "bank_support",
    "big_campus_assistant",
    "big_finance_office",
    "music_api",
    "repo_maintainer",
    "zh_travel_assistant",
    "surroundings_held_out",
)
# The ranker must see the encoders' scores on catalogs that they have not learnt, as it will in use.
RANKER = (
    # Requests.
    "airline_operations",
    "entertainment",
    "game_studio",
    "lifestyle_apps",
    "logistics",
    "museum_and_library",
    "online_store",
    "school",
    "smart_home",
    "zh_campus",
    "zh_city_life",
    "zh_public_services",
    # Tasks.
    "big_online_business",
    "browser_operator",
    "crm_api",
    "data_desk_cn",
    "surroundings_3",
    "developer",
    "ferry_and_coach_support",
    "payments_api",
    "phone_companion",
    "mobile_carrier_support",
    "grocery_support",
    "workspace_clerk",
    "zh_personal_agent",
    "zh_bank_support",
    "testing_api",
    "zh_shop_admin_api",
)


@dataclass(frozen=True)
class Splits:
    encoder: list[Labelled]
    ranker: list[Labelled]
    validation: list[Labelled]


def read_splits(public: Path) -> Splits:
    """Divide the corpus by catalog, and the public training suites under `public` by tool."""
    splits = Splits([], [], [])
    for catalog in read_corpus():
        if catalog.name in VALIDATION:
            splits.validation.append(catalog)
        elif catalog.name in RANKER:
            splits.ranker.append(catalog)
        else:
            splits.encoder.append(catalog)
    for folder in sorted(public.iterdir()):
        suite = read_suite(folder)
        splits.encoder.append(_fifths(suite, (0, 3)))
        splits.ranker.append(_fifths(suite, (1, 4)))
        splits.validation.append(_fifths(suite, (2,)))
    return splits


def _fifths(suite: Labelled, wanted: tuple[int, ...]) -> Labelled:
    """The suite with only the cases whose last tool is in those fifths of its catalog."""
    fifth = {tool["name"]: 5 * at // len(suite.tools) for at, tool in enumerate(suite.tools)}
    cases = [case for case in suite.cases if fifth[case.expected[-1]] in wanted]
    return replace(suite, cases=cases)
