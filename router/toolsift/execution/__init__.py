"""Run a call: a Python function, an MCP tool or an OpenAPI operation."""

from toolsift.execution._arguments import check_arguments, invalid, read_arguments
from toolsift.execution._background import wait_for
from toolsift.execution._handlers import Job, content_of, is_async, run_jobs
from toolsift.execution._remote import RemoteHandler, is_read_only, needs_approval
from toolsift.execution.mcp._config import read_mcp_configs
from toolsift.execution.mcp._server import McpServer
from toolsift.execution.mcp._servers import McpServers
from toolsift.execution.openapi._client import OpenApi

__all__ = [
    "Job",
    "McpServer",
    "McpServers",
    "OpenApi",
    "RemoteHandler",
    "check_arguments",
    "content_of",
    "invalid",
    "is_async",
    "is_read_only",
    "needs_approval",
    "read_arguments",
    "read_mcp_configs",
    "run_jobs",
    "wait_for",
]
