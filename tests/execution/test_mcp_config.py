import json

import pytest

from toolsift import ToolsiftError
from toolsift.cli import main
from toolsift.serve import read_mcp_configs

VS_CODE = """{
  // Comments and trailing commas are allowed here, as is "C:\\Users in one.
  "inputs": [{"id": "api-key", "type": "promptString"}],
  "servers": {
    "files": {
      "type": "stdio", "command": "./bin/files", "args": ["${workspaceFolder}/docs", "${OWN}", 3],
      "envFile": "${workspaceFolder}/.env", "env": {"B": "${env:HOME_TOWN}", "C": true, "D": null},
    },
    "web": {"type": "http", "url": "https://tools.example/mcp",
      "headers": {"X-Key": "${input:api-key}"}},
  },
}"""


def write(path, **servers):
    path.write_text(json.dumps({"mcpServers": servers}))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_vs_code_file(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HOME_TOWN", "Köln")
    monkeypatch.setenv("TOOLSIFT_INPUT_API_KEY", "k")
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".env").write_text('# Secrets\nA="1 ${2}"\nB=old\n', encoding)
    (path := tmp_path / ".vscode/mcp.json").write_text(VS_CODE, encoding, newline="\r\n")
    files, web = read_mcp_configs([path], trust=["web"], timeout=5)
    assert (files.command, files.args, files.cwd) == (
        "./bin/files",
        [f"{tmp_path}/docs", "${OWN}", "3"],
        tmp_path,
    )
    assert [files.env.get(name) for name in "ABCD"] == ["1 ${2}", "Köln", "true", None]
    assert (web.url, web.headers, web.timeout) == ("https://tools.example/mcp", {"X-Key": "k"}, 5)
    assert (files.trusted, web.trusted) == (False, True)


def test_servers_that_cannot_be_used_are_left_out(tmp_path, caplog):
    path = write(
        tmp_path / "claude_desktop_config.json",
        good={"command": "x", "trusted": True},
        off={"command": "x", "disabled": True},
        itself={"command": "/opt/bin/toolsift", "args": ["mcp", "claude_desktop_config.json"]},
        old={"type": "sse", "url": "https://tools.example/sse"},
        unset={"command": "x", "env": {"A": "${env:NOT_SET_ANYWHERE}"}},
        wrong={"command": "x", "args": "--token hunter2"},
    )
    same = write(tmp_path / "cursor.json", good={"command": "x", "trusted": True})
    assert [(each.name, each.trusted) for each in read_mcp_configs([path, same])] == [
        ("good", False)
    ]
    assert [word in caplog.text for word in ("SSE", "NOT_SET_ANYWHERE", "args", "hunter2")] == [
        True
    ] * 3 + [False]


def test_bad_files_are_explained(tmp_path, monkeypatch):
    path, other = (
        write(tmp_path / "a.json", a={"command": "x"}),
        write(tmp_path / "b.json", a={"command": "y"}),
    )
    with pytest.raises(ToolsiftError, match="each have a different 'a'"):
        read_mcp_configs([path, other])
    with pytest.raises(ToolsiftError, match="no server named 'b'"):
        read_mcp_configs([path], trust=["b"])
    for text, words in [
        ('{\n"mcpServers": {', "line 2"),
        ('{"servers":\n{"a": {"command": "C:\\\\bin\\Tools"}}}', "line 2: a backslash"),
        ("[]", "not an MCP config"),
        ('{"servers": {}}', "no server"),
    ]:
        other.write_text(text)
        with pytest.raises(ToolsiftError, match=words):
            read_mcp_configs([other])
    for name, value in read_mcp_configs([path])[0].env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ToolsiftError, match="starts a gateway for that same file"):
        read_mcp_configs([path])


def test_a_config_given_as_a_catalog_runs_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("toolsift.cli._serve._log_to_stderr", lambda: None)
    write(tmp_path / "mcp.json", a={"command": "touch", "args": [str(tmp_path / "ran")]})
    with pytest.raises(SystemExit, match="2"):
        main(["serve", str(tmp_path), "--port", "0"])
    assert "mcp.json" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()
