"""An Agent's options, checked."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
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
# Arguments of the SDK that `request` may not hold.
_SET_BY_AGENT = {
    "model",
    "messages",
    "input",
    "stream",
    "n",
    "previous_response_id",
    "conversation",
}
_AGENT_ARGUMENTS = {"tool_choice", "parallel_tool_calls"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `Agent`.

    Attributes:
        handlers: By the tool's id.
        native: Whether later tools come by Responses' own loading.
    """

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
    selection_options: Options
    tool_choice: object
    parallel_tool_calls: bool | None
    request: Mapping[str, Any]

    def __post_init__(self) -> None:
        check_callback(self.on_decision)
        for name in ("max_steps", "max_parallel", "max_result_chars"):
            require_count(name, getattr(self, name))
        if not isinstance(self.model, str) or not self.model:
            raise AgentError(f"model must be the name of a model, not {self.model!r:.60}.")
        resource = "chat" if self.api.provider == "openai" else "responses"
        if not hasattr(self.client, resource):
            raise AgentError(
                f"client must be an OpenAI or AsyncOpenAI client, not {self.client!r:.60}."
            )
        is_positive = isinstance(self.timeout, int | float) and self.timeout > 0
        if self.timeout is not None and not is_positive:
            raise AgentError(
                f"timeout must be more than 0 seconds, or None, not {self.timeout!r:.60}."
            )

        _check_function("approve", self.approve)
        _check_function("record", self.record)
        for (_, name), handler in self.handlers.items():
            _check_function(f"The handler of {name}", handler)

        for name in sorted(self.request.keys() & (_SET_BY_AGENT | _AGENT_ARGUMENTS)):
            remedy = (
                "Leave it out" if name in _SET_BY_AGENT else "Pass it as an argument of its own"
            )
            raise AgentError(
                f"The agent sets {name!r} itself, so it cannot be in `request`. {remedy}."
            )

    def choice(self, access: ToolAccess) -> Choice:
        """`tool_choice`, with each name as the model knows it."""
        choice = read_choice(self.tool_choice)
        if choice.mode not in _MODES:
            # Any other string is a tool's name.
            choice = Choice("required", (choice.mode,))
        names = tuple(self._chosen_name(access, name) for name in choice.names)
        return replace(choice, names=names)

    def _chosen_name(self, access: ToolAccess, name: str) -> str:
        tool = access.find(name)
        if tool is not None:
            return access.exporter.name(tool, self.api.provider)
        search_name, _ = pair_names(access)
        if not self.search or name != search_name:
            raise AgentError(
                f"tool_choice names {name!r:.100}, which is not a tool that this agent may use."
            )
        if self.native:
            raise AgentError(
                f"With loading='native', {name} is Responses' own tool search, which tool_choice "
                "cannot name. Use 'required', or another loading."
            )
        return name


def _check_function(name: str, function: object) -> None:
    if function is not None and not callable(function):
        raise AgentError(f"{name} must be a function, not {function!r:.60}.")
