"""toolsift tune"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from toolsift._display import Table
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_examples
from toolsift.cli._output import say, say_json, show


def command(
    sources: shared.Sources,
    examples: shared.Examples = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where it goes.")] = Path(
        "toolsift.tuned"
    ),
    epochs: Annotated[int, Option(metavar="N", min=1, help="Passes over the examples.")] = 3,
    seed: Annotated[
        int, Option(metavar="N", help="Sets the held-out split and the order of training.")
    ] = 0,
    as_json: shared.Json = False,
    report: shared.Report = False,
) -> None:
    """Fine-tune the encoder on your examples, and keep it only if held-out ones improve. Exits with 1 if not."""
    from toolsift.tuning import tune

    catalog = load_catalog(sources, report=report)
    attempts = tune(catalog, load_examples(catalog, examples), output, epochs=epochs, seed=seed)
    kept = any(attempt.kept for attempt in attempts)
    if as_json:
        say_json({"kept": kept, "encoders": [asdict(attempt) for attempt in attempts]})
    else:
        rows = []
        for each in attempts:
            moves = (
                f"{100 * change.before:.1f} -> {100 * change.after:.1f}"
                for change in (each.mrr, each.recall)
            )
            counts = f"{each.trained:,}", f"{each.held_out:,}"
            rows.append(
                (each.language, *counts, *moves, f"{each.mrr.p:.3f}", "yes" if each.kept else "no")
            )
        show(
            [
                Table(
                    "",
                    ("Encoder", "Trained on", "Held out", "MRR", "Recall@5", "p of MRR", "Kept"),
                    rows,
                    range(1, 6),
                )
            ]
        )
        say(
            f"Use it with: --encoder {output}"
            if kept
            else "The held-out examples did not improve, so nothing is saved."
        )
    raise Exit(not kept)
