"""toolsift eval"""

import stat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from toolsift._errors import RequestError, SuiteError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_model, load_router, load_tuned, show_notes
from toolsift.cli._output import say_json, show, warn

if TYPE_CHECKING:
    from toolsift.eval import Run

_OWN_REPORTS = (
    b'{"toolsift_run"',
    b'{\n  "toolsift_run"',
    b"<!doctype html>\n<html data-toolsift",
    b'\xef\xbb\xbf"id","request","expected"',
)


def command(
    context: Context,
    arguments: Annotated[
        list[str],
        Argument(
            metavar="[SOURCE...] SUITE",
            help="A suite's folder or a file of cases, after the tools if it has none.",
        ),
    ],
    examples: Annotated[
        bool, Option("--examples", help="First learn the suite's own examples file.")
    ] = False,
    learn: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=f"First learn these. The default is {shared.DEFAULT_EXAMPLES}."
        ),
    ] = None,
    no_examples: shared.NoExamples = False,
    encoder: shared.EncoderName = None,
    trained_on: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The encoder's training requests, to leave out. Repeatable."),
    ] = None,
    k: shared.K = None,
    budget: shared.Budget = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    sample: Annotated[
        int | None, Option(metavar="N", min=1, help="Use only N cases, the same ones each time.")
    ] = None,
    as_json: shared.Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a self-contained report.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each case.")] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the run, for compare and --baseline.")
    ] = None,
    least: Annotated[
        list[str] | None,
        Option("--min", metavar="[TAG:]METRIC=X", help="Exit with 1 below this. Repeatable."),
    ] = None,
    most: Annotated[
        list[str] | None,
        Option("--max", metavar="[TAG:]METRIC=X", help="Exit with 1 above this. Repeatable."),
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Exit with 1 if worse than this saved run.")
    ] = None,
    max_drop: Annotated[
        str, Option(metavar="SHARE", help="How much worse than --baseline still passes.")
    ] = "1%",
    model: Annotated[
        str | None, Option(metavar="NAME", help="Also test which tools this model calls.")
    ] = None,
    offer: Annotated[
        str, Option(metavar="LIST", help="What the model is given.")
    ] = "selected,all,lookalikes",
    sizes: Annotated[
        str, Option(metavar="LIST", help="Also give it random catalogs of these sizes, or none.")
    ] = "16,64",
    seed: Annotated[
        int, Option(metavar="N", help="Sets the sample and the order of the tools.")
    ] = 0,
    base_url: shared.BaseUrl = None,
    api: shared.ModelApi = shared.Api.CHAT,
    concurrency: shared.Concurrency = 4,
    refresh: shared.Refresh = False,
    top: shared.Top = 5,
    encoding: shared.Encoding = None,
    report: shared.Report = False,
) -> None:
    """Measure selection on labelled cases, and show which tools get confused."""
    from toolsift import eval as library
    from toolsift.eval import amount, fingerprint
    from toolsift.examples import example_text_of, read_rows

    gates = [library.Threshold.parse(text) for text in least or ()]
    gates += [library.Threshold.parse(text, most=True) for text in most or ()]
    earlier, drop = library.Run.load(baseline) if baseline else None, amount(max_drop)
    _check_outputs(
        [path for path in (html, csv, save) if path], [*arguments, *filter(None, [baseline])]
    )
    trial = None
    if model:
        asked = load_model(model, base_url, api, concurrency, refresh)
        trial = library.Trial(asked, offers=_listed(offer), sizes=_sizes(sizes), seed=seed)
    suite = library.Suite.load(arguments[-1], arguments[:-1] or None, encoding=encoding)
    suite = suite.sample(sample, seed=seed) if sample else suite
    show_notes(suite.notes, report=report)
    if examples and (learn or not suite.examples):
        problem = (
            "Leave out --learn"
            if learn
            else f"{arguments[-1]} has no examples.jsonl. Name a file with --learn"
        )
        raise SuiteError(f"--examples learns the suite's own file. {problem}.")
    trained = {
        fingerprint(example_text_of(row))
        for path in trained_on or ()
        for row in read_rows(path, encoding)
    }
    trained |= tuned.trained if (tuned := load_tuned(encoder)) else set()
    taught = suite.examples if examples else learn
    router = load_router(
        suite.catalog, encoder=encoder, examples=taught, no_examples=no_examples, encoding=encoding
    )
    options = shared.selection_options(k, budget, always, allow, deny)
    run = library.evaluate(router, suite, trial=trial, trained=trained, **options)
    _write(run, html, csv, save)
    if isinstance(
        context.obj, list
    ):  # compare runs this for a configuration, and prints for itself.
        return context.obj.append(run)
    _print(run, as_json, top or None)
    failures = [failure for gate in gates if (failure := gate.failure(run))]
    if earlier:
        from toolsift.eval import changes

        comparison = library.compare(earlier, run)
        show(() if as_json else changes(comparison, top or None))
        failures += library.regressions(comparison, max_drop=drop)
        if lost := [
            name
            for name in earlier.figures
            if name.endswith(".accuracy") and name not in run.figures
        ]:
            failures.append(
                f"{lost[0]} is in the baseline but was not measured. Give the same --model options."
            )
    for failure in failures:
        warn(f"Gate failed: {failure}")
    raise Exit(bool(failures))


def _listed(text: str) -> list[str]:
    return [] if text == "none" else text.replace(",", " ").split()


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in _listed(text)]
    except ValueError as error:
        raise RequestError(
            f"--sizes takes whole numbers like 16,64, or none, not {text!r:.60}."
        ) from error


def _check_outputs(outputs: list[Path], inputs: list[str | Path]) -> None:
    """A report may replace an earlier report, but never the user's cases, tools or baseline."""
    used = {Path(path).resolve() for path in inputs}
    for path in outputs:
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise SuiteError(
                    f"{path} is not a file, so no report can be written to it. Name a file."
                )
            with path.open("rb") as file:
                start = file.read(40)
        except FileNotFoundError:
            start = b""
        except OSError as error:
            raise SuiteError(f"Cannot write {path}: {error.strerror}. Name a file.") from error
        if path.resolve() in used or (start and not start.startswith(_OWN_REPORTS)):
            raise SuiteError(
                f"Writing a report to {path} would replace another file. Choose another name."
            )
        used.add(path.resolve())


def _write(run: "Run", html: Path | None, csv: Path | None, save: Path | None) -> None:
    from toolsift.eval import csv_report, html_report, write_report

    for path, render in ((html, html_report), (csv, csv_report)):
        if path:
            write_report(path, render(run))
    if save:
        run.save(save)


def _print(run: "Run", as_json: bool, most: int | None) -> None:
    from toolsift.eval import tables

    if as_json:
        return say_json(run.to_dict())
    overall = [tables.headline(run), tables.by_offer(run), tables.by_tag(run)]
    return show([*overall, tables.groups(run, most), *tables.faults(run, most)])
