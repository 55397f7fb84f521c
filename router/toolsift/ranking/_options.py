"""A selection's options: the one place where they are checked, and resolved against a catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

from toolsift._arguments import require_count
from toolsift._errors import RequestError
from toolsift.catalog import Rules, Tool, ToolFilter
from toolsift.ranking._arrays import Mask
from toolsift.ranking._snapshot import Snapshot


class Options(TypedDict, total=False):
    """Filters win over everything, then `always`, then `budget`, then `k`.

    Attributes:
        k: Exactly this many tools, or all that are permitted if there are fewer. The default is
            5 to 10.
        budget: The most schema tokens to return.
        always: Tools to include whatever the request. They count towards `budget`, and towards `k`
            if it is given.
        allow: Only these tools: names, globs, "tag:x", "source:x" or predicates on a Tool.
        deny: Never these tools, in the same forms.
    """

    k: int | None
    budget: int | None
    always: str | Tool | Iterable[str | Tool] | None
    allow: Rules
    deny: Rules


@dataclass(frozen=True)
class ResolvedOptions:
    """Options as they apply to one state of a catalog.

    Attributes:
        always: The catalog positions of the permitted `always` tools.
        allowed: For each tool, whether it passes the filter. None if there is no filter.
        permitted_tokens: The size of the schemas of all the tools that pass.
    """

    k: int | None
    budget: int | None
    always: list[int]
    allowed: Mask | None
    permitted_tokens: int

    def allows(self, position: int) -> bool:
        return self.allowed is None or bool(self.allowed[position])


def check_options(options: Options) -> None:
    """Check what can be checked without a catalog."""
    unknown = options.keys() - Options.__optional_keys__
    if unknown:
        raise RequestError(
            f"{min(unknown)!r} is not an option. The options are k, budget, always, allow and deny."
        )
    if options.get("k") is not None:
        require_count("k", options["k"])
    if options.get("budget") is not None:
        require_count("budget", options["budget"])


def resolve_options(snapshot: Snapshot, options: Options, *, check: bool = True) -> ResolvedOptions:
    """Find the tools that the options name.

    Args:
        check: Refuse a name that matches no tool. Turn it off for options that were checked
            against an earlier catalog, from which tools may since have gone.
    """
    check_options(options)
    rules = ToolFilter(options.get("allow"), options.get("deny"))
    allowed, permitted_tokens = snapshot.permitted(rules, check=check)
    always = []
    for name in _names_of(options.get("always")):
        if not check and name not in snapshot.catalog:
            continue
        position = snapshot.position[snapshot.catalog[name].id]
        if position not in always and (allowed is None or allowed[position]):
            always.append(position)
    return ResolvedOptions(
        k=_plain_int(options.get("k")),
        budget=_plain_int(options.get("budget")),
        always=always,
        allowed=allowed,
        permitted_tokens=permitted_tokens,
    )


def _names_of(always: Any) -> list[str]:
    """The names of tools that were given as names, Tools or functions, alone or in a list."""
    if always is None:
        return []
    if isinstance(always, str) or not isinstance(always, Iterable):
        always = [always]
    names = []
    for item in always:
        if isinstance(item, Tool):
            names.append("/".join(item.id))
        elif callable(item):
            names.append(getattr(item, "__name__", repr(item)))
        else:
            names.append(item)
    return names


def _plain_int(count: int | None) -> int | None:
    if count is None:
        return None
    return int(count)
