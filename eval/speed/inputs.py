"""Catalogs of any size, and requests that no model was trained on."""

import json
import random
import sys
from collections import defaultdict
from functools import cache
from itertools import islice
from pathlib import Path

from toolsift import Catalog, Tool

sys.path.append(str(Path(__file__).parents[2] / "router" / "training"))
from corpus import CORPUS, read_catalog
from splits import VALIDATION

REQUEST_CATALOGS = [read_catalog(path) for path in sorted(CORPUS.glob("requests/*.txt"))]
HELD_OUT = [each for each in REQUEST_CATALOGS if each.name in VALIDATION]
SOURCE_SIZE = 200
LONG_TEXT_SIZE = 50_000
LONG_SENTENCE_WORDS = 15
EARLIER_EXCHANGES = 24


def english_tools(size, sources=()):
    """The held-out catalogs, then tools recombined from `sources` or from the corpus.

    A smaller catalog is the start of a larger one.
    """
    if sources:
        real = list(Catalog.load(*sources))
    else:
        real = _tools_of(each for each in REQUEST_CATALOGS if each.english)
    real = [tool for tool in real if tool.description and tool.description.isascii()]
    return _filled(_tools_of(each for each in HELD_OUT if each.english), real, size)


def chinese_tools(size):
    real = _tools_of(each for each in REQUEST_CATALOGS if each.name.startswith("zh_"))
    return _filled(_tools_of(each for each in HELD_OUT if not each.english), real, size)


def write_catalog(tools, folder):
    """Write a JSON Lines file for each source."""
    lines = defaultdict(list)
    for tool in tools:
        fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        lines[tool.source].append(json.dumps(fields))
    folder.mkdir()
    for source, definitions in lines.items():
        (folder / f"{source}.jsonl").write_text("\n".join(definitions), encoding="utf-8")
    return folder


def labelled_requests(count):
    """English requests, each with the identity of its one tool."""
    labelled = []
    for catalog in HELD_OUT:
        for case in catalog.cases:
            if catalog.english and case.kind == "single" and case.request.isascii():
                labelled.append((case.request, (catalog.name, case.expected[0])))
    return labelled[:count]


class Requests:
    """Deals out held-out requests, and none twice: a router caches what it has lately read."""

    def __init__(self):
        self._random = random.Random(0)
        sentences = _held_out("single", english=True)
        # Sentences of every length come from the first part, and only long ones from the rest.
        split = len(sentences) * 3 // 5
        long_ones = [each for each in sentences[split:] if len(each.split()) >= LONG_SENTENCE_WORDS]
        talks = _held_out("followup", english=True) + _held_out("switch", english=True)
        last_turns = {talk[-1].text: talk for talk in talks if talk[-1].is_user_turn}
        talks = [_as_chat(talk) for talk in last_turns.values()]
        self._earlier_talks = talks[:EARLIER_EXCHANGES]
        self._decks = {
            "One sentence": iter(sentences[:split]),
            "One sentence, 15+ words": iter(long_ones),
            "Multi-part": iter(_held_out("multi", english=True)),
            "Chinese": iter(_held_out("single", english=False)),
            "A new turn": map(self._conversation, talks[EARLIER_EXCHANGES:]),
            "50,000 characters": self._long_texts(),
        }

    def take(self, kind, count):
        requests = list(islice(self._decks[kind], count))
        if len(requests) < count:
            raise ValueError(f"There are too few held-out requests of the kind {kind!r}.")
        return requests

    def _conversation(self, talk):
        """The talk, after about 50 earlier user turns."""
        messages = []
        for earlier in self._random.sample(self._earlier_talks, EARLIER_EXCHANGES):
            messages += [*earlier, {"role": "assistant", "content": "Done."}]
        return messages + talk

    def _long_texts(self):
        """Background and then a request. Numbers make each sentence of the background new."""
        sentences = " ".join(_held_out("long", english=True)).split(". ")
        while True:
            background = ""
            while len(background) < LONG_TEXT_SIZE:
                number = self._random.randrange(100_000)
                background += f"{self._random.choice(sentences)} ({number}). "
            [request] = self.take("One sentence", 1)
            yield f"{background[: LONG_TEXT_SIZE - len(request) - 1]}\n{request}"


@cache
def _held_out(kind, *, english):
    """The distinct requests of one kind, shuffled."""
    requests = {}
    for catalog in HELD_OUT:
        for case in catalog.cases:
            text = str(case.request)
            if case.kind == kind and catalog.english == english and text.isascii() == english:
                requests[text] = case.request
    return random.Random(0).sample(list(requests.values()), len(requests))


def _as_chat(messages):
    """What was said, in the form of Chat Completions."""
    return [{"role": each.role, "content": each.text} for each in messages if each.text]


def _tools_of(catalogs):
    tools = []
    for catalog in catalogs:
        tools += [Tool(**definition, source=catalog.name) for definition in catalog.tools]
    return tools


def _filled(first, real, size):
    """`first`, then distinct tools, each made of the names, sentences and schemas of three."""
    tools = first[:size]
    generator = random.Random(0)
    names = set()
    while len(tools) < size:
        one, two, three = generator.sample(real, 3)
        name = f"{one.original_name}_{two.original_name.rpartition('_')[2]}"
        if name in names:
            continue
        names.add(name)
        tags = []
        if len(tools) % 2:
            tags.append("half")
        if len(tools) % 20:
            tags.append("most")
        tool = Tool(
            name=name,
            description=f"{_first_sentence(one)} {_first_sentence(two)}",
            parameters=three.parameters,
            source=f"s{len(tools) // SOURCE_SIZE}",
            tags=tags,
        )
        tools.append(tool)
    return tools


def _first_sentence(tool):
    return tool.description.split(". ")[0][:100].rstrip(".") + "."
