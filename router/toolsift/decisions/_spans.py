"""Decisions as OpenTelemetry spans.

Choosing tools is a retrieval under the GenAI conventions, which are still in development:
https://github.com/open-telemetry/semantic-conventions-genai/blob/main/docs/gen-ai/retrieval.md
"""

import json
from typing import TYPE_CHECKING, Any

from toolsift._errors import needs_extra
from toolsift.decisions._decision import Decision, OnDecision

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider


def span_writer(provider: "TracerProvider | None" = None, *, documents: bool = False) -> OnDecision:
    """A callback that writes a span for each decision, under the current span.

    Args:
        provider: The default is the process's own.
        documents: Also write the offered tools and their scores. The conventions make this opt-in.
    """
    with needs_extra("otel"):
        from opentelemetry import trace

    tracer = trace.get_tracer("toolsift", tracer_provider=provider)

    def write_span(decision: Decision) -> None:
        attributes = _attributes(decision)
        if documents:
            attributes["gen_ai.retrieval.documents"] = _documents(decision)
        # The span covers the choosing alone. It is written later, when the reply is known too.
        start = int(decision.time * 1e9)
        name = f"retrieval {decision.catalog}".strip()
        span = tracer.start_span(name, attributes=attributes, start_time=start)
        span.end(start + int(decision.seconds * 1e9))

    return write_span


def _attributes(decision: Decision) -> dict[str, Any]:
    attributes: dict[str, Any] = {"gen_ai.operation.name": "retrieval"}
    if decision.catalog:
        attributes["gen_ai.data_source.id"] = decision.catalog
    if decision.model:
        attributes["gen_ai.request.model"] = decision.model

    own = {
        "decision.id": decision.id,
        "origin": decision.origin,
        "revision": decision.revision,
        "shadow": decision.shadow,
        "skipped": decision.skipped,
        "searches": decision.searches,
        "tools.total": decision.tool_count,
        "tools.offered": len(decision.offered),
        "tools.called": decision.called,
        "tools.missed": decision.missed,
        "tokens.offered": decision.tokens,
        "tokens.saved": decision.tokens_saved,
    }
    for name, value in own.items():
        if value not in (None, ""):
            attributes[f"toolsift.{name}"] = value
    return attributes


def _documents(decision: Decision) -> str:
    documents = []
    for tool in decision.offered:
        document: dict[str, object] = {"id": tool.name}
        if tool.score is not None:
            document["score"] = tool.score
        documents.append(document)
    return json.dumps(documents)
