"""The routers and cases that the ranker is fitted on: each catalog, in several circumstances."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from augment import answered, framed, step_cases, with_results
from corpus import Case, Labelled, conversation

from toolsift import Router
from toolsift._text import words_of
from toolsift.catalog import Effect, effect_of
from toolsift.messages import Message

EXAMPLE_KINDS = ("single", "negation", "languages")
FRAMED_CASES = 60


@dataclass(frozen=True)
class Situation:
    name: str
    router: Router
    cases: list[Case]


def situations(catalogs: Sequence[Labelled], **encoders) -> Iterator[Situation]:
    frames = [frame for catalog in catalogs for frame in catalog.frames]
    chat = [case for catalog in catalogs if not catalog.tools for case in catalog.cases]
    catalogs = [catalog for catalog in catalogs if catalog.tools]
    for catalog in catalogs:
        rng = random.Random(catalog.name)
        router = Router(catalog.tools, **encoders)
        if catalog.tasks:
            yield from _of_tasks(catalog, router, catalogs, rng, encoders)
        elif catalog.cases[0].kind == "public":
            yield from _of_public(catalog, router, rng)
        else:
            yield from _of_requests(catalog, router, catalogs, rng)
        yield Situation("plain", router, answered(catalog.cases, rng))
        yield Situation("plain", router, rng.sample(chat, min(len(chat), 12)))
        if len(frames) > 1:
            yield Situation("framed", router, _framed_cases(catalog, frames, rng))


def _of_tasks(
    catalog: Labelled, router: Router, others: Sequence[Labelled], rng: random.Random, encoders
) -> Iterator[Situation]:
    """The catalog as it is, and among the tools of another, as an agent with more servers has."""
    tasks = with_results(catalog, rng)
    yield Situation("plain", router, catalog.cases + step_cases(tasks, rng))
    yield Situation("plain", router, _bare_subjects(router, rng))

    stranger = rng.choice([each for each in others if each.tasks and each is not catalog] or [None])
    if stranger is None or stranger.english != catalog.english:
        return
    names = {tool["name"] for tool in catalog.tools}
    added = [tool for tool in stranger.tools[:120] if tool["name"] not in names]
    prompts = [task.messages[0] for task in tasks if task.messages[0].role == "system"]
    mixed_tasks = []
    for task in rng.sample(tasks, len(tasks) // 3):
        if prompts and task.messages[0].role != "system" and rng.random() < 0.5:
            task = replace(task, messages=[rng.choice(prompts), *task.messages])
        mixed_tasks.append(task)
    mixed = Router(catalog.tools + added, **encoders)
    yield Situation("mixed", mixed, step_cases(mixed_tasks, rng))


def _of_public(catalog: Labelled, router: Router, rng: random.Random) -> Iterator[Situation]:
    """Public requests for one tool share words, as in real logs. The corpus's avoid that."""
    yield Situation("plain", router, catalog.cases + _as_later_turns(catalog, rng))
    shown = [case for case in catalog.cases[0::2] if isinstance(case.request, str)]
    yield Situation("taught", _taught(router, shown), catalog.cases[1::2])


def _of_requests(
    catalog: Labelled, router: Router, others: Sequence[Labelled], rng: random.Random
) -> Iterator[Situation]:
    """The catalog as it is, among tools in another language, and with examples on all or some."""
    yield Situation("plain", router, catalog.cases + _as_later_turns(catalog, rng))
    yield Situation("plain", router, _bare_subjects(router, rng))

    strangers = [each for each in others if each.english != catalog.english and not each.tasks]
    strangers = [each for each in strangers if len(each.tools) < 200]
    if strangers:
        mixed = router.frozen()
        mixed.add(rng.sample(rng.choice(strangers).tools, 40), source="other")
        added = {tool.original_name for tool in mixed.catalog if tool.source}
        cases = [case for case in rng.sample(catalog.cases, 100) if added.isdisjoint(case.expected)]
        yield Situation("mixed", mixed, cases)

    by_tool = defaultdict(list)
    for case in catalog.cases:
        if case.kind in EXAMPLE_KINDS:
            by_tool[case.expected[0]].append(case)
    other_kinds = [case for case in catalog.cases if case.kind not in EXAMPLE_KINDS]
    for taught_share in (1.0, rng.uniform(0.2, 0.7)):
        most = rng.choice((2, 3, 5))
        shown = []
        asked = []
        for cases in by_tool.values():
            # Every tool is asked for once, or the ranker would learn that taught tools are rare.
            question, *rest = rng.sample(cases, len(cases))
            asked.append(question)
            if rng.random() < taught_share:
                shown += rest[: rng.randint(most - 1, most)]
        yield Situation("taught", _taught(router, shown), asked + rng.sample(other_kinds, 50))


def _taught(router: Router, cases: list[Case]) -> Router:
    taught = router.frozen()
    taught.learn({"query": each.request, "expected": each.expected} for each in cases)
    return taught


def _single_turns(catalog: Labelled) -> list[Case]:
    cases = [case for case in catalog.cases if isinstance(case.request, str) and case.expected]
    runs = [task for task in catalog.tasks if task.kind == "run"]
    return cases + [Case(task.opening, task.tools, "run") for task in runs]


def _framed_cases(catalog: Labelled, frames: list[str], rng: random.Random) -> list[Case]:
    cases = _single_turns(catalog)
    cases = rng.sample(cases, min(len(cases), FRAMED_CASES))
    return [replace(case, request=framed(case.request, frames, rng)) for case in cases]


def _as_later_turns(catalog: Labelled, rng: random.Random) -> list[Case]:
    """A fifth of the cases after other turns, which are on other subjects or on the same one."""
    pool = _single_turns(catalog)
    cases = []
    for case in rng.sample(pool, len(pool) // 5):
        same = [other for other in pool if other.expected == case.expected]
        some_same = [*same, *rng.sample(pool, len(same))]
        earlier = rng.choices(rng.choice((pool, pool, same, some_same)), k=rng.randint(1, 3))
        # Some callers pass the user's turns alone.
        reply = rng.choice(("", "Done.", "{}Done."))
        turns = []
        for turn in earlier:
            turns += [turn.request, reply.replace("{}", f"{{{turn.expected[0]}}}")]
        messages: list[Message] = conversation([*turns, case.request])
        cases.append(replace(case, request=messages))
    return cases


def _bare_subjects(router: Router, rng: random.Random) -> list[Case]:
    """Requests that only name the subject of a tool that destroys. They want a reader."""
    readers = defaultdict(list)
    destroyed = set()
    for tool in router.catalog:
        words = words_of(tool.name.rpartition("__")[2]).split()
        subject = " ".join(word.removesuffix("s") for word in words[1:])
        if effect_of(tool) is Effect.READS and subject:
            readers[subject].append(tool.name)
        elif effect_of(tool) is Effect.DESTROYS:
            destroyed.add(subject)
    subjects = sorted(destroyed & readers.keys())
    return [
        Case(each + rng.choice(("", "s")), tuple(readers[each]), "subject") for each in subjects
    ]
