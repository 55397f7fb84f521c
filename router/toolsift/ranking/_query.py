"""A request, made ready for the indexes: its views' vectors, its terms, and its history."""

from dataclasses import dataclass

import numpy as np

from toolsift._text import words_of
from toolsift.encoding import Vectors
from toolsift.messages import Request
from toolsift.ranking._arrays import Mask, Positions
from toolsift.ranking._negation import negated_in
from toolsift.ranking._snapshot import Snapshot
from toolsift.ranking._terms import TERM_BUCKETS, term_weights, terms_of
from toolsift.ranking._vector_index import VectorIndex
from toolsift.ranking._views import Kind, Views, deciding_texts, passages_of

_RESULT_CHARACTERS = 400
_CALLS_REMEMBERED = 30


@dataclass(frozen=True)
class TermBags:
    """Several texts as bags of terms.

    Attributes:
        terms: Every term of any of them, ascending, and `words` a word for each.
        present: By text and term, 1 where the text has the term.
        weights: The same, times how far the term points to the tools that have it.
    """

    terms: Positions
    words: list[str]
    present: Vectors
    weights: Vectors

    @classmethod
    def of(cls, texts: list[str]) -> "TermBags":
        bags = [terms_of(text) for text in texts]
        words: dict[int, str] = {}
        for bag in bags:
            words.update(bag)
        ordered = sorted(words)
        column = {term: index for index, term in enumerate(ordered)}
        present = np.zeros((len(texts), len(ordered)), dtype=np.float32)
        for row, bag in zip(present, bags, strict=True):
            row[[column[term] for term in bag]] = 1
        terms = np.array(ordered, dtype=np.int64)
        weights = present * term_weights()[terms % TERM_BUCKETS]
        return cls(terms, [words[term] for term in ordered], present, weights)


@dataclass(frozen=True)
class Query:
    """Tools are given by their catalog positions.

    Attributes:
        index: The one whose encoder reads this request, and `vectors` the views' from it.
        bags: The terms of each view.
        negated: The terms that the latest turn negates, as in "don't delete it".
        traces: The terms of the last result, the last reply and the last calls' names, if any.
        used: The tools called so far, the most recent last.
        this_turn: Those called since the latest user turn.
        recent: Those called for it or for the turn before.
        workspace: The allowed tools that read and write local files and run commands.
    """

    request: Request
    views: Views
    index: VectorIndex
    vectors: Vectors
    bags: TermBags
    negated: TermBags | None
    traces: TermBags | None
    used: list[int]
    this_turn: list[int]
    recent: list[int]
    workspace: list[int]


def prepare(snapshot: Snapshot, request: Request, allowed: Mask | None) -> Query:
    passages = passages_of(request)
    index = snapshot.vectors.for_request(deciding_texts(request, passages), snapshot.lexical)
    views = Views(passages)
    # The system prompt is long and says little of this request, so only its meaning counts.
    lexical_texts = [
        "" if kind is Kind.INSTRUCTIONS else text
        for text, kind in zip(views.texts, views.kinds, strict=True)
    ]
    negated = negated_in(views.texts[0])
    return Query(
        request=request,
        views=views,
        index=index,
        vectors=views.embed(index.encoder, snapshot.setup),
        bags=TermBags.of(lexical_texts),
        negated=TermBags.of([negated]) if negated else None,
        traces=_traces(request),
        used=snapshot.called(request.used[-_CALLS_REMEMBERED:]),
        this_turn=snapshot.called(request.called[0][:_CALLS_REMEMBERED]),
        workspace=index.workspace_tools(allowed),
        recent=snapshot.called(
            name for turn in request.called[:2] for name in turn[:_CALLS_REMEMBERED]
        ),
    )


def _traces(request: Request) -> TermBags | None:
    said = request.plan or request.reply
    if not (request.used or said):
        return None
    names = " ".join(words_of(name) for name in request.used[-3:])
    return TermBags.of([request.result[:_RESULT_CHARACTERS], said[-_RESULT_CHARACTERS:], names])
