"""Cut down the `tools` of a request that someone else wrote."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from toolsift._errors import RequestError
from toolsift._json import Json
from toolsift.catalog import DenyWatch
from toolsift.decisions import OnDecision, check_callback, report
from toolsift.messages import WIRES, Wire, api_of_request, as_dict
from toolsift.ranking import Options, Router, check_options
from toolsift.toolset._access import ToolAccess
from toolsift.toolset._cost import growth_with_search, tokens_before_freezing
from toolsift.toolset._declared import Declared, ExamplesOf, catalog_of, is_provider_search
from toolsift.toolset._late_tools import Loading
from toolsift.toolset._marks import stored_mark, without_marks
from toolsift.toolset._models import ModelTraits, traits_of
from toolsift.toolset._offer import Carried, Offer, Round
from toolsift.toolset._recovery import Recovery, Trimmed
from toolsift.toolset._replay import MAX_TOOLS, WHOLE_UP_TO, Growth
from toolsift.toolset._report import Trace, is_token_count
from toolsift.toolset._rounds import Rounds
from toolsift.toolset._routers import RouterCache
from toolsift.toolset._stored import StoredResponses, hidden_result

_ADDITION_BETAS = ("mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15")

Teach = Callable[[Router], Router]


class Trimmer:
    """Leaves only the working set in a Chat, Responses, Anthropic or Gemini request.

    Kept tools are the caller's own objects. Tools that are not functions stay, and so do those
    that the provider loads late. The options are those of `working_set`. Safe across threads.

    Args:
        routers: Where tool lists are indexed.
        max_tools: Past this, idle tools leave the list. The default is 20, or with `begin` up to
            50 for a large catalog.
        whole_up_to: Send a list of this many tools whole, and trim any longer one. By default,
            `begin` also sends a longer list whole where that costs less.
        additional_tools: Keep the first list, and define later tools in the conversation: in
            `additional_tools` items on Responses, and in `tool_addition` blocks, which need a beta
            header, on Anthropic.
        deferred_loading: Let `begin` use the provider's own way to load a tool late, on the models
            known to have one.
        relay: Let `begin` freeze the list on other models once the history is long, and have them
            call later tools through `call_tool`. It rewrites messages, which must be in the API's
            own form. Without it, each new tool has the whole history billed again.
        shadow: Send every permitted tool, and only report what trimming would have done.
        on_decision: Is given a Decision for each request with tools, once its reply is known.
        origin: What decisions name as their origin.
    """

    def __init__(
        self,
        *,
        routers: RouterCache | None = None,
        max_tools: int | None = None,
        whole_up_to: int | None = None,
        additional_tools: bool = False,
        deferred_loading: bool = True,
        relay: bool = True,
        shadow: bool = False,
        on_decision: OnDecision | None = None,
        origin: str = "wrap",
        **options: Unpack[Options],
    ) -> None:
        check_options(options)
        check_callback(on_decision)
        self._shadow = shadow
        self._on_decision = on_decision
        self._origin = origin
        self.routers = RouterCache() if routers is None else routers
        self._weighs_cost = whole_up_to is None
        self._may_fill = max_tools is None
        if max_tools is None:
            max_tools = MAX_TOOLS
        if whole_up_to is None:
            whole_up_to = WHOLE_UP_TO
        self._growth = Growth(max_tools=max_tools, whole_up_to=whole_up_to)
        self._additional_tools = additional_tools
        self._deferred_loading = deferred_loading
        self._relay = relay
        self._options = options
        self._deny_watch = DenyWatch(options.get("deny"))
        self._responses = StoredResponses()

    def trim(
        self, request: Mapping[str, Any], *, caller: str = "", **options: Unpack[Options]
    ) -> Trimmed:
        """Trim a request's body, and add no tool. The arguments are those of `begin`."""
        recovery = self.begin(request, search=False, caller=caller, **options)
        recovery.end_unseen()
        return recovery.trimmed

    def begin(
        self,
        request: Mapping[str, Any],
        *,
        api: str | None = None,
        model: str | None = None,
        host: str = "",
        search: bool = True,
        caller: str = "",
        examples_of: ExamplesOf | None = None,
        teach: Teach | None = None,
        on_decision: OnDecision | None = None,
        **options: Unpack[Options],
    ) -> Recovery:
        """Trim a request's body, and give the model `search_tools` for the tools left out.

        The body is left as it is. Raises a ToolsiftError if it cannot be read.

        Args:
            api: "chat", "responses", "anthropic" or "gemini". The default goes by the body.
            model: The model's name, where the body lacks it.
            host: The provider's host name. With the model's, it says how tools can be loaded.
            caller: Whose remembered responses `previous_response_id` may name.
            examples_of: Gives the example requests for one of the body's functions.
            teach: Gives the Router to use in place of that of the body's functions.
            on_decision: Replaces the Trimmer's own.
            options: Replace the Trimmer's own. A tool outside the filter is removed even where
                trimming is skipped. Names that this request's tools lack are passed over.
        """
        wire = WIRES.get(api or api_of_request(request))
        if wire is None:
            raise RequestError(f"{api!r:.60} is not an API. Those are {', '.join(WIRES)}.")
        model = model or str(request.get("model") or "")
        trace = Trace(origin=self._origin, model=model, shadow=self._shadow)
        traits = traits_of(wire.name, model, host)
        inner = wire.inner_request(request)
        options = self._options | options
        trimmed, rounds = self._plan(
            wire, inner, traits, search, caller, examples_of, teach, options, trace
        )
        trace.tool_count = trimmed.offered
        trace.skipped = trimmed.skipped
        trace.seconds = max(0.0, time.time() - trace.started)
        if self._shadow and trace.offer and not trimmed.skipped:
            whole = trace.offer.whole_round(trace.offer.access.tools)
            trimmed = replace(_trimmed(trace.offer, whole, "shadow"), carried=trimmed.carried)
            rounds = None
        trimmed = replace(trimmed, request=wire.with_inner_request(request, trimmed.request))
        finished = partial(self._finished, caller, trace, on_decision or self._on_decision)
        return Recovery(wire, trimmed, rounds, finished)

    def remember(self, trimmed: Trimmed, response: object, *, caller: str = "") -> None:
        """Note the Responses result of a trimmed request, so that the next one is trimmed too."""
        body = as_dict(response)
        if trimmed.skipped in ("", "shadow") and isinstance(body.get("id"), str):
            self._responses.note(caller, body["id"], trimmed.carried, body)

    def _finished(
        self, caller: str, trace: Trace, on_decision: OnDecision | None, recovery: Recovery
    ) -> None:
        """Every request that `begin` took ends here, with its trimming, searches and reply."""
        if trace.tool_count and not is_token_count(recovery):
            report(on_decision, partial(trace.decision_after, recovery))
        if recovery.wire.name == "responses" and not trace.skipped:
            self._responses.note_rounds(caller, recovery)

    def _plan(
        self,
        wire: Wire,
        given: Mapping[str, Any],
        traits: ModelTraits,
        search: bool,
        caller: str,
        examples_of: ExamplesOf | None,
        teach: Teach | None,
        options: Options,
        trace: Trace,
    ) -> tuple[Trimmed, Rounds | None]:
        previous = given.get("previous_response_id")
        carried = self._responses.get(caller, str(previous)) if previous else Carried()
        request = dict(given)
        messages = wire.history(given)
        trace.messages = list(messages)
        trace.follows = str(previous or "")
        if previous:
            # What this process does not remember of that response is in the id of its first call.
            ending = carried or stored_mark(messages)
            messages = [*map(hidden_result, ending.unanswered), *messages]
            request["previous_response_id"] = ending.stored_as or previous
        unmarked = without_marks(wire, messages)
        if unmarked != list(wire.history(given)):
            request[wire.history_key] = unmarked

        # The provider holds the history. A thread also takes its tools only once, at its start.
        is_unknown = carried is None or bool(request.get("conversation") or request.get("thread"))
        can_search = search and wire.can_ask_again(request)
        undefer = can_search and not is_unknown and not _loads_deferred(wire, request, traits)
        declared = Declared(wire, request, options, undefer=undefer and not self._shadow)
        is_limited = any(value is not None for value in options.values())
        is_small = len(declared.ranked) <= self._growth.whole_up_to and not is_limited
        router = None
        if declared.ranked and not is_small:
            router = self.routers.get(declared.to_index(examples_of))
            if teach is not None:
                router = teach(router)
        if self._options.get("deny"):
            self._check_deny_rules(declared, router)
        if router is None:
            return _unranked(wire, request, declared), None

        access = ToolAccess(router, options, check=False)
        loading = self._loading(wire, traits, can_search, is_chained=bool(previous))
        offer = Offer(
            wire=wire,
            request=request,
            messages=messages,
            declared=declared,
            access=access,
            growth=self._growth_for(access, loading, can_search, carried or Carried()),
            loading=loading,
            carried=carried or Carried(),
            binds_thinking=traits.binds_thinking,
            search=can_search,
            # Whoever sets a size has decided to trim.
            weighs_cost=search and self._weighs_cost and not (access.k or access.budget),
        )
        skipped = _reason_to_skip(offer, is_unknown=is_unknown, wants_search=search)
        first = offer.whole_round(access.tools) if skipped else offer.first_round()
        trace.offer = offer
        trace.first = first
        if skipped:
            return _trimmed(offer, first, skipped), None
        return _trimmed(offer, first), Rounds(offer, first) if can_search else None

    def _check_deny_rules(self, declared: Declared, router: Router | None) -> None:
        """A misspelt deny rule would let its tool be sent, so it is an error."""
        functions = [each for each in declared.all if each.name]
        if router is not None and len(functions) == len(declared.ranked):
            self._deny_watch.check(router.catalog)
        elif functions:
            self._deny_watch.check(catalog_of(functions))

    def _loading(
        self, wire: Wire, traits: ModelTraits, can_search: bool, *, is_chained: bool
    ) -> Loading:
        can_add = wire.name in ("anthropic", "responses") and (can_search or not is_chained)
        if self._additional_tools and can_add:
            return Loading.ADD
        if not can_search:
            return Loading.GROW
        if self._deferred_loading and traits.defers:
            return Loading.DEFER if wire.name == "anthropic" else Loading.ADD
        return Loading.RELAY if self._relay else Loading.GROW

    def _growth_for(
        self, access: ToolAccess, loading: Loading, can_search: bool, carried: Carried
    ) -> Growth:
        growth = self._growth
        if can_search:
            may_fill = self._may_fill and not (access.k or access.budget)
            growth = growth_with_search(growth, len(access), may_fill=may_fill)
        if loading is Loading.GROW:
            return growth
        tokens_left = 0
        if loading is Loading.RELAY:
            tokens_left = tokens_before_freezing(access.options.permitted_tokens) - carried.tokens
        is_frozen = bool(carried.listed) and tokens_left <= 0
        return replace(growth, freeze_after=max(0, tokens_left), is_frozen=is_frozen)


