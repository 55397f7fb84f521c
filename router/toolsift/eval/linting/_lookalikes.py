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

_NEAR_DUPLICATE_COSINE = 0.9
# This many pairs that differ in the same way are one finding.
_PAIRS_IN_PATTERN = 3
# The least weight that the ranker gives a word for it to be worth showing.
_TELLING_WEIGHT = 0.3
_VERSION = re.compile(r"v\d+(?:(?:alpha|beta)\d*)?")
_BY_VERSION = ("version",)
_ASIDE = re.compile(r"\s*\([^()]*\)")
_CLAUSE_END = re.compile(r"[.!?:;](?:\s|$)|[。，；：（\n]")
_REWRITE_BOTH = (
    "Open each description with when to choose it, and name the other. "
    "If one is enough, remove the other."
)

Pair = tuple[Tool, Tool]
# The words that each of two names has and the other lacks.
Difference = tuple[str, ...]


def lookalike_findings(lookalikes: Lookalikes) -> Iterator[Finding]:
    catalog = lookalikes.catalog
    near_duplicates: dict[Difference, list[Pair]] = defaultdict(list)
    unbounded_by_group = defaultdict(list)
    for one_name, other_name in lookalikes.pairs:
        one = catalog[one_name]
        other = catalog[other_name]
        if _has_boundary(one, other) or _has_boundary(other, one):
            continue
        cosine = lookalikes.cosine(one_name, other_name)
        group = lookalikes.group_of.get(one_name, ())
        if cosine >= _NEAR_DUPLICATE_COSINE or _same_description(one, other):
            near_duplicates[_difference(one, other)].append((one, other))
        elif other_name in group:
            unbounded_by_group[group].append(_no_boundary((one, other), cosine))

    yield from _near_duplicate_findings(near_duplicates, lookalikes)
    for findings in unbounded_by_group.values():
        yield max(findings, key=lambda finding: finding.weight)


def fix_for_confusion(expected: Tool, instead: Tool) -> str:
    """What to change where one tool keeps coming before another."""
    teach = f"Teach {expected.name} a few similar requests, but not the cases themselves."
    if _same_description(expected, instead):
        return f"Their descriptions are the same. {_REWRITE_BOTH}"
    if not expected.description.strip():
        return f"Give {expected.name} a description. {teach}"
    # A boundary only makes sense between tools that are about the same thing.
    if _has_boundary(instead, expected) or not _share_subject(expected, instead):
        return teach
    return f"{teach} {_boundary_fix(instead, expected)}"


def _near_duplicate_findings(
    by_difference: dict[Difference, list[Pair]], lookalikes: Lookalikes
) -> Iterator[Finding]:
    reported: set[Tool] = set()
    for difference, pairs in sorted(by_difference.items(), key=lambda item: -len(item[1])):
        tools = [tool for pair in pairs for tool in pair]
        # Tools that differ in two ways at once say nothing that the two commoner findings do not.
        if reported.issuperset(tools):
            continue
        reported.update(tools)
        if len(pairs) >= _PAIRS_IN_PATTERN or difference == _BY_VERSION:
            yield _pattern(difference, pairs)
            continue
        for one, other in pairs:
            yield _near_duplicate(one, other, lookalikes.cosine(one.name, other.name))


def _difference(one: Tool, other: Tool) -> Difference:
    sides = sorted([_own_words(one, other), _own_words(other, one)])
    if all(map(_VERSION.fullmatch, sides)):
        return _BY_VERSION
    return tuple(sides)


def _own_words(tool: Tool, other: Tool) -> str:
    theirs = name_words(other.original_name)
    return " ".join(word for word in words_of(tool.original_name).split() if word not in theirs)


def _has_boundary(tool: Tool, other: Tool) -> bool:
    """Whether a description names the other tool, or rules out what only the other is for."""
    name = other.original_name
    if name != tool.original_name and _mentions(tool.description, name):
        return True
    purpose, boundary = split_boundary(tool.description)
    if not boundary:
        return False
    other_purpose, _ = split_boundary(other.description)
    theirs = terms_of(f"{name} {other_purpose}")
    ruled_out = {term: word for term, word in terms_of(boundary).items() if term in theirs}
    return bool(_telling_words(ruled_out, terms_of(f"{tool.original_name} {purpose}")))


def _mentions(description: str, name: str) -> bool:
    if name not in description:
        return False
    pattern = rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])"
    # A name that is a plain word, such as "search", may be there by chance.
    if len(name_words(name)) <= 1:
        pattern = rf"(?:`|\buse |\bsee |用\s?){pattern}"
    return re.search(pattern, description, re.IGNORECASE) is not None


def _same_description(one: Tool, other: Tool) -> bool:
    words = one.description.lower().split()
    return bool(words) and words == other.description.lower().split()


