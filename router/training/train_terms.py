"""Learn how far each term of a request points to the tools that contain it."""

from collections import Counter

import numpy as np
from safetensors.numpy import save_file
from splits import Splits

from toolsift import Catalog
from toolsift.encoding._base import WEIGHTS
from toolsift.ranking._terms import TERM_BUCKETS, terms_of
from toolsift.ranking._tool_text import tool_text

PRIOR, PRIOR_CATALOGS = 0.5, 4


def train_terms(splits: Splits) -> None:
    evidence, votes = (
        np.full(TERM_BUCKETS, PRIOR * PRIOR_CATALOGS),
        np.full(TERM_BUCKETS, float(PRIOR_CATALOGS)),
    )
    for catalog in splits.encoder:
        held = {
            tool.name: terms_of(f"{tool_text(tool)} {tool.description}")
            for tool in Catalog(catalog.tools)
        }
        holders = Counter(term for terms in held.values() for term in terms)
        hits, chances = Counter(), Counter()
        for case in catalog.cases:
            for term in terms_of(case.request) if isinstance(case.request, str) else ():
                luck = min(0.99, holders[term] * len(case.expected) / len(held))
                hits[term] += any(term in held[name] for name in case.expected) - luck
                chances[term] += 1 - luck
        for term, count in chances.items():
            # No one catalog decides a term. One where no tool has it only hints at filler.
            vote = min(count, 3) * (1 if term in holders else 0.1)
            evidence[term % TERM_BUCKETS] += vote * hits[term] / count
            votes[term % TERM_BUCKETS] += vote
    weights = np.clip(evidence / votes / PRIOR, 0.02, 1)
    save_file({"weights": np.rint(255 * weights).astype(np.uint8)}, WEIGHTS / "terms.safetensors")
