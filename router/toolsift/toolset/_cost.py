"""When leaving tools out costs less than sending them all.

A provider bills a cached token at about a tenth of the price, so a list that never changes is
cheap even if it is long. Tools open the prefix, so a change of list has the list and the whole
history billed again in full.
"""

# A task takes a first list and, on average, two changes.
_LISTS_IN_A_TASK = 3


def trimming_pays(whole: int, first_list: int, opening: int) -> bool:
    """Whether to trim a conversation at all. All three are sizes in tokens.

    Args:
        opening: The system prompt and first request, which each change would have billed again.
    """
    return whole > _LISTS_IN_A_TASK * first_list + (_LISTS_IN_A_TASK - 1) * opening


def change_pays(whole: int, history: int) -> bool:
    """Whether to change the list and go on trimming, or to send every tool from here on.

    Once the history outweighs the tools, sending them all costs less than one more change.
    """
    return whole > history
