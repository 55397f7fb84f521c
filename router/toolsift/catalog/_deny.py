"""What a deny rule covers. It is read loosely, so that no way of spelling lets a tool out."""

import difflib
import fnmatch
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from toolsift._json import mapping
from toolsift._text import split_camel_case
from toolsift.catalog._effects import EFFECT_RULES, Effect, effect_of
from toolsift.catalog._names import qualified_readings
from toolsift.catalog._sources import source_aliases
from toolsift.catalog._tool import Tool
from toolsift.catalog.readers._definition import body_of

_KIND = re.compile(r"\s*(tag|source|is)s?\s*[:：]\s*(.*)", re.IGNORECASE | re.DOTALL)
_COMMAS = re.compile(r"[,;，；、]")
_JOINERS = re.compile(r"[\W_]+")
# In a glob, a set in brackets is kept whole, and wildcards are not joiners.
_GLOB_JOINERS = re.compile(r"(\[[^\]]+\])|(?:[^\w*?\[]|_)+")
_GLOB_WORD = re.compile(r"[^\W_]+")
_LEADING_WORD = re.compile(r"([A-Za-z]+)[ _.-]?\*")
# How alike two words must be for one to pass as a slip for the other: "delte" for "delete".
_SLIP = 0.8
# How alike a name must be to a rule that matches nothing, to be what the rule may mean.
_RESEMBLES = 0.6


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def folded(text: str) -> str:
    """The same for `deleteUser`, `DELETE_USER` and `delete user`."""
    lower = _lower(text)
    return _JOINERS.sub("", lower) or lower.strip()


def _lower(text: str) -> str:
    # NFKC makes the full-width letters of a Chinese keyboard plain.
    return unicodedata.normalize("NFKC", text).casefold()


def _joined_words(text: str) -> str:
    return _JOINERS.sub("_", _lower(split_camel_case(text))).strip("_")


class _Labels:
    """Tools' positions by one kind of label: their names, their tags or their sources."""

    def __init__(self, positions: Mapping[str, list[int]]) -> None:
        self._positions = positions

    @cached_property
    def _by_folded(self) -> dict[str, list[int]]:
        found: defaultdict[str, list[int]] = defaultdict(list)
        for label, positions in self._positions.items():
            found[folded(label)] += positions
        return dict(found)

    @cached_property
    def _words(self) -> dict[str, str]:
        return {label: _joined_words(label) for label in self._positions}

    def matching(self, text: str) -> set[int]:
        found: set[int] = set()
        if not has_wildcard(text):
            found.update(self._by_folded.get(folded(text), ()))
        if has_wildcard(text) or "[" in text:
            for label in self._fitting(text):
                found.update(self._positions[label])
        return found

    def _fitting(self, glob: str) -> Iterator[str]:
        with_joiners = _GLOB_JOINERS.sub(lambda found: found[1] or "_", _lower(glob)).strip("_")
        fits_as_written = re.compile(fnmatch.translate(_lower(glob))).match
        fits_words = re.compile(fnmatch.translate(with_joiners)).match
        fits_letters = re.compile(fnmatch.translate(with_joiners.replace("_", ""))).match
        # `set_*` asks for a whole word, so it covers `setStatus` and not `settings_get`.
        needs_boundary = "_*" in with_joiners or "*_" in with_joiners
        for label, words in self._words.items():
            shows_boundaries = "_" in words
            if fits_words(words) or fits_as_written(label.casefold()):
                yield label
            elif needs_boundary and shows_boundaries:
                continue
            elif fits_letters(words.replace("_", "")):
                yield label

    def corrections(self, glob: str) -> Iterator[str]:
        """Globs that match something, and differ from this one by a slip in one word."""
        vocabulary = {word for words in self._words.values() for word in words.split("_")}
        glob = _lower(split_camel_case(glob)).replace(" ", "_")
        for found in _GLOB_WORD.finditer(glob):
            for word in _slips_of(found[0], vocabulary):
                corrected = glob[: found.start()] + word + glob[found.end() :]
                if self.matching(corrected):
                    yield corrected

    def resembling(self, text: str) -> set[int]:
        wanted = folded(text[:200])
        labels = difflib.get_close_matches(wanted, self._by_folded, n=10**6, cutoff=_RESEMBLES)
        labels += [label for label in self._by_folded if wanted in label]
        return {position for label in labels for position in self._by_folded[label]}


