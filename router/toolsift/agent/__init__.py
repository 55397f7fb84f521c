"""A conversation's working set, the execution of calls, and the loop."""

from toolsift._errors import AgentError, McpError, ToolError
from toolsift.agent._agent import Agent
from toolsift.agent._events import Call, Event, Outcome, Result, Selected, Text
from toolsift.agent._run import Run
from toolsift.execution import McpServer, McpServers, OpenApi, check_arguments, is_read_only
from toolsift.messages import Usage
from toolsift.toolset import RouterCache, ToolSearch, Trimmed, Trimmer, WorkingSet, working_set

__all__ = [
    "Agent",
    "AgentError",
    "Call",
    "Event",
    "McpError",
    "McpServer",
    "McpServers",
    "OpenApi",
    "Outcome",
    "Result",
    "RouterCache",
    "Run",
    "Selected",
    "Text",
    "ToolError",
    "ToolSearch",
    "Trimmed",
    "Trimmer",
    "Usage",
    "WorkingSet",
    "check_arguments",
    "is_read_only",
    "working_set",
]
