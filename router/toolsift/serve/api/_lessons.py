"""The edits that teach a catalog examples and runs, a batch at a time, and undo a batch."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from toolsift._errors import SuiteError
from toolsift._json import Json
from toolsift.catalog import Catalog, Exporter
from toolsift.examples import RecordedRun, new_batch, read_examples, stamped
from toolsift.serve._problems import ServeError
from toolsift.serve.storage._contents import Contents
from toolsift.serve.storage._stored import Rows, Stored, example_rows, run_of_calls, run_rows

# How coding hosts name an MCP server's tool.
_HOST_PREFIX = re.compile(r"^mcp__.+?__")


@dataclass(frozen=True)
class Lesson:
    """One batch. What the catalog has already stays in the batch that first brought it."""

    origin: str
    batch: str = field(default_factory=new_batch)
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat())

    def with_examples(self, contents: Contents, given: list[Json], tools: Catalog) -> Stored:
        """Each example must name one of `tools`."""
        examples = read_examples(under_own_names(given, tools), tools)
        timed = [replace(example, time=self.time) for example in examples]
        new = example_rows(stamped(timed, self.origin, self.batch))
        return replace(contents.stored, examples=_added(contents.stored.examples, new))

    def with_runs(self, contents: Contents, runs: Sequence[RecordedRun]) -> Stored:
        """Only the names of the catalog's tools are kept, as learning needs nothing else."""
        catalog = contents.catalog
        exporter = Exporter(catalog)
        kept = []
        for run in runs:
            called = [exporter.find(own_name(name, catalog)) for name in run.calls(catalog)]
            names = [tool.name for tool in called if tool is not None]
            if names:
                kept.append(run_of_calls(names, {**run.stamp(), "batch": self.batch}))
        if not kept:
            raise SuiteError(
                "No run calls a tool of this catalog. Add the tools that they were recorded with."
            )
        new = run_rows(stamped(kept, self.origin, self.batch), self.time)
        return replace(contents.stored, runs=_added(contents.stored.runs, new))

    def outcome(self, stored: Stored) -> Json:
        """How many rows it added. There is a batch to undo only if it added some."""
        mark = json.dumps(self.batch)
        added = sum(mark in body for body in (*stored.examples.values(), *stored.runs.values()))
        return {"added": added, "batch": self.batch if added else None}


def own_name(name: str, catalog: Catalog) -> str:
    """The catalog's name for a tool that a client may call `mcp__server__tool`."""
    if name in catalog:
        return name
    for other in (name.removeprefix("mcp__").replace("__", "/", 1), _HOST_PREFIX.sub("", name)):
        if name.startswith("mcp__") and other in catalog:
            return other
    return name


def under_own_names(examples: list[Json], catalog: Catalog) -> list[Json]:
    renamed = []
    for example in examples:
        if isinstance(example["expected"], list):
            names = [own_name(name, catalog) for name in example["expected"]]
            example = {**example, "expected": names}
        renamed.append(example)
    return renamed


def batches_in(stored: Stored) -> list[Json]:
    """Newest first. What toolsift 0.1 stored is in none."""
    batches: dict[str, Json] = {}
    for kind, rows in (("examples", stored.examples), ("runs", stored.runs)):
        for row in map(json.loads, rows.values()):
            if "batch" not in row:
                continue
            time = row.get("learned", row["time"])
            empty = {"id": row["batch"], "time": time, "origins": [], "examples": 0, "runs": 0}
            batch = batches.setdefault(row["batch"], empty)
            batch[kind] += 1
            if row["origin"] not in batch["origins"]:
                batch["origins"].append(row["origin"])
    return sorted(batches.values(), key=lambda batch: batch["time"], reverse=True)


def without_batch(contents: Contents, *, batch: str) -> Stored:
    stored = contents.stored
    examples = _outside(batch, stored.examples)
    runs = _outside(batch, stored.runs)
    if len(examples) == len(stored.examples) and len(runs) == len(stored.runs):
        raise ServeError(f"This catalog has no batch {batch!r:.80}. It may be undone already.", 404)
    return replace(stored, examples=examples, runs=runs)


def _outside(batch: str, rows: Rows) -> Rows:
    return {key: body for key, body in rows.items() if json.loads(body).get("batch") != batch}


def _added(old: Rows, new: Rows) -> Rows:
    rows = dict(old)
    for key, body in new.items():
        rows.setdefault(key, body)
    return rows
