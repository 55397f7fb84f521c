"""What a router has been taught: example requests and recorded runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, ToolId
from toolsift.examples import Example, RecordedRun


@dataclass(frozen=True)
class Learned:
    """Immutable. It outlives a tool, so what was taught is still there if the tool comes back.

    What is learned twice keeps its first id, time and origin.

    Attributes:
        examples: Each tool's examples by their request, oldest first.
        runs: Each run, with the names of the tools that it called, in order.
    """

    examples: Mapping[ToolId, Mapping[str, Example]] = field(default_factory=dict)
    runs: Mapping[RecordedRun, tuple[str, ...]] = field(default_factory=dict)

    def plus(
        self, examples: Iterable[Example], runs: Iterable[RecordedRun], catalog: Catalog
    ) -> "Learned":
        all_examples = dict(self.examples)
        for tool_id, new in _by_tool(examples).items():
            merged = dict(all_examples.get(tool_id, {}))
            for query, example in new.items():
                merged.setdefault(query, example)
            all_examples[tool_id] = merged
        all_runs = dict(self.runs)
        for run in runs:
            all_runs[run] = run.calls(catalog)
        return Learned(all_examples, all_runs)

    def minus(self, examples: Iterable[Example], runs: Iterable[RecordedRun]) -> "Learned":
        """Without these, each of which must have been learned."""
        kept_examples = dict(self.examples)
        for tool_id, unwanted in _by_tool(examples).items():
            kept = dict(kept_examples.get(tool_id, {}))
            for query in unwanted:
                if kept.pop(query, None) is None:
                    raise SuiteError(
                        f"{tool_id[1]} has no learned example {query!r:.200}. Check the list."
                    )
            kept_examples[tool_id] = kept
        kept_runs = dict(self.runs)
        for run in dict.fromkeys(runs):
            if kept_runs.pop(run, None) is None:
                raise SuiteError(f"No learned run has the id {run.id!r:.100}. Check the list.")
        return Learned(kept_examples, kept_runs)


def _by_tool(examples: Iterable[Example]) -> dict[ToolId, dict[str, Example]]:
    """Each tool's distinct requests, in order."""
    by_tool: dict[ToolId, dict[str, Example]] = defaultdict(dict)
    for example in examples:
        by_tool[example.source, example.tool].setdefault(example.query, example)
    return by_tool
