"""toolsift traffic"""

import os
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Exit, Option

from toolsift._display import Table, counted, json_text
from toolsift._errors import RequestError
from toolsift._json import Json
from toolsift.cli import _options as shared
from toolsift.cli._output import say, say_json, show

_PAGE_SIZE = 100


def command(
    url: Annotated[str, Argument(metavar="[URL]", help="The server.")] = "http://localhost:8765",
    days: Annotated[float, Option(metavar="N", help="How far back to count.")] = 7,
    learn: Annotated[
        bool,
        Option(
            "--learn",
            help="Learn the earlier recorded runs, test on the later ones, and keep them only if "
            "that helps. Exits with 1 if not.",
        ),
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="With --learn, keep nothing.")] = False,
    undo: Annotated[str | None, Option(metavar="BATCH", help="Forget a batch.")] = None,
    catalog: Annotated[str, Option(metavar="NAME", help="For --learn and --undo.")] = "default",
    export: Annotated[
        bool, Option("--export", help="Print the recorded runs as JSON Lines.")
    ] = False,
    as_json: shared.Json = False,
) -> None:
    """Count a running server's misses, or learn from them. The key is $TOOLSIFT_API_KEY."""
    if sum([learn, undo is not None, export]) > 1 or (dry_run and not learn):
        raise RequestError("Give one of --learn, --undo and --export. --dry-run goes with --learn.")
    in_catalog = f"catalogs/{quote(catalog, safe='')}"
    if learn:
        verdict = _ask(url, "POST", f"{in_catalog}/learn", json={"keep": not dry_run})
        _show_verdict(verdict, as_json)
        raise Exit(0 if verdict["helps"] else 1)
    if undo is not None:
        # An empty or dotted name would leave the path of the catalog itself.
        if not undo.strip("."):
            raise RequestError("--undo takes a batch's id, which --learn printed.")
        _ask(url, "DELETE", f"{in_catalog}/batches/{quote(undo, safe='')}")
        say(f"The catalog {catalog} has forgotten the batch {undo}.")
    elif export:
        _export(url)
    else:
        _show_counts(_ask(url, "GET", "traffic", params={"days": days}), days, as_json)


def _show_counts(summary: Json, days: float, as_json: bool) -> None:
    if as_json:
        say_json(summary)
        return
    total = summary["total"]
    miss_rate = "-" if total["miss_rate"] is None else f"{total['miss_rate']:.1%}"
    columns = ("Requests", "Steps", "Misses", "Miss rate", "Searches", "Tokens saved")
    row = [f"{total[name]:,}" for name in ("requests", "steps", "misses")]
    row += [miss_rate, f"{total['searches']:,}", f"{total['tokens_saved']:,}"]
    note = ""
    if summary["shadow"]:
        note = "Shadow mode: every tool is sent. These are what trimming would have done."
    show([Table(f"The last {days:g} days", columns, [row], range(len(columns)), note)])


def _show_verdict(verdict: Json, as_json: bool) -> None:
    if as_json:
        say_json(verdict)
        return
    show([Table(**verdict["table"])])
    say(verdict["verdict"])
    if verdict["batch"]:
        say(f"Kept {counted(verdict['added'], 'run')} as the batch {verdict['batch']}.")
    else:
        say("Nothing was kept.")


def _export(url: str) -> None:
    # New runs push the pages along, so a page may repeat some.
    printed = set()
    offset = 0
    while True:
        page = _ask(url, "GET", "traffic/runs", params={"offset": offset, "limit": _PAGE_SIZE})
        for run in page["runs"]:
            if run["id"] not in printed:
                printed.add(run["id"])
                print(json_text(run, indent=None))
        offset += _PAGE_SIZE
        if offset >= page["total"]:
            return


def _ask(url: str, method: str, path: str, **options: Any) -> Json:
    import httpx2

    key = os.environ.get("TOOLSIFT_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise RequestError("TOOLSIFT_API_KEY has a character that no key has. Set it again.")
    # The proxy's base URL ends in /v1, and is the one that users have at hand.
    base = url.rstrip("/").removesuffix("/v1")
    try:
        response = httpx2.request(
            method,
            f"{base}/v1/{path}",
            headers={"x-toolsift-key": key} if key else {},
            # A test of many runs takes minutes.
            timeout=httpx2.Timeout(1800, connect=10),
            **options,
        )
        answer: Json = response.json()
        if response.is_success:
            return answer
        message = answer["error"]["message"]
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise RequestError(
            f"No toolsift server answered at that URL ({type(error).__name__}). "
            "Give the one that `toolsift serve` printed."
        ) from None
    if response.status_code == 401:
        message = "The server needs one of its keys. Set TOOLSIFT_API_KEY to it."
    raise RequestError(message)
