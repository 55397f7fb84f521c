"""Each of a run's requests as a Decision."""

import time
from collections.abc import Sequence

from toolsift._json import Json
from toolsift.agent._settings import Settings
from toolsift.catalog import Tool
from toolsift.decisions import Decision, report
from toolsift.messages import Message, read_messages
from toolsift.toolset import ToolAccess, WorkingSet, offered_in


class Reporter:
    """Call `start` before choosing a request's tools, `chosen` after, and `replied` at the end."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._started = 0.0
        self._seconds = 0.0
        # While the model searches: the tools that it had when it began to.
        self._before_search: set[Tool] | None = None

    def start(self) -> None:
        self._started = time.time()

    def chosen(self) -> None:
        self._seconds = max(0.0, time.time() - self._started)

    def replied(
        self,
        access: ToolAccess,
        working: WorkingSet,
        history: Sequence[Json],
        reply: Sequence[Json],
    ) -> None:
        report(self._settings.on_decision, lambda: self._decision(access, working, history, reply))

    def _decision(
        self,
        access: ToolAccess,
        working: WorkingSet,
        history: Sequence[Json],
        reply: Sequence[Json],
    ) -> Decision:
        said = read_messages(reply)
        called, searches = _calls_in(said, access)
        tools = list(dict.fromkeys([*working.tools, *sorted(working.defined, key=_name)]))

        # A search is a request of its own here, so what it finds is on offer by the next one.
        on_offer = self._before_search or set(tools)
        self._before_search = on_offer if searches and not called else None

        whole = access.options.permitted_tokens
        tokens = access.router.tokens_of(tools)
        messages = read_messages(history)
        saved = whole - tokens
        if searches and not called:
            # With every tool listed, this request would not have been made.
            saved = -tokens - sum(message.estimated_tokens() for message in messages)
        return Decision(
            origin="agent",
            time=self._started,
            seconds=self._seconds,
            offered=() if working.whole else offered_in(access, working, tools, _name),
            tool_count=len(access),
            skipped="small" if working.whole else "",
            called=tuple(map(_name, called)),
            missed=tuple(tool.name for tool in called if tool not in on_offer),
            searches=searches,
            tokens=tokens,
            tokens_saved=saved,
            model=self._settings.model,
            revision=access.router.revision,
            messages=(*messages, *said),
        )


def _calls_in(reply: list[Message], access: ToolAccess) -> tuple[list[Tool], int]:
    """The catalog's tools that a reply calls, and the number of its searches."""
    called = []
    searches = 0
    for message in reply:
        for call in message.calls:
            tool = access.find(call.target(access.catalog))
            if call.is_search(access.catalog):
                searches += 1
            elif tool is not None and tool not in called:
                called.append(tool)
    return called, searches


def _name(tool: Tool) -> str:
    return tool.name
