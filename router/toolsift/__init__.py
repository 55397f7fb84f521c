"""Pick the few tools that matter from a large catalog, before an LLM's tool loop runs."""

from importlib import import_module
from typing import TYPE_CHECKING

from toolsift._errors import (
    AgentError,
    CatalogError,
    EncoderError,
    RequestError,
    SuiteError,
    ToolsiftError,
)

if TYPE_CHECKING:
    from toolsift.agent import Agent
    from toolsift.catalog import Catalog, Tool
    from toolsift.decisions import Decision
    from toolsift.encoding import Encoder, OnnxEncoder, OpenAIEncoder, SentenceTransformerEncoder
    from toolsift.ranking import Example, Pick, Router, Selection

__all__ = [
    "Agent",
    "AgentError",
    "Catalog",
    "CatalogError",
    "Decision",
    "Encoder",
    "EncoderError",
    "Example",
    "OnnxEncoder",
    "OpenAIEncoder",
    "Pick",
    "RequestError",
    "Router",
    "Selection",
    "SentenceTransformerEncoder",
    "SuiteError",
    "Tool",
    "ToolsiftError",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Layers load on first use, so that `toolsift --help` does not wait for numpy.
        for layer in (
            ("catalog", "decisions", "encoding", "ranking", "agent") if name in __all__ else ()
        ):
            if name in (module := import_module(f"toolsift.{layer}")).__all__:
                return getattr(module, name)
        raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
