"""An Agent's options, checked."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from toolsift._arguments import require_count
from toolsift._errors import AgentError
from toolsift.agent._events import Call
from toolsift.catalog import ToolFilter
from toolsift.decisions import OnDecision, check_callback
from toolsift.examples import Example
from toolsift.messages import Api, Choice, read_choice
from toolsift.ranking import Options, Router
from toolsift.toolset import Growth, ToolAccess, pair_names

Approve = Callable[[Call], bool | Awaitable[bool]]
Record = Callable[[list[Example]], object]

_MODES = ("auto", "none", "required")
_OWN_OPTIONS = {"model", "messages", "input", "stream", "n", "previous_response_id", "conversation"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    router: Router
    client: Any
    model: str
    api: Api
    instructions: str | None
    handlers: Mapping[tuple[str, str], Callable[..., Any]]
    approve: Approve | None
    auto_approve: ToolFilter
    record: Record | None
    on_decision: OnDecision | None
    search: bool
    native: bool
    growth: Growth
    max_steps: int
    max_parallel: int
    timeout: float | None
    max_result_chars: int
    selecting: Options
    tool_choice: object
    parallel_tool_calls: bool | None
    request: Mapping[str, Any]

    def __post_init__(self) -> None:
        check_callback(self.on_decision)
        for name in ("max_steps", "max_parallel", "max_result_chars"):
            require_count(name, getattr(self, name))
        if not isinstance(self.model, str) or not self.model:
            raise AgentError(f"model must be the name of a model, not {self.model!r:.60}.")
        if not hasattr(self.client, "chat" if self.api.provider == "openai" else "responses"):
            raise AgentError(
                f"client must be an OpenAI or AsyncOpenAI client, not {self.client!r:.60}."
            )
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and self.timeout > 0
        ):
            raise AgentError(
                f"timeout must be more than 0 seconds, or None, not {self.timeout!r:.60}."
            )
        hooks = {"approve": self.approve, "record": self.record}
        for name, function in (
            hooks | {f"The handler of {key[1]}": each for key, each in self.handlers.items()}
        ).items():
            if function is not None and not callable(function):
                raise AgentError(f"{name} must be a function, not {function!r:.60}.")
        if own := self.request.keys() & (_OWN_OPTIONS | {"tool_choice", "parallel_tool_calls"}):
            remedy = "Leave it out" if own & _OWN_OPTIONS else "Pass it as an argument of its own"
            raise AgentError(
                f"The agent sets {min(own)!r} itself, so it cannot be in `request`. {remedy}."
            )

    def choice(self, access: ToolAccess) -> Choice:
        """`tool_choice`, with each name as the model knows it."""
        choice = read_choice(self.tool_choice)
        if choice.mode not in _MODES:
            choice = Choice("required", (choice.mode,))
        names = []
        for name in choice.names:
            if not (tool := access.find(name)) and not (
                self.search and name == pair_names(access)[0]
            ):
                raise AgentError(
                    f"tool_choice names {name!r:.100}, which is not a tool that this agent may use."
                )
            names.append(access.exporter.name(tool, self.api.provider) if tool else name)
        return Choice(choice.mode, tuple(names), choice.subset, choice.native)
