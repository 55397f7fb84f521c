"""Every error that toolsift raises.

* ToolsiftError
  * CatalogError: a tool, a file of tools or a tool name is wrong.
  * RequestError: a request or a selection option is wrong.
  * EncoderError: a model cannot be fetched, loaded or run.
  * SuiteError: eval cases or examples are wrong.
  * ModelError: the LLM behind an eval or `enrich` cannot be reached, or gives nothing usable.
  * AgentError: the loop is set up wrongly, or stopped before an answer.
  * ToolError: a tool call failed, in words meant for the model.
  * McpError: an MCP server is described wrongly, or cannot be reached.
  * MissingExtraError: an optional dependency is not installed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class ToolsiftError(Exception):
    """The base of every error that toolsift raises."""


class CatalogError(ToolsiftError):
    """A tool, a file of tools or a tool name is wrong."""


class RequestError(ToolsiftError):
    """A request or a selection option is wrong."""


class EncoderError(ToolsiftError):
    """A model cannot be fetched, loaded or run."""


class SuiteError(ToolsiftError):
    """Eval cases or examples are wrong."""


class ModelError(ToolsiftError):
    """The LLM behind an eval or `enrich` cannot be reached, or gives nothing usable."""


class AgentError(ToolsiftError):
    """The loop is set up wrongly, or stopped before an answer.

    Attributes:
        messages: The history so far, in which every call has its result. Pass it to `run` to go on.
    """

    def __init__(self, message: str, messages: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.messages = list(messages)


class ToolError(ToolsiftError):
    """A tool call failed, in words meant for the model. A handler may raise it.

    Attributes:
        code: The kind of failure, such as `invalid_arguments`.
        fix: What the model should do about it.
        details: More fields for the model to read.
    """

    def __init__(
        self, message: str, *, code: str = "tool_failed", fix: str = "", **details: Any
    ) -> None:
        super().__init__(message)
        self.code, self.details = code, details
        self.fix = (
            fix or "Correct the arguments if they are the cause, or tell the user what failed."
        )

    def to_dict(self) -> dict[str, Any]:
        return {"error": self.code, "message": str(self), "fix": self.fix, **self.details}


class McpError(ToolsiftError):
    """An MCP server is described wrongly, or cannot be reached."""


class MissingExtraError(ToolsiftError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that gives the install command."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. In a clone of toolsift, run: pip install '.[{extra}]'"
        ) from error