def _slips_of(word: str, vocabulary: set[str]) -> list[str]:
    if word in vocabulary or len(word) < 3:
        return []
    # A verb that is spelt right is meant: `remove_*` is no slip for `remote_status`.
    if effect_of(Tool(name=word)) is not Effect.UNKNOWN:
        return []
    close = difflib.get_close_matches(word[:100], vocabulary, n=5, cutoff=_SLIP)
    # Two swapped letters of a short word are a large share of it.
    letters = sorted(word)
    for other in sorted(vocabulary):
        if len(other) == len(word) and other[0] == word[0] and sorted(other) == letters:
            close.append(other)
    # `delete_*` is no slip for `deleted_items`.
    return [other for other in close if other not in (f"{word}d", f"{word}ed")]


class DenyIndex:
    """One catalog's tools, as deny rules find them. Each part is built when first needed."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = list(tools)

    def matching(self, rule: str) -> set[int]:
        """The positions of the tools that a rule covers."""
        found = self._matching_term(rule)
        for term in self._terms(rule):
            found |= self._matching_term(term)
        return found

    def unresolved(self, rule: str) -> list[str]:
        """The terms of a rule that should name something and do not."""
        if not has_wildcard(rule) and self._matching_term(rule):
            return []
        terms = []
        for term in self._terms(rule):
            if self._matching_term(term) or _as_effect_rule(term):
                continue
            # A wildcard may guard against tools that are yet to come.
            if not has_wildcard(term) or self.correction(term):
                terms.append(term)
        return terms

    def correction(self, term: str) -> str:
        """The glob that a term was probably meant to be, or nothing."""
        if not has_wildcard(term):
            return ""
        kind, text = _parsed(term)
        candidates = self._labels(kind).corrections(text)
        if kind:
            return next((f"{kind}:{each}" for each in candidates), "")
        for candidate in candidates:
            return candidate
        for source, name in qualified_readings(text):
            qualified = [f"{each}/{name}" for each in self._sources.corrections(source)]
            qualified += [f"{source}/{each}" for each in self._names.corrections(name)]
            for candidate in qualified:
                if self._matching_term(candidate):
                    return candidate
        return ""

    def could_mean(self, term: str) -> set[int] | None:
        """The tools that an unresolved term may be meant for. None if it may be any."""
        if has_wildcard(term):
            return self._matching_term(self.correction(term))
        kind, text = _parsed(term)
        if kind:
            # The tag or source is missing, so nothing tells which tools should have had it.
            return None
        found = self._names.resembling(text)
        for _, name in qualified_readings(text):
            found |= self._names.resembling(name)
        return found

    def _terms(self, rule: str) -> list[str]:
        """A rule that lists several things, as `drop_*, read_*` does, has a term for each."""
        pieces = []
        for piece in _COMMAS.split(rule):
            kind, text = _parsed(piece)
            words = text.split()
            # A space may be part of a name, as in `tag:User Management`.
            if len(words) > 1 and not self._matching_term(piece):
                pieces += [_written(kind, words[0]), *words[1:]]
            elif kind or text:
                pieces.append(_written(kind, text))
        terms = []
        last_kind = ""
        for piece in pieces:
            kind, text = _parsed(piece)
            last_kind = kind or last_kind
            # `tag:write, admin` lists two tags, and `tag:write, wipe_disk` a tag and a name.
            continued = _written(last_kind, text)
            if not kind and last_kind and self._matching_term(continued):
                terms.append(continued)
                if not self._matching_term(piece):
                    continue
            terms.append(piece)
        return terms or [rule]

    def _matching_term(self, term: str) -> set[int]:
        effect_rule = _as_effect_rule(term)
        if effect_rule:
            effects = EFFECT_RULES[effect_rule]
            return {at for at, tool in enumerate(self._tools) if effect_of(tool) in effects}
        kind, text = _parsed(term)
        if kind:
            # A tool may really be called "tag:x", but "tag:x" is no rule for `tag_x`.
            named = {at for at in self._names.matching(term) if ":" in self._tools[at].name}
            return named | self._labels(kind).matching(text)
        found = self._matching_name(text)
        for source, name in qualified_readings(text):
            found |= self._sources.matching(source) & self._matching_name(name)
        return found

    def _matching_name(self, text: str) -> set[int]:
        found = self._names.matching(text)
        leading = _LEADING_WORD.fullmatch(text)
        if leading and effect_of(Tool(name=leading[1])) is Effect.DESTROYS:
            # Whoever denies `delete_*` means `gcal_delete_event` and `chat.delete` too.
            verb = leading[1]
            for at in self._names.matching(f"*_{verb}_*") | self._names.matching(f"*_{verb}"):
                if effect_of(self._tools[at]) is not Effect.READS:
                    found.add(at)
        return found

    def _labels(self, kind: str) -> _Labels:
        if kind == "tag":
            return self._tags
        if kind == "source":
            return self._sources
        if kind == "is":
            return _Labels({})
        return self._names

    @cached_property
    def _names(self) -> _Labels:
        return _labels_from([tool.original_name] for tool in self._tools)

    @cached_property
    def _sources(self) -> _Labels:
        return _labels_from(_sources_of(tool) for tool in self._tools)

    @cached_property
    def _tags(self) -> _Labels:
        return _labels_from(_tags_of(tool) for tool in self._tools)


def _labels_from(labels_of_tools: Iterable[Iterable[str]]) -> _Labels:
    positions = defaultdict(list)
    for position, labels in enumerate(labels_of_tools):
        for label in labels:
            positions[label].append(position)
    return _Labels(dict(positions))


def _sources_of(tool: Tool) -> list[str]:
    """A tool's source, and its file's shorter names: `source:admin` covers `billing/admin.json`."""
    aliases = source_aliases(tool)
    if not aliases:
        return [tool.source]
    stem = min(aliases, key=len)
    return [tool.source, stem, *(alias for alias in aliases if tool.source.endswith(alias))]


def _tags_of(tool: Tool) -> list[str]:
    """A tool's tags, with those that its author wrote as `tag: admin` or `tags: write, admin`."""
    written = list(tool.tags)
    if tool.definition:
        body = body_of(tool.definition)
        for holder in (tool.definition, body, mapping(mapping(body.get("_meta")).get("toolsift"))):
            for key, value in holder.items():
                if str(key).lower() in ("tag", "tags"):
                    values = value if isinstance(value, list) else [value]
                    written += [each for each in values if isinstance(each, str)]
    tags = []
    for tag in dict.fromkeys(written):
        tags += [tag, *_COMMAS.split(tag), *tag.split()]
    return tags


def _parsed(term: str) -> tuple[str, str]:
    """A term's kind (tag, source, is, or nothing for a name), and the rest of it."""
    found = _KIND.fullmatch(term)
    if found is None:
        return "", term.strip()
    return found[1].lower(), found[2].strip()


def _written(kind: str, text: str) -> str:
    if kind:
        return f"{kind}:{text}"
    return text


def _as_effect_rule(term: str) -> str:
    """The rule of EFFECT_RULES that a term spells, or nothing."""
    if _parsed(term)[0] == "is":
        for rule in EFFECT_RULES:
            if folded(rule) == folded(term):
                return rule
    return ""
