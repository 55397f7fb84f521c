"""Have an LLM write requests for each tool, into a file that people review and commit.

Each line carries a stamp, "VERSION-SEAL". The version is a digest of what the model was asked, and
tells whether the tool has changed since. The seal is a digest of the line, and tells whether a
person has edited it.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolsift._display import shortened
from toolsift._errors import RequestError
from toolsift._json import Json, parse_json
from toolsift.catalog import Rules, Tool, ToolId
from toolsift.eval import ChatModel, Lookalikes, fingerprint, permitted_names, taught_requests
from toolsift.examples import Example, ExampleFile, Line, digest, new_batch, stamped, tool_of
from toolsift.ranking import Router
from toolsift.tuning._prompts import CASES, EXAMPLES, described, messages_for, requests_in

_SIBLINGS_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class Drafted:
    """What was done to the file. `failed` gives the reason for each tool that got nothing."""

    requests: int
    written: tuple[str, ...]
    unchanged: tuple[str, ...]
    removed: int
    failed: dict[str, str]


def enrich(
    router: Router,
    model: ChatModel,
    path: str | os.PathLike[str],
    *,
    count: int = 8,
    language: str = "",
    only: Rules = None,
) -> Drafted:
    """Write example requests for the tools that are new or changed.

    Lines that a person wrote or edited are kept.
    """
    drafter = _Drafter(router, model, EXAMPLES, count, language)
    return drafter.update(ExampleFile(path), only, avoid=())


def generate(
    router: Router,
    model: ChatModel,
    path: str | os.PathLike[str],
    *,
    count: int = 3,
    language: str = "",
    only: Rules = None,
    avoid: Iterable[str] = (),
) -> Drafted:
    """As `enrich`, for eval cases. None repeats an example, or a request in `avoid`."""
    drafter = _Drafter(router, model, CASES, count, language)
    return drafter.update(ExampleFile(path), only, avoid=[*avoid, *taught_requests(router)])


@dataclass(frozen=True)
class _Answer:
    requests: list[str]
    why_none: str


class _Drafter:
    def __init__(
        self, router: Router, model: ChatModel, task: str, count: int, language: str
    ) -> None:
        if count < 1:
            raise RequestError(f"count must be 1 or more, not {count}.")
        self._router = router.frozen()
        self._catalog = self._router.catalog
        self._model = model
        self._task = task
        self._count = count
        self._language = language
        self._batch = new_batch()
        # A version starts with this, so that neither task removes the other's lines.
        self._task_letter = "c" if task is CASES else "e"

    def update(self, file: ExampleFile, only: Rules, avoid: Iterable[str]) -> Drafted:
        tools = [self._catalog[name] for name in permitted_names(self._catalog, only)]
        # A file that cannot be saved fails here, before any money is spent.
        with file.editing() as lines:
            done = {(self._owner(line), _read_stamp(line)[0]) for line in lines}
        due = []
        for tool in tools:
            if self._model.refresh or (tool.id, self._version(tool)) not in done:
                due.append(tool)

        answers = self._ask(due)
        failed = {tool.name: each.why_none for tool, each in answers.items() if not each.requests}
        redone = {tool.id for tool in due if tool.name not in failed}
        with file.editing() as lines:
            kept = [line for line in lines if not self._is_stale(line, redone, prune=only is None)]
            removed = len(lines) - len(kept)
            known = set(map(fingerprint, avoid))
            known.update(fingerprint(each.query) for line in kept for each in line.examples)
            new = []
            for tool, answer in answers.items():
                fresh = _take_unknown(answer.requests, known)
                new += [self._line(tool, query) for query in fresh[: self._count]]
                if answer.requests and not fresh:
                    failed[tool.name] = "the model only repeated requests that are there already"
            lines[:] = kept + new
        return Drafted(
            requests=len(new),
            written=tuple(tool.name for tool in due if tool.name not in failed),
            unchanged=tuple(tool.name for tool in tools if tool not in answers),
            removed=removed,
            failed=failed,
        )

    def _ask(self, tools: Sequence[Tool]) -> dict[Tool, _Answer]:
        lookalikes = Lookalikes(self._router, around={tool.name for tool in tools})

        def ask(tool: Tool) -> _Answer:
            nearest = list(lookalikes.nearest[tool.name])[:_SIBLINGS_SHOWN]
            siblings = [self._catalog[name] for name in nearest]
            messages = messages_for(self._task, tool, siblings, self._count, self._language)
            reply = self._model.ask(messages, usable=lambda reply: requests_in(reply.text))
            why_none = reply.refusal or f"the model said {shortened(reply.text, 80)!r}"
            return _Answer(requests_in(reply.text), why_none)

        return dict(zip(tools, self._model.each(ask, tools), strict=True))

    def _version(self, tool: Tool) -> str:
        asked = json.dumps([described(tool), self._count, self._language])
        return self._task_letter + digest(asked)[:8]

    def _line(self, tool: Tool, query: str) -> Line:
        example = Example(query, tool.original_name, tool.source)
        if self._task is CASES:
            row = example.to_dict()
            row["id"] = f"{tool.original_name}-{digest(query)[:4]}"
            row["tags"] = ["model-labelled"]
        else:
            [example] = stamped([example], "enrich", self._batch)
            row = example.to_row()
        row["model"] = self._model.name
        row["stamp"] = f"{self._version(tool)}-{_seal(row)}"
        return Line.of(row, [example])

    def _owner(self, line: Line) -> ToolId | None:
        if not line.examples:
            return None
        tool = tool_of(line.examples[0], self._catalog)
        return tool.id if tool else None

    def _is_stale(self, line: Line, redone: set[ToolId], *, prune: bool) -> bool:
        version, is_unedited = _read_stamp(line)
        if not is_unedited or not version.startswith(self._task_letter):
            return False
        owner = self._owner(line)
        if owner:
            return owner in redone
        # Other catalogs may share the file, so a tool is gone only if its source is still here.
        source = line.examples[0].source
        return prune and bool(source) and any(tool.source == source for tool in self._catalog)


def _take_unknown(requests: Iterable[str], known: set[str]) -> list[str]:
    """The requests whose fingerprints are not known yet. They are from now on."""
    fresh = []
    for request in requests:
        if fingerprint(request) not in known:
            known.add(fingerprint(request))
            fresh.append(request)
    return fresh


def _read_stamp(line: Line) -> tuple[str, bool]:
    """The version that a line was written for, and whether it is still as it was written."""
    row = parse_json(line.text)
    version, _, seal = str(row.pop("stamp", "")).partition("-")
    return version, seal == _seal(row)


def _seal(row: Json) -> str:
    return digest(json.dumps(row, sort_keys=True))[:4]
