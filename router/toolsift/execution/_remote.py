"""Which calls may run without the user's approval."""

from collections.abc import Callable
from typing import Any

from toolsift.catalog import Effect, Tool, effect_of


class RemoteHandler:
    """The handler of an MCP or OpenAPI tool. Unless it only reads, a call needs approval."""

    read_only: bool


def is_read_only(tool: Tool) -> bool:
    """Whether a tool is known to change nothing.

    An MCP server's word counts only if the user trusts it, and the tool's name agrees.
    """
    return isinstance(tool.handler, RemoteHandler) and tool.handler.read_only


def needs_approval(tool: Tool, handler: Callable[..., Any] | None) -> bool:
    """Whether a call through this handler is refused when there is no one to ask."""
    if isinstance(handler, RemoteHandler):
        return not (handler is tool.handler and handler.read_only)
    # The developer wrote this handler to be called, but an unasked loss cannot be undone.
    return effect_of(tool) is Effect.DESTROYS
