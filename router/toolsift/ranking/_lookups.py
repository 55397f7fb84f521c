"""Infer which tools give the ids that another tool takes, from schemas and descriptions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from toolsift._json import mapping, sequence
from toolsift._text import words_of
from toolsift.catalog import Catalog, Tool, ToolId
from toolsift.ranking._arrays import Mask, Positions, best_first
from toolsift.ranking._identifiers import identifiers_in
from toolsift.ranking._lexical import Field, LexicalIndex
from toolsift.ranking._terms import term_list
from toolsift.ranking._tool_table import ToolTable

_ID_WORDS = frozenset(
    """arn code codes guid handle id identifier ids key keys no num number numbers pk ref reference
    sha sid slug token uid uri uris uuid""".split()  # noqa: SIM905
)
_LISTING_VERBS = frozenset(("find", "list", "lookup", "query", "resolve", "search", "whoami"))
# Parameters that the model writes itself, whatever tools have these words in their names.
_FREE_TEXT = frozenset(
    """body content count description filter keyword keywords limit name offset page q query reason
    size sort text title type value""".split()  # noqa: SIM905
)
_PARAMETERS_READ = 8
_SHORTLIST = 12
_LOOKUPS_FOR_A_PARAMETER = 3
_SIGN_OF_AN_ID = re.compile("[0-9@]")
# A word with a digit in it, or an email address, and up to two words before it.
_ID_IN_TEXT = re.compile(
    r"((?:[A-Za-z]{1,30}[\W_]{1,4}){0,2})(?<![\w@.-])([\w.+-]{0,40}[\d@][\w@-]*)", re.ASCII
)


@dataclass(frozen=True)
class Input:
    """A parameter that names some thing, such as `project_id`.

    Attributes:
        entity: The terms for that thing, such as that of "project".
        weight: How surely the tool needs a lookup for it, from 0 to 1.
    """

    entity: frozenset[int]
    weight: float


@dataclass(frozen=True)
class Lookup:
    """A tool that may have to be called first.

    Attributes:
        entity: The terms for what it looks up. There are none if a description only names it.
        strength: From 0 to 1.
    """

    position: int
    entity: frozenset[int]
    strength: float


class Lookups:
    """Works each tool out when it is first asked about, so that indexing costs nothing more."""

    def __init__(
        self,
        catalog: Catalog,
        tools: ToolTable,
        position: Mapping[ToolId, int],
        lexical: LexicalIndex,
        may_read: Mask,
        groups: Positions,
    ) -> None:
        self._catalog = catalog
        self._tools = tools
        self._position = position
        self._lexical = lexical
        self._may_read = may_read
        self._groups = groups
        self._inputs: dict[int, list[Input]] = {}
        self._lookups: dict[int, list[Lookup]] = {}

    def of(self, position: int) -> list[Lookup]:
        if position not in self._lookups:
            found = self._named(position)
            for each in self.inputs(position):
                found += self._for_input(position, each)
            self._lookups[position] = found
        return self._lookups[position]

    def inputs(self, position: int) -> list[Input]:
        if position not in self._inputs:
            self._inputs[position] = _inputs_of(self._tools.tool_at(position))
        return self._inputs[position]

    def _named(self, position: int) -> list[Lookup]:
        """The tools that a description names, as in "Use list_projects to find it"."""
        indexed = self._tools[position]
        texts = [indexed.tool.description[:2000]]
        for schema in list(mapping(indexed.tool.parameters.get("properties")).values())[:20]:
            texts.append(str(mapping(schema).get("description", ""))[:400])
        names = identifiers_in(" ".join(texts))
        alternatives = indexed.refers_to if names else ()
        found = []
        for name in names:
            # A tool named in the boundary is an alternative, and not a step on the way.
            if name in alternatives:
                continue
            for other in self._catalog.matching(name):
                if other.source == indexed.tool.source and other is not indexed.tool:
                    found.append(Lookup(self._position[other.id], frozenset(), 1.0))
        return found[: 2 * _LOOKUPS_FOR_A_PARAMETER]

    def _for_input(self, position: int, wanted: Input) -> list[Lookup]:
        """The tools that read, are about the input's entity, and do not need its id themselves."""
        owners, scores = self._lexical.postings(np.array(sorted(wanted.entity), dtype=np.int64))
        fit = scores[:, Field.NAME_SHARE] + 0.3 * scores[:, Field.PURPOSE]
        usable = self._may_read[owners] & (owners != position)
        candidates, owner_of_posting = np.unique(owners[usable], return_inverse=True)
        fits = np.bincount(owner_of_posting, fit[usable]).astype(np.float32)
        # Ids seldom carry over from one server to another.
        fits[self._groups[candidates] != self._groups[position]] *= 0.4

        found = []
        for index in best_first(fits)[:_SHORTLIST].tolist():
            other = int(candidates[index])
            strength = min(1.0, float(fits[index]) + 0.2) * self._usefulness(other, wanted)
            if fits[index] > 0.05 and strength > 0:
                found.append(Lookup(other, wanted.entity, strength * wanted.weight))
        found.sort(key=lambda lookup: -lookup.strength)
        return found[:_LOOKUPS_FOR_A_PARAMETER]

    def _usefulness(self, position: int, wanted: Input) -> float:
        for own in self.inputs(position):
            if own.weight == 1 and own.entity == wanted.entity:
                return 0.0
        name_words = words_of(self._tools.tool_at(position).original_name).split()
        lists_things = not _LISTING_VERBS.isdisjoint(name_words)
        return 1.0 if lists_things else 0.6


def entities_with_ids(text: str) -> tuple[set[int], int]:
    """The terms that stand just before an id, as in "order #1042", and how many ids there are."""
    terms: set[int] = set()
    count = 0
    # Most requests have no id, and this search is far quicker than the whole pattern's.
    if not _SIGN_OF_AN_ID.search(text):
        return terms, count
    for words, identifier in _ID_IN_TEXT.findall(text):
        # One or two digits are more often a quantity.
        if len(identifier) > 2:
            count += 1
            terms.update(term_list(words))
    return terms, count


def _inputs_of(tool: Tool) -> list[Input]:
    properties = mapping(tool.parameters.get("properties"))
    # Many schemas never say what is required, and then any parameter may be.
    required = sequence(tool.parameters.get("required")) or list(properties)
    names = sorted(properties, key=lambda name: name not in required)
    inputs = []
    for name in names[:_PARAMETERS_READ]:
        words = words_of(name).split()
        is_id = bool(words) and words[-1] in _ID_WORDS
        if is_id:
            # A bare `id` is that of the thing which the tool's name ends in.
            words = words[:-1] or words_of(tool.original_name).removesuffix(" by id").split()[-1:]
        if not words or " ".join(words) in _FREE_TEXT or "enum" in mapping(properties[name]):
            continue
        weight = (1.0 if is_id else 0.5) * (1.0 if name in required else 0.4)
        inputs.append(Input(frozenset(term_list(" ".join(words))), weight))
    return inputs
