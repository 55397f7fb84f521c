"""Count the corpus, and check that it repeats nothing from test data.

    python router/training/check_corpus.py TEST_SUITES_OR_CATALOGS...

Every string in the JSON and YAML files under those paths is compared with every request, user turn
and description. Two texts overlap if most of the word triples of each are in the other.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from corpus import Labelled, read_corpus

from toolsift.catalog import read_documents
from toolsift.messages import read_request

SHORTEST = 5  # In words. Shorter texts, such as "go ahead" or "Delete a file.", meet by chance.
MOST_SHARED = 0.5
CHARACTERS_IN_A_CHINESE_WORD = 1.6


def triples(text: str) -> frozenset[tuple[str, ...]]:
    words = re.findall(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+", text.lower())
    size = len(words) if text.isascii() else len(words) / CHARACTERS_IN_A_CHINESE_WORD
    if size < SHORTEST:
        return frozenset()
    return frozenset(zip(words, words[1:], words[2:], strict=False))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)


def texts_of(catalog: Labelled) -> Iterator[str]:
    yield from (tool["description"] for tool in catalog.tools)
    yield from (read_request(case.request).latest for case in catalog.cases)
    for task in catalog.tasks:
        yield from (message.text for message in task.messages if message.is_user_turn)


def overlaps(corpus: list[Labelled], texts: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each catalog's name and text that overlaps one of `texts`, with that text."""
    sizes = {}
    texts_by_triple = defaultdict(list)
    for text in texts:
        own = triples(text)
        sizes[text] = len(own)
        for triple in own:
            texts_by_triple[triple].append(text)
    for catalog in corpus:
        for text in texts_of(catalog):
            own = triples(text)
            shared = Counter(other for triple in own for other in texts_by_triple.get(triple, ()))
            for other, count in shared.items():
                if count > MOST_SHARED * max(len(own), sizes[other]):
                    yield catalog.name, text, other
                    break


def count(title: str, catalogs: list[Labelled], texts: set[str]) -> None:
    tool_count = sum(len(catalog.tools) for catalog in catalogs)
    # Japanese shares its characters, and is told apart by its kana.
    chinese = [text for text in texts if re.search("[\u4e00-\u9fff]", text)]
    chinese = [text for text in chinese if not re.search("[\u3040-\u30ff]", text)]
    print(
        f"{len(texts):,} distinct {title}, {len(chinese) / len(texts):.1%} Chinese, "
        f"over {len(catalogs)} catalogs of {tool_count:,} tools"
    )


def main(paths: list[str]) -> int:
    corpus = read_corpus()
    of_requests = [catalog for catalog in corpus if catalog.tools and not catalog.tasks]
    of_tasks = [catalog for catalog in corpus if catalog.tasks]
    count("requests", of_requests, {str(case.request) for c in of_requests for case in c.cases})
    count("tasks", of_tasks, {str(task.messages) for each in of_tasks for task in each.tasks})

    files = [file for path in paths for file in Path(path).rglob("*")]
    files = [file for file in files if file.suffix in (".json", ".jsonl", ".yaml")]
    test_texts = {text for file in files for text in strings_in(read_documents(file))}
    found = list(overlaps(corpus, test_texts))
    for name, text, other in found:
        print(f"{name}: {text!r} overlaps {other!r}")
    print(f"{len(found)} overlaps with {len(files)} files")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
