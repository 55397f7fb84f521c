"""More cases from the corpus's own: steps with results, and requests inside other text."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from corpus import SLOT, Case, Labelled, Task, exchange

from toolsift.messages import Message, ToolResult
from toolsift.ranking._sentences import sentences_of

ENDING_SHARE = 0.35  # Real agents take more steps than the corpus lists, and so end less often.


def with_results(catalog: Labelled, rng: random.Random) -> list[Task]:
    """The tasks. A run borrows each result from a dialogue that calls the same tool."""
    results = defaultdict(list)
    for task in catalog.tasks:
        for message in task.messages:
            for result in message.results:
                if result.text:
                    results[result.call_id].append(result.text)

    def filled(message: Message) -> Message:
        if not message.results or message.results[0].text:
            return message
        name = message.results[0].call_id
        text = rng.choice(results[name] or ["", "ok", '{"success": true}'])
        return replace(message, results=(ToolResult(name, text),))

    return [replace(task, messages=list(map(filled, task.messages))) for task in catalog.tasks]


def step_cases(tasks: Iterable[Task], rng: random.Random) -> list[Case]:
    """Every step of a dialogue. Of a run, whose steps are much alike, the first and a few more."""
    cases = []
    for task in tasks:
        steps = list(task.steps())
        if task.kind == "run":
            first, *rest = steps
            steps = [first, *rng.sample(rest, (len(rest) + 3) // 4)]
        cases += steps
        cases += [ending for ending in task.endings() if rng.random() < ENDING_SHARE]
    return cases


def answered(cases: Sequence[Case], rng: random.Random) -> list[Case]:
    """A few requests for one tool, just after that tool was called. They need no other."""
    endings = []
    for case in cases:
        if isinstance(case.request, str) and len(case.expected) == 1 and rng.random() < 0.05:
            messages = [Message("user", case.request), *exchange(case.expected[0], "ok")]
            endings.append(Case(messages, (), "ending"))
    return endings


def background_sentences(frames: Iterable[str]) -> list[str]:
    return [sentence for frame in frames for sentence in sentences_of(frame.replace(SLOT, "\n"))]


def framed(request: str, frames: Sequence[str], rng: random.Random) -> str:
    """A request inside one frame, or inside two."""
    for frame in rng.sample(frames, rng.choice((1, 1, 2))):
        request = frame.replace(SLOT, request)
    return request
