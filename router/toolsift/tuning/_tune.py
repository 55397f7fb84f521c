"""Fine-tune the encoders on a catalog's examples, and keep what helps on examples that were held out."""

import os
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from toolsift._display import counted
from toolsift._errors import EncoderError, SuiteError
from toolsift._progress import on_terminal
from toolsift.catalog import Catalog
from toolsift.encoding import OnnxEncoder, default_encoder
from toolsift.eval import Case, Change, Run, Suite, compare, evaluate, fingerprint
from toolsift.examples import Example, read_examples
from toolsift.messages import read_request
from toolsift.ranking import Router, tool_text
from toolsift.tuning._trainer import Trainer
from toolsift.tuning._training_set import Query, TrainingSet
from toolsift.tuning._tuned import ARGUMENTS, Language, save_tuned

FEWEST = 50  # With fewer examples, the held-out fifth is too small to tell a gain from luck.
_RATE = 6e-5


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
    """Tune each encoder that has enough examples, counting those in the catalog. It needs the `models` extra.

    An encoder is saved to `folder` if held-out MRR rises and Recall@5 does not fall. If none is, nothing is written.
    Both sides of that test have learned the training examples, so the gain is one that `learn` alone does not give.
    """
    if Path(folder).is_file():
        raise EncoderError(
            f"{folder} is a file, and tuned encoders are saved to a folder. Choose another name."
        )
    own = [
        Example(text, tool.original_name, tool.source) for tool in catalog for text in tool.examples
    ]
    cases = _cases([*own, *read_examples(examples, catalog)], catalog)
    bare = Catalog(replace(tool, examples=()) for tool in catalog)
    english = default_encoder("english")
    readable = {tool.name for tool in catalog if english.reads(tool_text(tool))}
    parts: dict[Language, list[Case]] = {"english": [], "multilingual": []}
    for case in cases:
        fits = english.reads(case.text) and all(need[0] in readable for need in case.needs)
        parts["english" if fits else "multilingual"].append(case)
    if max(map(len, parts.values())) < FEWEST:
        raise SuiteError(
            f"Tuning needs at least {FEWEST} examples for one encoder, and there are "
            f"{counted(len(parts['english']), 'English one')} and {counted(len(parts['multilingual']), 'other')}. "
            "Write more with: toolsift enrich"
        )
    splits = {
        language: _split(part, seed) for language, part in parts.items() if len(part) >= FEWEST
    }
    held = {case.id for _, held_out in splits.values() for case in held_out}
    taught = [
        {"query": case.text, "expected": [need[0] for need in case.needs]}
        for case in cases
        if case.id not in held
    ]

    def measured(held_out: list[Case], **encoders: OnnxEncoder) -> Run:
        router = Router(
            bare,
            encoder=encoders.get("encoder"),
            multilingual_encoder=encoders.get("multilingual_encoder"),
        )
        router.learn(taught)
        return evaluate(router, Suite(name="held out", catalog=bare, cases=tuple(held_out)))

    attempts, updates = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for language, (training, held_out) in splits.items():
            file = Path(scratch, f"{language}.safetensors")
            _train(language, bare, training, file, epochs, seed)
            after = measured(held_out, **{ARGUMENTS[language]: OnnxEncoder(language, update=file)})
            changes = compare(measured(held_out), after).changes
            mrr, recall = changes["mrr"], changes["recall@5"]
            if kept := mrr.after > mrr.before and recall.after >= recall.before:
                updates[language] = file.read_bytes()
            attempts.append(
                Attempt(
                    language=language,
                    trained=len(training),
                    held_out=len(held_out),
                    mrr=mrr,
                    recall=recall,
                    kept=kept,
                )
            )
    if updates:
        save_tuned(Path(folder), updates, [case.id for case in cases])
    return attempts


def _cases(examples: list[Example], catalog: Catalog) -> list[Case]:
    """One case for each distinct request, so that none lands on both sides of the split."""
    texts: dict[str, str] = {}
    needs: dict[str, dict[tuple[str], None]] = defaultdict(dict)
    names = {tool.id: tool.name for tool in catalog}
    for example in examples:
        texts.setdefault(mark := fingerprint(example.query), example.query)
        needs[mark][names[example.source, example.tool],] = None
    return [Case(id=mark, request=text, needs=tuple(needs[mark])) for mark, text in texts.items()]


def _split(cases: list[Case], seed: int) -> tuple[list[Case], list[Case]]:
    """Hold out a fifth, taken as evenly as can be from every tool."""
    turns = Counter[tuple[str, ...]]()
    order = {}
    for case in random.Random(seed).sample(cases, len(cases)):
        turns[case.needs[0]] += 1
        order[case.id] = turns[case.needs[0]]
    places = {name: place for place, name in enumerate(order)}
    ranked = sorted(
        cases, key=lambda case: (order[case.id] / turns[case.needs[0]], places[case.id])
    )
    return ranked[len(cases) // 5 :], ranked[: len(cases) // 5]


def _train(
    language: Language, catalog: Catalog, cases: list[Case], file: Path, epochs: int, seed: int
) -> None:
    encoder = default_encoder(language)
    trainer = Trainer(encoder)
    tools = [tool for tool in catalog if encoder.reads(tool_text(tool))]
    places = {tool.name: place for place, tool in enumerate(tools)}
    queries = []
    for case in cases:
        needed = [places[need[0]] for need in case.needs]
        queries.append(Query.of(read_request(case.request), needed))
    training_set = TrainingSet.of(tools, queries, encoder)

    def on_step(done: int, total: int, loss: float) -> None:
        print(
            f"Tuning the {language} encoder: step {done} of {total}",
            end="\r" if done < total else "\n",
            file=sys.stderr,
        )

    trainer.train(
        [training_set],
        epochs=epochs,
        rate=_RATE,
        queries=48,
        seed=seed,
        on_step=on_step if on_terminal() else None,
    )
    trainer.save(file)