def _loads_deferred(wire: Wire, request: Mapping[str, Any], traits: ModelTraits) -> bool:
    """Whether the model can reach the functions that the client defers, without our help."""
    if traits.defers is False:
        return False
    # Claude also loads them from the results of a client's own search, which is any function.
    if wire.name == "anthropic" and traits.defers:
        return True
    return any(map(is_provider_search, wire.declarations(request)))


def _reason_to_skip(offer: Offer, *, is_unknown: bool, wants_search: bool) -> str:
    if offer.working.whole:
        return "small"
    if is_unknown:
        return "unknown-history"
    fits_whole = len(offer.declared.all) <= offer.wire.max_tools
    if not (offer.working.picks or offer.carried.listed) and (fits_whole or not offer.search):
        return "no-text"
    # With no second round, a tool that is left out is out of reach.
    if wants_search and not offer.search and fits_whole:
        return "single-round"
    if offer.is_cheaper_whole():
        return "cheaper-whole"
    return ""


def _unranked(wire: Wire, request: Json, declared: Declared) -> Trimmed:
    """A request that has too few functions to rank."""
    declarations = declared.in_order(declared.ranked)
    if declarations != declared.given:
        request = wire.with_tools(request, declarations)
    kept = tuple(each.name for each in declarations if each.name and not each.is_deferred)
    skipped = "small" if declared.function_count else "no-tools"
    return Trimmed(request=request, kept=kept, offered=declared.function_count, skipped=skipped)


def _trimmed(offer: Offer, first: Round, skipped: str = "") -> Trimmed:
    declared = offer.declared
    built_in = [each.name for each in declared.fixed if each.name and not each.is_deferred]
    trimmed = Trimmed(
        request=first.request,
        kept=(*built_in, *(tool.original_name for tool in first.listed)),
        offered=declared.function_count,
        skipped=skipped,
        outdated=first.outdated,
    )
    if skipped:
        return trimmed
    carried = Carried(
        listed=tuple(tool.name for tool in first.listed),
        used=tuple(tool.name for tool in offer.working.used),
        loaded=tuple(tool.name for tool in first.late),
        tokens=offer.tokens,
        directory=offer.directory if offer.search else None,
    )
    adds_blocks = offer.loading is Loading.ADD and offer.wire.name == "anthropic"
    return replace(
        trimmed,
        used=tuple(tool.original_name for tool in offer.working.used),
        betas=_ADDITION_BETAS if adds_blocks else (),
        carried=carried,
    )
