"""Mend the answers of a server that is slightly off the specification.

The SDK refuses a whole answer for one flaw, so one odd tool would take its server down, and a
call that has run would be reported as failed. This is middleware, which sees an answer first.
"""

import json
import logging
from typing import Any

from mcp.client import MCPMessage, SendNext
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from toolsift._errors import CatalogError
from toolsift._json import Json, mapping, sequence
from toolsift.catalog import Tool, read_object

_log = logging.getLogger("toolsift")


async def mend_answer(message: MCPMessage[Any], call_next: SendNext) -> Json:
    answer = await call_next(message)
    if message.method not in ("tools/list", "tools/call"):
        return answer
    version = message.context.protocol_version
    if _is_valid(message.method, version, answer):
        return answer
    if message.method == "tools/call":
        return _mended_result(answer, version)

    tools = []
    for written in sequence(answer.get("tools")):
        mended = _mended_tool(mapping(written), answer, version)
        if mended:
            tools.append(mended)
        else:
            _log.warning("An MCP server's tool cannot be read, and is left out: %.200r", written)
    page = _without_nulls(answer)
    return {**page, "tools": tools} if "tools" in page else page


def _is_valid(method: str, version: str, answer: Json) -> bool:
    try:
        validate_server_result(method, version, answer)
    except ValidationError:
        return False
    return True


def _without_nulls(value: Json) -> Json:
    return {key: item for key, item in value.items() if item is not None}


def _mended_tool(written: Json, page: Json, version: str) -> Json | None:
    """The tool as a catalog reads it, with each of its other keys that is valid."""

    def is_valid(tool: Json) -> bool:
        return _is_valid("tools/list", version, {**_without_nulls(page), "tools": [tool]})

    if is_valid(written):
        return written
    essentials = {key: written.get(key) for key in ("name", "inputSchema", "annotations")}
    try:
        tool = next(read_object([essentials], ""))
    except CatalogError:
        return None
    if not isinstance(tool, Tool):
        return None
    mended = {"name": tool.name, "inputSchema": dict(tool.parameters)}
    if not is_valid(mended):
        return None
    for key, value in {**written, "annotations": dict(tool.annotations)}.items():
        if key not in mended and is_valid({**mended, key: value}):
            mended[key] = value
    return mended


def _mended_result(answer: Json, version: str) -> Json:
    """The result, with whatever is not valid where it stands given as text."""
    if "content" not in answer and "structuredContent" not in answer:
        return answer
    result = {**_without_nulls(answer), "content": []}
    structured = result.pop("structuredContent", None)

    written = answer.get("content") or []
    blocks = []
    for block in written if isinstance(written, list) else [written]:
        if _is_valid("tools/call", version, {**result, "content": [block]}):
            blocks.append(block)
        else:
            blocks.append(_text_block(block))
    if structured is not None:
        # Before revision 2026-07-28 it had to be an object.
        if _is_valid("tools/call", version, {**result, "structuredContent": structured}):
            result["structuredContent"] = structured
        elif not blocks:
            blocks.append(_text_block(structured))
    return {**result, "content": blocks}


def _text_block(value: object) -> Json:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {"type": "text", "text": text}
