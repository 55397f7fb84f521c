"""Rebuild the shipped weights on a CPU.

    python router/training/rebuild.py PUBLIC_TRAINING_SUITES [STEP ...]

The default is every step, in the order in which STEPS lists them.
"""

import argparse
from pathlib import Path

from splits import Splits, read_splits
from train_encoder import train_encoder
from train_language import train_language
from train_needs import train_needs
from train_popularity import train_popularity
from train_ranker import train_ranker
from train_terms import train_terms

from toolsift import OnnxEncoder
from toolsift.encoding import WEIGHTS


class Stock:
    """A stock model that shows only the protocol, as a user's own encoder does."""

    def __init__(self, language: str) -> None:
        stock = OnnxEncoder(language, update=False)
        self.name = stock.name
        self.reads = stock.reads
        self.encode = stock.encode


STOCK = {"encoder": Stock("english"), "multilingual_encoder": Stock("multilingual")}


def train_english(splits: Splits) -> None:
    train_encoder("english", splits.encoder, WEIGHTS / "english.safetensors")


def train_multilingual(splits: Splits) -> None:
    train_encoder("multilingual", splits.encoder, WEIGHTS / "multilingual.safetensors")


def train_tuned_ranker(splits: Splits) -> None:
    train_ranker(splits.ranker, WEIGHTS / "ranker-tuned.safetensors")


def train_generic_ranker(splits: Splits) -> None:
    train_ranker(splits.ranker, WEIGHTS / "ranker-generic.safetensors", **STOCK)


STEPS = {
    "language": train_language,
    "terms": train_terms,
    "needs": train_needs,
    "popularity": train_popularity,
    "english": train_english,
    "multilingual": train_multilingual,
    "ranker-tuned": train_tuned_ranker,
    "ranker-generic": train_generic_ranker,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("public", type=Path, help="a folder of suites")
    parser.add_argument("steps", nargs="*", help=", ".join(STEPS))
    arguments = parser.parse_args()
    unknown = set(arguments.steps) - STEPS.keys()
    if unknown:
        parser.error(f"{min(unknown)} is not a step")
    splits = read_splits(arguments.public)
    for step in arguments.steps or STEPS:
        print(f"== {step}", flush=True)
        STEPS[step](splits)
