"""Tell a sentence that asks for something from background, in microseconds.

This is a logistic regression over words and pairs of words. It only has to put the need among the
few sentences that the encoder then reads.
"""

import json
import math
import re
from functools import cache
from itertools import pairwise, repeat

from toolsift._text import CJK
from toolsift.encoding import WEIGHTS

_TOKEN = re.compile(rf"[{CJK}]|[^\W\d_{CJK}]+|\d+|[^\w\s]")
_DIGITS = re.compile(r"\d+")


def need_odds(sentence: str) -> float:
    weights = _weights()
    words, shape = need_features(sentence)
    logit = sum(map(weights.get, words, repeat(0.0))) / math.sqrt(len(words) + 1)
    logit += sum(map(weights.get, shape, repeat(0.0)))
    return math.exp(max(-30, min(logit, 30)))


def need_features(sentence: str) -> tuple[list[str], list[str]]:
    """The sentence's words and pairs, and a few features of its shape. `sentence` has a letter."""
    tokens = _TOKEN.findall(_DIGITS.sub("0", sentence.lower())) or [""]
    words = [*tokens, *map(" ".join, pairwise(tokens))]
    shape = [
        "<bias>",
        f"<first> {tokens[0]}",
        f"<opening> {' '.join(tokens[:2])}",
        f"<last> {tokens[-1]}",
        f"<length> {len(tokens).bit_length()}",
    ]
    return words, shape


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads((WEIGHTS / "needs.json").read_bytes())
    return weights
