"""`tool_choice`, in any provider's form."""

from dataclasses import dataclass

from toolsift._json import Json, mapping, sequence
from toolsift.messages._fields import as_dict


@dataclass(frozen=True)
class Choice:
    """`names` is the one function that is forced, or the functions of a subset, whose other tools are `native`."""

    mode: str
    names: tuple[str, ...] = ()
    subset: bool = False
    native: tuple[Json, ...] = ()


def read_choice(given: object) -> Choice:
    """A choice of one of the provider's own tools is read as `required`, with that choice in `native`."""
    if given is None or isinstance(given, str):
        return Choice(given or "auto")
    choice = as_dict(given)
    kind = choice.get("type")
    if kind == "allowed_tools":
        subset = mapping(choice.get("allowed_tools")) or choice
        tools = [as_dict(tool) for tool in sequence(subset.get("tools"))]
        names = tuple(name for tool in tools if (name := function_name(tool)))
        native = tuple(tool for tool in tools if not function_name(tool))
        return Choice(str(subset.get("mode", "auto")), names, True, native)
    if name := function_name(choice):
        return Choice("required", (name,))
    if kind in ("auto", "none", "any"):
        return Choice("required" if kind == "any" else kind)
    return Choice("required", native=(choice,))


def function_name(item: Json) -> str:
    """The name in a function tool or in a choice of one. Nothing for any other kind of tool."""
    if item.get("type") in ("function", "tool") or (
        item.get("type") in (None, "custom") and "input_schema" in item
    ):
        name = (mapping(item.get("function")) or item).get("name")
        return name if isinstance(name, str) else ""
    return ""
