"""The loop's front door."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack

from toolsift._errors import AgentError
from toolsift.agent._events import Result
from toolsift.agent._loop import loop
from toolsift.agent._run import Run
from toolsift.agent._settings import Approve, Record, Settings
from toolsift.catalog import Rules, ToolFilter
from toolsift.decisions import OnDecision
from toolsift.messages import APIS, RequestLike, as_dict, as_messages, read_messages
from toolsift.ranking import Options, Router
from toolsift.toolset import MAX_TOOLS, WHOLE_UP_TO, Growth, ToolAccess

Loading = Literal["auto", "grow", "fixed", "native"]

# In tokens, about one finished turn. After that, a change of list loses more cache than it gains.
_CHEAP_HISTORY = 200
_FREEZE_AFTER = {"auto": _CHEAP_HISTORY, "grow": None, "fixed": 0, "native": 0}


class RunOptions(TypedDict, total=False):
    """For one run. `allow` and `deny` narrow the Agent's filter. The others replace its values."""

    tool_choice: object
    parallel_tool_calls: bool | None
    max_steps: int
    allow: Rules
    deny: Rules


class Agent:
    """Runs the function-calling loop on the tools that a conversation needs.

    It holds no state, so share it freely. A model's mistake goes back to the model. At the step
    limit or on a provider's error, AgentError is raised, and its `messages` resume the run.

    Args:
        client: An `OpenAI` or `AsyncOpenAI`, with any base URL. Either serves `run` and `arun`.
        instructions: A system message for every request. It is not put in the history.
        handlers: Functions by tool name, for tools that have no handler of their own.
        approve: Sees each call that no `auto_approve` rule covers, and lets it run by returning
            True. With no hook, destructive tools are refused, and so are MCP and OpenAPI calls
            that may write.
        auto_approve: Tools that run unasked, in the forms of `allow`.
        record: Is given the successful calls of each finished run, as examples for `router.learn`.
        on_decision: Is given a Decision for each request that the model answers.
        search: Give the model `search_tools`, with the names of the likeliest tools left out.
        loading: How later tools reach the model. "grow" adds them to `tools`. "fixed" defines them
            in the conversation, to be called through `call_tool`. "native" uses `additional_tools`
            and `tool_search` on Responses. "auto" grows while the history is short and has no
            signed reasoning, and then is fixed.
        max_steps: The most requests to the model in one run.
        timeout: Seconds that one call may take.
        request: More arguments for the SDK's `create`, such as `temperature` or hosted `tools`.
        selecting: `k`, `budget`, `always`, `allow` and `deny`, as for `Router.select`.
    """

    def __init__(
        self,
        router: Router,
        *,
        client: Any,
        model: str,
        api: Literal["chat", "responses"] = "chat",
        instructions: str | None = None,
        handlers: Mapping[str, Callable[..., Any]] | None = None,
        approve: Approve | None = None,
        auto_approve: Rules = None,
        record: Record | None = None,
        on_decision: OnDecision | None = None,
        search: bool = True,
        loading: Loading = "auto",
        max_tools: int = MAX_TOOLS,
        whole_up_to: int = WHOLE_UP_TO,
        max_steps: int = 20,
        max_parallel: int = 8,
        timeout: float | None = 60,
        max_result_chars: int = 20_000,
        tool_choice: object = None,
        parallel_tool_calls: bool | None = None,
        request: Mapping[str, Any] | None = None,
        **selecting: Unpack[Options],
    ) -> None:
        if api not in APIS:
            raise AgentError(f"api must be 'chat' or 'responses', not {api!r:.60}.")
        if loading not in _FREEZE_AFTER or (loading == "native" and api == "chat"):
            raise AgentError(
                "loading must be auto, grow, fixed or, with api='responses', native; "
                f"not {loading!r:.60}."
            )
        if loading == "auto" and not search:
            loading = "grow"
        # The rules may have come as iterators, and every step reads them again.
        rules = ToolFilter(selecting.get("allow"), selecting.get("deny"))
        selecting = selecting | {"allow": rules.allow, "deny": rules.deny}
        access = ToolAccess(router, selecting)
        approved = ToolFilter(auto_approve or ())
        # This raises if a rule names no tool.
        approved.permitted(access.catalog)
        handlers_by_id = {}
        for name, handler in (handlers or {}).items():
            handlers_by_id[access.catalog[name].id] = handler
        self._settings = Settings(
            router=router,
            client=client,
            model=model,
            api=APIS[api],
            instructions=instructions,
            handlers=handlers_by_id,
            approve=approve,
            auto_approve=approved,
            record=record,
            on_decision=on_decision,
            search=search,
            native=loading == "native",
            growth=Growth(
                max_tools=max_tools, whole_up_to=whole_up_to, freeze_after=_FREEZE_AFTER[loading]
            ),
            max_steps=max_steps,
            max_parallel=max_parallel,
            timeout=timeout,
            max_result_chars=max_result_chars,
            selection_options=selecting | {"always": access.always},
            tool_choice=tool_choice,
            parallel_tool_calls=parallel_tool_calls,
            request=dict(request or {}),
        )

    def run(self, request: RequestLike, **options: Unpack[RunOptions]) -> Result:
        """Answer a string, or go on with a list of messages, which is left as it is."""
        run = self._start(request, options, stream=False)
        for _ in run:
            pass
        return run.result

    async def arun(self, request: RequestLike, **options: Unpack[RunOptions]) -> Result:
        """`run`, without blocking the event loop."""
        run = self._start(request, options, stream=False)
        async for _ in run:
            pass
        return run.result

    def stream(self, request: RequestLike, **options: Unpack[RunOptions]) -> Run:
        """`run`, as events to take with `for` or `async for`."""
        return self._start(request, options, stream=True)

    def _start(self, request: RequestLike, options: RunOptions, *, stream: bool) -> Run:
        unknown = options.keys() - RunOptions.__optional_keys__
        if unknown:
            known = ", ".join(RunOptions.__annotations__)
            raise AgentError(
                f"{min(unknown)!r} is not an option of a run. Those are {known}; "
                "give others to Agent."
            )
        messages = [copy.copy(as_dict(message)) for message in as_messages(request)]
        is_blank = isinstance(request, str) and not request.strip()
        if is_blank or not read_messages(messages):
            raise AgentError("The request is empty. Pass some text, or a list of messages.")
        changes: dict[str, Any] = dict(options)
        rules = ToolFilter(changes.pop("allow", None), changes.pop("deny", None))
        if rules.allow is not None or rules.deny:
            changes["selection_options"] = self._narrowed(rules)
        settings = replace(self._settings, **changes)
        return Run(loop(settings, messages, stream=stream), messages)

    def _narrowed(self, rules: ToolFilter) -> Options:
        """The agent's options, with a run's filter as one more deny rule, so it cannot widen."""
        options = self._settings.selection_options
        of_run = ToolAccess(self._settings.router, {"allow": rules.allow, "deny": rules.deny})
        denied = ToolFilter(deny=options.get("deny")).deny
        return {**options, "deny": (*denied, lambda tool: not of_run.permits(tool))}
