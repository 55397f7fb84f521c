"""Have an LLM write requests for each tool, into a file that people review and commit."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from toolsift._display import shortened
from toolsift._errors import RequestError
from toolsift._json import parse_json
from toolsift.catalog import Catalog, Rules, Tool, ToolFilter
from toolsift.eval import ChatModel, Lookalikes, digest, fingerprint
from toolsift.examples import Example, ExampleFile, tool_of
from toolsift.ranking import Router
from toolsift.tuning._prompts import CASES, EXAMPLES, described, messages_for, requests_in

_SIBLINGS = 6

Line = tuple[str, list[Example]]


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
    """Write example requests for the tools that are new or changed. Lines that a person wrote or edited are kept."""
    return _Drafter(router, ExampleFile(path), EXAMPLES, count, language).run(
        model, only, (), lambda tool, query: {}
    )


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
    """As `enrich`, for eval cases. None repeats one of the Router's examples, or a request in `avoid`."""
    taught = [
        *(each.query for each in router.examples),
        *(text for tool in router.catalog for text in tool.examples),
    ]

    def labels(tool: Tool, query: str) -> dict[str, Any]:
        return {"id": f"{tool.original_name}-{digest(query)[:4]}", "tags": ["model-labelled"]}

    return _Drafter(router, ExampleFile(path), CASES, count, language).run(
        model, only, [*avoid, *taught], labels
    )


class _Drafter:
    """Each line carries a stamp: a digest of what the model was asked, then one of the line as it was written."""

    def __init__(
        self, router: Router, file: ExampleFile, task: str, count: int, language: str
    ) -> None:
        if count < 1:
            raise RequestError(f"count must be 1 or more, not {count}.")
        self._router, self._file, self._task, self._count, self._language = (
            router.frozen(),
            file,
            task,
            count,
            language,
        )
        self._catalog: Catalog = self._router.catalog
        self._kind = "c" if task is CASES else "e"

    def run(
        self,
        model: ChatModel,
        only: Rules,
        avoid: Iterable[str],
        labels: Callable[[Tool, str], dict[str, Any]],
    ) -> Drafted:
        permitted = ToolFilter(only).permitted(self._catalog)
        tools = [
            tool
            for position, tool in enumerate(self._catalog)
            if permitted is None or position in permitted
        ]
        with (
            self._file.editing() as lines
        ):  # A file that cannot be saved fails here, before any money is spent.
            done = {(self._owner(line), self._stamp(line)[0]) for line in lines}
        due = [
            tool for tool in tools if model.refresh or (tool.id, self._version(tool)) not in done
        ]
        lookalikes = Lookalikes(self._router, around={tool.name for tool in due})

        def ask(tool: Tool) -> tuple[list[str], str]:
            siblings = [
                self._catalog[name] for name in list(lookalikes.nearest[tool.name])[:_SIBLINGS]
            ]
            messages = messages_for(self._task, tool, siblings, self._count, self._language)
            reply = model.ask(messages, usable=lambda reply: requests_in(reply.text))
            return requests_in(
                reply.text
            ), reply.refusal or f"the model said {shortened(reply.text, 80)!r}"

        answers = dict(zip(due, list(model.each(ask, due)), strict=True))
        failed = {tool.name: why for tool, (requests, why) in answers.items() if not requests}
        with self._file.editing() as lines:
            redone = {tool.id for tool in due if tool.name not in failed}
            kept = [line for line in lines if not self._is_stale(line, redone, prune=only is None)]
            removed, lines[:] = len(lines) - len(kept), kept
            known = {
                *map(fingerprint, avoid),
                *(fingerprint(each.query) for _, own in kept for each in own),
            }
            for tool, (requests, _) in answers.items():
                fresh = {
                    mark: query for query in requests if (mark := fingerprint(query)) not in known
                }
                known |= fresh.keys()
                lines += (
                    self._line(tool, query, model.name, labels)
                    for query in [*fresh.values()][: self._count]
                )
                if requests and not fresh:
                    failed[tool.name] = "the model only repeated requests that are there already"
        return Drafted(
            requests=len(lines) - len(kept),
            written=tuple(tool.name for tool in due if tool.name not in failed),
            unchanged=tuple(tool.name for tool in tools if tool not in answers),
            removed=removed,
            failed=failed,
        )

    def _version(self, tool: Tool) -> str:
        return self._kind + digest(json.dumps([described(tool), self._count, self._language]))[:8]

    def _line(
        self, tool: Tool, query: str, model: str, labels: Callable[[Tool, str], dict[str, Any]]
    ) -> Line:
        example = Example(query, tool.original_name, tool.source)
        row = example.to_dict() | labels(tool, query) | {"model": model}
        return json.dumps(
            row | {"stamp": f"{self._version(tool)}-{_seal(row)}"}, ensure_ascii=False
        ), [example]

    def _owner(self, line: Line) -> tuple[str, str] | None:
        return tool.id if line[1] and (tool := tool_of(line[1][0], self._catalog)) else None

    def _stamp(self, line: Line) -> tuple[str, bool]:
        """The version of the tool that a line was written for, and whether it is still as this task wrote it."""
        row = parse_json(line[0])
        version, _, seal = str(row.pop("stamp", "")).partition("-")
        return version, version.startswith(self._kind) and seal == _seal(row)

    def _is_stale(self, line: Line, redone: set[tuple[str, str]], *, prune: bool) -> bool:
        if not self._stamp(line)[1]:
            return False
        if owner := self._owner(line):
            return owner in redone
        # Other catalogs may share the file, so a tool is gone only if its source is still here.
        source = line[1][0].source
        return prune and bool(source) and any(tool.source == source for tool in self._catalog)


def _seal(row: dict[str, Any]) -> str:
    return digest(json.dumps(row, sort_keys=True))[:4]
