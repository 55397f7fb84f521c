"""toolsift serve, and toolsift mcp"""

import logging
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from toolsift._display import visible
from toolsift._errors import RequestError
from toolsift.cli import _options as shared
from toolsift.cli._load import encoders, load_examples, show_notes
from toolsift.cli._output import warn

if TYPE_CHECKING:
    from toolsift import Catalog
    from toolsift.serve import Files, Recording

Database = Annotated[
    str,
    Option(
        metavar="FILE|URL",
        envvar="TOOLSIFT_DATABASE",
        help="A SQLite file or a PostgreSQL URL, for API writes.",
    ),
]
Trust = Annotated[
    list[str] | None, Option(metavar="SERVER", help="Believe its read-only hints. Repeatable.")
]
CallTimeout = Annotated[
    float, Option(metavar="SECONDS", min=0.1, help="How long an MCP call may take.")
]
Spans = Annotated[bool, Option("--spans", help="Write an OpenTelemetry span for each decision.")]


def command(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE...]", help="Files or folders of tools, for the default catalog."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs keys.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8765,
    upstream: Annotated[
        str | None,
        Option(
            metavar="BASE_URL", help="Proxy to this API, with $TOOLSIFT_UPSTREAM_KEY if it is set."
        ),
    ] = None,
    search: Annotated[
        bool, Option(help="Let a proxied model search for the tools that were left out.")
    ] = True,
    deferred_loading: Annotated[
        bool, Option(help="Use the provider's own late loading, on models known to have it.")
    ] = True,
    relay: Annotated[
        bool, Option(help="Keep the list in a long conversation, and use call_tool for the rest.")
    ] = True,
    shadow: Annotated[
        bool, Option("--shadow", help="Proxy every tool, and count what trimming would do.")
    ] = False,
    whole_up_to: Annotated[
        int | None, Option(metavar="N", min=0, help="Trim any list of more tools than this.")
    ] = None,
    k: shared.K = None,
    budget: shared.Budget = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    catalogs: Annotated[
        list[str] | None,
        Option("--catalog", metavar="NAME=SOURCE", help="Another catalog's tools. Repeatable."),
    ] = None,
    database: Database = "toolsift.db",
    record: Annotated[
        bool, Option("--record", help="Store decisions and conversations, with users' text.")
    ] = False,
    record_days: Annotated[
        float | None, Option(metavar="N", help="How long to keep them. The default is 30.")
    ] = None,
    record_size: Annotated[
        int | None, Option(metavar="MIB", min=1, help="The most to keep. The default is 256.")
    ] = None,
    redact: Annotated[
        list[str] | None, Option(metavar="REGEX", help="Text that is never stored. Repeatable.")
    ] = None,
    spans: Spans = False,
    keys: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="API keys and their rights. $TOOLSIFT_API_KEY has every right."
        ),
    ] = None,
    show_key: Annotated[
        str | None, Option(metavar="NAME", help="List the tools that this key sees, and exit.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name of this server. Repeatable.")
    ] = None,
    mcp_config: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Run this config's MCP servers, behind /mcp. Repeatable."),
    ] = None,
    trust: Trust = None,
    call_timeout: CallTimeout = 60,
    max_body: Annotated[int, Option(metavar="MIB", min=1, help="The largest request.")] = 32,
    max_queue: Annotated[
        int, Option(metavar="N", min=0, help="The most requests of a kind that may wait.")
    ] = 128,
    threads: Annotated[
        int | None, Option(metavar="N", min=1, help="How many selections run at once.")
    ] = None,
    multilingual: Annotated[
        bool, Option("--multilingual", help="Index for other languages at the start.")
    ] = False,
    examples: shared.Examples = None,
    no_examples: shared.NoExamples = False,
    encoder: shared.EncoderName = None,
    report: shared.Report = False,
) -> None:
    """Serve the HTTP API, the console, the proxy and the MCP gateway."""
    from toolsift.decisions import span_writer
    from toolsift.execution import read_mcp_configs
    from toolsift.serve import Key, Limits, ProxyOptions, Settings, read_keys, serve, tools_seen_by

    _log_to_stderr()
    known = read_keys(keys) if keys else []
    secret = os.environ.get("TOOLSIFT_API_KEY")
    if secret is not None:
        known.append(Key(secret=secret.strip(), name="TOOLSIFT_API_KEY", write=True, proxy=True))
    paths = _paths_by_catalog(sources or [], catalogs or [])
    if examples and not paths:
        raise RequestError(
            "--examples is for tools in files. Name a SOURCE, or send the examples through the API."
        )
    if (k or budget or always or allow or deny) and not upstream:
        raise RequestError(
            "-k, --budget, --always, --allow and --deny are for the proxy, and need --upstream. "
            "To hide a catalog's tools, give a key rules in --keys."
        )
    if shadow and not upstream:
        raise RequestError("--shadow is for the proxy, and needs --upstream.")
    proxy = ProxyOptions(
        shadow=shadow,
        search=search,
        deferred_loading=deferred_loading,
        relay=relay,
        whole_up_to=whole_up_to,
        k=k,
        budget=budget,
        always=tuple(always or ()),
        allow=tuple(allow) if allow else None,
        deny=tuple(deny or ()),
    )
    settings = Settings(
        files={name: _files(each, examples, no_examples, report) for name, each in paths.items()},
        database=database,
        keys=known,
        hosts=allow_host or (),
        upstream=upstream,
        proxy=proxy,
        upstream_key=os.environ.get("TOOLSIFT_UPSTREAM_KEY", "").strip() or None,
        mcp=read_mcp_configs(mcp_config or (), trust=trust or (), timeout=call_timeout),
        multilingual=multilingual,
        threads=threads,
        limits=Limits(body_bytes=max_body * 2**20, queue=max_queue),
        recording=_recording(record, record_days, record_size, redact),
        on_decision=span_writer() if spans else None,
        **encoders(encoder),
    )
    if show_key is not None:
        for catalog, tools in tools_seen_by(settings, show_key).items():
            for tool in tools:
                print(visible(f"{catalog}\t{tool.source}\t{tool.original_name}"))
        return

    def ready(url: str) -> None:
        warn(f"Serving at {url}")
        if settings.upstream:
            warn(f"OpenAI base URL: {url}/v1")
        if settings.mcp:
            warn(f"MCP URL: {url}/mcp")
        if shadow:
            warn("Shadow mode: the model is sent every tool.")
        if settings.recording:
            warn(f"Recording users' text for {settings.recording.days:g} days.")

    serve(settings, host=host, port=port, ready=ready, own_process=True)


