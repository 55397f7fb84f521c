"""The server's decisions: where they go, and what each key may read of them."""

import json
import time
from collections import defaultdict
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from toolsift._json import Json
from toolsift.decisions import Decision, OnDecision, Totals, check_callback
from toolsift.serve._keys import Key, key_named
from toolsift.serve._metrics import Metrics
from toolsift.serve._problems import ServeError
from toolsift.serve._settings import Settings
from toolsift.serve.storage._database import Database
from toolsift.serve.storage._schema import counts, decisions, runs
from toolsift.serve.traffic._recorder import Recorder


class Traffic:
    """Every read is for one key, and covers only the traffic that it may see."""

    def __init__(self, settings: Settings, database: Database, metrics: Metrics) -> None:
        check_callback(settings.on_decision)
        _check_keys(settings)
        self._on_decision = settings.on_decision
        self._database = database
        self._metrics = metrics
        self.recorder = Recorder(database, settings.recording, metrics.unrecorded.inc)

    def callback(self, key: Key, catalog: str = "") -> OnDecision:
        """What takes the decisions of one key's requests."""

        def observe(decision: Decision) -> None:
            if catalog:
                decision = replace(decision, catalog=catalog)
            self._metrics.decided(decision)
            self.recorder.add(key.name, decision)
            if self._on_decision is not None:
                self._on_decision(decision)

        return observe

    def hours(self, key: Key, days: float) -> dict[int, Totals]:
        """The counts for each hour that had traffic, oldest first."""
        callers = _callers(key)
        since = time.time() - days * 24 * 3600 - 3600
        totals: dict[int, Totals] = defaultdict(Totals)
        with self.recorder.flushed() as unwritten:
            for (caller, hour), own in unwritten.items():
                if caller in callers and hour > since:
                    totals[hour].merge(own)
            for row in self._rows(counts.select().where(_of(key, counts), counts.c.time > since)):
                own = Totals(**{each.name: getattr(row, each.name) for each in fields(Totals)})
                totals[int(row.time)].merge(own)
        return dict(sorted(totals.items()))

    def decisions(
        self, key: Key, *, missed: bool, offset: int, limit: int
    ) -> tuple[list[Json], int]:
        """A page of decisions, newest first, and how many there are."""
        wanted = decisions.select().where(_of(key, decisions))
        if missed:
            wanted = wanted.where(decisions.c.missed)
        rows, total = self._page(wanted, decisions, offset, limit)
        return [{**json.loads(row.body), "run": row.run, "key": row.caller} for row in rows], total

    def runs(
        self, key: Key, *, offset: int, limit: int, catalog: str = "", run: str = ""
    ) -> tuple[list[Json], int]:
        """A page of recorded runs, newest first, and how many there are."""
        wanted = runs.select().where(_of(key, runs), runs.c.teaches)
        if catalog:
            # A proxied request brings its own tools, so its run may be for any catalog.
            wanted = wanted.where(runs.c.catalog.in_([catalog, ""]))
        if run:
            wanted = wanted.where(runs.c.id == run)
        rows, total = self._page(wanted, runs, offset, limit)
        return [_run_shown(row) for row in rows], total

    def delete(self, key: Key, *, run: str = "", contains: str = "") -> Json:
        """Delete one run, or the runs that hold a text, or with neither, all of a key's traffic."""
        of_runs = [_of(key, runs)]
        of_decisions = [_of(key, decisions)]
        if run:
            of_runs.append(runs.c.id == run)
            of_decisions.append(decisions.c.run == run)
        if contains:
            escaped = json.dumps(contains)[1:-1]
            of_runs.append(runs.c.body.icontains(escaped, autoescape=True))
            in_such_a_run = decisions.c.run.in_(sql.select(runs.c.id).where(*of_runs))
            has_text = decisions.c.body.icontains(escaped, autoescape=True)
            of_decisions.append(sql.or_(in_such_a_run, has_text))
        is_all = not run and not contains

        with self.recorder.flushed():
            if is_all:
                self.recorder.forget_counts(_callers(key))
            if not self._database.has_tables:
                return {"decisions": 0, "runs": 0}
            with self._database.writing() as connection:
                gone_decisions = connection.execute(decisions.delete().where(*of_decisions))
                gone_runs = connection.execute(runs.delete().where(*of_runs))
                if is_all:
                    connection.execute(counts.delete().where(_of(key, counts)))
                return {"decisions": gone_decisions.rowcount, "runs": gone_runs.rowcount}

    def _page(
        self, wanted: sql.Select[Any], table: sql.Table, offset: int, limit: int
    ) -> tuple[list[sql.Row[Any]], int]:
        self.recorder.flush()
        counted = self._rows(wanted.with_only_columns(sql.func.count(table.c.id)))
        total = counted[0][0] if counted else 0
        if offset >= total:
            return [], total
        ordered = wanted.order_by(table.c.time.desc(), table.c.id)
        return self._rows(ordered.offset(offset).limit(limit)), total

    def _rows(self, query: sql.Select[Any]) -> list[sql.Row[Any]]:
        if not self._database.has_tables:
            return []
        with self._database.reading() as connection:
            return list(connection.execute(query))


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _callers(key: Key) -> list[str]:
    return [key.name, *key.traffic]


def _of(key: Key, table: sql.Table) -> sql.ColumnElement[bool]:
    """The rows that a key may see. One that has expired may not have been deleted yet."""
    return sql.and_(table.c.caller.in_(_callers(key)), table.c.expires > time.time())


def _run_shown(row: sql.Row[Any]) -> Json:
    return {
        "id": row.id,
        "time": iso_time(row.time),
        "origin": "traffic",
        "messages": json.loads(row.body),
    }


def _check_keys(settings: Settings) -> None:
    for key in settings.keys:
        for name in key.traffic:
            key_named(settings.keys, name)
    names = [key.name for key in settings.keys]
    if settings.recording is not None and len(set(names)) < len(names):
        raise ServeError("Traffic is recorded under a key's name. Give each key its own name.")
