"""The MCP configs of Claude Code, Codex and Gemini CLI."""

import json

import pytest

from toolsift.agent import McpError
from toolsift.execution import read_mcp_configs

CODEX = """
model = "any"

[mcp_servers.files]
command = "files"
args = ["${KEPT}"]
env = { MODE = "$KEY" }
env_vars = ["KEY", "UNSET"]
enabled_tools = ["read", "wipe"]
disabled_tools = ["wipe"]
startup_timeout_sec = 90
tool_timeout_sec = 300

[mcp_servers.files.tools.read]
approval_mode = "approve"

[mcp_servers.web]
url = "https://tools.example/mcp"
bearer_token_env_var = "KEY"
http_headers = { X-Region = "eu" }
env_http_headers = { X-Key = "KEY", X-None = "UNSET" }

[mcp_servers.off]
command = "off"
enabled = false
"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("UNSET", raising=False)

    def write(name, document):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(document if isinstance(document, str) else json.dumps(document))
        return path

    return write


def offered(server):
    return [name for name in ("read", "write", "wipe") if server.offers(name)]


def test_claude_codes_variables(save, tmp_path, caplog):
    servers = {
        "files": {
            "command": "${UNSET:-files}",
            "args": ["--key=${KEY}", "${UNSET:-}", "Auth:${OWN}", "$KEY"],
            "env": {"OWN": "${KEY:-other}"},
        },
        "web": {"url": "${UNSET:-https://tools.example}/mcp", "headers": {"X-Key": "${KEY}"}},
        "no_header": {"url": "https://tools.example", "headers": {"X-Key": "${UNSET}"}},
        "no_argument": {"command": "x", "args": ["${UNSET}"]},
    }
    files, web = read_mcp_configs([save(".mcp.json", {"mcpServers": servers})])
    assert (files.command, files.args) == ("files", ["--key=k", "", "Auth:${OWN}", "$KEY"])
    assert (files.env["OWN"], files.cwd) == ("k", tmp_path)
    assert (web.url, web.headers) == ("https://tools.example/mcp", {"X-Key": "k"})
    assert caplog.text.count("needs the environment variable UNSET") == 2


@pytest.mark.parametrize("file", [".mcp.json", "servers.json"])
def test_what_claude_codes_settings_deny_stays_off(save, file):
    path = save(file, {"mcpServers": {name: {"command": "x"} for name in "abcde"}})
    rules = ["mcp__a__wipe", "mcp__b", "mcp__c__*", "Read"]
    save(".claude/settings.json", {"permissions": {"deny": rules}})
    save(".claude/settings.local.json", {"disabledMcpjsonServers": ["d"]})
    assert {server.name: offered(server) for server in read_mcp_configs([path])} == {
        "a": ["read", "write"],
        "c": [],
        "e": ["read", "write", "wipe"],
    }


def test_the_users_own_settings_hold_in_a_project(save):
    save("home/.claude/settings.json", {"permissions": {"deny": ["mcp__a__wipe"]}})
    [server] = read_mcp_configs([save(".mcp.json", {"mcpServers": {"a": {"command": "x"}}})])
    assert offered(server) == ["read", "write"]


def test_claude_codes_user_file_gives_the_current_projects_servers(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = {"command": "x"}
    projects = {
        tmp_path.as_posix(): {"mcpServers": {"here": entry}, "disabledMcpServers": ["off"]},
        "/elsewhere": {"mcpServers": {"there": entry}},
    }
    path = save(".claude.json", {"mcpServers": {"mine": entry, "off": entry}, "projects": projects})
    assert [server.name for server in read_mcp_configs([path])] == ["mine", "here"]


def test_codex(save):
    files, web = read_mcp_configs([save("config.toml", CODEX)])
    assert (files.args, files.env["MODE"], files.env["KEY"]) == (["${KEPT}"], "$KEY", "k")
    assert "UNSET" not in files.env
    assert (offered(files), files.connect_timeout, files.timeout) == (["read"], 90, 300)
    assert web.headers == {"X-Region": "eu", "X-Key": "k", "Authorization": "Bearer k"}
    with pytest.raises(McpError, match=r"not valid TOML.*line 1"):
        read_mcp_configs([save("config.toml", "[mcp_servers\n")])


@pytest.mark.parametrize("name", [".gemini/settings.json", "servers.json"])
def test_gemini_cli(save, name):
    servers = {
        "web": {
            "httpUrl": "https://tools.example/mcp",
            "headers": {"X-Key": "$KEY", "X-Password": "pa$sword"},
            "includeTools": ["read", "write(path)", "wipe"],
            "excludeTools": ["wipe"],
            "trust": True,
        },
        "files": {"command": "x"},
        "excluded": {"command": "x"},
        "unlisted": {"command": "x"},
    }
    settings = {
        "mcpServers": servers,
        "mcp": {"allowed": ["web", "files", "excluded"], "excluded": ["excluded"]},
        "tools": {"exclude": ["files__write"]},
    }
    web, files = read_mcp_configs([save(name, settings)])
    assert (web.url, web.trusted) == ("https://tools.example/mcp", False)
    assert web.headers == {"X-Key": "k", "X-Password": "pa$sword"}
    assert (offered(web), offered(files)) == (["read", "write"], ["read", "wipe"])


@pytest.mark.parametrize("key", ["disabledTools", "excludeTools", "disabled_tools"])
def test_a_list_of_disabled_tools_is_honoured_or_its_server_is_left_out(save, caplog, key):
    servers = {"listed": {"command": "x", key: [" Ｗipe."]}, "text": {"command": "x", key: "wipe"}}
    [server] = read_mcp_configs([save("mcp.json", {"mcpServers": servers})])
    assert (server.name, offered(server)) == ("listed", ["read", "write"])
    assert f"{key} must be a list" in caplog.text
