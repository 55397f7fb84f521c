"""`tool_choice`, in any provider's form."""

from dataclasses import dataclass

from toolsift._json import Json, mapping, sequence
from toolsift.messages._fields import as_dict, text_field


@dataclass(frozen=True)
class Choice:
    """What the model may or must call.

    Attributes:
        names: The one function that is forced, or the functions of a subset.
        native: The provider's own tools that are forced, or in the subset.
    """

    mode: str
    names: tuple[str, ...] = ()
    subset: bool = False
    native: tuple[Json, ...] = ()


def read_choice(given: object) -> Choice:
    """A choice of one of the provider's own tools is read as `required`."""
    if given is None or isinstance(given, str):
        return Choice(given or "auto")
    choice = as_dict(given)
    kind = choice.get("type")
    if kind == "allowed_tools":
        subset = mapping(choice.get("allowed_tools")) or choice
        tools = [as_dict(tool) for tool in sequence(subset.get("tools"))]
        names = tuple(filter(None, map(function_name, tools)))
        native = tuple(tool for tool in tools if not function_name(tool))
        return Choice(str(subset.get("mode", "auto")), names, subset=True, native=native)
    if name := function_name(choice):
        return Choice("required", (name,))
    if kind == "any":
        return Choice("required")
    if kind in ("auto", "none"):
        return Choice(kind)
    return Choice("required", native=(choice,))


def function_name(item: Json) -> str:
    """The name in a function tool or in a choice of one. Nothing for any other kind of tool."""
    kind = item.get("type")
    # OpenAI's "custom" tools take free text, and Anthropic's are functions.
    is_anthropic_function = kind in (None, "custom") and "input_schema" in item
    if kind not in ("function", "tool") and not is_anthropic_function:
        return ""
    return text_field(mapping(item.get("function")) or item, "name")
