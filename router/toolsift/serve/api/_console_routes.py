"""What the console needs beyond selection and catalogs. Any client may use these too."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Body, Request, Response

from toolsift._json import Json
from toolsift.eval import Finding, Lookalikes, lint
from toolsift.messages import WIRES, ToolCall, chat_messages, read_messages
from toolsift.ranking import Router
from toolsift.serve._guard import key_of
from toolsift.serve._keys import EVERYTHING
from toolsift.serve._problems import json_response
from toolsift.serve.api import _edits as edits
from toolsift.serve.api import _shapes as shapes
from toolsift.serve.api._backend import Backend
from toolsift.serve.api._parameters import CatalogName, PageSize
from toolsift.serve.api._tool_routes import tool_shown
from toolsift.serve.storage._catalogs import Edit
from toolsift.serve.storage._served import Served

Pasted = Annotated[
    list[Any] | dict[str, Any],
    Body(description="Messages, a recorded run, or the body of a request to any provider."),
]

# A Router of the server never changes, so its findings hold for as long as it is served.
_findings: WeakKeyDictionary[Router, list[Finding]] = WeakKeyDictionary()


def add_routes(api: APIRouter, backend: Backend) -> None:
    @api.get("/key", response_model=shapes.KeyShown)
    async def get_key(request: Request) -> Response:
        """The rights of the key that asks."""
        key = key_of(request)
        shown = {
            "name": key.name if backend.settings.keys else "",
            "write": key.write,
            "changes_tools": key.write and key.access == EVERYTHING,
        }
        return json_response(shown)

    @api.post("/read", response_model=shapes.Conversation)
    async def read_conversation(body: Pasted) -> Response:
        """A conversation as toolsift reads it, in Chat form. It is empty if the body has none."""
        return await backend.pools.bulk.run(lambda: json_response({"messages": _as_read(body)}))

    @api.post("/catalogs/{catalog}/files", response_model=shapes.CatalogState)
    async def add_files(request: Request, catalog: CatalogName, body: shapes.Uploads) -> Response:
        """Add or replace the tools in some files, of any format that loads. Each is a source."""

        def plan() -> tuple[Edit, list[str]]:
            tools, notes = edits.read_uploads(body.files)
            return partial(edits.add_tools, tools=tools, overwrite=True), notes

        return await backend.write_tools(key_of(request), catalog, plan, create=True)

    @api.get("/catalogs/{catalog}/advice", response_model=shapes.Advice)
    async def get_advice(
        request: Request, catalog: CatalogName, tool: str = "", limit: PageSize = 100
    ) -> Response:
        """Lint's findings, weightiest first. With `tool`, that tool's own, and its look-alikes."""
        key = key_of(request)

        def answer(served: Served) -> object:
            return _advice(served.router_for(key), tool, limit)

        return await backend.read(key, catalog, answer)


def _as_read(body: list[Any] | Json) -> list[Json]:
    messages: list[Any] = []
    if isinstance(body, list):
        messages += body
    else:
        # A body without tools may fit several APIs, which keep the system prompt in other places.
        wires = [wire for wire in WIRES.values() if body.get(wire.history_key)]
        for wire in wires:
            messages.append({"role": "system", "content": wire.instructions(body)})
        if wires:
            messages += wires[0].history(body)
    direct = []
    for message in read_messages(messages):
        calls = tuple(ToolCall(call.id, call.target(()) or call.name) for call in message.calls)
        direct.append(replace(message, calls=calls))
    return chat_messages(direct, str)


def _advice(router: Router, name: str, limit: int) -> Json:
    advice: Json = {}
    findings = _findings.get(router)
    if findings is None:
        findings = lint(router) if router.catalog else []
        _findings[router] = findings
    if name:
        tool = edits.find(router.catalog, name)
        findings = [finding for finding in findings if tool.name in finding.tools]
        advice["tool"] = tool_shown(tool)
        advice["lookalikes"] = []
        for other in Lookalikes(router, around=[tool.name]).siblings(tool.name):
            description = router.catalog[other].description
            advice["lookalikes"].append({"name": other, "description": description})
    advice["findings"] = [finding.to_dict() for finding in findings[:limit]]
    advice["total"] = len(findings)
    return advice
