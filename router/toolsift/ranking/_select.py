"""One selection, from request to result: rank, cut and explain."""

from collections.abc import Iterable

import numpy as np

from toolsift._text import clip
from toolsift.messages import Request
from toolsift.ranking._features import Evidence, gather
from toolsift.ranking._flooding import share_fairly
from toolsift.ranking._indexed_tool import identifiers_in
from toolsift.ranking._options import ResolvedOptions
from toolsift.ranking._ranker import Verdict, judge
from toolsift.ranking._selection import Pick, Selection
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._views import Kind

FEWEST, MOST = 5, 10
_NEAR_MISSES = 5
_MOST_NAMED = 200


def select(snapshot: Snapshot, request: Request, options: ResolvedOptions) -> Selection:
    picks: list[Pick] = []
    misses: list[Pick] = []
    confidence, tokens = 0.0, 0
    if snapshot.entries and (options.allowed is None or options.allowed.any()):
        mentioned = (
            tool
            for word in identifiers_in(request.latest)
            for tool in snapshot.catalog.matching(word)
        )
        named = list(filter(options.allows, snapshot.positions_of(mentioned)))[-_MOST_NAMED:]
        evidence = gather(
            snapshot,
            request,
            allowed=options.allowed,
            depth=options.k or MOST,
            wanted=[*options.always, *named],
        )
        verdict = judge(evidence)
        totals = share_fairly(snapshot, evidence.tools, verdict.votes.sum(axis=0))
        order = (-totals).argsort(kind="stable")
        scores = dict(zip(evidence.tools[order].tolist(), totals[order].tolist(), strict=True))
        chosen = _cut(snapshot, scores, verdict.cut, named, options)
        kept = [position for position in scores if position in chosen]
        kept += [position for position in chosen if position not in scores]
        listed = kept + [position for position in scores if position not in chosen][:_NEAR_MISSES]
        for position, reason in zip(listed, _reasons(evidence, verdict, listed), strict=True):
            tool = snapshot.entries[position].tool
            pick = Pick(tool, tool.name, scores.get(position, 0.0), chosen.get(position) or reason)
            (picks if position in chosen else misses).append(pick)
        confidence, tokens = verdict.confidence, int(snapshot.tokens[kept].sum())
    return Selection(
        picks=tuple(picks),
        near_misses=tuple(misses),
        confidence=confidence,
        tokens=tokens,
        tokens_saved=options.permitted_tokens - tokens,
        tokens_estimated=snapshot.setup.estimates_tokens,
        exporter=snapshot.exporter,
    )


def _cut(
    snapshot: Snapshot,
    scores: dict[int, float],
    cut: float,
    named: list[int],
    options: ResolvedOptions,
) -> dict[int, str]:
    """The positions to return, each with the rule that put it there, if one did. `scores` is in rank order."""
    chosen = dict.fromkeys(options.always, "always included")
    for position in options.always:
        chosen = prerequisites_of(snapshot, position, options) | chosen
    room = options.k or MOST
    spare = (
        np.inf if options.budget is None else options.budget - snapshot.tokens[list(chosen)].sum()
    )
    queue: Iterable[int] = scores
    if named:
        # The best tool keeps its place when a paste names more tools than there is room for.
        first = [position for position in scores if position in named]
        best = [next(iter(scores))] if len(first) > max(1, room - len(chosen) - 1) else []
        queue = dict.fromkeys([*best, *first, *scores])
    leading = True
    for position in queue:
        optional = options.k is None and position not in named and not leading
        if len(chosen) >= room or (optional and len(chosen) >= FEWEST and scores[position] < cut):
            break
        group = {position: "named in the request" if position in named else ""}
        group |= prerequisites_of(snapshot, position, options)
        new = [member for member in group if member not in chosen]
        if len(new) > room - len(chosen):
            if not leading and options.k is None:
                continue
            new = new[: room - len(chosen)]
        if (cost := sum(snapshot.entries[member].tokens for member in new)) <= spare:
            spare -= cost
            chosen |= {member: group[member] for member in new}
        elif chosen:
            room -= 1  # The place is not handed down the list to whatever happens to be small.
        leading = False
    return chosen


def prerequisites_of(snapshot: Snapshot, position: int, options: ResolvedOptions) -> dict[int, str]:
    found: dict[int, str] = {}
    waiting = [snapshot.entries[position].tool]
    for tool in waiting:
        for needed in snapshot.catalog.prerequisites(tool) if tool.requires else ():
            if (
                (at := snapshot.position[needed.id]) != position
                and at not in found
                and options.allows(at)
            ):
                found[at] = f"needed by {tool.name}"
                waiting.append(needed)
    return found


def _reasons(evidence: Evidence, verdict: Verdict, positions: list[int]) -> list[str]:
    columns = evidence.tools.searchsorted(positions).clip(max=len(evidence.tools) - 1)
    views = verdict.votes[:, columns].argmax(axis=0)
    by_example = np.asarray(evidence.pairs["example_nearest"])[views, columns].tolist()
    reasons = []
    for index, (view, matches) in enumerate(
        zip(views.tolist(), evidence.matches[:, columns].T.tolist(), strict=True)
    ):
        kind = evidence.views.kinds[view]
        if kind is Kind.CONVERSATION:
            reason = (
                "just used" if positions[index] in evidence.called else "fits the earlier turns"
            )
        else:
            reason = "like its examples" if by_example[index] > 0.05 else "similar meaning"
            if kind is Kind.CLAUSE:
                reason += f' for "{clip(evidence.views.texts[view], 48).strip(",.;，。")}"'
        words = sorted(
            [
                (-score, word)
                for score, word in zip(matches, evidence.words, strict=True)
                if score > 0.05
            ]
        )
        reasons.append(
            f"{reason}; matches {', '.join(word for _, word in words[:3])}" if words else reason
        )
    return reasons
