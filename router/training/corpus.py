"""Read the corpus, whose format README.md describes, and the public training suites."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolsift.messages import Message, ToolCall, ToolResult

CORPUS = Path(__file__).parent / "corpus"
SLOT = "<<>>"

_FIELD_BREAK = re.compile(r" \|(?: |$)")
_PARAMETER = re.compile(
    r"\s*(?P<name>[^\s:：(（?？]+)(?P<optional>[?？])?\s*"
    r"(?:[(（](?P<choices>.*?)[)）])?(?P<also_optional>[?？])?\s*[:：]?\s*(?P<meaning>.*)"
)
_CALL = re.compile(r'\{([^{}\s"]+)\}\s*')
_SPEAKERS = {"S": "system", "U": "user", "A": "assistant"}


@dataclass(frozen=True)
class Case:
    """A request or a history, and the tools that it needs now.

    Attributes:
        later: Tools that the same task needs after those.
    """

    request: str | list[Any]
    expected: tuple[str, ...]
    kind: str
    later: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """A whole run. One of the kind "run" has a single user turn, and no replies or results."""

    messages: list[Message]
    kind: str

    @property
    def tools(self) -> tuple[str, ...]:
        names = [call.name for message in self.messages for call in message.calls]
        return tuple(dict.fromkeys(names))

    @property
    def opening(self) -> str:
        return next(message.text for message in self.messages if message.is_user_turn)

    def steps(self) -> Iterator[Case]:
        """A case for the first call of each tool. It sees the messages before that call's."""
        used: set[str] = set()
        for index, message in enumerate(self.messages):
            new = [call.name for call in message.calls if call.name not in used]
            used.update(new)
            history = self.messages[:index]
            if new and any(each.is_user_turn for each in history):
                later = [name for name in self._called_in_turn(index) if name not in used]
                yield Case(history, tuple(new), self.kind, tuple(dict.fromkeys(later)))

    def endings(self) -> Iterator[Case]:
        """A case for each moment at which a turn's calls are over, so that no tool is needed."""
        for end, message in enumerate(self.messages, 1):
            if message.results and not any(self._called_in_turn(end)):
                yield Case(self.messages[:end], (), "ending")

    def _called_in_turn(self, start: int) -> Iterator[str]:
        for message in self.messages[start:]:
            if message.is_user_turn:
                return
            for call in message.calls:
                yield call.name


@dataclass(frozen=True)
class Labelled:
    """A catalog with its labelled requests and tasks.

    Attributes:
        frames: Text that surrounds a request and asks for nothing, with SLOT for the request.
        phrases: Short texts, and whether each is foreign. Only the language classifier sees them.
    """

    name: str
    tools: list[dict[str, Any]]
    cases: list[Case]
    tasks: list[Task] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    phrases: list[tuple[str, bool]] = field(default_factory=list)

    @property
    def english(self) -> bool:
        """Whether its tools are described in English."""
        return not self.name.startswith(("zh_", "latin_"))


def read_corpus() -> list[Labelled]:
    """Every file of the corpus. Those under surroundings/ have no tools."""
    catalogs = [read_catalog(path) for path in sorted(CORPUS.glob("*/*.txt"))]
    # A file of tasks that lists no tools has those of the file of requests with its name.
    tools = {catalog.name: catalog.tools for catalog in catalogs if catalog.tools}
    return [replace(catalog, tools=tools.get(catalog.name, [])) for catalog in catalogs]


def read_catalog(path: Path) -> Labelled:
    catalog = Labelled(path.stem, [], [])
    section = ""
    heading = ""
    for raw_line in path.read_text(encoding="utf-8").split("\n"):
        line = raw_line.strip()
        if re.fullmatch(r"\[\w+\]", line):
            section = line[1:-1]
        elif section == "single" and line.startswith("# "):
            heading = line[2:].strip()
        elif section == "single" and line:
            catalog.cases.append(Case(line, (heading,), section))
        elif line:
            _add_line(catalog, section, line)
    return catalog


def _add_line(catalog: Labelled, section: str, line: str) -> None:
    label, *rest = _FIELD_BREAK.split(line, maxsplit=1)
    text = "".join(rest).strip().replace("\\n", "\n")
    names = tuple(dict.fromkeys(re.split(r" [+>] ", label.strip())))
    if section == "tools":
        catalog.tools.append(_tool(*_FIELD_BREAK.split(line, maxsplit=2)))
    elif section == "none":
        catalog.cases.append(Case(line.replace("\\n", "\n"), (), section))
    elif section == "frames":
        catalog.frames.append(text)
    elif section in ("english", "foreign"):
        catalog.phrases.extend((each, section == "foreign") for each in _FIELD_BREAK.split(line))
    elif section == "runs":
        steps = [message for name in names for message in exchange(name)]
        catalog.tasks.append(Task([Message("user", text), *steps], "run"))
    elif section == "dialogues":
        catalog.tasks.append(Task(_dialogue(line.replace("\\n", "\n")), "dialogue"))
    elif section in ("followup", "switch"):
        catalog.cases.append(Case(conversation(text.split(" >> ")), names, section))
    elif section == "languages":
        # The language's code stands before the request.
        catalog.cases.append(Case(_FIELD_BREAK.split(text)[-1], names, section))
    else:
        catalog.cases.append(Case(text, names, section))


def read_suite(folder: Path) -> Labelled:
    cases = []
    for row in _json_lines(folder / "cases.jsonl"):
        cases.append(Case(row.get("query") or row["messages"], tuple(row["expected"]), "public"))
    return Labelled(folder.name, _json_lines(folder / "tools.jsonl"), cases)


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line]


def _tool(name: str, description: str, parameters: str = "") -> dict[str, Any]:
    properties = {}
    required = []
    for parameter in re.split("[;；]", parameters):
        found = _PARAMETER.match(parameter)
        if not found or parameter.strip() == "none":
            continue
        schema = {"type": "string"}
        if found["meaning"]:
            schema["description"] = found["meaning"].strip()
        if found["choices"]:
            schema["enum"] = found["choices"].split("/")
        properties[found["name"]] = schema
        if not (found["optional"] or found["also_optional"]):
            required.append(found["name"])
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name.strip(), "description": description.strip(), "parameters": schema}


def exchange(name: str, result: str = "", said: str = "") -> list[Message]:
    """A call and its result."""
    return [
        Message("assistant", said, calls=(ToolCall(name, name),)),
        Message("tool", results=(ToolResult(name, result),)),
    ]


def conversation(turns: list[str]) -> list[Message]:
    """Turns that alternate between user and assistant. The assistant's may open with calls."""
    messages = []
    for number, turn in enumerate(turns):
        if number % 2 == 0:
            messages.append(Message("user", turn))
            continue
        while call := _CALL.match(turn):
            messages += exchange(call[1], "ok")
            turn = turn[call.end() :]
        messages.append(Message("assistant", turn))
    return messages


def _dialogue(line: str) -> list[Message]:
    messages: list[Message] = []
    for part in line.split(" >> "):
        call = _CALL.match(part)
        if call is None:
            messages.append(Message(_SPEAKERS[part[0]], part[2:].strip()))
            continue
        # What the agent says just before a call comes in the same message, too late to select by.
        said = ""
        if messages[-1].role == "assistant":
            said = messages.pop().text
        messages += exchange(call[1], part[call.end() :], said)
    return messages
