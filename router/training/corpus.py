"""Read the corpus, whose format README.md describes, and the public training suites."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).parent / "corpus"


@dataclass(frozen=True)
class Case:
    request: str | list[dict[str, Any]]
    expected: tuple[str, ...]
    kind: str


@dataclass(frozen=True)
class Labelled:
    """A catalog and its labelled requests."""

    name: str
    tools: list[dict[str, Any]]
    cases: list[Case]

    @property
    def english(self) -> bool:
        """Whether its tools are described in English."""
        return not self.name.startswith(("zh_", "latin_"))


def read_corpus() -> list[Labelled]:
    return [read_catalog(path) for path in sorted(CORPUS.glob("*.txt"))]


def read_catalog(path: Path) -> Labelled:
    tools: list[dict[str, Any]] = []
    cases: list[Case] = []
    section = heading = ""
    for line in filter(None, map(str.strip, path.read_text(encoding="utf-8").splitlines())):
        fields = [field.strip() for field in re.split(r" \|(?: |$)", line)]
        if opened := re.fullmatch(r"\[(\w+)\]", line):
            section = opened[1]
        elif section == "tools":
            tools.append(_tool(*fields))
        elif section == "single" and line.startswith("# "):
            heading = line[2:].strip()
        elif section in ("single", "none"):
            cases.append(Case(line, (heading,) if section == "single" else (), section))
        else:
            expected = tuple(dict.fromkeys(name.strip() for name in fields[0].split(" + ")))
            talk = section in ("followup", "switch")
            cases.append(
                Case(
                    conversation(fields[-1].split(" >> ")) if talk else fields[-1],
                    expected,
                    section,
                )
            )
    return Labelled(path.stem, tools, cases)


def read_suite(folder: Path) -> Labelled:
    tools, rows = (
        [
            json.loads(line)
            for line in (folder / name).read_text(encoding="utf-8").split("\n")
            if line
        ]
        for name in ("tools.jsonl", "cases.jsonl")
    )
    cases = [
        Case(row.get("query") or row["messages"], tuple(row["expected"]), "public") for row in rows
    ]
    return Labelled(folder.name, tools, cases)


def _tool(name: str, description: str, parameters: str = "") -> dict[str, Any]:
    properties = {}
    for parameter in re.split("[;；]", parameters):
        if found := re.match(
            r"\s*([^\s:：(（]+)\s*(?:[(（](.*?)[)）])?\s*[:：]?\s*(.*)", parameter
        ):
            schema = {
                "type": "string",
                "description": found[3],
                "enum": found[2] and found[2].split("/"),
            }
            properties[found[1]] = {key: value for key, value in schema.items() if value}
    return {
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": properties},
    }


def conversation(turns: list[str]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for number, turn in enumerate(turns):
        while number % 2 and (call := re.match(r"\{([^}]+)\}\s*", turn)):
            function = {"name": call[1], "arguments": "{}"}
            identifier = f"call_{len(messages)}"
            messages += [
                {
                    "role": "assistant",
                    "tool_calls": [{"id": identifier, "type": "function", "function": function}],
                },
                {"role": "tool", "tool_call_id": identifier, "content": "ok"},
            ]
            turn = turn[call.end() :]
        messages.append({"role": "assistant" if number % 2 else "user", "content": turn})
    return messages
