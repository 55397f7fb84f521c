"""Fit the classifier that tells English from other languages in the Latin alphabet."""

import json
import math
import random
import string
import unicodedata

import numpy as np
from corpus import Labelled
from safetensors.numpy import save_file
from scipy.sparse import coo_array
from sentencepiece import SentencePieceProcessor
from sklearn.linear_model import LogisticRegression
from splits import Splits

from toolsift import Catalog
from toolsift.encoding import WEIGHTS, _language, has_other_script, is_english
from toolsift.encoding._base import ENGLISH, MULTILINGUAL
from toolsift.encoding._language import BUCKETS, buckets_of, words_in
from toolsift.encoding._model_files import model_folder
from toolsift.ranking import tool_text

HELD_OUT = "foreign_held_out"
PHRASE_REPEATS = 4
ENGLISH_TEXTS = 30_000
ENDINGS = ("s", "es", "d", "ed", "ing", "ly", "er", "ers", "able", "ment", "ness")

# A text's words, and whether it is foreign.
Sample = tuple[list[str], bool]


def train_language(splits: Splits) -> None:
    rng = random.Random(0)
    catalogs = [each for each in splits.encoder + splits.ranker if each.name != HELD_OUT]
    samples = _samples(catalogs, rng)
    model = LogisticRegression(C=15, max_iter=250).fit(*_features(samples))
    weights = np.append(model.coef_, model.intercept_).astype(np.float16)
    save_file({"weights": weights}, WEIGHTS / "language.safetensors")
    # Making the tools' texts has loaded the previous weights.
    _language._weights.cache_clear()
    _language._foreignness.cache_clear()

    held_out = [each for each in splits.encoder if each.name == HELD_OUT]
    _report("Validation catalogs", _texts(splits.validation))
    _report("Held-out phrases", _phrases(held_out))


def _samples(catalogs: list[Labelled], rng: random.Random) -> list[Sample]:
    texts = _texts(catalogs)
    english = [words_in(text) for text, is_foreign in texts if not is_foreign]
    foreign = [words_in(text) for text, is_foreign in texts if is_foreign]
    english_words, foreign_words = _vocabularies({word for words in english for word in words})
    # German nouns have capitals, and so would be dropped as names.
    foreign += [words_in(text.lower()) for text, is_foreign in texts if is_foreign]
    english = rng.sample(english, min(len(english), ENGLISH_TEXTS))

    samples: list[Sample] = []
    for words in english:
        samples.append((words, False))
        # Short runs make each word earn its own weight. Real catalogs are full of acronyms too.
        acronyms = [_acronym(rng) for _ in range(rng.choice((0, 0, 0, 1)))]
        samples.append((_run(words, rng.randint(1, 4), rng) + acronyms, False))
        # People write names from everywhere, and not always with capitals.
        if len(words) >= 3 and rng.random() < 0.3:
            name = rng.sample(foreign_words, rng.randint(1, 2))
            samples.append((words[: rng.randint(1 + 2 * len(name), 8)] + name, False))
    for words in foreign:
        samples.append((words, True))
        samples += [(_run(words, rng.randint(2, 4), rng), True) for _ in range(3)]
    samples += [([word], False) for word in english_words]
    samples += [([word], True) for word in foreign_words]
    for text, is_foreign in _phrases(catalogs):
        samples += [(words_in(text), is_foreign)] * PHRASE_REPEATS
    return [(words, is_foreign) for words, is_foreign in samples if words]


def _vocabularies(in_corpus: set[str]) -> tuple[list[str], list[str]]:
    """English and foreign words, from the base models: far more than the corpus has."""
    english_ranks = _english_ranks()
    multilingual_ranks = _multilingual_ranks()
    known = english_ranks.keys() | in_corpus
    # The multilingual vocabulary also has inflections and the first halves of English words.
    inflected = {word + ending for word in known for ending in ENDINGS}
    halves = {word[:end] for word in known for end in range(2, len(word))}
    variants = inflected | halves

    english = set(english_ranks)
    foreign = set()
    for spelling, rank in multilingual_ranks.items():
        word = spelling.lower()
        if word in in_corpus:
            continue
        is_always_capitalised = word not in multilingual_ranks
        if is_always_capitalised and _without_accents(word) in english_ranks:
            # It is a name that English uses, such as Bogotá.
            english.add(word)
        elif word in english_ranks:
            # English quotes words such as "und", but much less often than others use them.
            if 2 * rank < english_ranks[word]:
                foreign.add(word)
        elif word not in variants and len(word) >= (4 if word.isascii() else 2):
            foreign.add(word)
    return sorted(english - foreign), sorted(foreign)


def _english_ranks() -> dict[str, int]:
    """Each whole word's place in the English model's vocabulary, which is by frequency."""
    tokenizer = json.loads((model_folder(ENGLISH, None) / ENGLISH.tokenizer).read_bytes())
    ranks = tokenizer["model"]["vocab"]
    return {word: rank for word, rank in ranks.items() if word.isascii() and word.isalpha()}


def _multilingual_ranks() -> dict[str, int]:
    """The same for the multilingual model's pieces that open a word in the Latin alphabet."""
    model = SentencePieceProcessor(str(model_folder(MULTILINGUAL, None) / MULTILINGUAL.tokenizer))
    ranks = {}
    for rank in range(len(model)):
        piece = model.id_to_piece(rank)
        word = piece.removeprefix("▁")
        if word != piece and word.isalpha() and not has_other_script(word):
            ranks[word] = rank
    return ranks


def _without_accents(word: str) -> str:
    letters = unicodedata.normalize("NFD", word)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _run(words: list[str], length: int, rng: random.Random) -> list[str]:
    start = rng.randrange(max(1, len(words) - length + 1))
    return words[start : start + length]


def _acronym(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 4)))


def _texts(catalogs: list[Labelled]) -> list[tuple[str, bool]]:
    """Each description and request in the Latin alphabet, and whether it is foreign."""
    texts = []
    for catalog in catalogs:
        is_foreign = catalog.name.startswith("latin_")
        for tool in Catalog(catalog.tools):
            # A foreign tool's name is often English.
            texts.append((tool.description if is_foreign else tool_text(tool), is_foreign))
        for case in catalog.cases:
            if isinstance(case.request, str):
                texts.append((case.request, is_foreign or case.kind == "languages"))
    return [(text, is_foreign) for text, is_foreign in texts if not has_other_script(text)]


def _phrases(catalogs: list[Labelled]) -> list[tuple[str, bool]]:
    return [phrase for catalog in catalogs for phrase in catalog.phrases]


def _features(samples: list[Sample]):
    values = []
    rows = []
    columns = []
    for row, (words, _) in enumerate(samples):
        buckets = [bucket for word in words for bucket in buckets_of(word)]
        columns += buckets
        rows += [row] * len(buckets)
        values += [1 / math.sqrt(len(words))] * len(buckets)
    cells = (np.float32(values), (np.int32(rows), np.int32(columns)))
    features = coo_array(cells, shape=(len(samples), BUCKETS))
    return features.tocsr(), np.array([is_foreign for _, is_foreign in samples])


def _report(title: str, texts: list[tuple[str, bool]]) -> None:
    english = [is_english(text) for text, is_foreign in texts if not is_foreign]
    foreign = [is_english(text) for text, is_foreign in texts if is_foreign]
    print(f"{title}: English taken for foreign: {english.count(False)} of {len(english)}")
    print(f"{title}: foreign taken for English: {foreign.count(True)} of {len(foreign)}")
