"""What an eval measured, so that its result can be repeated."""

import subprocess
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from toolsift.examples import digest
from toolsift.ranking import Options, Router


def taught_requests(router: Router) -> list[str]:
    """The example requests that a Router learned, and those written in its catalog."""
    requests = [example.query for example in router.examples]
    for tool in router.catalog:
        requests += tool.examples
    return requests


def setup_of(router: Router, options: Options, labels: Iterable[str]) -> dict[str, Any]:
    """`labels` has a line for each case or run, which changes whenever that does."""
    given = {}
    for name, value in options.items():
        if value:
            given[name] = value if isinstance(value, int) else str(value)
    tools = (f"{tool.name} {tool.description} {tool.parameters}" for tool in router.catalog)
    return {
        "toolsift": version("toolsift"),
        "commit": _commit(),
        "encoder": router.encoder_name,
        "examples": len(taught_requests(router)),
        "learned_runs": len(router.runs),
        "options": given,
        "catalog": digest("\n".join(tools)),
        "cases": digest("\n".join(labels)),
    }


def _commit() -> str:
    """That of the working folder, with -dirty if there are uncommitted changes."""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip()
