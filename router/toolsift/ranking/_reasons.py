"""Say in a few words why each tool scored as it did."""

from toolsift._text import clip
from toolsift.ranking._arrays import best_first
from toolsift.ranking._scoring import Scored
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._views import Kind

_NOTICEABLE = 0.05
_WORDS_SHOWN = 3
_LEADERS = 3
# The task, and not the request's words, explains a score that is this many times its votes.
_RAISED_BY_TASK = 3.0
_BY_KIND = {
    Kind.CONVERSATION: "fits the earlier turns",
    Kind.STEP: "fits the next step",
    Kind.EARLIER: "fits the earlier turns",
    Kind.INSTRUCTIONS: "fits the system prompt",
}


def reasons_for(snapshot: Snapshot, scored: Scored, positions: list[int]) -> list[str]:
    """A reason for each tool. That of a tool which is no candidate means nothing."""
    columns = scored.candidates.searchsorted(positions).clip(max=len(scored.candidates) - 1)
    votes = scored.votes.by_view[:, columns]
    best_views = votes.argmax(axis=0)
    by_example = scored.features.pair("example_nearest")[best_views, columns].tolist()
    is_raised = (scored.scores[columns] > _RAISED_BY_TASK * votes.sum(axis=0)).tolist()
    term_scores = scored.features.term_scores[:, columns].T.tolist()
    looks_up_for = _lookups_of_leaders(snapshot, scored)

    reasons = []
    for index, view in enumerate(best_views.tolist()):
        position = positions[index]
        if is_raised[index] and position in looks_up_for:
            reason = f"looks up what {looks_up_for[position]} needs"
        elif is_raised[index]:
            reason = "often needed for such a task"
        else:
            reason = _view_reason(scored, position, view, by_example[index] > _NOTICEABLE)
        words = _matched_words(scored.query.bags.words, term_scores[index])
        reasons.append(f"{reason}; matches {words}" if words else reason)
    return reasons


def without_request_text(reason: str) -> str:
    """A reason up to where it first quotes the request, for logs."""
    return reason.partition("; matches ")[0].partition(' for "')[0]


def _lookups_of_leaders(snapshot: Snapshot, scored: Scored) -> dict[int, str]:
    """From the position of a lookup to the name of the best tool that it serves."""
    served: dict[int, str] = {}
    for leader in scored.candidates[best_first(scored.scores)[:_LEADERS]].tolist():
        for lookup in snapshot.lookups.of(leader):
            served.setdefault(lookup.position, snapshot.tools.tool_at(leader).name)
    return served


def _view_reason(scored: Scored, position: int, view: int, by_example: bool) -> str:
    kind = scored.query.views.kinds[view]
    if kind in _BY_KIND:
        return "just used" if position in scored.query.recent else _BY_KIND[kind]
    reason = "like its examples" if by_example else "similar meaning"
    if kind is Kind.WHOLE:
        return reason
    part = clip(scored.query.views.texts[view], 48).strip(",.;，。")
    return f'{reason} for "{part}"'


def _matched_words(words: list[str], scores: list[float]) -> str:
    matched = [
        (-score, word) for score, word in zip(scores, words, strict=True) if score > _NOTICEABLE
    ]
    return ", ".join(word for _, word in sorted(matched)[:_WORDS_SHOWN])
