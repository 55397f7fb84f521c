"""Cut a request into views: the turn, its clauses, the step, and so on. Each ranks the tools."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from toolsift._text import clip
from toolsift.encoding import Encoder, Span, Vectors, embed_passages
from toolsift.messages import Request, context_text, step_text
from toolsift.ranking._focus import Focus, focus_of
from toolsift.ranking._sentences import clauses_of
from toolsift.ranking._snapshot import Setup

_EARLIER_TURNS = 3
_INSTRUCTIONS_WIDTH = 300
# A sentence this likely to be a need decides which language the request is in.
_DECIDING_LIKELIHOOD = 0.02


class Kind(IntEnum):
    WHOLE = 0  # The needs of the latest user turn, together.
    CLAUSE = 1
    SENTENCE = 2  # One sentence of a long turn, read by itself.
    CONVERSATION = 3  # The latest turn with what it may refer to.
    STEP = 4  # The task with the steps taken on it.
    EARLIER = 5  # An earlier user turn.
    INSTRUCTIONS = 6


@dataclass(frozen=True)
class Passage:
    """A text that the encoder reads in one pass, which also gives a vector for each span."""

    text: str
    kind: Kind
    spans: tuple[Span, ...] = ()
    likelihood: float = 1.0

    @property
    def shown_spans(self) -> tuple[Span, ...]:
        """An earlier turn is read as it was then, so that it is cached, but counts only whole."""
        return () if self.kind is Kind.EARLIER else self.spans


class Views:
    """`texts`, `kinds` and `likelihoods` have an item for each passage and each of its spans.

    The first view is always the whole turn.

    Attributes:
        context: The index of the conversation's or the step's view, or 0 if there is neither.
    """

    def __init__(self, passages: list[Passage]) -> None:
        self.passages = passages
        self.texts: list[str] = []
        self.kinds: list[Kind] = []
        self.likelihoods: list[float] = []
        self.context = 0
        for passage in passages:
            if passage.kind in (Kind.CONVERSATION, Kind.STEP):
                self.context = len(self.texts)
            spans = passage.shown_spans
            self.texts += [passage.text, *(passage.text[start:end] for start, end in spans)]
            self.kinds += [passage.kind] + [Kind.CLAUSE] * len(spans)
            self.likelihoods += [passage.likelihood] * (1 + len(spans))

    def __len__(self) -> int:
        return len(self.texts)

    def embed(self, encoder: Encoder, setup: Setup) -> Vectors:
        """A vector for each view. A passage that was read lately is not read again."""
        keys = [(encoder.name, passage.text, passage.spans) for passage in self.passages]
        known = {key: setup.passages.get(key) for key in keys}
        missing = [key for key, vectors in known.items() if vectors is None]
        if missing:
            fresh = embed_passages(encoder, [(text, spans) for _, text, spans in missing])
            start = 0
            for key in missing:
                end = start + 1 + len(key[2])
                known[key] = setup.passages.put(key, fresh[start:end].copy())
                start = end
        rows = []
        for key, passage in zip(keys, self.passages, strict=True):
            rows.append(np.asarray(known[key])[: 1 + len(passage.shown_spans)])
        return np.concatenate(rows)


def without_background(request: Request) -> Request:
    """The request with only the needs of each user turn."""
    return replace(
        request,
        latest=focus_of(request.latest).text,
        asked=tuple(focus_of(turn).text for turn in request.asked),
    )


def passages_of(request: Request) -> list[Passage]:
    focus = focus_of(request.latest)
    passages = [_turn_passage(focus, Kind.WHOLE)]
    for sentence in focus.sentences:
        spans = tuple(clauses_of(sentence.text))
        passages.append(Passage(sentence.text, Kind.SENTENCE, spans, sentence.likelihood))

    if request.is_under_way:
        passages.append(Passage(step_text(without_background(request)), Kind.STEP))
    elif request.asked or request.reply:
        passages.append(Passage(context_text(without_background(request)), Kind.CONVERSATION))

    # Earlier turns and the system prompt tell where an agent is at work. Plain chat needs neither.
    if request.used or request.instructions:
        earlier = [turn for turn in (*request.asked, request.first) if turn]
        for turn in dict.fromkeys([*earlier[: _EARLIER_TURNS - 1], *earlier[-1:]]):
            passages.append(_turn_passage(focus_of(turn), Kind.EARLIER))
    if request.instructions:
        opening = clip(request.instructions[:_INSTRUCTIONS_WIDTH], _INSTRUCTIONS_WIDTH)
        passages.append(Passage(opening, Kind.INSTRUCTIONS))
    return passages


def deciding_texts(request: Request, passages: list[Passage]) -> list[str]:
    """The texts whose language the encoder must know: the user's needs, and nobody else's words."""
    texts = [passages[0].text]
    for passage in passages:
        is_likely = passage.kind is Kind.SENTENCE and passage.likelihood >= _DECIDING_LIKELIHOOD
        # One short line in the Latin alphabet is too little to tell a language by.
        if is_likely and not passage.text.isascii():
            texts.append(passage.text)
    if request.asked:
        # "ok" or an order number is in no language, and the turn before it is.
        texts.append(f"{passages[0].text} {focus_of(request.asked[0]).text}")
    return texts


def _turn_passage(focus: Focus, kind: Kind) -> Passage:
    spans = clauses_of(focus.text) if focus.has_clauses else []
    return Passage(focus.text, kind, tuple(spans))
