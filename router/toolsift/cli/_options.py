"""The arguments and options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from toolsift.ranking import Options

DEFAULT_EXAMPLES = Path("toolsift.examples.jsonl")

Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="Files or folders of tools.")]
Report = Annotated[
    bool, Option("--report", help="List all that loading repaired, cut or left out.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of a CSV file that is not Unicode.")
]

EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="MODEL",
        help="A folder from toolsift tune, a sentence-transformers model, "
        "or openai:MODEL at $OPENAI_BASE_URL.",
    ),
]
Examples = Annotated[
    Path | None,
    Option(
        "--examples", metavar="FILE", help=f"Examples and runs. The default is {DEFAULT_EXAMPLES}."
    ),
]
NoExamples = Annotated[bool, Option("--no-examples", help=f"Do not use {DEFAULT_EXAMPLES}.")]

K = Annotated[
    int | None, Option("-k", metavar="N", help="Select exactly N tools, in place of 5 to 10.")
]
Budget = Annotated[int | None, Option(metavar="TOKENS", help="The most schema tokens to select.")]
Always = Annotated[
    list[str] | None, Option(metavar="NAME", help="Always include this tool. Repeatable.")
]
Allow = Annotated[
    list[str] | None,
    Option(metavar="RULE", help="Only a name, glob, tag:X or source:X. Repeatable."),
]
Deny = Annotated[list[str] | None, Option(metavar="RULE", help="Never these tools. As --allow.")]


def selection_options(k: K, budget: Budget, always: Always, allow: Allow, deny: Deny) -> "Options":
    """The keyword arguments for `Router.select`."""
    # An option that was not given may come as an empty list, and `allow=[]` would allow nothing.
    return {
        "k": k,
        "budget": budget,
        "always": always or None,
        "allow": allow or None,
        "deny": deny or None,
    }


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"


Model = Annotated[
    str,
    Option(
        "--model", metavar="NAME", help="An OpenAI-compatible model. The key is $OPENAI_API_KEY."
    ),
]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="The model's endpoint. The default is $OPENAI_BASE_URL.")
]
ModelApi = Annotated[Api, Option("--api", help="The API to call the model through.")]
Concurrency = Annotated[
    int, Option(metavar="N", min=1, max=256, help="The most requests to the model at once.")
]
Refresh = Annotated[
    bool, Option("--refresh", help="Ask the model again, in place of using cached replies.")
]
Top = Annotated[int, Option(metavar="N", min=0, help="The most rows in a list. 0 shows all.")]
