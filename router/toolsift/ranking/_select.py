"""One selection, from request to result: score, cut and explain."""

from toolsift.messages import Request
from toolsift.ranking._arrays import best_first
from toolsift.ranking._cut import MOST, cut
from toolsift.ranking._focus import marked_request
from toolsift.ranking._options import ResolvedOptions
from toolsift.ranking._reasons import reasons_for
from toolsift.ranking._scoring import score
from toolsift.ranking._selection import Pick, Selection
from toolsift.ranking._snapshot import Snapshot

NEAR_MISSES = 5
_MOST_NAMED = 200
# A result is someone else's text, so the names in it and in a reply can add only this many tools.
MOST_MENTIONED = 3


def select(
    snapshot: Snapshot,
    request: Request,
    options: ResolvedOptions,
    near_miss_count: int = NEAR_MISSES,
) -> Selection:
    picks: list[Pick] = []
    near_misses: list[Pick] = []
    confidence = 0.0
    if snapshot.tools and (options.allowed is None or options.allowed.any()):
        picks, near_misses, confidence = _rank(snapshot, request, options, near_miss_count)
    tokens = sum(snapshot.tokens.item(snapshot.position[pick.tool.id]) for pick in picks)
    return Selection(
        picks=tuple(picks),
        near_misses=tuple(near_misses),
        confidence=confidence,
        tokens=tokens,
        tokens_saved=options.permitted_tokens - tokens,
        tokens_estimated=snapshot.setup.estimates_tokens,
        exporter=snapshot.exporter,
    )


def named_by_user(snapshot: Snapshot, request: Request, options: ResolvedOptions) -> list[int]:
    named = snapshot.named_in(marked_request(request.latest) or request.latest)
    return [position for position in named if options.allows(position)][-_MOST_NAMED:]


def mentioned_since(snapshot: Snapshot, request: Request, options: ResolvedOptions) -> list[int]:
    """The tools that the last reply or the last result names, and that are yet to be called."""
    # A result from before the user's latest turn has been answered already.
    result = request.result if request.called[0] else ""
    text = f"{request.plan or request.reply}\n{result}"
    if not text.strip():
        return []
    called = snapshot.called(request.called[0])
    named = snapshot.named_in(text)
    return [each for each in named if options.allows(each) and each not in called][:MOST_MENTIONED]


def _rank(
    snapshot: Snapshot, request: Request, options: ResolvedOptions, near_miss_count: int
) -> tuple[list[Pick], list[Pick], float]:
    """The picks, the near misses and the confidence, where at least one tool is permitted."""
    named = named_by_user(snapshot, request, options)
    mentioned = mentioned_since(snapshot, request, options)
    depth = options.k or MOST + len(options.always)
    scored = score(snapshot, request, options.allowed, depth, [*options.always, *named, *mentioned])
    order = best_first(scored.scores)
    scores = dict(
        zip(scored.candidates[order].tolist(), scored.scores[order].tolist(), strict=True)
    )

    chosen = cut(snapshot, scores, scored.cut, options, named, mentioned)
    kept = [position for position in scores if position in chosen]
    # A prerequisite may have been no candidate, and then has no score.
    kept += [position for position in chosen if position not in scores]
    left_out = [position for position in scores if position not in chosen][:near_miss_count]

    listed = kept + left_out
    picks = []
    for position, reason in zip(listed, reasons_for(snapshot, scored, listed), strict=True):
        tool = snapshot.tools.tool_at(position)
        picks.append(
            Pick(tool, tool.name, scores.get(position, 0.0), chosen.get(position) or reason)
        )
    return picks[: len(kept)], picks[len(kept) :], scored.votes.confidence
