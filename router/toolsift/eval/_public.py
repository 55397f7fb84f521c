"""Public benchmarks in their own layouts: BFCL and MetaTool."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolsift._display import counted, some
from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, read_documents
from toolsift.examples import Row

_SMALL = (
    2**22
)  # MetaTool's list of tools is far smaller, and a large catalog should not be parsed twice.


def metatool_catalog(path: Path) -> Catalog | None:
    """The tools of a JSON object of name to description, or None if the file is something else."""
    if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > _SMALL:
        return None
    (_, tools), *more = read_documents(path)
    if more or not isinstance(tools, dict) or not tools or "name" in tools:
        return None
    if not all(isinstance(text, str) for text in tools.values()):
        return None
    return Catalog(
        [{"name": name, "description": text, "parameters": {}} for name, text in tools.items()]
    )


def is_bfcl(path: Path) -> bool:
    """Whether a file starts like BFCL's, whose `question` is a list of turns that are each a list of messages."""
    if path.suffix.lower() not in (".json", ".jsonl") or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb'"question"\s*:\s*\[\s*\[', file.readline(2000)) is not None


def read_bfcl(paths: list[Path]) -> tuple[list[Row], list[Any], list[str]]:
    """The cases, their functions pooled, and notes. Of several definitions of one name, the first is kept."""
    rows: list[Row] = []
    pooled: dict[str, Any] = {}
    redefined: dict[str, None] = {}
    for path in paths:
        answers = _answers(path)
        for line, entry in read_documents(path):
            place = f"{path}, line {line}"
            try:
                rows += _rows(entry, place, path, answers)
                for function in _functions(entry):
                    if pooled.setdefault(function["name"], function) != function:
                        redefined[function["name"]] = None
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                raise SuiteError(
                    f"{place}: this entry or its answer is not as BFCL has it ({error!r})."
                ) from error
    note = f"{counted(len(redefined), 'function')} had several definitions. The first is used: {some([*redefined])}."
    return rows, list(pooled.values()), [note] if redefined else []


def _functions(entry: Any) -> list[Any]:
    return list(entry.get("function", ()))


def _answers(path: Path) -> dict[str, Any] | None:
    if "relevance" in path.stem:  # Neither relevance nor irrelevance has an answer file.
        return None
    if not (file := path.parent / "possible_answer" / path.name).is_file():
        raise SuiteError(f"{path} is a BFCL file, and its answers are missing. Put them in {file}.")
    documents = (answer for _, answer in read_documents(file) if isinstance(answer, dict))
    return {str(answer.get("id")): answer.get("ground_truth") for answer in documents}


def _rows(entry: Any, place: str, path: Path, answers: dict[str, Any] | None) -> Iterator[Row]:
    turns, name = entry["question"], entry["id"]
    truth: list[Any]
    if answers is None:
        truth = [
            []
            if "irrelevance" in path.stem
            else [[function["name"] for function in _functions(entry)]]
        ]
    else:
        calls = (
            answers[name]
            if all(isinstance(each, list) for each in answers[name])
            else [answers[name]]
        )
        # A call is {name: arguments}, or in the multi-turn files Python source.
        truth = [
            [call.partition("(")[0] if isinstance(call, str) else min(call) for call in turn]
            for turn in calls
        ]
    messages: list[Any] = []
    for number, (turn, expected) in enumerate(zip(turns, truth, strict=True), 1):
        messages = [*messages, *turn]
        if any(message["role"] == "user" and message["content"] for message in turn):
            tag = re.sub(r"^BFCL_v\d+_", "", path.stem)
            own = name if len(turns) == 1 else f"{name}-{number}"
            yield Row(place, {"id": own, "messages": messages, "expected": expected, "tags": [tag]})
