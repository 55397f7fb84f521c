"""Fine-tune the encoders on a catalog's examples, and keep what helps on held-out ones."""

import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from toolsift._display import counted
from toolsift._errors import EncoderError, SuiteError
from toolsift._progress import on_terminal
from toolsift.catalog import Catalog
from toolsift.encoding import OnnxEncoder, default_encoder, is_english
from toolsift.eval import Case, Change, Run, Suite, compare, evaluate, fingerprint
from toolsift.examples import Example, read_examples
from toolsift.messages import read_request
from toolsift.ranking import Router, is_english_catalog
from toolsift.tuning._trainer import Trainer
from toolsift.tuning._training_set import Query, TrainingSet
from toolsift.tuning._tuned import Language, save_tuned

FEWEST = 50  # With fewer examples, the held-out fifth is too small to tell a gain from luck.
_RATE = 6e-5
_QUERIES_IN_A_STEP = 48


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One encoder, before and after, on the held-out examples that it reads. `recall` is at 5."""

    language: str
    trained: int
    held_out: int
    mrr: Change
    recall: Change
    kept: bool


def tune(
    catalog: Catalog,
    examples: Iterable[Example | dict[str, object]],
    folder: str | os.PathLike[str],
    *,
    epochs: int = 3,
    seed: int = 0,
) -> list[Attempt]:
    """Tune each encoder that has enough examples, counting those in the catalog.

    An encoder is saved to `folder` if held-out MRR rises and Recall@5 does not fall. If none is,
    nothing is written. Both sides of that test have learned the training examples, so the gain is
    one that `learn` alone does not give. It needs the `models` extra.
    """
    if Path(folder).is_file():
        raise EncoderError(
            f"{folder} is a file, and tuned encoders are saved to a folder. Choose another name."
        )
    cases = _cases([*_own_examples(catalog), *read_examples(examples, catalog)], catalog)
    # The catalog's own examples are among the cases now, and some will be held out.
    bare = Catalog(replace(tool, examples=()) for tool in catalog)
    splits = {}
    for language, part in _by_encoder(cases, bare).items():
        splits[language] = _split(part, seed)
    held_ids = {case.id for _, held_out in splits.values() for case in held_out}
    taught = [case for case in cases if case.id not in held_ids]

    attempts = []
    updates = {}
    with tempfile.TemporaryDirectory() as scratch:
        for language, (training, held_out) in splits.items():
            file = Path(scratch, f"{language}.safetensors")
            _train(language, bare, training, file, epochs, seed)
            before = _measure(default_encoder(language), bare, taught, held_out)
            after = _measure(OnnxEncoder(language, update=file), bare, taught, held_out)
            changes = compare(before, after).changes
            mrr = changes["mrr"]
            recall = changes["recall@5"]
            is_better = mrr.after > mrr.before and recall.after >= recall.before
            if is_better:
                updates[language] = file.read_bytes()
            attempt = Attempt(
                language=language,
                trained=len(training),
                held_out=len(held_out),
                mrr=mrr,
                recall=recall,
                kept=is_better,
            )
            attempts.append(attempt)
    if updates:
        save_tuned(Path(folder), updates, [case.id for case in cases])
    return attempts


def _own_examples(catalog: Catalog) -> list[Example]:
    examples = []
    for tool in catalog:
        examples += [Example(text, tool.original_name, tool.source) for text in tool.examples]
    return examples


def _cases(examples: list[Example], catalog: Catalog) -> list[Case]:
    """One case for each distinct request, so that none lands on both sides of the split."""
    names = {tool.id: tool.name for tool in catalog}
    alike: dict[str, list[Example]] = {}
    for example in examples:
        alike.setdefault(fingerprint(example.query), []).append(example)
    cases = []
    for case_id, group in alike.items():
        needed = dict.fromkeys(names[each.source, each.tool] for each in group)
        needs = tuple((name,) for name in needed)
        cases.append(Case(id=case_id, request=group[0].query, needs=needs))
    return cases


def _tool_names(case: Case) -> list[str]:
    return [alternatives[0] for alternatives in case.needs]


def _by_encoder(cases: list[Case], catalog: Catalog) -> dict[Language, list[Case]]:
    """The cases that each encoder would rank, for the encoders that have enough."""
    # Over any other catalog, even English requests go to the multilingual encoder.
    has_english_tools = is_english_catalog(catalog)
    parts: dict[Language, list[Case]] = {"english": [], "multilingual": []}
    for case in cases:
        if has_english_tools and is_english(case.text):
            parts["english"].append(case)
        else:
            parts["multilingual"].append(case)
    enough = {language: part for language, part in parts.items() if len(part) >= FEWEST}
    if not enough:
        english = counted(len(parts["english"]), "English one")
        others = counted(len(parts["multilingual"]), "other")
        raise SuiteError(
            f"Tuning needs at least {FEWEST} examples for one encoder, and there are {english} "
            f"and {others}. Write more with: toolsift enrich"
        )
    return enough


def _split(cases: list[Case], seed: int) -> tuple[list[Case], list[Case]]:
    """The cases to train on, and a fifth to hold out, taken evenly from every tool."""
    shuffled = random.Random(seed).sample(cases, len(cases))
    totals = Counter(case.needs[0] for case in cases)
    seen: Counter[tuple[str, ...]] = Counter()
    # How far through its own tool's cases each one is, from 0 to 1.
    progress = {}
    for case in shuffled:
        tool = case.needs[0]
        seen[tool] += 1
        progress[case.id] = seen[tool] / totals[tool]
    ordered = sorted(shuffled, key=lambda case: progress[case.id])
    fifth = len(cases) // 5
    return ordered[fifth:], ordered[:fifth]


def _measure(
    encoder: OnnxEncoder, catalog: Catalog, taught: list[Case], held_out: list[Case]
) -> Run:
    if encoder.base.language == "english":
        router = Router(catalog, encoder=encoder)
    else:
        router = Router(catalog, multilingual_encoder=encoder)
    router.learn([{"query": case.text, "expected": _tool_names(case)} for case in taught])
    return evaluate(router, Suite(name="held out", catalog=catalog, cases=tuple(held_out)))


def _train(
    language: Language, catalog: Catalog, cases: list[Case], file: Path, epochs: int, seed: int
) -> None:
    encoder = default_encoder(language)
    trainer = Trainer(encoder)
    tools = list(catalog)
    positions = {tool.name: position for position, tool in enumerate(tools)}
    queries = []
    for case in cases:
        needed = [positions[name] for name in _tool_names(case)]
        queries.append(Query.of(read_request(case.request), needed))

    def show_step(done: int, total: int, loss: float) -> None:
        end = "\r" if done < total else "\n"
        print(f"Tuning the {language} encoder: step {done} of {total}", end=end, file=sys.stderr)

    trainer.train(
        [TrainingSet.of(tools, queries, encoder)],
        epochs=epochs,
        rate=_RATE,
        queries=_QUERIES_IN_A_STEP,
        seed=seed,
        on_step=show_step if on_terminal() else None,
    )
    trainer.save(file)
