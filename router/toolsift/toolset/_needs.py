"""Which tools a model should hold at one moment of a conversation, and whether it lacks any."""

import re
from collections.abc import Container
from dataclasses import dataclass

from toolsift.catalog import Tool
from toolsift.messages import Request
from toolsift.ranking import Pick
from toolsift.toolset._access import ToolAccess

# A task needs more tools than one step does. Beyond the selection, a tool is wanted if it has this
# share of the ranker's belief, up to this many tools in all.
_WANTED_SCORE = 0.004
_MOST_WANTED = 18
# A definition in the conversation is billed again on every later request, so it takes more belief.
_WORTH_DEFINING = 0.02
# Some system prompts list the whole catalog, and then say nothing about what matters.
_MOST_NAMED_BY_INSTRUCTIONS = 40


@dataclass(frozen=True)
class Needs:
    """What one moment calls for.

    Attributes:
        picks: Its selection.
        wanted: Those tools and the further ones that the task may need, each with its score.
        named: The tools that the user, the last reply or the last result named.
        confidence: The probability that any tool is needed.
    """

    picks: tuple[Pick, ...]
    wanted: dict[Tool, float]
    named: tuple[Tool, ...]
    confidence: float

    def lacking(self, held: Container[Tool], min_gain: float) -> list[Tool]:
        """The likely tools that are not held, if the chance of a miss is worth a change."""
        lacking = [tool for tool in self.wanted if tool not in held]
        named = [tool for tool in self.named if tool not in held]
        chance_of_miss = self.confidence * sum(self.wanted[tool] for tool in lacking)
        if not named and (not lacking or chance_of_miss < min_gain):
            return []
        likely = [tool for tool in lacking if self.wanted[tool] >= _WORTH_DEFINING]
        return list(dict.fromkeys([*named, *lacking[:1], *likely]))


def needs_of(access: ToolAccess, request: Request) -> Needs:
    selection = access.router.rank(request, access.options, near_misses=_MOST_WANTED)
    wanted = {pick.tool: pick.score for pick in selection}
    # A caller who sets `k` or a budget has said how much to send.
    if access.k is None and access.budget is None:
        used = {access.find(name) for name in request.used}
        # Belief in a tool that was called may only mean that the work is done.
        belief_in_others = 1 - sum(pick.score for pick in selection if pick.tool in used)
        for pick in selection.near_misses:
            is_likely = pick.score >= _WANTED_SCORE * belief_in_others
            if is_likely and len(wanted) < _MOST_WANTED + len(access.always):
                wanted[pick.tool] = pick.score
        # An agent that has a workspace turns to it in tasks that give no hint of that.
        for tool in access.router.workspace_tools(access.options):
            wanted.setdefault(tool, 0.0)
    named = []
    for pick in selection:
        if pick.reason.startswith("named in") or _has_word(request.latest, pick.tool.original_name):
            named.append(pick.tool)
    return Needs(selection.picks, wanted, tuple(named), selection.confidence)


def named_by_instructions(access: ToolAccess, instructions: str) -> list[Tool]:
    """The tools that a system prompt names, which the model will expect to have."""
    named = [tool for tool in access.router.named_in(instructions) if access.permits(tool)]
    if len(named) > _MOST_NAMED_BY_INSTRUCTIONS:
        return []
    return named


def _has_word(text: str, name: str) -> bool:
    """Whether a name stands as a word of its own: "research" does not name `search`."""
    if name not in text:
        return False
    return re.search(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", text) is not None
