"""toolsift eval"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from toolsift._errors import RequestError, SuiteError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_model, load_router, load_tuned, show_notes
from toolsift.cli._output import exit_with_gates, say_json, show

if TYPE_CHECKING:
    from toolsift.eval import Result, Suite

Arguments = Annotated[
    list[str],
    Argument(
        metavar="[SOURCE...] SUITE",
        help="A folder or a file of cases or of recorded runs, after the tools if it has none.",
    ),
]
OwnExamples = Annotated[bool, Option("--examples", help="First learn the suite's own examples.")]
Learn = Annotated[
    Path | None,
    Option(metavar="FILE", help=f"First learn these. The default is {shared.DEFAULT_EXAMPLES}."),
]
TrainedOn = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="The encoder's training requests, to leave out. Repeatable."),
]
Sample = Annotated[
    int | None, Option(metavar="N", min=1, help="Use only N cases or runs, the same each time.")
]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained report.")]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Write a row for each case or step.")]
Save = Annotated[
    Path | None, Option(metavar="FILE", help="Save the result, for compare and --baseline.")
]
Least = Annotated[
    list[str] | None,
    Option("--min", metavar="[TAG:]METRIC=X", help="Exit with 1 below this. Repeatable."),
]
Most = Annotated[
    list[str] | None,
    Option("--max", metavar="[TAG:]METRIC=X", help="Exit with 1 above this. Repeatable."),
]
Baseline = Annotated[
    Path | None, Option(metavar="FILE", help="Exit with 1 if worse than this saved result.")
]
MaxDrop = Annotated[str, Option(metavar="SHARE", help="How much worse than --baseline passes.")]
Model = Annotated[
    str | None, Option(metavar="NAME", help="Also test which tools this model calls.")
]
Offer = Annotated[str, Option(metavar="LIST", help="What the model is given.")]
Sizes = Annotated[
    str, Option(metavar="LIST", help="Also give it random catalogs of these sizes, or none.")
]
Seed = Annotated[int, Option(metavar="N", help="Sets the sample and the order of the tools.")]


def command(
    context: Context,
    arguments: Arguments,
    examples: OwnExamples = False,
    learn: Learn = None,
    no_examples: shared.NoExamples = False,
    encoder: shared.EncoderName = None,
    trained_on: TrainedOn = None,
    k: shared.K = None,
    budget: shared.Budget = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    sample: Sample = None,
    as_json: shared.Json = False,
    html: Html = None,
    csv: Csv = None,
    save: Save = None,
    least: Least = None,
    most: Most = None,
    baseline: Baseline = None,
    max_drop: MaxDrop = "1%",
    model: Model = None,
    offer: Offer = "selected,all,lookalikes",
    sizes: Sizes = "16,64",
    seed: Seed = 0,
    base_url: shared.BaseUrl = None,
    api: shared.ModelApi = shared.Api.CHAT,
    concurrency: shared.Concurrency = 4,
    refresh: shared.Refresh = False,
    top: shared.Top = 5,
    encoding: shared.Encoding = None,
    report: shared.Report = False,
) -> None:
    """Measure selection on labelled cases or recorded runs, and show what is missed."""
    from toolsift import eval as library

    # Every mistake in the options is found before the slow part.
    thresholds = [library.Threshold.parse(text) for text in least or ()]
    thresholds += [library.Threshold.parse(text, most=True) for text in most or ()]
    allowed_drop = library.amount(max_drop)
    earlier = library.Result.load(baseline) if baseline else None
    library.check_outputs([html, csv, save], [*arguments, baseline])
    trial = None
    if model:
        asked = load_model(model, base_url, api, concurrency, refresh)
        trial = library.Trial(asked, offers=_listed(offer), sizes=_sizes(sizes), seed=seed)

    *sources, suite_path = arguments
    if examples:
        _refuse_examples_as_tools(sources, encoding)
    suite = library.Suite.load(suite_path, sources or None, encoding=encoding)
    if suite.runs and trial:
        raise RequestError(f"--model tests cases, and {suite_path} holds runs. Leave it out.")
    if sample:
        suite = suite.sample(sample, seed=seed)
    show_notes(suite.notes, report=report)
    if examples:
        learn = _own_examples(suite, suite_path, learn)
    trained = library.fingerprints_in(trained_on or (), encoding)
    tuned = load_tuned(encoder)
    if tuned:
        trained |= tuned.trained
    router = load_router(
        suite.catalog, encoder=encoder, examples=learn, no_examples=no_examples, encoding=encoding
    )

    options = shared.selection_options(k, budget, always, allow, deny)
    result: Result
    if suite.runs:
        result = library.evaluate_runs(router, suite, trained=trained, **options)
    else:
        result = library.evaluate(router, suite, trial=trial, trained=trained, **options)
    if html:
        library.write_report(html, library.html_report(result))
    if csv:
        library.write_report(csv, library.csv_report(result))
    if save:
        result.save(save)
    # `compare` runs this command for each of its sides, and prints for itself.
    if isinstance(context.obj, list):
        if thresholds or earlier:
            raise RequestError("A side of compare takes no gate. Give compare --max-drop.")
        context.obj.append(result)
        return

    if as_json:
        say_json(result.to_dict())
    else:
        show(library.summary_tables(result, top or None))
    failures = [threshold.failure(result) for threshold in thresholds]
    if earlier:
        comparison = library.compare(earlier, result)
        if not as_json:
            show(library.changes(comparison, top or None))
        failures += library.regressions(comparison, max_drop=allowed_drop)
    exit_with_gates(failures)


def _refuse_examples_as_tools(sources: list[str], encoding: str | None) -> None:
    """Every other command takes `--examples FILE`, where this one would read FILE as tools."""
    from toolsift.examples import ExampleFile

    for source in sources:
        if ExampleFile(source, encoding=encoding).holds_any():
            raise RequestError(
                f"{source} holds examples, not tools. In eval, --examples takes no file and "
                f"learns the suite's own. Write: --learn {source}"
            )


def _own_examples(suite: "Suite", suite_path: str, learn: Path | None) -> Path:
    lead = "--examples learns the suite's own file."
    if learn:
        raise SuiteError(f"{lead} Leave out --learn.")
    if suite.examples is None:
        raise SuiteError(f"{lead} {suite_path} has no examples.jsonl. Name a file with --learn.")
    return suite.examples


def _listed(text: str) -> list[str]:
    if text == "none":
        return []
    return text.replace(",", " ").split()


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in _listed(text)]
    except ValueError as error:
        raise RequestError(
            f"--sizes takes whole numbers like 16,64, or none, not {text!r:.60}."
        ) from error
