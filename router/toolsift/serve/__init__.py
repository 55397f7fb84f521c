"""The HTTP API, the proxy, the MCP gateway and the console. It needs the `serve` extra."""

from toolsift._errors import needs_extra

with needs_extra("serve"):
    from toolsift.execution import read_mcp_configs
    from toolsift.serve._app import create_app
    from toolsift.serve._keys import Key, read_keys
    from toolsift.serve._problems import ServeError
    from toolsift.serve._run import serve, serve_stdio, tools_seen_by
    from toolsift.serve._settings import Limits, ProxyOptions, Recording, Settings
    from toolsift.serve.storage._files import Files
    from toolsift.serve.traffic._transcript import redactor

__all__ = [
    "Files",
    "Key",
    "Limits",
    "ProxyOptions",
    "Recording",
    "ServeError",
    "Settings",
    "create_app",
    "read_keys",
    "read_mcp_configs",
    "redactor",
    "serve",
    "serve_stdio",
    "tools_seen_by",
]
