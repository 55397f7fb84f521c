"""The tools of a conversation.

They are a function of the router and the messages alone, so every process gets the same.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from toolsift.catalog import Tool
from toolsift.messages import RequestLike, as_messages, read_choice, read_messages
from toolsift.ranking import Options, Pick, Router
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._replay import CEILING, MAX_TOOLS, WHOLE_UP_TO, Growth, Replay


@dataclass(frozen=True, kw_only=True)
class WorkingSet:
    """What to send with the next request.

    Attributes:
        tools: The value of `tools=`, in an order that stays the same.
        frozen: Whether that list has had its last change.
        additions: Tools to define inside the conversation, by the index of the user message or the
            result that they follow.
        defined: Every tool that is defined inside the conversation, by an addition or a search.
        picks: The latest selection. Empty if no user message has text, or the catalog is whole.
        whole: Whether the catalog is so small that `tools` is all of it.
        used: The tools that were called, least recently first.
        outdated: The indexes of messages whose signed reasoning was made under another list, and
            would be refused.
    """

    tools: tuple[Tool, ...]
    frozen: bool = False
    additions: Mapping[int, tuple[Tool, ...]] = field(default_factory=dict)
    defined: frozenset[Tool] = frozenset()
    picks: tuple[Pick, ...] = ()
    whole: bool = False
    used: tuple[Tool, ...] = ()
    outdated: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        return [tool.name for tool in self.tools]


def working_set(
    router: Router,
    messages: RequestLike,
    *,
    tool_choice: object = None,
    max_tools: int = MAX_TOOLS,
    whole_up_to: int = WHOLE_UP_TO,
    freeze_after: int | None = None,
    **options: Unpack[Options],
) -> WorkingSet:
    """The tools to send with a conversation. The list changes only when a step may lack a tool.

    Selections are remembered, so each new request to the model costs one `select`.

    Args:
        tool_choice: In any provider's form. The tools that it names are included.
        max_tools: Past this, only the tools that were called and those wanted now stay.
        whole_up_to: A catalog of this many permitted tools is sent whole.
        freeze_after: Once the model has replied at this many tokens of history, or has signed its
            reasoning, later needs become `additions`. 0 keeps the first list. Leave it out unless
            you can deliver additions.
    """
    growth = Growth(max_tools=max_tools, whole_up_to=whole_up_to, freeze_after=freeze_after)
    chosen = read_choice(tool_choice).names
    return derive(ToolAccess(router, options), as_messages(messages), growth, chosen)


def derive(
    access: ToolAccess,
    messages: Sequence[Any],
    growth: Growth,
    chosen: Iterable[str] = (),
    listed: Iterable[str] = (),
    used: Iterable[str] = (),
) -> WorkingSet:
    """The working set for a conversation.

    Args:
        chosen: The names in `tool_choice`.
        listed: With `used`, what carries over from a part of the conversation that the provider
            holds.
    """
    small_enough = min(access.k or growth.whole_up_to, growth.whole_up_to, CEILING)
    if access.budget is None and len(access) <= small_enough:
        return WorkingSet(tools=tuple(access.tools), whole=True)
    replay = Replay(access, growth, listed, used)
    replay.run(read_messages(messages), chosen)
    return WorkingSet(
        tools=tuple(replay.listed),
        frozen=replay.frozen,
        additions=replay.additions,
        defined=frozenset(replay.defined),
        picks=replay.picks,
        used=tuple(replay.used),
        outdated=tuple(replay.outdated),
    )
