"""What a router has been taught: example requests and recorded runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, ToolId
from toolsift.examples import Example, RecordedRun


@dataclass(frozen=True)
class LearnedRun:
    """A run, and the names of the tools that it called, in order."""

    run: RecordedRun
    calls: tuple[str, ...]


@dataclass(frozen=True)
class Learned:
    """Immutable. It outlives a tool, so what was taught is still there if the tool comes back.

    Attributes:
        examples: Each tool's requests, oldest first.
        runs: By id.
    """

    examples: Mapping[ToolId, tuple[str, ...]] = field(default_factory=dict)
    runs: Mapping[str, LearnedRun] = field(default_factory=dict)

    def plus(
        self, examples: Iterable[Example], runs: Iterable[RecordedRun], catalog: Catalog
    ) -> "Learned":
        all_examples = dict(self.examples)
        for tool_id, queries in _by_tool(examples).items():
            all_examples[tool_id] = tuple(dict.fromkeys([*all_examples.get(tool_id, ()), *queries]))
        all_runs = dict(self.runs)
        for run in runs:
            calls = tuple(name for turn in run.turns(catalog) for name in turn.calls)
            all_runs[run.id] = LearnedRun(run, calls)
        return Learned(all_examples, all_runs)

    def minus(self, examples: Iterable[Example], runs: Iterable[RecordedRun]) -> "Learned":
        """Without these, each of which must have been learned."""
        kept_examples = dict(self.examples)
        for tool_id, queries in _by_tool(examples).items():
            held = kept_examples.get(tool_id, ())
            unknown = queries.keys() - set(held)
            if unknown:
                raise SuiteError(
                    f"{tool_id[1]} has no learned example {min(unknown)!r:.200}. Check the list."
                )
            kept_examples[tool_id] = tuple(query for query in held if query not in queries)
        kept_runs = dict(self.runs)
        for run_id in dict.fromkeys(run.id for run in runs):
            if kept_runs.pop(run_id, None) is None:
                raise SuiteError(f"No learned run has the id {run_id!r:.100}. Check the list.")
        return Learned(kept_examples, kept_runs)


def _by_tool(examples: Iterable[Example]) -> dict[ToolId, dict[str, None]]:
    """Each tool's distinct requests, in order."""
    queries: dict[ToolId, dict[str, None]] = defaultdict(dict)
    for example in examples:
        queries[example.source, example.tool][example.query] = None
    return queries
