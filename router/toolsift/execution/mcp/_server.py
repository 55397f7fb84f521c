"""Where an MCP server is."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from toolsift._errors import McpError


@dataclass(frozen=True)
class McpServer:
    """A command to run over stdio, or a Streamable HTTP URL.

    Attributes:
        name: The source of its tools.
        env: Added to the few variables that the command inherits, such as PATH and HOME.
        trusted: Believe its `readOnlyHint`.
        timeout: Seconds that a call may take.
        connect_timeout: Seconds that starting it, or listing its tools, may take.
    """

    name: str
    _: KW_ONLY
    command: str | os.PathLike[str] | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | os.PathLike[str] | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    trusted: bool = False
    timeout: float = 60
    connect_timeout: float = 30

    def __post_init__(self) -> None:
        for wrong, problem in (
            (not (isinstance(self.name, str) and self.name), "needs a name"),
            (bool(self.command) == bool(self.url), "needs either a command or a url"),
            (
                self.url and not str(self.url).startswith(("http://", "https://")),
                "needs a url that starts with http",
            ),
            (isinstance(self.args, str), "needs its args as a list"),
            (not isinstance(self.trusted, bool), "needs True or False for trusted"),
            (
                not all(
                    isinstance(each, int | float) and each > 0
                    for each in (self.timeout, self.connect_timeout)
                ),
                "needs time-outs of more than 0 seconds",
            ),
        ):
            if wrong:
                raise McpError(
                    f"The MCP server {self.name!r:.60} {problem}. Correct its description."
                )
