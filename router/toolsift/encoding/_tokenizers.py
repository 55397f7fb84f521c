"""Text to token ids, and to where each token ends in the text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

MAX_TOKENS = 256

# XLM-RoBERTa's ids. Those of its other pieces are SentencePiece's own plus one.
_START = 0
_END = 2
_UNKNOWN = 3


@dataclass(frozen=True)
class Tokens:
    """`offsets` are in characters. The start and end tokens have (0, 0)."""

    ids: list[int]
    offsets: list[tuple[int, int]]


class Tokenizer(Protocol):
    def __call__(self, text: str, /) -> Tokens:
        """The first MAX_TOKENS tokens, counting the start and end tokens."""


def load_tokenizer(path: Path) -> Tokenizer:
    if path.suffix == ".json":
        return _JsonTokenizer(path)
    return _SentencePieceTokenizer(path)


class _JsonTokenizer:
    def __init__(self, path: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def __call__(self, text: str, /) -> Tokens:
        encoded = self._tokenizer.encode(text)
        return Tokens(encoded.ids, encoded.offsets)


class _SentencePieceTokenizer:
    """Gives the tokens of XLM-RoBERTa's tokenizer.json, in a fifth of its memory."""

    def __init__(self, path: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = SentencePieceProcessor(model_proto=path.read_bytes())
        self._space: int = self._model.piece_to_id("▁")

    def __call__(self, text: str, /) -> Tokens:
        encoded = self._model.encode(text, return_type="offset_mapping")
        pieces = list(zip(encoded["ids"], encoded["offsets"], strict=True))
        # The model was trained with tokenizer.json, which keeps a trailing space as a token.
        if text[-1:].isspace():
            pieces.append((self._space, (len(text) - 1, len(text))))
        ids = [_START]
        offsets = [(0, 0)]
        for piece, (start, end) in pieces[: MAX_TOKENS - 2]:
            ids.append(piece + 1 if piece else _UNKNOWN)
            # It also counts the space that is put before a text as part of the first character.
            offsets.append((start, max(end, 1)))
        return Tokens([*ids, _END], [*offsets, (0, 0)])
