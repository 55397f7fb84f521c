"""Sort a missed tool by where it stood in its run, which says what would have brought it."""

from dataclasses import dataclass

from toolsift.catalog import Effect, Tool, effect_of
from toolsift.eval._lookalikes import name_words

# Such words are in the names of tools that have nothing to do with each other.
_GENERIC_WORDS = frozenset(
    ("get", "list", "search", "find", "create", "update", "delete", "set", "by", "id", "to")
)


@dataclass(frozen=True)
class Kind:
    meaning: str
    fix: str


# A miss is of the first kind that fits it.
KINDS = {
    "filtered": Kind("The allow or deny rules leave it out.", "Loosen the rules."),
    "lookup": Kind(
        "It reads, and another tool followed it for the same request.",
        "Name it in the `requires` of the tool that follows, or learn from runs.",
    ),
    "first step": Kind(
        "It was the first call of the run.", "Teach it example requests in your users' words."
    ),
    "new turn": Kind(
        "It was the first call after a later user message.",
        "Teach it example requests in your users' words.",
    ),
    "companion": Kind(
        "Its name shares a word with that of the tool called just before.", "Learn from runs."
    ),
    "later step": Kind(
        "It came later in the task, after an unrelated tool.",
        "Learn from runs. If most tasks need it, add it to `always`.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a step stands in its run.

    Attributes:
        previous: The tool that was called last, if any was.
        opens_turn: No tool has been called since the user last spoke.
        is_followed: A later reply calls another tool before the user speaks again.
    """

    previous: Tool | None
    opens_turn: bool
    is_followed: bool


def kind_of(tool: Tool, place: Place, *, is_permitted: bool) -> str:
    if not is_permitted:
        return "filtered"
    if place.is_followed and effect_of(tool) is Effect.READS:
        return "lookup"
    if place.previous is None:
        return "first step"
    if place.opens_turn:
        return "new turn"
    shared = name_words(tool.original_name) & name_words(place.previous.original_name)
    if shared - _GENERIC_WORDS:
        return "companion"
    return "later step"
