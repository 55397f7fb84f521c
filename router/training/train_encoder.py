"""Train one encoder's update: first on requests alone, then on requests and tasks together."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from augment import answered, background_sentences, step_cases, with_results
from corpus import Case, Labelled

from toolsift import Catalog
from toolsift._cache import cache_folder
from toolsift._text import clip
from toolsift.encoding import (
    DiskStore,
    OnnxEncoder,
    SentenceTransformerEncoder,
    Vectors,
    embed_stored,
    has_other_script,
)
from toolsift.messages import read_request
from toolsift.tuning._trainer import Trainer
from toolsift.tuning._training_set import Query, TrainingSet


@dataclass(frozen=True)
class Stage:
    """One run of the optimizer.

    Attributes:
        kept: The share of the change from the base model that is saved. The rest is left out,
            because the base model knows subjects that the corpus lacks.
        english_share: Of the English queries over English tools, how many are used.
    """

    request_passes: int
    task_passes: int
    rate: float
    kept: float
    english_share: float = 1.0
    has_teacher: bool = False


STAGES = {
    "english": (
        Stage(3, 0, 3e-4, 0.75),
        Stage(1, 1, 2e-4, 1.0, has_teacher=True),
        Stage(2, 2, 2e-4, 0.75, has_teacher=True),
    ),
    "multilingual": (Stage(2, 0, 2.5e-4, 1.0), Stage(1, 2, 2e-4, 0.95, english_share=0.35)),
}
TEACHER = "sentence-transformers/all-mpnet-base-v2"
WRAPPED_SHARE = 0.05  # Of the short requests, which also train between sentences of background.


def train_encoder(language: str, catalogs: Sequence[Labelled], output: Path) -> None:
    start = False
    for stage in STAGES[language]:
        train_stage(OnnxEncoder(language, update=start), stage, catalogs, output)
        start = output


def train_stage(
    start: OnnxEncoder, stage: Stage, catalogs: Sequence[Labelled], output: Path
) -> None:
    training_sets = _training_sets(start.base.language, stage, catalogs)
    print(f"{sum(len(each.queries) for each in training_sets):,} queries", flush=True)
    trainer = Trainer(start, _teacher_vectors(training_sets) if stage.has_teacher else None)
    checkpoint = output.with_suffix(".checkpoint")
    losses = []
    started = time.monotonic()

    def on_step(done: int, total: int, loss: float) -> None:
        losses.append(loss)
        if done % 25 == 0 or done == total:
            mean_loss = sum(losses[-25:]) / len(losses[-25:])
            seconds = time.monotonic() - started
            print(f"{done}/{total} loss {mean_loss:.2f}, {seconds:.0f} s", flush=True)
            trainer.save(checkpoint, share=stage.kept)

    trainer.train(training_sets, rate=stage.rate, tools=80, queries=128, on_step=on_step)
    checkpoint.replace(output)


def _teacher_vectors(training_sets: Sequence[TrainingSet]) -> dict[str, Vectors]:
    """Of the tools and the plain requests. The teacher does not know a history's notation."""
    texts = set()
    for each in training_sets:
        texts.update(each.documents)
        texts.update(query.text for query in each.queries if query.needed and not query.has_history)
    teacher = SentenceTransformerEncoder(TEACHER, model_kwargs={"dtype": torch.bfloat16})
    return embed_stored(teacher, sorted(texts, key=len), DiskStore(cache_folder()))


def _training_sets(language: str, stage: Stage, catalogs: Sequence[Labelled]) -> list[TrainingSet]:
    """One for each pass over each catalog, since each pass draws other steps."""
    rng = random.Random(0)
    background = background_sentences(frame for each in catalogs for frame in each.frames)
    chat = [case for each in catalogs if not each.tools for case in each.cases if not case.expected]
    task_catalog_count = sum(bool(each.tasks) for each in catalogs)
    sibling_finder = OnnxEncoder(language, update=False, threads=1)
    training_sets = []
    for catalog in catalogs:
        if not catalog.tools or (language == "english" and not catalog.english):
            continue
        tools = list(Catalog(catalog.tools))
        place = {tool.name: index for index, tool in enumerate(tools)}
        for _ in range(stage.task_passes if catalog.tasks else stage.request_passes):
            cases = catalog.cases + step_cases(with_results(catalog, rng), rng)
            if stage.task_passes:
                cases += answered(catalog.cases, rng)
            queries = []
            if catalog.tasks:
                # Text that needs no tool belongs to no catalog, so each takes its share.
                cases += rng.sample(chat, len(chat) // task_catalog_count)
                for sentence in rng.sample(background, len(background) // task_catalog_count):
                    queries.append(Query(clip(sentence, 200), (), is_background=True))
            for case in cases:
                if language == "multilingual" or case.kind != "languages":
                    queries.append(
                        _query(case, place, background if stage.task_passes else [], rng)
                    )
            queries = _in_language(queries, cases, language, catalog, stage, rng)
            store = DiskStore(cache_folder())
            training_sets.append(TrainingSet.of(tools, queries, sibling_finder, store))
    return training_sets


def _query(case: Case, place: dict[str, int], background: list[str], rng: random.Random) -> Query:
    request = read_request(case.request)
    needed = [place[name] for name in case.expected]
    later = [place[name] for name in case.later]
    called = [place[name] for name in request.used if name in place and name not in case.expected]
    if request.is_under_way:
        return Query.of(request, needed, neutral=called + later)
    query = Query.of(request, needed + later, neutral=called)
    is_short = len(query.text) < 120 and not request.asked and not query.spans
    if background and needed and is_short and rng.random() < WRAPPED_SHARE:
        before, after = (clip(each, 110) for each in rng.sample(background, 2))
        return Query(f"{before} {query.text} {after}", query.needed)
    return query


def _in_language(
    queries: list[Query],
    cases: list[Case],
    language: str,
    catalog: Labelled,
    stage: Stage,
    rng: random.Random,
) -> list[Query]:
    """The queries that an encoder trains on."""
    if language == "english":
        return [query for query in queries if not has_other_script(query.text)]
    if not catalog.english:
        return queries
    foreign = {case.request for case in cases if case.kind == "languages"}
    kept = []
    for query in queries:
        is_foreign = query.text in foreign or has_other_script(query.text)
        if is_foreign or rng.random() < stage.english_share:
            kept.append(query)
    return kept