def _share_subject(one: Tool, other: Tool) -> bool:
    theirs = _terms(other)
    shared = {term: word for term, word in _terms(one).items() if term in theirs}
    return bool(_telling_words(shared, ()))


def _terms(tool: Tool) -> dict[int, str]:
    return terms_of(f"{tool.original_name} {tool.description.lower()}")


def _telling_words(terms: dict[int, str], known: Iterable[int]) -> list[str]:
    """The words that are not among the known terms and carry meaning, the most telling first."""
    weighed = []
    for term in terms.keys() - known:
        weight = term_weights()[term % TERM_BUCKETS]
        if weight > _TELLING_WEIGHT and len(terms[term]) > 1:
            weighed.append((-weight, terms[term]))
    return [word for _, word in sorted(weighed)]


def _only_in(tool: Tool, other: Tool) -> str:
    """A clause on the words and parameters that one tool has and the other lacks."""
    parts = []
    words = _telling_words(_terms(tool), _terms(other))
    if words:
        parts.append(f'says "{", ".join(words[:4])}"')
    theirs = mapping(other.parameters.get("properties"))
    extra = [name for name in mapping(tool.parameters.get("properties")) if name not in theirs]
    if extra:
        parts.append(f"takes {some(extra, 3)}")
    if not parts:
        return ""
    return f"only {tool.name} {' and '.join(parts)}"


def _near_duplicate(one: Tool, other: Tool, cosine: float) -> Finding:
    if _same_description(one, other):
        lead = "Their descriptions are the same"
        weight = 0.8
    else:
        lead = "They read almost alike"
        weight = cosine - 0.18
    if is_destructive(one) != is_destructive(other):
        weight += 0.1
    clauses = "; ".join(filter(None, [_only_in(one, other), _only_in(other, one)]))
    return Finding(
        kind="near-duplicate",
        weight=min(0.95, weight),
        tools=(one.name, other.name),
        problem=f"{lead}: {clauses or 'no word or parameter tells them apart'}.",
        fix=_REWRITE_BOTH,
    )


def _pattern(difference: Difference, pairs: list[Pair]) -> Finding:
    # The shortest names show the pattern best.
    pairs = sorted(pairs, key=lambda pair: len(pair[0].name) + len(pair[1].name))
    tools = [tool for pair in pairs for tool in pair]
    if difference == _BY_VERSION:
        words = {word for tool in tools for word in name_words(tool.original_name)}
        how = f"the API version ({some(sorted(filter(_VERSION.fullmatch, words)), 8)})"
        fix = (
            "Keep one version of each, and remove or deny the others: "
            "a request seldom says which it wants."
        )
    elif any(difference):
        how = " against ".join(f'"{side}"' for side in difference if side) + " in the name"
        fix = (
            "Open each description with what that difference means to a user, "
            "or remove the kind that you do not need."
        )
    else:
        how = "their source or word order"
        fix = "Keep one of each, or say in the descriptions what each one serves."

    lead = f"{len(pairs):,} pairs differ" if len(pairs) > 1 else "They differ"
    problem = f"{lead} by little but {how}."
    same = sum(_same_description(one, other) for one, other in pairs)
    if same:
        problem += f" In {same:,}, the descriptions are the same."
    return Finding(
        kind="near-duplicate",
        weight=0.62 + 0.18 * same / len(pairs) + spread(len(pairs)),
        tools=tuple(dict.fromkeys(tool.name for tool in tools)),
        problem=problem,
        fix=fix,
    )


def _no_boundary(pair: Pair, cosine: float) -> Finding:
    # The boundary belongs on the tool that does the most harm when it is chosen by mistake.
    tool, other = sorted(pair, key=lambda each: not is_destructive(each))
    weight = 0.15 + 0.55 * cosine
    warning = ""
    if is_destructive(tool) and not is_destructive(other):
        weight += 0.15
        warning = ", which is destructive,"
    return Finding(
        kind="no-boundary",
        weight=min(0.9, weight),
        tools=(tool.name, other.name),
        problem=f"Neither {tool.name}{warning} nor {other.name} says when to use the other.",
        fix=_boundary_fix(tool, other),
    )


def _boundary_fix(tool: Tool, other: Tool) -> str:
    """The sentence that sends the other tool's requests on to it."""
    first_clause = _CLAUSE_END.split(_ASIDE.sub("", other.description[:500].strip()))[0]
    purpose = shortened(first_clause or words_of(other.original_name), 120)
    if re.search(f"[{CJK}]", tool.description):
        boundary = f"不用于“{purpose}”，请用 {other.original_name}。"
    else:
        boundary = f'Not for "{purpose}"; use {other.original_name}.'
    return f"End the description of {tool.name} with a boundary, such as: {boundary}"
