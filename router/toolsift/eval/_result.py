"""What the results of cases and of recorded runs have in common, and their file."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import TypeAdapter, ValidationError

from toolsift._display import json_text
from toolsift._errors import SuiteError
from toolsift.catalog import read_documents
from toolsift.eval._metrics import Figures, Scores
from toolsift.eval._outputs import write_report

VERSION = 1

Scored = tuple[Any, Scores]


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    """An outcome for each case or recorded run, and the figures that follow from them.

    Attributes:
        tools: The size of the catalog.
        setup: What was measured: the encoder, options, commit, seed, and digests of the data.
    """

    # The key that marks a saved result of this kind, and holds the version of its format.
    FORMAT: ClassVar[str]
    # What one outcome is called in messages.
    UNIT: ClassVar[str]

    name: str
    tools: int
    setup: dict[str, Any]
    outcomes: tuple[Any, ...]

    @staticmethod
    @abstractmethod
    def scores_of(outcome: Any) -> Scores:
        """Each metric that applies to one outcome."""

    @staticmethod
    @abstractmethod
    def figures_of(scored: Sequence[Scored]) -> Figures: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON of `toolsift eval --json`, which `load` reads."""

    @cached_property
    def scored(self) -> list[Scored]:
        """The outcomes that count, which are those that the Router was not taught."""
        return [(each, self.scores_of(each)) for each in self.outcomes if not each.seen]

    @cached_property
    def figures(self) -> Figures:
        """By name, such as recall@5, selection.recall or working_set.steps."""
        return self.figures_of(self.scored)

    @cached_property
    def tags(self) -> dict[str, Figures]:
        tagged = defaultdict(list)
        for outcome, scores in self.scored:
            for tag in outcome.tags:
                tagged[tag].append((outcome, scores))
        return {tag: self.figures_of(tagged[tag]) for tag in sorted(tagged)}

    @cached_property
    def with_seen(self) -> Figures:
        """The figures over every outcome, which flatter the Router if it has seen some."""
        return self.figures_of([(each, self.scores_of(each)) for each in self.outcomes])

    @property
    def seen(self) -> int:
        return len(self.outcomes) - len(self.scored)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_report(path, json_text(self.to_dict(), indent=None) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved result. `Result.load` reads either kind."""
        _, saved = read_documents(path)[0]
        for kind in cls.__subclasses__() or [cls]:
            if isinstance(saved, dict) and kind.FORMAT in saved:
                return kind._from_saved(saved, Path(path))
        raise SuiteError(
            f"{path} is not a saved run. Make one with: toolsift eval SUITE --save run.json"
        )

    @classmethod
    def _from_saved(cls, saved: dict[str, Any], path: Path) -> Self:
        version = saved[cls.FORMAT]
        if version != VERSION:
            raise SuiteError(
                f"{path} is in format {version!r:.20}, and this toolsift reads {VERSION}. Upgrade."
            )
        try:
            return TypeAdapter(cls).validate_python(saved)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise SuiteError(
                f"{path} is damaged at {where}. Run the eval again to replace it."
            ) from error
