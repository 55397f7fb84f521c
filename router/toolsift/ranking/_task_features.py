"""Measure each candidate against the whole task, for the ranker's second stage.

The first stage finds the tools that the words describe. These features start from its votes, and
add what a task needs but does not say: lookups, companions and general-purpose tools.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from toolsift._text import width
from toolsift.encoding import Vectors
from toolsift.ranking._arrays import Positions, best_first
from toolsift.ranking._features import Features, among
from toolsift.ranking._lexical import Field
from toolsift.ranking._lookups import entities_with_ids
from toolsift.ranking._query import Query
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._views import Kind

_LEADERS = 6
_TEXT_SEARCHED_FOR_IDS = 1_000
_HISTORY_FEATURES = (
    "called_last",
    "like_called",
    "like_last_called",
    "server_share_of_calls",
    "server_of_last_call",
    "lookup_for_called",
    "result_in_name",
    "result_in_purpose",
    "result_in_parameters",
    "reply_in_name",
    "reply_in_words",
    "calls_in_name",
    "calls_in_parameters",
)


def task_features(
    snapshot: Snapshot, query: Query, features: Features, votes: Vectors
) -> dict[str, ArrayLike]:
    """Named features that broadcast to one value for each candidate.

    Args:
        votes: The first stage's, by candidate. They sum to 1.
    """
    candidates = features.candidates
    leaders = best_first(votes)[:_LEADERS]
    vectors = query.index.tool_vectors(candidates)
    # Where there is no history, its features are all zero.
    found: dict[str, ArrayLike] = dict.fromkeys(_HISTORY_FEATURES, 0.0)
    found.update(_fit_features(query, features, votes))
    found.update(_tool_features(snapshot, candidates, votes))
    found.update(_companion_features(snapshot, candidates, votes, leaders, vectors))
    found.update(_lookup_features(snapshot, query, candidates, votes, leaders))
    found.update(_workspace_features(query, candidates, votes))
    if query.used:
        found.update(_call_features(snapshot, query, candidates, vectors))
    found.update(_trace_features(snapshot, query, candidates))
    return found


def _fit_features(query: Query, features: Features, votes: Vectors) -> dict[str, ArrayLike]:
    """How well the candidate fits each kind of view, and what kind of moment this is."""
    views = query.views
    behind = features.pair("text_behind")

    def best_behind(*kinds: Kind) -> ArrayLike:
        rows = [row for row, kind in enumerate(views.kinds) if kind in kinds]
        return behind[rows].max(axis=0) if rows else 0.0

    return {
        "log_votes": np.log(votes + 1e-7),
        "best_votes": votes.max(),
        "whole_text": features.pair("text")[0],
        "context_text": features.pair("text")[views.context],
        "whole_behind": behind[0],
        "context_behind": behind[views.context],
        "part_behind": best_behind(Kind.WHOLE, Kind.CLAUSE, Kind.SENTENCE),
        "earlier_behind": best_behind(Kind.EARLIER),
        "instructions_behind": best_behind(Kind.INSTRUCTIONS),
        "words_share": features.pair("words_share_whole"),
        "name_share": features.pair("name_share")[0],
        "negated_name": features.pairs["negated_name"],
        "example_count": features.pairs["example_count"],
        "example_nearest": features.pair("example_nearest")[0],
        "called": features.pairs["called"],
        "called_recently": features.pairs["called_recently"],
        "called_this_turn": features.pairs["called_this_turn"],
        "context_like_no_tool": np.asarray(features.views["like_no_tool"])[views.context],
        "is_under_way": query.request.is_under_way,
        "has_earlier_turns": bool(query.request.asked),
        "call_count": math.log1p(len(query.used)),
        "size": math.log(width(views.texts[0]) + 5),
        "is_multilingual": features.views["is_multilingual"],
    }


def _tool_features(
    snapshot: Snapshot, candidates: Positions, votes: Vectors
) -> dict[str, ArrayLike]:
    """What the candidate does, beside what the request seems to ask for."""
    reads = snapshot.reads[candidates]
    destroys = snapshot.destroys[candidates]
    return {
        "reads": reads,
        "writes": snapshot.writes[candidates],
        "destroys": destroys,
        "votes_for_reading": votes @ reads,
        "votes_for_destroying": votes @ destroys,
        "popularity": snapshot.popularity[candidates],
    }


def _companion_features(
    snapshot: Snapshot, candidates: Positions, votes: Vectors, leaders: Positions, vectors: Vectors
) -> dict[str, ArrayLike]:
    """How near the candidate is to the tools that lead, by meaning and by server."""
    likeness = np.maximum(vectors[leaders] @ vectors.T, 0)
    likeness[np.arange(len(leaders)), leaders] = 0
    leaders_votes = votes[leaders]
    changes_things = ~snapshot.reads[candidates[leaders]]
    groups = snapshot.groups[candidates]
    server_votes = np.bincount(groups, votes)[groups] - votes
    return {
        "like_leaders": leaders_votes @ likeness,
        "like_best": likeness[0],
        "like_leaders_that_write": (leaders_votes * changes_things) @ likeness,
        "server_votes": np.sqrt(np.maximum(server_votes, 0)),
        "server_share": snapshot.group_sizes[groups] / len(snapshot.tools),
    }


def _lookup_features(
    snapshot: Snapshot, query: Query, candidates: Positions, votes: Vectors, leaders: Positions
) -> dict[str, ArrayLike]:
    """The votes of the leading tools that the candidate looks something up for."""
    request = query.request
    texts = (query.views.texts[0], *request.asked[:2], request.result)
    known, id_count = entities_with_ids(" ".join(text[:_TEXT_SEARCHED_FOR_IDS] for text in texts))
    place = {position: index for index, position in enumerate(candidates.tolist())}
    # The rows are a lookup whose id is unknown, is known, is named, and is two steps away.
    passed = np.zeros((4, len(candidates)), dtype=np.float32)
    for leader in leaders.tolist():
        share = votes.item(leader)
        for lookup in snapshot.lookups.of(candidates.item(leader)):
            if lookup.position not in place:
                continue
            is_known = not known.isdisjoint(lookup.entity)
            row = int(is_known) if lookup.entity else 2
            passed[row, place[lookup.position]] += share * lookup.strength
            if is_known or lookup.strength < 0.5:
                continue
            for earlier in snapshot.lookups.of(lookup.position):
                if earlier.position in place and known.isdisjoint(earlier.entity):
                    passed[3, place[earlier.position]] += share * lookup.strength * earlier.strength
    unknown, already_known, named, two_steps = np.sqrt(passed)
    return {
        "lookup_for_unknown_id": unknown,
        "lookup_for_known_id": already_known,
        "lookup_by_name": named,
        "lookup_two_steps_away": two_steps,
        "id_count": math.log1p(min(id_count, 4)),
    }


def _workspace_features(
    query: Query, candidates: Positions, votes: Vectors
) -> dict[str, ArrayLike]:
    """Reading, editing and running come together, so a hint of one counts for all."""
    is_workspace = np.asarray(among(candidates, query.workspace))
    return {
        "is_workspace": is_workspace,
        "workspace_votes": is_workspace * np.sqrt((votes * is_workspace).sum()),
        "workspace_in_use": is_workspace * any(each in query.used for each in query.workspace),
    }


def _call_features(
    snapshot: Snapshot, query: Query, candidates: Positions, vectors: Vectors
) -> dict[str, ArrayLike]:
    """How near the candidate is to the tools that were called, by meaning and by server."""
    used = np.array(query.used)
    likeness = query.index.tool_vectors(used) @ vectors.T
    likeness[used[:, None] == candidates] = 0
    same_server = snapshot.groups[used][:, None] == snapshot.groups[candidates]
    served = [lookup.position for lookup in snapshot.lookups.of(query.used[-1])]
    return {
        "called_last": candidates == used[-1],
        "like_called": likeness.max(axis=0),
        "like_last_called": likeness[-1],
        "server_share_of_calls": same_server.mean(axis=0),
        "server_of_last_call": same_server[-1],
        "lookup_for_called": np.isin(candidates, served),
    }


def _trace_features(
    snapshot: Snapshot, query: Query, candidates: Positions
) -> dict[str, ArrayLike]:
    """How far the words of the last result, reply and calls are the candidate's own."""
    if query.traces is None:
        return {}
    by_term = snapshot.lexical.scores(query.traces.terms, candidates)
    # The root bounds what a result can do by repeating a tool's words.
    result, reply, calls = np.sqrt(np.tensordot(query.traces.weights, by_term, axes=1))
    return {
        "result_in_name": result[:, Field.NAME_SHARE],
        "result_in_purpose": np.minimum(result[:, Field.PURPOSE], 1),
        "result_in_parameters": np.minimum(result[:, Field.PARAMETERS], 1),
        "reply_in_name": reply[:, Field.NAME_SHARE],
        "reply_in_words": reply[:, Field.ALL],
        "calls_in_name": calls[:, Field.NAME_SHARE],
        "calls_in_parameters": calls[:, Field.PARAMETERS],
    }
