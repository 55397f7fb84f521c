"""What is known of a model from its name and the host that serves it."""

import re
from dataclasses import dataclass

# Several of these serve Anthropic's API, and answer a request for Claude with their own model.
_OTHER_VENDORS = re.compile(
    r"deepseek|kimi|moonshot|glm|bigmodel|\bz\.ai|qwen|dashscope|minimax|mimo|doubao|volces"
    r"|llama|mistral|gemma|gemini|grok|gpt-oss"
)
# Claude 3, 4 and 4.1, as in claude-3-7-sonnet, claude-opus-4-1 and claude-sonnet-4-20250514.
_EARLY_CLAUDE = re.compile(r"claude-(3|[a-z]+-4([-.][01](?!\d)|[-@]\d{8}|$))")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
_FIRST_GPT_WITH_SEARCH = (5, 4)


@dataclass(frozen=True, kw_only=True)
class ModelTraits:
    """How a model takes tools.

    Attributes:
        binds_thinking: Its signed thinking may be refused once the tools or earlier messages
            change. Other models' thinking always goes back, since some refuse a history without it.
        defers: Whether it can load a deferred tool. None if that is not known.
    """

    binds_thinking: bool
    defers: bool | None


def traits_of(api: str, model: str, host: str) -> ModelTraits:
    model = model.lower()
    if _OTHER_VENDORS.search(model) or _OTHER_VENDORS.search(host.lower()):
        return ModelTraits(binds_thinking=False, defers=False)
    if _EARLY_CLAUDE.search(model):
        return ModelTraits(binds_thinking=False, defers=False)
    # Any other name may be a gateway's alias for Claude, so its thinking is treated as Claude's.
    return ModelTraits(binds_thinking=True, defers=_defers(api, model, host))


def _defers(api: str, model: str, host: str) -> bool | None:
    if api in ("chat", "gemini"):
        return False
    # Bedrock and gateways put a prefix on the name. They and Vertex AI each have their own rules.
    if api == "anthropic" and model.startswith("claude") and "googleapis" not in host:
        return True
    gpt = _GPT.match(model)
    if api != "responses" or gpt is None:
        return None
    version = (int(gpt[1]), int(gpt[2] or 0))
    if version < _FIRST_GPT_WITH_SEARCH or model.startswith("gpt-5.4-nano"):
        return False
    # A gateway in front of the same model may not know the items that load a tool.
    if host == "api.openai.com":
        return True
    return None
