"""toolsift tune"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from toolsift._display import Table
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_examples
from toolsift.cli._output import say, say_json, show

if TYPE_CHECKING:
    from toolsift.eval import Change
    from toolsift.tuning import Attempt

_DEFAULT_OUTPUT = Path("toolsift.tuned")

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where it goes.")]
Epochs = Annotated[int, Option(metavar="N", min=1, help="Passes over the examples.")]
Seed = Annotated[int, Option(metavar="N", help="Sets the held-out split and the training order.")]


def command(
    sources: shared.Sources,
    examples: shared.Examples = None,
    output: Output = _DEFAULT_OUTPUT,
    epochs: Epochs = 3,
    seed: Seed = 0,
    as_json: shared.Json = False,
    report: shared.Report = False,
) -> None:
    """Fine-tune the encoder on your examples. Exits with 1 if held-out ones do not improve."""
    from toolsift.tuning import tune

    catalog = load_catalog(sources, report=report)
    taught = load_examples(catalog, examples, with_runs=False).examples
    attempts = tune(catalog, taught, output, epochs=epochs, seed=seed)
    kept = any(attempt.kept for attempt in attempts)
    if as_json:
        say_json({"kept": kept, "encoders": [asdict(attempt) for attempt in attempts]})
    else:
        show([_table(attempts)])
        if kept:
            say(f"Use it with: --encoder {output}")
        else:
            say("The held-out examples did not improve, so nothing is saved.")
    raise Exit(0 if kept else 1)


def _table(attempts: "Sequence[Attempt]") -> Table:
    rows = []
    for attempt in attempts:
        row = (
            attempt.language,
            f"{attempt.trained:,}",
            f"{attempt.held_out:,}",
            _moved(attempt.mrr),
            _moved(attempt.recall),
            f"{attempt.mrr.p:.3f}",
            "yes" if attempt.kept else "no",
        )
        rows.append(row)
    columns = ("Encoder", "Trained on", "Held out", "MRR", "Recall@5", "p of MRR", "Kept")
    return Table("", columns, rows, range(1, 6))


def _moved(change: "Change") -> str:
    return f"{100 * change.before:.1f} -> {100 * change.after:.1f}"
