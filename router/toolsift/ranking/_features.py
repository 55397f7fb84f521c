"""Gather a request's candidates, and measure each against each view of the request."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolsift._text import width
from toolsift.encoding import OnnxEncoder, Vectors, embed_passages
from toolsift.messages import Request
from toolsift.ranking._boundaries import Boundaries, boundaries_of
from toolsift.ranking._flooding import crowded_out
from toolsift.ranking._lexical import Field, Mask, Positions
from toolsift.ranking._negation import refused_in
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._terms import TERM_BUCKETS, term_weights, terms_of
from toolsift.ranking._vector_index import Signal
from toolsift.ranking._views import Kind, Views, views_of

_VECTOR_DEPTH, _LEXICAL_DEPTH = 28, 14


@dataclass(frozen=True)
class Evidence:
    """Everything that the ranker may use.

    Attributes:
        tools: The candidates' catalog positions.
        pairs: Named features, each broadcastable to view by candidate.
        gates: Named features with one value for each view.
        boundaries: What the candidates rule out, if any does.
        words: The request's words, and `matches` what each scored for each candidate.
        called: The positions of the tools called for the last two user turns.
        tuned: Whether the vectors came from toolsift's tuned encoders.
    """

    views: Views
    tools: Positions
    pairs: Mapping[str, Vectors | Mask | float]
    gates: Mapping[str, list[float]]
    boundaries: Boundaries | None
    words: list[str]
    matches: Vectors
    called: list[int]
    tuned: bool


def gather(
    snapshot: Snapshot, request: Request, *, allowed: Mask | None, depth: int, wanted: Sequence[int]
) -> Evidence:
    """Find at least `depth` allowed tools, if there are that many, and also those at the `wanted` positions."""
    views = views_of(request)
    in_views = [terms_of(text) for text in views.texts]
    words = dict(sorted({term: word for found in in_views for term, word in found.items()}.items()))
    refused = terms_of(refused_in(views.texts[0]))
    terms = np.fromiter(words, np.int64, len(words))
    present = np.array(
        [[term in found for term in words] for found in (*in_views, refused)], dtype=np.float32
    )
    weights = present * term_weights()[terms % TERM_BUCKETS]

    whole_texts = (
        {views.texts[0], views.texts[-1]}
        if views.kinds[-1] is Kind.CONVERSATION
        else {views.texts[0]}
    )
    readable = all(
        map(
            snapshot.reads, whole_texts | {text for text, _ in views.passages if not text.isascii()}
        )
    )
    spaces = snapshot.spaces(readable=readable)
    encoders = {id(space.encoder): space.encoder for space in spaces}
    vectors = {key: embed_passages(encoder, views.passages) for key, encoder in encoders.items()}
    recent, older = (_called(snapshot, turns) for turns in (request.called[:2], request.called[2:]))

    def search(among: Mask | None, depth: int, lexical_depth: int) -> Positions:
        near = [space.search(vectors[id(space.encoder)], depth, among) for space in spaces]
        return np.concatenate(
            near + snapshot.lexical.search(terms, weights[:-1], lexical_depth, among)
        )

    found = [search(allowed, max(depth, _VECTOR_DEPTH), _LEXICAL_DEPTH)]
    if (others := crowded_out(snapshot, found[0], allowed)) is not None:
        found.append(search(others, _VECTOR_DEPTH // 2, _LEXICAL_DEPTH // 2))
    near = {*np.concatenate(found).tolist(), *recent, *older, *wanted}
    named = (
        other for tool in snapshot.referrals.keys() & near for other in snapshot.referrals[tool]
    )
    tools = np.array(sorted(near.union(named)), dtype=np.int64)
    tools = tools if allowed is None else tools[allowed[tools]]

    signals = np.empty((len(Signal), len(views.texts), len(tools)), dtype=np.float32)
    fallback = np.zeros(len(tools), dtype=np.float32)
    for space in spaces:
        held = space.holds(tools) if len(spaces) > 1 else slice(None)
        signals[:, :, held] = space.signals(vectors[id(space.encoder)], tools[held])
        fallback[held] = space.encoder is not snapshot.setup.encoder
    by_term = snapshot.lexical.scores(terms, tools)
    fields = (weights @ by_term.reshape(len(terms), len(tools) * len(Field))).reshape(
        len(weights), len(tools), -1
    )
    name_share = present @ by_term[:, :, Field.NAME_SHARE]

    lengths = np.sqrt(1 + weights[:-1].sum(axis=1))[:, None]
    measured = _pair_features(signals, fields[:-1].transpose(2, 0, 1) / lengths)
    boundaries = boundaries_of(
        snapshot,
        tools,
        measured,
        fields[-1],
        signals[Signal.BOUNDARY],
        by_term,
        weights[:-1] / lengths,
    )
    pairs: dict[str, Vectors | Mask | float] = {
        **measured,
        "name_share": name_share[:-1],
        "refused_name": name_share[-1],
        "refused_words": fields[-1, :, Field.ALL],
        "called_recently": np.isin(tools, recent) if recent else 0.0,
        "called_earlier": np.isin(tools, older) if older else 0.0,
        "fallback": fallback,
    }
    gates = _gate_features(views, measured, next(iter(vectors.values())))
    gates["unreadable"] = [not readable] * len(views.texts)
    gates["taught_share"] = [snapshot.taught_share] * len(views.texts)
    matches = by_term[:, :, Field.ALL] * weights[:-1].max(axis=0)[:, None]
    tuned = all(
        isinstance(encoder, OnnxEncoder) and encoder.update for encoder in encoders.values()
    )
    return Evidence(
        views, tools, pairs, gates, boundaries, list(words.values()), matches, recent, tuned
    )


def _pair_features(signals: Vectors, lexical: Vectors) -> dict[str, Vectors]:
    text, words = signals[Signal.TEXT], lexical[Field.ALL]
    best = text.max(axis=1, keepdims=True)
    behind = text - best
    taught = signals[Signal.EXAMPLE_COUNT] > 0
    words_share = words / (words.max(axis=1, keepdims=True) + 0.05)
    return {
        "text": text,
        "text_behind": behind,
        "text_behind_whole": behind[0],
        "text_behind_last": behind[-1],
        "words": words,
        "words_share": words_share,
        "words_share_whole": words_share[0],
        "name_words": lexical[Field.NAME],
        "purpose_words": lexical[Field.PURPOSE],
        "parameter_words": lexical[Field.PARAMETERS],
        # Examples count only by how far they beat the tool's own text, so having some is no advantage in itself.
        "example_count": signals[Signal.EXAMPLE_COUNT],
        "example_nearest": (signals[Signal.NEAREST_EXAMPLE] - text) * taught,
        "example_mean": (signals[Signal.MEAN_EXAMPLE] - text) * taught,
        "example_words": lexical[Field.EXAMPLES],
    }


def _gate_features(
    views: Views, pairs: dict[str, Vectors], vectors: Vectors
) -> dict[str, list[float]]:
    count = len(views.kinds)
    leaders = [sorted(row)[-8:] for row in pairs["text"].tolist()]
    best = [row[-1] for row in leaders]
    size = [math.log(width(text) + 5) for text in views.texts]
    return {
        "is_clause": [kind is Kind.CLAUSE for kind in views.kinds],
        "is_conversation": [kind is Kind.CONVERSATION for kind in views.kinds],
        "has_conversation": [views.kinds[-1] is Kind.CONVERSATION] * count,
        "clauses": [math.log1p(views.kinds.count(Kind.CLAUSE))] * count,
        "size": size,
        "whole_size": size[:1] * count,
        "best": best,
        "whole_best": best[:1] * count,
        "last_best": best[-1:] * count,
        "best_lead": [row[-1] - sum(row) / len(row) for row in leaders],
        "best_words": pairs["words"].max(axis=1).tolist(),
        "best_example": (pairs["text_behind"] + pairs["example_nearest"]).max(axis=1).tolist(),
        "like_whole": (vectors @ vectors[0]).tolist(),
    }


def _called(snapshot: Snapshot, turns: Sequence[Sequence[str]]) -> list[int]:
    names = dict.fromkeys(name for turn in turns for name in turn)
    return snapshot.positions_of(tool for name in names for tool in snapshot.called(name))
