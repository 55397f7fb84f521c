"""A provider's client that trims `tools=`, and answers the model's searches."""

from typing import Any, TypeVar, Unpack

from toolsift._errors import RequestError
from toolsift.decisions import OnDecision
from toolsift.integrations._genai import wrap_genai
from toolsift.integrations._sending import Starter
from toolsift.integrations._stainless import wrap_stainless
from toolsift.ranking import Options
from toolsift.toolset import RouterCache, Trimmer

Client = TypeVar("Client")


def wrap(
    client: Client,
    *,
    search: bool = True,
    routers: RouterCache | None = None,
    max_tools: int | None = None,
    whole_up_to: int | None = None,
    additional_tools: bool = False,
    deferred_loading: bool = True,
    relay: bool = True,
    shadow: bool = False,
    on_decision: OnDecision | None = None,
    **options: Unpack[Options],
) -> Client:
    """A copy of an OpenAI, Anthropic or google-genai client that sends only the tools in use.

    The copy shares the original's connections. If selection fails, every tool is sent and a
    warning is logged, unless there is a filter. The other options are those of `Trimmer`.

    Args:
        search: Give the model `search_tools` for the tools left out. The client answers a search
            and asks again, so you get one reply, which calls only your tools.
    """
    trimmer = Trimmer(
        routers=routers,
        max_tools=max_tools,
        whole_up_to=whole_up_to,
        additional_tools=additional_tools,
        deferred_loading=deferred_loading,
        relay=relay,
        shadow=shadow,
        on_decision=on_decision,
        **options,
    )
    has_filter = options.get("allow") is not None or bool(options.get("deny"))
    starter = Starter(trimmer, search=search, has_filter=has_filter)
    wrapped: Any
    if hasattr(client, "post") and hasattr(client, "with_options"):
        wrapped = wrap_stainless(client, starter)
    elif hasattr(getattr(client, "_api_client", None), "request_streamed"):
        wrapped = wrap_genai(client, starter)
    else:
        raise RequestError(
            f"wrap takes an OpenAI, Anthropic or google-genai client, not {client!r:.60}."
        )
    same_type: Client = wrapped
    return same_type
