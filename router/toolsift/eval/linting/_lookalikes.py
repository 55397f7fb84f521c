"""Findings on tools that are too much alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from toolsift._display import shortened, some
from toolsift._json import mapping
from toolsift._text import CJK, words_of
from toolsift.catalog import Tool
from toolsift.eval._lookalikes import Lookalikes, is_destructive, name_words
from toolsift.eval.linting._finding import Finding, spread
from toolsift.ranking import TERM_BUCKETS, split_boundary, term_weights, terms_of

_NEAR_DUPLICATE = 0.9
_PATTERN = 3  # This many pairs that differ in the same way are one finding.
_TELLING = 0.3  # The least weight that the ranker gives a word for it to be worth showing.
_VERSION = re.compile(r"v\d+(?:(?:alpha|beta)\d*)?")
_BY_VERSION = ("version",)

Pair = tuple[Tool, Tool]


def lookalike_findings(lookalikes: Lookalikes) -> Iterator[Finding]:
    catalog = lookalikes.catalog
    by_difference: dict[tuple[str, ...], list[Pair]] = defaultdict(list)
    unbounded: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for names in lookalikes.pairs:
        one, other = pair = catalog[names[0]], catalog[names[1]]
        if _bounded(one, other) or _bounded(other, one):
            continue
        if (cosine := lookalikes.cosine(*names)) >= _NEAR_DUPLICATE or _same_description(pair):
            by_difference[_difference(pair)].append(pair)
        elif other.name in (group := lookalikes.group_of.get(one.name, ())):
            unbounded[group].append(_no_boundary(pair, cosine))
    reported: set[Tool] = set()
    for difference, pairs in sorted(by_difference.items(), key=lambda item: -len(item[1])):
        # Tools that differ in two ways at once say nothing that the two commoner findings do not.
        if reported.issuperset(tools := [tool for pair in pairs for tool in pair]):
            continue
        reported.update(tools)
        if len(pairs) >= _PATTERN or difference == _BY_VERSION:
            yield _pattern(difference, pairs)
        else:
            yield from (
                _near_duplicate(pair, lookalikes.cosine(pair[0].name, pair[1].name))
                for pair in pairs
            )
    yield from (
        max(findings, key=lambda finding: finding.weight) for findings in unbounded.values()
    )


def _difference(pair: Pair) -> tuple[str, ...]:
    """The words that each name has and the other lacks."""
    sides = sorted(
        " ".join(
            word
            for word in words_of(tool.original_name).split()
            if word not in name_words(other.original_name)
        )
        for tool, other in (pair, pair[::-1])
    )
    return _BY_VERSION if all(map(_VERSION.fullmatch, sides)) else tuple(sides)


def _bounded(tool: Tool, other: Tool) -> bool:
    """Whether a description names the other tool, or rules out something that only the other is for."""
    name = other.original_name
    if name != tool.original_name and name in tool.description:
        # A name that is a plain word, such as "search", may be there by chance.
        lead = "" if len(name_words(name)) > 1 else r"(?:`|\buse |\bsee |用\s?)"
        if re.search(
            rf"{lead}(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])",
            tool.description,
            re.IGNORECASE,
        ):
            return True
    purpose, boundary = split_boundary(tool.description)
    if not boundary:
        return False
    theirs = terms_of(f"{name} {split_boundary(other.description)[0]}")
    ruled_out = {term: word for term, word in terms_of(boundary).items() if term in theirs}
    return bool(_telling(ruled_out, terms_of(f"{tool.original_name} {purpose}")))


def _same_description(pair: Pair) -> bool:
    one, other = (tool.description.lower().split() for tool in pair)
    return bool(one) and one == other


def _telling(terms: dict[int, str], known: Iterable[int]) -> list[str]:
    """The words that are not among the known terms and carry meaning, the most telling first."""
    weighed = sorted(
        (-term_weights()[term % TERM_BUCKETS], terms[term]) for term in terms.keys() - known
    )
    return [word for weight, word in weighed if -weight > _TELLING and len(word) > 1]


def _distinguishing(pair: Pair) -> str:
    clauses = []
    for tool, other in (pair, pair[::-1]):
        words = _telling(
            *(
                terms_of(f"{each.original_name} {each.description.lower()}")
                for each in (tool, other)
            )
        )
        own, theirs = (mapping(each.parameters.get("properties")) for each in (tool, other))
        parts = [f'says "{", ".join(words[:4])}"'] if words else []
        parts += (
            [f"takes {some(extra, 3)}"]
            if (extra := [name for name in own if name not in theirs])
            else []
        )
        clauses += [f"only {tool.name} {' and '.join(parts)}"] if parts else []
    return "; ".join(clauses) or "no word or parameter tells them apart"


def _near_duplicate(pair: Pair, cosine: float) -> Finding:
    same, risky = _same_description(pair), is_destructive(pair[0]) != is_destructive(pair[1])
    return Finding(
        kind="near-duplicate",
        weight=min(0.95, (0.8 if same else cosine - 0.18) + 0.1 * risky),
        tools=(pair[0].name, pair[1].name),
        problem=f"{'Their descriptions are the same' if same else 'They read almost alike'}: {_distinguishing(pair)}.",
        fix="Open each description with when to choose it, and name the other. If one is enough, remove the other.",
    )


def _pattern(difference: tuple[str, ...], pairs: list[Pair]) -> Finding:
    same = sum(map(_same_description, pairs))
    pairs = sorted(pairs, key=lambda pair: len(pair[0].name) + len(pair[1].name))
    fix = "Open each description with what that difference means to a user, or remove the kind that you do not need."
    if difference == _BY_VERSION:
        found = {word for pair in pairs for tool in pair for word in name_words(tool.original_name)}
        how = f"the API version ({some(sorted(filter(_VERSION.fullmatch, found)), 8)})"
        fix = "Keep one version of each, and remove or deny the others: a request seldom says which it wants."
    elif any(difference):
        how = " against ".join(f'"{side}"' for side in difference if side) + " in the name"
    else:
        how, fix = (
            "their source or word order",
            "Keep one of each, or say in the descriptions what each one serves.",
        )
    lead = f"{len(pairs):,} pairs differ" if len(pairs) > 1 else "They differ"
    return Finding(
        kind="near-duplicate",
        weight=0.62 + 0.18 * same / len(pairs) + spread(len(pairs)),
        tools=tuple(dict.fromkeys(tool.name for pair in pairs for tool in pair)),
        problem=f"{lead} by little but {how}."
        + (f" In {same:,}, the descriptions are the same." if same else ""),
        fix=fix,
    )


def _no_boundary(pair: Pair, cosine: float) -> Finding:
    # The boundary belongs on the tool that does the most harm when it is chosen by mistake.
    tool, other = sorted(pair, key=lambda each: not is_destructive(each))
    risky = is_destructive(tool) and not is_destructive(other)
    purpose = re.split(
        r"[.!?:;](?:\s|$)|[。，；：（\n]",
        re.sub(r"\s*\([^()]*\)", "", other.description[:500].strip()),
    )[0]
    purpose = shortened(purpose or words_of(other.original_name), 120)
    chinese = re.search(f"[{CJK}]", tool.description)
    boundary = (
        f"不用于“{purpose}”，请用 {other.original_name}。"
        if chinese
        else f'Not for "{purpose}"; use {other.original_name}.'
    )
    warning = ", which is destructive," if risky else ""
    return Finding(
        kind="no-boundary",
        weight=min(0.9, 0.15 + 0.55 * cosine + 0.15 * risky),
        tools=(tool.name, other.name),
        problem=f"Neither {tool.name}{warning} nor {other.name} says when to use the other.",
        fix=f"End the description of {tool.name} with a boundary, such as: {boundary}",
    )
