"""Public benchmarks in their own layouts: BFCL and MetaTool."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolsift._display import counted, some
from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, read_documents
from toolsift.examples import Row

# MetaTool's list of tools is far smaller, and a large catalog should not be parsed twice.
_METATOOL_BYTES = 2**22


def metatool_catalog(path: Path) -> Catalog | None:
    """The tools of a JSON object of name to description, or None if the file is something else."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return None
    if path.stat().st_size > _METATOOL_BYTES:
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
    """Whether a file starts like BFCL's, whose `question` is a list of lists of messages."""
    if path.suffix.lower() not in (".json", ".jsonl") or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb'"question"\s*:\s*\[\s*\[', file.readline(2000)) is not None


def read_bfcl(paths: list[Path]) -> tuple[list[Row], list[Any], list[str]]:
    """The cases, their functions pooled, and notes. The first definition of a name is kept."""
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
    notes = []
    if redefined:
        notes.append(
            f"{counted(len(redefined), 'function')} had several definitions. "
            f"The first is used: {some(list(redefined))}."
        )
    return rows, list(pooled.values()), notes


def _functions(entry: Any) -> list[Any]:
    return list(entry.get("function", ()))


def _answers(path: Path) -> dict[str, Any] | None:
    # Neither relevance nor irrelevance has an answer file.
    if "relevance" in path.stem:
        return None
    file = path.parent / "possible_answer" / path.name
    if not file.is_file():
        raise SuiteError(f"{path} is a BFCL file, and its answers are missing. Put them in {file}.")
    answers = {}
    for _, answer in read_documents(file):
        if isinstance(answer, dict):
            answers[str(answer.get("id"))] = answer.get("ground_truth")
    return answers


def _rows(entry: Any, place: str, path: Path, answers: dict[str, Any] | None) -> Iterator[Row]:
    """A case for each turn in which the user speaks."""
    turns = entry["question"]
    tag = re.sub(r"^BFCL_v\d+_", "", path.stem)
    expected_by_turn = _expected_by_turn(entry, path, answers)
    messages: list[Any] = []
    for number, (turn, expected) in enumerate(zip(turns, expected_by_turn, strict=True), 1):
        messages = [*messages, *turn]
        if any(message["role"] == "user" and message["content"] for message in turn):
            case_id = entry["id"] if len(turns) == 1 else f"{entry['id']}-{number}"
            fields = {"id": case_id, "messages": messages, "expected": expected, "tags": [tag]}
            yield Row(place, fields)


def _expected_by_turn(entry: Any, path: Path, answers: dict[str, Any] | None) -> list[list[Any]]:
    if "irrelevance" in path.stem:
        return [[]]
    if answers is None:
        any_function = [function["name"] for function in _functions(entry)]
        return [[any_function]]
    turns = answers[entry["id"]]
    if not all(isinstance(turn, list) for turn in turns):
        turns = [turns]
    return [[_called_name(call) for call in turn] for turn in turns]


def _called_name(call: Any) -> Any:
    """A call is {name: arguments}, or in the multi-turn files Python source."""
    if isinstance(call, str):
        return call.partition("(")[0]
    return min(call)
