"""How often tasks use a tool, judged from its words alone.

Tasks seldom mention the general-purpose tools that they rely on, such as one that reads a file,
runs a command or searches. A linear model over a tool's terms picks those out.
"""

from functools import cache

from safetensors.numpy import load_file

from toolsift.encoding import WEIGHTS, Vectors
from toolsift.ranking._lexical import Field, LexicalIndex

POPULARITY_BUCKETS = 1 << 15
POPULARITY_FIELDS = {"name": Field.NAME, "purpose": Field.PURPOSE}


def expected_popularity(lexical: LexicalIndex) -> Vectors:
    """For each tool, the log of its expected use over that of a typical tool."""
    name, purpose = (
        lexical.term_sums(field, _weights()[key]) for key, field in POPULARITY_FIELDS.items()
    )
    return name + purpose


@cache
def _weights() -> dict[str, Vectors]:
    return load_file(WEIGHTS / "popularity.safetensors")
