"""Where an MCP server is."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase

from toolsift._errors import McpError
from toolsift.catalog import folded


@dataclass(frozen=True)
class McpServer:
    """A command to run over stdio, or a Streamable HTTP URL.

    Attributes:
        name: The source of its tools.
        env: Added to the few variables that the command inherits, such as PATH and HOME.
        include_tools: The names of the only tools to use. None stands for all.
        exclude_tools: Names or globs, in any letter case, of tools that are never listed or called.
        trusted: Believe its `readOnlyHint`.
        timeout: Seconds that a call may take.
        connect_timeout: Seconds that starting it, or listing its tools while idle, may take.
    """

    name: str
    _: KW_ONLY
    command: str | os.PathLike[str] | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | os.PathLike[str] | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    include_tools: Collection[str] | None = None
    exclude_tools: Collection[str] = ()
    trusted: bool = False
    timeout: float = 60
    connect_timeout: float = 30

    def __post_init__(self) -> None:
        need = self._unmet_need()
        if need:
            raise McpError(
                f"The MCP server {self.name!r:.60} needs {need}. Correct its description."
            )

    def offers(self, tool_name: str) -> bool:
        """Whether `include_tools` and `exclude_tools` let a tool be used."""
        if self.include_tools is not None and tool_name not in self.include_tools:
            return False
        for excluded in self.exclude_tools:
            # As in a deny rule, a slip of case or punctuation does not turn a tool back on.
            if folded(excluded) == folded(tool_name):
                return False
            if fnmatchcase(tool_name.casefold(), excluded.strip().casefold()):
                return False
        return True

    def _unmet_need(self) -> str:
        if not (isinstance(self.name, str) and self.name):
            return "a name"
        if bool(self.command) == bool(self.url):
            return "either a command or a url"
        if self.url and not str(self.url).startswith(("http://", "https://")):
            return "a url that starts with http"
        for option in ("args", "include_tools", "exclude_tools"):
            if isinstance(getattr(self, option), str):
                return f"its {option} as a list"
        if not isinstance(self.trusted, bool):
            return "True or False for trusted"
        for seconds in (self.timeout, self.connect_timeout):
            if not (isinstance(seconds, int | float) and seconds > 0):
                return "time-outs of more than 0 seconds"
        return ""
