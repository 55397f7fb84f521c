"""Count the corpus, and check that it repeats nothing from test data.

    python router/training/check_corpus.py TEST_SUITES_OR_CATALOGS...

Every string in the JSON and YAML files under those paths is compared with every request and description.
Two texts overlap if they are the same, or if most of the word triples of each are in the other.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from corpus import Labelled, read_corpus

from toolsift.catalog import read_documents
from toolsift.messages._request import read_request

SHORTEST = 5  # In words. Shorter texts, such as "go ahead" or "Delete a file.", meet by chance.
MOST_SHARED = 0.5


def triples(text: str) -> frozenset[tuple[str, ...]]:
    words = re.findall(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+", text.lower())
    size = len(words) if text.isascii() else len(words) / 1.6  # Characters in a Chinese word.
    return frozenset(zip(words, words[1:], words[2:], strict=False) if size >= SHORTEST else ())


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def overlaps(corpus: list[Labelled], texts: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each catalog's name and text that overlaps one of `texts`, with that text."""
    sizes, holders = {}, defaultdict(list)
    for text in texts:
        sizes[text] = len(own := triples(text))
        for triple in own:
            holders[triple].append(text)
    for catalog in corpus:
        ours = [tool["description"] for tool in catalog.tools]
        for text in ours + [read_request(case.request).latest for case in catalog.cases]:
            own = triples(text)
            for other, shared in Counter(
                other for triple in own for other in holders.get(triple, ())
            ).items():
                if shared > MOST_SHARED * max(len(own), sizes[other]):
                    yield catalog.name, text, other
                    break


def main(paths: list[str]) -> int:
    corpus = read_corpus()
    requests = {str(case.request) for catalog in corpus for case in catalog.cases}
    chinese = sum(
        bool(re.search("[\u4e00-\u9fff]", text)) and not re.search("[\u3040-\u30ff]", text)
        for text in requests
    )
    print(f"{len(corpus)} catalogs, {sum(len(catalog.tools) for catalog in corpus):,} tools")
    print(f"{len(requests):,} distinct requests, {chinese / len(requests):.1%} Chinese")
    files = [
        file
        for path in paths
        for file in Path(path).rglob("*")
        if file.suffix in (".json", ".jsonl", ".yaml")
    ]
    found = list(
        overlaps(corpus, {text for file in files for text in strings_in(read_documents(file))})
    )
    for name, text, other in found:
        print(f"{name}: {text!r} overlaps {other!r}")
    print(f"{len(found)} overlaps with {len(files)} files")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
