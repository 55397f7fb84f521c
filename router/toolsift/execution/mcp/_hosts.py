"""Where each MCP host's config file keeps its servers, and what it turns off."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import product
from pathlib import Path

from toolsift._errors import McpError, needs_extra
from toolsift._json import Json, mapping, parse_json
from toolsift.catalog import read_text

_PROJECT_FOLDERS = (".vscode", ".cursor", ".gemini", ".codex")
_GEMINI_KEYS = frozenset(("httpUrl", "includeTools", "excludeTools", "trust"))
# A string or a comment. The group is what ends a string: its quote, or a backslash that JSON
# does not allow.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\["\\/bfnrtu])*+(["\\])|//.*|/\*[\s\S]*?\*/')


class Host(Enum):
    """The hosts that differ in how they fill in variables."""

    CLAUDE_CODE = auto()
    CODEX = auto()
    GEMINI = auto()
    OTHER = auto()


@dataclass(frozen=True, kw_only=True)
class HostConfig:
    """One file.

    Attributes:
        entries: Each server as it is written, by name.
        allowed_servers: None stands for all.
        denied_tools: Names from outside the entries, bare or with a server's prefix.
    """

    path: Path
    host: Host
    entries: Json
    allowed_servers: list[str] | None = None
    denied_servers: list[str] = field(default_factory=list)
    denied_tools: list[str] = field(default_factory=list)

    @property
    def is_in_project(self) -> bool:
        in_home = self.path.parent.parent == Path.home()
        if in_home and self.host in (Host.CODEX, Host.GEMINI):
            return False
        return self.path.parent.name in _PROJECT_FOLDERS or self.path.name == ".mcp.json"

    @property
    def workspace(self) -> Path:
        """The folder that relative paths start from."""
        if self.path.parent.name in _PROJECT_FOLDERS:
            return self.path.parent.parent
        return self.path.parent

    def allows(self, server: str) -> bool:
        if self.allowed_servers is not None and server not in self.allowed_servers:
            return False
        # Claude Code's rule for a whole server has no tool's name after the server's.
        return server not in self.denied_servers and _claude_prefix(server) not in self.denied_tools

    def tools_denied_to(self, server: str) -> list[str]:
        names = []
        for rule in self.denied_tools:
            for prefix in (f"{_claude_prefix(server)}__", f"mcp_{server}_", f"{server}__"):
                if rule.startswith(prefix):
                    names.append(rule.removeprefix(prefix))
            if rule == "mcp__*":
                names.append("*")
            elif not rule.startswith("mcp__"):
                names.append(rule)
        return names


def read_host_config(path: Path) -> HostConfig:
    if path.suffix.lower() == ".toml":
        entries = _toml(path).get("mcp_servers")
        if isinstance(entries, dict):
            return HostConfig(path=path, host=Host.CODEX, entries=entries)
        raise McpError(f"{path} is not an MCP config: it has no [mcp_servers]. Check the path.")
    document = _json(path)
    if isinstance(document.get("projects"), dict):
        return _claude_user_config(path, document)
    entries = _entries(path, document)
    is_claudes = path.name == ".mcp.json"
    # A copy of `.mcp.json` under another name still keeps to the settings beside it.
    folders = [path.parent, Path.home()] if is_claudes else [path.parent]
    denied_servers, denied_tools = _claude_denials(folders)
    host = Host.OTHER
    if is_claudes:
        host = Host.CLAUDE_CODE
    elif _is_geminis(path, document):
        host = Host.GEMINI

    # Gemini CLI's lists, each in its present and its earlier place.
    mcp = mapping(document.get("mcp"))
    allowed = mcp.get("allowed", document.get("allowMCPServers"))
    denied_servers += _names(mcp.get("excluded"), path)
    denied_servers += _names(document.get("excludeMCPServers"), path)
    denied_tools += _names(mapping(document.get("tools")).get("exclude"), path)
    denied_tools += _names(document.get("excludeTools"), path)
    return HostConfig(
        path=path,
        host=host,
        entries=entries,
        allowed_servers=None if allowed is None else _names(allowed, path),
        denied_servers=denied_servers,
        denied_tools=denied_tools,
    )


def _entries(path: Path, document: Json) -> Json:
    places = (
        document.get("mcpServers"),
        document.get("servers"),
        mapping(document.get("mcp")).get("servers"),
    )
    for entries in places:
        if isinstance(entries, dict):
            return entries
    raise McpError(
        f'{path} is not an MCP config: it has no "mcpServers" or "servers" object. Check the path.'
    )


def _is_geminis(path: Path, document: Json) -> bool:
    if path.name == "settings.json" and "mcpServers" in document:
        return True
    # A copy under another name is known by its keys.
    entries = mapping(document.get("mcpServers")).values()
    return any(_GEMINI_KEYS.intersection(mapping(entry)) for entry in entries)


def _claude_user_config(path: Path, document: Json) -> HostConfig:
    """`~/.claude.json`: the user's servers, and those of the project in the current folder."""
    project = mapping(document["projects"].get(Path.cwd().as_posix()))
    denied_servers, denied_tools = _claude_denials([path.parent, Path.cwd()])
    return HostConfig(
        path=path,
        host=Host.CLAUDE_CODE,
        entries=mapping(document.get("mcpServers")) | mapping(project.get("mcpServers")),
        denied_servers=denied_servers + _names(project.get("disabledMcpServers"), path),
        denied_tools=denied_tools,
    )


def _claude_denials(folders: list[Path]) -> tuple[list[str], list[str]]:
    """The servers, and the tools, that Claude Code's settings in these folders turn off."""
    servers = []
    tools = []
    for folder, name in product(folders, ("settings.json", "settings.local.json")):
        file = folder / ".claude" / name
        if not file.is_file():
            continue
        settings = _json(file)
        servers += _names(settings.get("disabledMcpjsonServers"), file)
        rules = _names(mapping(settings.get("permissions")).get("deny"), file)
        # The others are on Claude Code's own tools, such as `Read`.
        tools += [rule for rule in rules if rule.startswith("mcp__")]
    return servers, tools


def _claude_prefix(server: str) -> str:
    return "mcp__" + re.sub(r"[^A-Za-z0-9_-]", "_", server)


def _names(value: object, path: Path) -> list[str]:
    """A list that turns things off. To pass over a malformed one would turn them on."""
    if value is None:
        return []
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return list(value)
    raise McpError(f"{path}: {value!r:.60} must be a list of names. Correct it there.")


def _toml(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise McpError(f"{path} is not valid TOML: {error!s:.200}. Correct it there.") from None


def _json(path: Path) -> Json:
    text = read_text(path)
    # The strict parser first: Claude Code's file can run to megabytes, and json5 is slow.
    with suppress(ValueError):
        return mapping(parse_json(text))
    with needs_extra("mcp"):
        import json5

    # JSON5 would read "C:\Users" as "C:Users".
    for found in _STRING_OR_COMMENT.finditer(text):
        if found[1] == "\\":
            line = text.count("\n", 0, found.end()) + 1
            raise McpError(
                f"{path}, line {line}: a backslash stands alone. "
                "Double each one, or use / in paths."
            )
    try:
        # VS Code, Cursor and Gemini CLI allow comments, and the first two trailing commas.
        return mapping(json5.loads(text, allow_duplicate_keys=False))
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("<string>:", "line ")
        raise McpError(f"{path} is not valid JSON: {problem:.200}. Correct it there.") from None
