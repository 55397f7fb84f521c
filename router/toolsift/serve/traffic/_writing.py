"""Add to the log's tables, and keep them within their limits."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from toolsift._json import Json
from toolsift.decisions import Totals
from toolsift.serve._settings import Recording
from toolsift.serve.storage._schema import counts, decisions, runs
from toolsift.serve.traffic._rows import Rows, RunPiece
from toolsift.serve.traffic._transcript import MOST_MESSAGES

_GROWING_COLUMNS = ("reply", "length", "teaches", "bytes", "body")

# By the caller, and the start of an hour.
Hours = Mapping[tuple[str, int], Totals]


def write(connection: sql.Connection, hours: Hours, rows: Rows, recording: Recording) -> int:
    """Returns about how many bytes were written."""
    _write_counts(connection, hours, recording)
    whole = [piece for piece in rows.pieces if not piece.follows]
    written = _write_runs(connection, whole, recording)
    # One at a time, as each may follow the one before it.
    for piece in rows.pieces:
        if piece.follows:
            written += _write_runs(connection, [_joined(connection, piece)], recording)
    for row in rows.decisions:
        row["expires"] = row["time"] + recording.seconds
        written += row["bytes"]
    if rows.decisions:
        connection.execute(decisions.insert(), rows.decisions)
    return written


def _insert(connection: sql.Connection, table: sql.Table) -> postgresql.Insert | sqlite.Insert:
    if connection.dialect.name == "postgresql":
        return postgresql.insert(table)
    return sqlite.insert(table)


def _write_counts(connection: sql.Connection, hours: Hours, recording: Recording) -> None:
    insert = _insert(connection, counts)
    sums = {each.name: counts.c[each.name] + insert.excluded[each.name] for each in fields(Totals)}
    upsert = insert.on_conflict_do_update(index_elements=["caller", "time"], set_=sums)
    for (caller, hour), totals in hours.items():
        expires = hour + 3600 + recording.seconds
        row = {"caller": caller, "time": hour, "expires": expires, **asdict(totals)}
        connection.execute(upsert, row)


def _joined(connection: sql.Connection, piece: RunPiece) -> RunPiece:
    """A piece that follows a stored reply, with that reply's run before it."""
    earlier = connection.execute(runs.select().where(runs.c.reply == piece.follows)).first()
    if earlier is None:
        return piece
    # Each request of a chain repeats the instructions.
    added = [message for message in piece.messages if message["role"] != "system"]
    messages = [*json.loads(earlier.body), *added]
    return replace(piece, id=earlier.id, messages=messages[:MOST_MESSAGES])


def _write_runs(connection: sql.Connection, pieces: list[RunPiece], recording: Recording) -> int:
    if not pieces:
        return 0
    rows = [_run_row(piece, recording) for piece in pieces]
    insert = _insert(connection, runs)
    upsert = insert.on_conflict_do_update(
        index_elements=["id"],
        set_={name: insert.excluded[name] for name in _GROWING_COLUMNS},
        # Another replica may have written a later request first.
        where=runs.c.length <= insert.excluded.length,
    )
    connection.execute(upsert, rows)
    for piece in pieces:
        for decision in piece.decisions:
            decision["run"] = piece.id
    return sum(row["bytes"] for row in rows)


def _run_row(piece: RunPiece, recording: Recording) -> Json:
    body = json.dumps(piece.messages, separators=(",", ":"))
    has_calls = any("tool_calls" in message for message in piece.messages)
    # A chain that began before recording did has no user turn.
    has_request = any(message["role"] == "user" for message in piece.messages)
    return {
        "id": piece.id,
        "caller": piece.caller,
        "catalog": piece.catalog,
        "time": piece.time,
        "expires": piece.time + recording.seconds,
        "reply": piece.reply,
        "length": len(piece.messages),
        "teaches": has_calls and has_request,
        "bytes": len(body),
        "body": body,
    }


def overdue(
    connection: sql.Connection, recording: Recording | None, now: float
) -> list[sql.Delete]:
    """The deletions that bring the log within its limits. There are none if it is within them.

    Each row says when it expires, so a server that no longer records still removes it in time.
    """
    too_old = 0.0
    too_many = 0.0
    if recording is not None:
        too_old = now - recording.seconds
        too_many = _newest_past_size(connection, recording.max_bytes)

    # Counts hold no text and take no room, so they stay until their whole hour is too old.
    up_to = {
        counts: too_old - 3600,
        decisions: max(too_old, too_many),
        runs: max(too_old, too_many),
    }
    deletions = []
    for table, time in up_to.items():
        is_due = sql.or_(table.c.expires <= now, table.c.time <= time)
        if connection.scalar(sql.select(sql.exists().where(is_due))):
            deletions.append(table.delete().where(is_due))
    return deletions


def _newest_past_size(connection: sql.Connection, max_bytes: int) -> float:
    """The time of the newest row that does not fit beside those after it, or 0 if all fit."""
    sizes = sql.union_all(
        sql.select(runs.c.time, runs.c.bytes), sql.select(decisions.c.time, decisions.c.bytes)
    ).subquery()
    running = sql.func.sum(sizes.c.bytes).over(order_by=sizes.c.time.desc())
    totals = sql.select(sizes.c.time, running.label("total")).subquery()
    newest = sql.select(sql.func.max(totals.c.time)).where(totals.c.total > max_bytes)
    return float(connection.scalar(newest) or 0)
