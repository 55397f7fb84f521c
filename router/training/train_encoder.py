"""Train one encoder's update."""

import random
import time
from dataclasses import replace
from pathlib import Path

from corpus import Labelled

from toolsift import Catalog
from toolsift._cache import cache_folder
from toolsift.encoding import DiskStore, OnnxEncoder
from toolsift.encoding._language import has_other_script
from toolsift.messages._request import context_text, read_request
from toolsift.tuning._lesson import Lesson
from toolsift.tuning._trainer import Trainer

SETTINGS = {
    "english": {"epochs": 3, "rate": 3e-4, "tools": 80, "requests": 128},
    "multilingual": {"epochs": 2, "rate": 1.8e-4},
}
# Part of the change is left out, as the base model knows subjects that the corpus lacks.
KEPT = {"english": 0.75, "multilingual": 0.9}
ENGLISH_SHARE = 0.3  # Of the English requests over English tools, for the multilingual encoder.


def train_encoder(language: str, catalogs: list[Labelled], output: Path, **settings: float) -> None:
    stock = OnnxEncoder(language, update=False, threads=1)
    lessons = [lesson for catalog in catalogs if (lesson := _lesson(catalog, stock))]
    print(
        f"{language}: {sum(len(lesson.pairs) for lesson in lessons):,} requests in {len(lessons)} catalogs"
    )
    trainer = Trainer(stock)
    losses, started = [], time.monotonic()

    def on_step(done: int, total: int, loss: float) -> None:
        losses.append(loss)
        if done % 25 == 0 or done == total:
            recent = losses[-25:]
            print(
                f"{done}/{total} loss {sum(recent) / len(recent):.2f}, {time.monotonic() - started:.0f} s",
                flush=True,
            )
            trainer.save(output.with_suffix(".checkpoint"), share=KEPT[language])

    trainer.train(lessons, on_step=on_step, **SETTINGS[language] | settings)
    output.with_suffix(".checkpoint").replace(output)


def _lesson(catalog: Labelled, stock: OnnxEncoder) -> Lesson | None:
    rng = random.Random(catalog.name)

    def wanted(case) -> bool:
        foreign = case.kind == "languages" or has_other_script(
            context_text(read_request(case.request))
        )
        if stock.base.language == "english":
            return catalog.english and not foreign
        return (
            not catalog.english
            or foreign
            or (case.kind != "public" and rng.random() < ENGLISH_SHARE)
        )

    catalog = replace(catalog, cases=list(filter(wanted, catalog.cases)))
    if not catalog.cases:
        return None
    tools = list(Catalog(catalog.tools))
    place = {tool.name: index for index, tool in enumerate(tools)}
    cases = [(case.request, [place[name] for name in case.expected]) for case in catalog.cases]
    return Lesson.of(tools, cases, stock, DiskStore(cache_folder()))
