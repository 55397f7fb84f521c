"""What a run reports."""

from dataclasses import dataclass, field
from typing import Any

from toolsift.catalog import Tool
from toolsift.messages import Usage
from toolsift.ranking import Pick


@dataclass(frozen=True, kw_only=True)
class Selected:
    """Comes before each request to the model.

    Attributes:
        names: The tools that the model has, without the search pair.
        added: Those that it did not have at this run's previous request.
        picks: The latest selection.
    """

    names: tuple[str, ...]
    added: tuple[str, ...]
    picks: tuple[Pick, ...] = field(repr=False)


@dataclass(frozen=True)
class Text:
    """The next piece of what the model says."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Call:
    """A call whose arguments were checked.

    Attributes:
        name: The tool's real name, even if the call came through `call_tool`.
        read_only: Whether the tool is known to change nothing. A Python function never is.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    tool: Tool = field(repr=False)
    read_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The answer to one of the model's calls.

    Attributes:
        content: What the model was told.
        error: The code of the failure, or nothing for a success.
        call: None for a search, and for a call that was wrong.
    """

    id: str
    name: str
    content: str
    error: str = ""
    call: Call | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    """The model's answer.

    Attributes:
        messages: The whole history, as plain JSON in the API's own form. Add a user message to
            go on.
        outcomes: One for each call of this run, in order.
        cut_off: Whether the token limit or a content filter ended `text`.
    """

    text: str
    messages: list[dict[str, Any]] = field(repr=False)
    outcomes: tuple[Outcome, ...] = ()
    usage: Usage = field(default_factory=Usage)
    cut_off: bool = False


Event = Selected | Text | Call | Outcome | Result
