"""What marks a handler as another system's."""

from toolsift.catalog import Tool


class RemoteHandler:
    """The handler of an MCP or OpenAPI tool. Unless it only reads, a call needs approval."""

    read_only: bool


def is_read_only(tool: Tool) -> bool:
    """Whether a tool is known to change nothing. An MCP server's word counts only if the user trusts it."""
    return isinstance(tool.handler, RemoteHandler) and tool.handler.read_only
