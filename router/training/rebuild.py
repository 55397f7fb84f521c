"""Rebuild the shipped weights on a CPU.

    python router/training/rebuild.py PUBLIC_TRAINING_SUITES [STEP ...]

The steps are language, terms, english, multilingual and rankers. The default is all of them, in that order.
"""

import argparse
from pathlib import Path

from splits import Splits, read_splits
from train_encoder import train_encoder
from train_language import train_language
from train_ranker import train_ranker
from train_terms import train_terms

from toolsift import OnnxEncoder
from toolsift.encoding._base import WEIGHTS


class Stock:
    """A stock model that shows only the protocol, as a user's own encoder does."""

    def __init__(self, language: str) -> None:
        stock = OnnxEncoder(language, update=False)
        self.name, self.reads, self.encode = stock.name, stock.reads, stock.encode


STOCK = {"encoder": Stock("english"), "multilingual_encoder": Stock("multilingual")}


def train_rankers(splits: Splits) -> None:
    train_ranker(splits.ranker, WEIGHTS / "ranker-tuned.safetensors")
    train_ranker(splits.ranker, WEIGHTS / "ranker-generic.safetensors", **STOCK)


STEPS = {
    "language": train_language,
    "terms": train_terms,
    "english": lambda splits: train_encoder(
        "english", splits.encoder, WEIGHTS / "english.safetensors"
    ),
    "multilingual": lambda splits: train_encoder(
        "multilingual", splits.encoder, WEIGHTS / "multilingual.safetensors"
    ),
    "rankers": train_rankers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "public", type=Path, help="a folder of suites, each with tools.jsonl and cases.jsonl"
    )
    parser.add_argument("steps", nargs="*")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - STEPS.keys():
        parser.error(f"{min(unknown)} is not a step")
    splits = read_splits(arguments.public)
    for step in arguments.steps or STEPS:
        print(f"== {step}", flush=True)
        STEPS[step](splits)
