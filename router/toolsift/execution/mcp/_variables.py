"""Fill in the variables of an MCP config, as its host would."""

import os
import re
from pathlib import Path

from toolsift._errors import McpError
from toolsift.execution.mcp._hosts import Host, HostConfig

_VARIABLE = re.compile(r"\$\{(?P<braced>[^{}]+)\}|\$(?P<bare>[A-Za-z_]\w*)", re.ASCII)
_NAME_AND_DEFAULT = re.compile(r"([A-Za-z_]\w*)(?::-(.*))?", re.ASCII)


def filled(text: str, config: HostConfig, *, server_may_fill: bool = False) -> str:
    """The text with its variables' values. One that is not set is an McpError.

    Args:
        server_may_fill: Leave an unset `${NAME}` for the command itself, as a shell script or
            mcp-remote's `--header` expects.
    """
    if config.host is Host.CODEX:
        return text  # Codex names variables in keys of their own, and fills in nothing.

    def value(found: re.Match[str]) -> str:
        if found["bare"]:
            return _bare(found["bare"], config)
        try:
            return _braced(found["braced"], config.workspace)
        except McpError:
            if server_may_fill and ":" not in found["braced"]:
                return found[0]
            raise

    return _VARIABLE.sub(value, text)


def required_variable(name: str) -> str:
    if name not in os.environ:
        raise McpError(f"it needs the environment variable {name}. Set it.")
    return os.environ[name]


def _bare(name: str, config: HostConfig) -> str:
    # Only Gemini CLI reads `$NAME`. An unset one in lower case is likelier part of a password.
    if config.host is Host.GEMINI and (name in os.environ or name.isupper()):
        return required_variable(name)
    return f"${name}"


def _braced(expression: str, workspace: Path) -> str:
    editors = {
        "workspaceFolder": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    if expression in editors:
        return editors[expression]

    plain = _NAME_AND_DEFAULT.fullmatch(expression)
    if plain:
        name, default = plain.groups()
        if default is None:
            return required_variable(name)
        return os.environ.get(name) or default

    kind, _, name = expression.partition(":")
    if kind == "env":
        return required_variable(name)
    if kind == "input":
        # VS Code would prompt for it.
        return required_variable("TOOLSIFT_INPUT_" + re.sub(r"\W", "_", name).upper())
    return f"${{{expression}}}"
