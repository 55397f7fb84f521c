"""The text that the encoder sees of a tool. Training uses the same one."""

from collections.abc import Iterable
from itertools import islice

from toolsift._text import width, words_of
from toolsift.catalog import Tool, parameter_texts
from toolsift.encoding import drop_stray_script, has_other_script
from toolsift.ranking._negation import split_boundary


def tool_text(tool: Tool) -> str:
    """A tool's name and description, then as many parameter names and enum values as are worth the time."""
    return text_from(
        tool.original_name, split_boundary(tool.description)[0], parameter_texts(tool.parameters)
    )


def text_from(
    name: str, purpose: str, parameters: Iterable[tuple[str, str, tuple[str, ...]]]
) -> str:
    """`tool_text`, for a caller that has the parts already."""
    purpose = " ".join(purpose.split())
    text = f"{words_of(name)}: {purpose[: 400 * len(purpose) // max(1, width(purpose))]}"
    listed = [
        f"{words_of(key)} {'/'.join(values[:6])}".strip()
        for key, _, values in islice(parameters, 6)
    ]
    text = f"{text} ({', '.join(listed)[:120]})" if listed else text
    return drop_stray_script(text, within=purpose) if not has_other_script(name) else text
