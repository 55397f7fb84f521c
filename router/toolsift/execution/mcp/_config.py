"""The servers in MCP hosts' config files. Reading one runs nothing."""

import io
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from toolsift._arguments import several
from toolsift._display import some
from toolsift._errors import McpError, ToolsiftError, needs_extra
from toolsift._json import Json
from toolsift.catalog import read_text
from toolsift.execution.mcp._hosts import Host, HostConfig, read_host_config
from toolsift.execution.mcp._server import McpServer
from toolsift.execution.mcp._variables import filled, required_variable

log = logging.getLogger("toolsift")

_GATEWAY_COMMAND = re.compile(r"(^|[\s/\\])toolsift(\.cli|\.exe)?\s+mcp\s")
# Each server inherits the list of files that led to it, which is how a loop of gateways is seen.
_ANCESTORS = "TOOLSIFT_PARENT_CONFIGS"
# Hosts spell these differently, and a file that several share may have more than one spelling.
_INCLUDE_KEYS = ("includeTools", "enabledTools", "enabled_tools", "tools")
_EXCLUDE_KEYS = ("excludeTools", "excludedTools", "disabledTools", "disabled_tools")


class _Entry(BaseModel):
    """One server, in the spelling of any host."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str | None = None
    command: str | None = None
    args: list[str] | None = None
    env: dict[str, str | bool | None] | None = None
    env_file: str | None = Field(None, alias="envFile")
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("httpUrl", "url", "serverUrl"))
    headers: dict[str, str] | None = Field(
        None, validation_alias=AliasChoices("headers", "http_headers")
    )
    disabled: bool = False
    enabled: bool = True
    # The rest are Codex's. The first three name environment variables.
    env_vars: list[str | dict[str, str]] = []
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str | None = None
    startup_timeout_sec: float | None = None
    tool_timeout_sec: float | None = None


def read_mcp_configs(
    paths: Iterable[str | Path], *, trust: Iterable[str] = (), timeout: float = 60
) -> list[McpServer]:
    """The servers in these files. One that cannot be used is left out with a warning.

    Args:
        trust: The names of the servers whose `readOnlyHint` is to be believed.
        timeout: Seconds that a call may take, unless a server's entry has `tool_timeout_sec`.
    """
    files = list(dict.fromkeys(Path(path).expanduser().absolute() for path in several(paths)))
    lineage = _lineage(files)
    configs = _configs_by_server(files)
    trusted = set(several(trust))
    unknown = trusted - configs.keys()
    if unknown:
        raise McpError(
            f"There is no server named {min(unknown)!r} to trust. "
            f"There are: {some(list(configs), 20)}."
        )

    servers = []
    for name, holders in configs.items():
        try:
            options = _options(name, holders)
            if options:
                options["env"][_ANCESTORS] = lineage
                options.setdefault("timeout", timeout)
                servers.append(McpServer(name, trusted=name in trusted, **options))
        except ToolsiftError as error:
            log.warning("Left out the server %r in %s: %s", name, holders[0].path, error)
    if files and not servers:
        raise McpError(
            f"There is no server to connect to in {some([*map(str, files)])}. Add or correct one."
        )
    return servers


def _lineage(files: list[Path]) -> str:
    ancestors = os.environ.get(_ANCESTORS, "").split(os.pathsep)
    for path in files:
        if os.path.realpath(path) in ancestors:
            raise McpError(
                f"A server in {path} starts a gateway for that same file. Remove it from the file."
            )
    return os.pathsep.join(filter(None, [*ancestors, *map(os.path.realpath, files)]))


def _configs_by_server(files: list[Path]) -> dict[str, list[HostConfig]]:
    """The files that list each server. They must agree on its entry."""
    configs: dict[str, list[HostConfig]] = {}
    for config in map(read_host_config, files):
        for name, entry in config.entries.items():
            holders = configs.setdefault(name, [])
            if holders and holders[0].entries[name] != entry:
                raise McpError(
                    f"{holders[0].path} and {config.path} each have a different {name!r}. "
                    "Rename one."
                )
            holders.append(config)
    return configs


def _options(name: str, holders: list[HostConfig]) -> Json | None:
    """The arguments of McpServer, or None for a server that is to be passed over."""
    if not all(config.allows(name) for config in holders):
        return None
    config = holders[0]
    written = config.entries[name]
    entry = _entry(written)
    # A host's file lists the gateway beside the servers that it stands for.
    command_line = " ".join([entry.command or "", *(entry.args or ())])
    if entry.disabled or not entry.enabled or _GATEWAY_COMMAND.search(command_line):
        return None
    if entry.type == "sse":
        raise McpError(
            "it uses the deprecated HTTP+SSE transport. "
            "Give its Streamable HTTP URL, with the type http."
        )

    options = _process_options(entry, config) | _http_options(entry, config)
    options["include_tools"] = _included(written)
    options["exclude_tools"] = _excluded(written)
    for holder in holders:
        options["exclude_tools"] += holder.tools_denied_to(name)
    if entry.startup_timeout_sec:
        options["connect_timeout"] = entry.startup_timeout_sec
    if entry.tool_timeout_sec:
        options["timeout"] = entry.tool_timeout_sec
    return options


def _entry(written: object) -> _Entry:
    try:
        return _Entry.model_validate(written)
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a secret.
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:2])) or "its entry"
        raise McpError(f"{place}: {first['msg']}.") from None


def _process_options(entry: _Entry, config: HostConfig) -> Json:
    env = _environment(entry, config)
    options: Json = {"env": env, "args": []}
    if entry.command:
        # Path would drop a leading "./".
        options["command"] = os.path.expanduser(filled(entry.command, config))  # noqa: PTH111
    for argument in entry.args or ():
        # Claude Code refuses an unset variable, but for one that the entry sets for the command.
        is_own = any(f"${{{name}}}" in argument for name in env)
        server_may_fill = is_own or config.host is Host.OTHER
        options["args"].append(filled(argument, config, server_may_fill=server_may_fill))
    if entry.cwd:
        options["cwd"] = _place(entry.cwd, config)
    elif config.is_in_project:
        options["cwd"] = config.workspace
    return options


def _environment(entry: _Entry, config: HostConfig) -> dict[str, str]:
    env: dict[str, str | None] = {}
    if entry.env_file:
        with needs_extra("mcp"):
            from dotenv import dotenv_values

        lines = io.StringIO(read_text(_place(entry.env_file, config)))
        env.update(dotenv_values(stream=lines, interpolate=False))  # A password may hold "${".
    for passed in entry.env_vars:
        name = passed if isinstance(passed, str) else passed.get("name", "")
        env[name] = os.environ.get(name)
    for name, value in (entry.env or {}).items():
        if isinstance(value, bool):
            env[name] = str(value).lower()
        else:
            env[name] = value and filled(value, config)
    return {name: value for name, value in env.items() if value is not None}


def _http_options(entry: _Entry, config: HostConfig) -> Json:
    headers = {name: filled(value, config) for name, value in (entry.headers or {}).items()}
    for name, variable in entry.env_http_headers.items():
        if os.environ.get(variable):  # Codex leaves out a header whose variable is not set.
            headers[name] = os.environ[variable]
    if entry.bearer_token_env_var:
        headers["Authorization"] = f"Bearer {required_variable(entry.bearer_token_env_var)}"
    return {"url": entry.url and filled(entry.url, config), "headers": headers}


def _place(text: str, config: HostConfig) -> Path:
    return config.workspace / Path(filled(text, config)).expanduser()


def _included(written: Json) -> list[str] | None:
    """The tools that every allow list of an entry names, or None if it has no such list."""
    included = None
    for key in _INCLUDE_KEYS:
        value = written.get(key)
        # `tools` is an allow list only where it lists names. Codex keeps settings under it.
        is_list_of_names = isinstance(value, list) and all(isinstance(each, str) for each in value)
        if value is None or (key == "tools" and not is_list_of_names):
            continue
        names = _tool_names(written, key)
        if "*" not in names:
            included = [name for name in names if included is None or name in included]
    return included


def _excluded(written: Json) -> list[str]:
    return [name for key in _EXCLUDE_KEYS for name in _tool_names(written, key)]


def _tool_names(written: Json, key: str) -> list[str]:
    names = written.get(key)
    if names is None:
        return []
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise McpError(f"{key} must be a list of tools' names.")
    # Gemini CLI lets arguments follow a name, in brackets.
    return [name.partition("(")[0] for name in names]
