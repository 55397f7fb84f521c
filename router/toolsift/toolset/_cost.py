"""When leaving tools out costs less than sending them all.

A provider bills a cached token at about a tenth of the price, so a list that never changes is
cheap even if it is long. Tools open the prefix, so a change of list has the list and the whole
history billed again in full.
"""

from dataclasses import replace

from toolsift.toolset._replay import Growth

# Providers cache no shorter prefix, so there is little to lose before it.
_SHORTEST_CACHED = 1_024
# A task takes a first list and, on average, two changes.
_LISTS_IN_A_TASK = 3
# These were chosen on the training corpus's tasks, with eval/accuracy/recovery.py. Changing the
# list for less likely tools raised the bill, and spared the model no search.
_MIN_GAIN_WITH_SEARCH = 0.3
_CATALOG_TO_HISTORY = 32
# A spare tool costs little beside a large catalog, and a search costs the user a round trip.
_CATALOG_TO_LIST = 12
_LONGEST_FILL = 40
_ROOM_TO_GROW = 10


def trimming_pays(whole: int, first_list: int, opening: int) -> bool:
    """Whether to trim a conversation at all. All three are sizes in tokens.

    Args:
        opening: The system prompt and first request, which each change would have billed again.
    """
    return whole > _LISTS_IN_A_TASK * first_list + (_LISTS_IN_A_TASK - 1) * opening


def tokens_before_freezing(whole: int) -> int:
    """How long a history may be for a change of list to pay, given the tokens of all the tools."""
    return max(_SHORTEST_CACHED, whole // _CATALOG_TO_HISTORY)


def growth_with_search(growth: Growth, catalog_size: int, *, may_fill: bool) -> Growth:
    """How a list changes when a miss costs only a search.

    Args:
        may_fill: Whether the caller has left the list's length to us.
    """
    # Each change has the list itself billed again, even under a short history.
    growth = replace(growth, min_gain=_MIN_GAIN_WITH_SEARCH, max_changes=_LISTS_IN_A_TASK - 1)
    if not may_fill:
        return growth
    fill_to = min(catalog_size // _CATALOG_TO_LIST, _LONGEST_FILL)
    return replace(
        growth, fill_to=fill_to, max_tools=max(growth.max_tools, fill_to + _ROOM_TO_GROW)
    )
