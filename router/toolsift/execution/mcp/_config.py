"""The MCP config files of Claude Desktop, Cursor and VS Code. Reading one runs nothing."""

import io
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from toolsift._arguments import several
from toolsift._display import some
from toolsift._errors import McpError, ToolsiftError, needs_extra
from toolsift._json import mapping
from toolsift.catalog import read_text
from toolsift.execution.mcp._server import McpServer

log = logging.getLogger("toolsift")

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_ITSELF = re.compile(r"(^|[\s/\\])toolsift(\.cli|\.exe)?\s+mcp\s")
_TEXT_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\["\\/bfnrtu])*+(["\\])|//.*|/\*[\s\S]*?\*/')
_ANCESTORS = "TOOLSIFT_PARENT_CONFIGS"


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str | None = None
    command: str | None = None
    args: list[str] | None = None
    env: dict[str, str | bool | None] | None = None
    env_file: str | None = Field(None, alias="envFile")
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    disabled: bool = False
    enabled: bool = True


def read_mcp_configs(
    paths: Iterable[str | Path], *, trust: Iterable[str] = (), timeout: float = 60
) -> list[McpServer]:
    """The servers in these files. One that cannot be used is left out with a warning.

    Args:
        trust: The names of the servers whose `readOnlyHint` is to be believed.
        timeout: Seconds that a call may take.
    """
    files = list(dict.fromkeys(Path(path).expanduser().absolute() for path in several(paths)))
    ancestors = os.environ.get(_ANCESTORS, "").split(os.pathsep)
    if looped := [path for path in files if os.path.realpath(path) in ancestors]:
        raise McpError(
            f"A server in {looped[0]} starts a gateway for that same file. Remove it from the file."
        )
    lineage = os.pathsep.join(filter(None, [*ancestors, *map(os.path.realpath, files)]))
    trusted = set(several(trust))
    entries: dict[str, tuple[Path, object]] = {}
    for path in files:
        for name, entry in _entries(path).items():
            if entries.setdefault(name, (path, entry))[1] != entry:
                raise McpError(
                    f"{entries[name][0]} and {path} each have a different {name!r}. Rename one."
                )
    if unknown := trusted - entries.keys():
        raise McpError(
            f"There is no server named {min(unknown)!r} to trust. There are: {some(list(entries), 20)}."
        )
    servers = []
    for name, (path, entry) in entries.items():
        try:
            if options := _options(entry, path):
                options["env"][_ANCESTORS] = lineage
                servers.append(McpServer(name, **options, trusted=name in trusted, timeout=timeout))
        except ToolsiftError as error:
            log.warning("Left out the server %r in %s: %s", name, path, error)
    if files and not servers:
        raise McpError(
            f"There is no server to connect to in {some([*map(str, files)])}. Add or correct one."
        )
    return servers


def _entries(path: Path) -> dict[str, object]:
    with needs_extra("mcp"):
        import json5

    text = read_text(path)
    # JSON5 would read "C:\Users" as "C:Users".
    if lone := next((each for each in _TEXT_OR_COMMENT.finditer(text) if each[1] == "\\"), None):
        line = text.count("\n", 0, lone.end()) + 1
        raise McpError(
            f"{path}, line {line}: a backslash stands alone. Double each one, or use / in paths."
        )
    try:
        # VS Code and Cursor allow comments and trailing commas.
        document = mapping(json5.loads(text, allow_duplicate_keys=False))
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("<string>:", "line ")
        raise McpError(f"{path} is not valid JSON: {problem:.200}. Correct it there.") from None
    for found in (
        document.get("mcpServers"),
        document.get("servers"),
        mapping(document.get("mcp")).get("servers"),
    ):
        if isinstance(found, dict):
            return found
    raise McpError(
        f'{path} is not an MCP config: it has no "mcpServers" or "servers" object. Check the path.'
    )


def _options(given: object, path: Path) -> dict[str, Any] | None:
    with needs_extra("mcp"):
        from dotenv import dotenv_values

    try:
        entry = _Entry.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise McpError(
            f"{'.'.join(map(str, first['loc'][:2])) or 'its entry'}: {first['msg']}."
        ) from None
    # A host's file lists the gateway beside the servers that it stands for.
    if (
        entry.disabled
        or not entry.enabled
        or _ITSELF.search(" ".join([entry.command or "", *(entry.args or ())]))
    ):
        return None
    if entry.type == "sse":
        raise McpError(
            "it uses the deprecated HTTP+SSE transport. Give its Streamable HTTP URL, with the type http."
        )
    in_project = path.parent.name in (".vscode", ".cursor")
    workspace = path.parent.parent if in_project else path.parent

    def filled(text: str) -> str:
        return _VARIABLE.sub(lambda found: _variable(found[1], workspace), text)

    def place(text: str) -> Path:
        return workspace / Path(filled(text)).expanduser()

    lines = read_text(place(entry.env_file)) if entry.env_file else ""
    env = dotenv_values(stream=io.StringIO(lines), interpolate=False)  # A password may hold "${".
    for name, value in (entry.env or {}).items():
        env[name] = str(value).lower() if isinstance(value, bool) else value and filled(value)
    return {
        "command": entry.command and os.path.expanduser(filled(entry.command)),  # noqa: PTH111 - Path would drop "./".
        "args": [filled(each) for each in entry.args or ()],
        "env": {name: value for name, value in env.items() if value is not None},
        "cwd": place(entry.cwd) if entry.cwd else workspace if in_project else None,
        "url": entry.url and filled(entry.url),
        "headers": {name: filled(value) for name, value in (entry.headers or {}).items()},
    }


def _variable(name: str, workspace: Path) -> str:
    kind, _, wanted = name.partition(":")
    if wanted and kind in ("env", "input"):
        variable = (
            wanted if kind == "env" else "TOOLSIFT_INPUT_" + re.sub(r"\W", "_", wanted).upper()
        )
        if variable not in os.environ:
            raise McpError(f"it needs ${{{name}}}. Set the environment variable {variable}.")
        return os.environ[variable]
    known = {
        "workspaceFolder": workspace,
        "workspaceFolderBasename": workspace.name,
        "userHome": Path.home(),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    # Any other is for the server itself to read, as with mcp-remote's headers.
    return str(known.get(name, f"${{{name}}}"))
