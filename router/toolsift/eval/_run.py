"""The result of an eval, and its file."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from toolsift._display import json_text
from toolsift._errors import SuiteError
from toolsift._files import write_whole
from toolsift.catalog import read_documents
from toolsift.eval._diagnosis import Diagnosis
from toolsift.eval._metrics import Figures, Scores, figures_of, nested, scores_of
from toolsift.eval._outcome import Outcome

_FORMAT = "toolsift_run"
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Run:
    """Every case's outcome, and the figures that follow from them.

    Attributes:
        setup: What was measured: the encoder, options, commit, seed, and digests of the catalog and the cases.
    """

    name: str
    tools: int
    setup: dict[str, Any]
    diagnosis: Diagnosis
    outcomes: tuple[Outcome, ...]

    @cached_property
    def scored(self) -> list[tuple[Outcome, Scores]]:
        """The cases that count, which are those that are not also examples or training data."""
        return [(outcome, scores_of(outcome)) for outcome in self.outcomes if not outcome.seen]

    @cached_property
    def figures(self) -> Figures:
        """By name, such as recall@5, top1, selection.recall or latency_ms.p95."""
        return figures_of(self.scored)

    @cached_property
    def tags(self) -> dict[str, Figures]:
        tagged = defaultdict(list)
        for outcome, scores in self.scored:
            for tag in outcome.tags:
                tagged[tag].append((outcome, scores))
        return {tag: figures_of(tagged[tag]) for tag in sorted(tagged)}

    @cached_property
    def with_seen(self) -> Figures:
        """The figures over every case, which flatter the Router if it has seen some."""
        return figures_of((outcome, scores_of(outcome)) for outcome in self.outcomes)

    @property
    def seen(self) -> int:
        return len(self.outcomes) - len(self.scored)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `toolsift eval --json`, which `Run.load` reads."""
        return {
            _FORMAT: _VERSION,
            "name": self.name,
            "tools": self.tools,
            **nested(self.figures),
            "seen": self.seen,
            **({"with_seen": nested(self.with_seen)} if self.seen else {}),
            "tags": {tag: nested(figures) for tag, figures in self.tags.items()},
            "setup": self.setup,
            "diagnosis": asdict(self.diagnosis),
            "outcomes": [
                vars(each)
                | {"decisions": {offer: vars(made) for offer, made in each.decisions.items()}}
                for each in self.outcomes
            ],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        write_report(path, json_text(self.to_dict(), indent=None) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Run":
        saved = read_documents(path)[0][1]
        if not isinstance(saved, dict) or _FORMAT not in saved:
            raise SuiteError(
                f"{path} is not a saved run. Make one with: toolsift eval SUITE --save run.json"
            )
        if saved[_FORMAT] != _VERSION:
            raise SuiteError(
                f"{path} is in format {saved[_FORMAT]!r:.20}, and this toolsift reads {_VERSION}. Upgrade."
            )
        try:
            return TypeAdapter(cls).validate_python(saved)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise SuiteError(
                f"{path} is damaged at {where}. Run the eval again to replace it."
            ) from error


def write_report(path: str | os.PathLike[str], text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_whole(Path(path), text.encode(errors="backslashreplace"))
    except OSError as error:
        raise SuiteError(f"Cannot write {path}: {error.strerror}. Check the path.") from error
