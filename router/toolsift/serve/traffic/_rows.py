"""Decisions, made into the rows of the log. This is done before the database is locked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolsift._json import Json
from toolsift.decisions import Decision
from toolsift.serve._problems import log_failure
from toolsift.serve.traffic._transcript import Redact, digest, request_in, run_id, transcript


@dataclass(frozen=True)
class Entry:
    """A decision, and the name of the key that asked."""

    caller: str
    decision: Decision


@dataclass(kw_only=True)
class RunPiece:
    """A run's messages so far, or with `follows`, those that came after a stored reply.

    Attributes:
        reply: With `follows`, a digest of the caller and of a stored reply's id.
        decisions: The rows of the decisions that belong to it.
    """

    id: str
    caller: str
    catalog: str
    time: float
    messages: list[Json]
    reply: str
    follows: str
    decisions: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    decisions: list[Json]
    pieces: list[RunPiece]


def rows_of(entries: Sequence[Entry], redact: Redact | None) -> Rows:
    """`entries` are oldest first. A text that cannot be redacted is not kept."""
    decisions = []
    by_run: dict[str, list[tuple[Entry, Json]]] = {}
    for entry in entries:
        row = _decision_row(entry, redact)
        decisions.append(row)
        run = _run_of(entry)
        if run:
            by_run.setdefault(run, []).append((entry, row))

    pieces = []
    for run, own in by_run.items():
        # The longest request holds all the others, so only it is redacted and written.
        longest, _ = max(own, key=lambda pair: len(pair[0].decision.messages))
        decision = longest.decision
        piece = RunPiece(
            id=run,
            caller=longest.caller,
            catalog=decision.catalog,
            time=own[0][0].decision.time,
            messages=_redacted(decision, redact),
            reply=_reply_digest(longest.caller, decision.reply_id),
            follows=_reply_digest(longest.caller, decision.follows),
            decisions=[row for _, row in own],
        )
        if piece.messages:
            pieces.append(piece)
    return Rows(decisions, pieces)


def _run_of(entry: Entry) -> str:
    """Empty if the conversation has nothing to teach, and no later request can rely on it."""
    decision = entry.decision
    if decision.follows:
        # Its run is found when the rows are written.
        return decision.id
    run = run_id(entry.caller, decision)
    if not run and decision.reply_id:
        return decision.id
    return run


def _decision_row(entry: Entry, redact: Redact | None) -> Json:
    decision = entry.decision
    request = ""
    if decision.missed:
        request = request_in(_redacted(decision, redact))
    body = json.dumps({**decision.to_dict(), "request": request}, separators=(",", ":"))
    return {
        "id": decision.id,
        "caller": entry.caller,
        "time": decision.time,
        "missed": bool(decision.missed),
        "run": "",
        "bytes": len(body),
        "body": body,
    }


def _redacted(decision: Decision, redact: Redact | None) -> list[Json]:
    try:
        return transcript(decision.messages, redact)
    except Exception as error:
        log_failure("A conversation was not recorded, since redacting it failed", error)
        return []


def _reply_digest(caller: str, reply_id: str) -> str:
    if not reply_id:
        return ""
    return digest(caller, reply_id)