def gateway(
    configs: Annotated[
        list[Path],
        Argument(
            metavar="CONFIG...", help="Claude Desktop, Cursor or VS Code files. Their commands run."
        ),
    ],
    trust: Trust = None,
    call_timeout: CallTimeout = 60,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    database: Database = "toolsift.db",
    encoder: shared.EncoderName = None,
    spans: Spans = False,
) -> None:
    """Put many MCP servers behind a few search and call tools, over stdio."""
    from toolsift.decisions import span_writer
    from toolsift.execution import read_mcp_configs
    from toolsift.serve import Settings, serve_stdio

    _log_to_stderr()
    # The thread that reads stdin cannot be interrupted. The servers end with this process,
    # however it ends.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    servers = read_mcp_configs(configs, trust=trust or (), timeout=call_timeout)
    on_decision = span_writer() if spans else None
    settings = Settings(
        mcp=servers, database=database, on_decision=on_decision, **encoders(encoder)
    )
    serve_stdio(settings, allow=tuple(allow) if allow else None, deny=tuple(deny or ()))


def _recording(
    record: bool, days: float | None, size: int | None, patterns: list[str] | None
) -> "Recording | None":
    from toolsift.serve import Recording, redactor

    if not record:
        if days is not None or size or patterns:
            raise RequestError("--record-days, --record-size and --redact need --record.")
        return None
    return Recording(
        days=Recording.days if days is None else days,
        max_bytes=size * 2**20 if size else Recording.max_bytes,
        redact=redactor(*patterns) if patterns else None,
    )


def _paths_by_catalog(sources: list[str], named: list[str]) -> dict[str, list[str]]:
    paths = {}
    if sources:
        paths["default"] = list(sources)
    for given in named:
        name, _, path = given.partition("=")
        if not path:
            raise RequestError(
                f"--catalog takes NAME=SOURCE, as in support=tools.json, not {given!r:.100}."
            )
        paths.setdefault(name, []).append(path)
    return paths


def _files(paths: list[str], examples: Path | None, no_examples: bool, report: bool) -> "Files":
    from toolsift.serve import Files

    def tell(catalog: "Catalog") -> None:
        show_notes(catalog.report, report=report)
        load_examples(catalog, examples, no_examples=no_examples)

    chosen = None if no_examples else examples or shared.DEFAULT_EXAMPLES
    return Files(paths, examples=chosen, shared_examples=examples is None, on_load=tell)


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("toolsift").setLevel(logging.INFO)
    # The SDK quotes messages that it cannot read.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
