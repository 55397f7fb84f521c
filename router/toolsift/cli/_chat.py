"""toolsift chat"""

import os
import sys
from contextlib import ExitStack, suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from toolsift._display import counted, json_text, shortened, some, visible
from toolsift._errors import AgentError, RequestError
from toolsift.cli import _options as shared
from toolsift.cli._load import load_catalog, load_router
from toolsift.cli._output import warn

if TYPE_CHECKING:
    from toolsift.agent import Agent, Call, Run, Selected


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"


def command(
    model: Annotated[str, Option(metavar="NAME", help="The model to talk to.")],
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE...]", help="Files or folders of tools.")
    ] = None,
    base_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="OPENAI_BASE_URL",
            help="The model's server. The key is $OPENAI_API_KEY.",
        ),
    ] = None,
    api: Annotated[Api, Option(help="The API to use.")] = Api.CHAT,
    instructions: Annotated[str | None, Option(metavar="TEXT", help="A system message.")] = None,
    functions: Annotated[
        Path | None, Option(metavar="FILE", help="Run a Python file, and offer its functions.")
    ] = None,
    mcp_config: Annotated[
        list[str] | None, Option(metavar="FILE", help="Start the MCP servers in this file.")
    ] = None,
    trust: Annotated[
        list[str] | None, Option(metavar="SERVER", help="Believe this server's readOnlyHint.")
    ] = None,
    openapi_url: Annotated[
        str | None, Option(metavar="URL", help="Where OpenAPI operations are called.")
    ] = None,
    header: Annotated[
        list[str] | None, Option(metavar="NAME=VARIABLE", help="A header, from the environment.")
    ] = None,
    credential: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VARIABLE", help="A parameter or security scheme, from the environment."
        ),
    ] = None,
    auto_approve: Annotated[
        list[str] | None, Option(metavar="RULE", help="Run these unasked. As --allow.")
    ] = None,
    record: Annotated[
        bool, Option("--record", help="Save successful calls in the file of examples.")
    ] = False,
    k: shared.K = None,
    budget: shared.Budget = None,
    always: shared.Always = None,
    allow: shared.Allow = None,
    deny: shared.Deny = None,
    examples: shared.Examples = None,
    no_examples: shared.NoExamples = False,
    encoder: shared.EncoderName = None,
    report: shared.Report = False,
) -> None:
    """Talk to a model that has your tools. It asks before a tool that may change something."""
    from openai import OpenAI

    from toolsift.agent import Agent
    from toolsift.catalog import Catalog, functions_in
    from toolsift.examples import ExampleFile
    from toolsift.execution import McpServers, OpenApi, read_mcp_configs

    if not (sources or functions or mcp_config):
        raise RequestError("Give some tools: a SOURCE, --functions FILE or --mcp-config FILE.")
    if (header or credential) and not openapi_url:
        raise RequestError("--header and --credential need --openapi-url.")
    if trust and not mcp_config:
        raise RequestError("--trust needs --mcp-config.")
    if not (base_url or os.environ.get("OPENAI_API_KEY")):
        raise RequestError(
            "Set OPENAI_API_KEY, or give the --base-url of a server that needs no key."
        )

    catalog = load_catalog(sources, report=report) if sources else Catalog()
    if openapi_url:
        http_api = OpenApi(openapi_url, headers=_secrets(header), credentials=_secrets(credential))
        catalog = http_api.bind(catalog)
    if functions:
        catalog = catalog.with_tools(functions_in(functions), source=functions.stem)
    file = ExampleFile(examples or shared.DEFAULT_EXAMPLES)
    if record:
        file.add([])  # A file that cannot be written is refused now, not after the first answer.

    with ExitStack() as stack:
        servers = None
        if mcp_config:
            configured = read_mcp_configs(mcp_config, trust=trust or ())
            servers = stack.enter_context(McpServers(configured, require_all=False))
            catalog = catalog.with_tools(servers.catalog)
        if record and not file.path.exists():
            examples = None  # The first answer will create it.
        router = load_router(catalog, encoder=encoder, examples=examples, no_examples=no_examples)
        if servers:
            servers.follow(router)
        # The SDK insists on a key, which a local server does not read.
        client = OpenAI(base_url=base_url, api_key=os.environ.get("OPENAI_API_KEY") or "none")
        agent = Agent(
            router,
            client=stack.enter_context(client),
            model=model,
            api=api.value,
            instructions=instructions,
            approve=_approve,
            auto_approve=auto_approve,
            record=partial(file.add, origin="chat") if record else None,
            **shared.selection_options(k, budget, always, allow, deny),
        )
        idle = sum(tool.handler is None for tool in catalog)
        if idle:
            warn(
                f"Nothing is set up to run {counted(idle, 'tool')}. "
                "See --openapi-url, --functions and --mcp-config."
            )
        warn(f"{counted(len(catalog), 'tool')}. Ctrl-C stops a reply, and Ctrl-D ends the chat.")
        _talk(agent)


