"""The text that the encoder sees of a tool. Training uses the same one."""

from collections.abc import Iterable
from itertools import islice

from toolsift._text import width, words_of
from toolsift.catalog import Tool, parameter_texts
from toolsift.encoding import drop_stray_script, has_other_script, plain_letters
from toolsift.ranking._negation import split_boundary

_PURPOSE_WIDTH = 400
_PARAMETERS_SHOWN = 6
_VALUES_SHOWN = 6
_PARAMETER_CHARACTERS = 120


def tool_text(tool: Tool) -> str:
    """A tool's name and purpose, then as many parameters and values as are worth the time."""
    purpose, _ = split_boundary(tool.description)
    return text_from(tool.original_name, purpose, parameter_texts(tool.parameters))


def text_from(
    name: str, purpose: str, parameters: Iterable[tuple[str, str, tuple[str, ...]]]
) -> str:
    """`tool_text`, for a caller that has the parts already."""
    purpose = " ".join(plain_letters(purpose).split())
    characters = _PURPOSE_WIDTH * len(purpose) // max(1, width(purpose))
    text = f"{words_of(name)}: {purpose[:characters]}"
    shown = []
    for parameter, _, values in islice(parameters, _PARAMETERS_SHOWN):
        shown.append(f"{words_of(parameter)} {'/'.join(values[:_VALUES_SHOWN])}".strip())
    if shown:
        text += f" ({', '.join(shown)[:_PARAMETER_CHARACTERS]})"
    if has_other_script(name):
        return text
    return drop_stray_script(text, within=purpose)