def _talk(agent: "Agent") -> None:
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 - It gives `input` line editing.
    messages: list[dict[str, Any]] = []
    while (line := _read("> ")) is not None:
        if not line:
            continue
        run = agent.stream([*messages, {"role": "user", "content": line}])
        try:
            _show(run)
        except KeyboardInterrupt:
            warn("\nStopped.")
        except AgentError as error:
            # The advice on resuming is for a program, and the chat goes on by itself.
            problem = str(error).partition(" Pass this error's")[0]
            # A script has to see a failure in the exit status.
            if not sys.stdin.isatty():
                raise AgentError(problem) from error
            warn(f"\nError: {problem}")
        # A request that got no reply is dropped, so that it can be typed again.
        if len(run.messages) > len(messages) + 1:
            messages = run.messages


def _show(run: "Run") -> None:
    """What the model says goes to stdout, and all else to stderr."""
    from toolsift.agent import Call, Outcome, Selected, Text

    speaking = False
    first = True
    for event in run:
        if isinstance(event, Text):
            print(visible(event.text), end="", flush=True)
        elif speaking:
            # End the model's line before anything else is shown.
            print(flush=True)
        speaking = isinstance(event, Text)
        if isinstance(event, Selected) and (first or event.added):
            _show_selection(event, first=first)
            first = False
        elif isinstance(event, Call):
            # Never shortened: this is what gets approved.
            escaped_name = json_text(event.name, None)[1:-1]
            warn(f"[call] {escaped_name} {_arguments(event)}")
        elif isinstance(event, Outcome):
            warn(shortened(f"[{event.error or 'result'}] {event.name}: {event.content}", 200))


def _show_selection(event: "Selected", *, first: bool) -> None:
    label = "selected" if first else "added"
    names = list(event.added)
    if first and event.picks:
        names = [pick.name for pick in event.picks]
    warn(shortened(f"[{label}] {some(names, 10)}", 1_000))


def _arguments(call: "Call") -> str:
    from pydantic_core import to_jsonable_python

    return json_text(to_jsonable_python(call.arguments, fallback=str), None)


def _approve(call: "Call") -> bool:
    if call.read_only:
        return True
    answer = _read(
        f"{visible(shortened(call.name, 200))} may change something. Run it? [y/N] ",
        interruptible=True,
    )
    return (answer or "").lower() in ("y", "yes")


def _read(prompt: str, *, interruptible: bool = False) -> str | None:
    """The next line, or None at the end of input. `interruptible` lets Ctrl-C through."""
    try:
        if sys.stdin.isatty() and sys.stdout.isatty():
            return input(prompt).strip()
        # `input` would write the prompt to stdout, among the model's words.
        print(prompt, end="", file=sys.stderr, flush=True)
        line = input().strip()
        if not sys.stdin.isatty():
            # No terminal has echoed it.
            warn(line)
        return line
    except (EOFError, KeyboardInterrupt) as error:
        if interruptible and isinstance(error, KeyboardInterrupt):
            raise
        warn("")
        return None


def _secrets(options: list[str] | None) -> dict[str, str]:
    """Values come from the environment, as a command line shows in `ps` and in shell history."""
    found = {}
    for option in options or ():
        name, _, variable = option.partition("=")
        if not os.environ.get(variable):
            raise RequestError(
                "--header and --credential take NAME=VARIABLE, "
                "for a variable that is set and exported."
            )
        found[name] = os.environ[variable]
    return found
