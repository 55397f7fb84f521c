"""Read the fields of a message, whether it is a dict or an SDK's object."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolsift._errors import RequestError
from toolsift._json import Json, as_json, mapping

# Bedrock's and MCP's plain text parts may come with no type at all.
_TEXT_PART_TYPES = (None, "text", "input_text", "output_text")


def field(item: object, name: str) -> Any:
    # A dict is by far the commonest, and the quickest to recognise.
    if isinstance(item, dict) or isinstance(item, Mapping):  # noqa: SIM101
        return item.get(name)
    return getattr(item, name, None)


def text_field(item: object, name: str) -> str:
    value = field(item, name)
    if isinstance(value, str):
        return value
    return ""


def as_list(value: object) -> Sequence[Any]:
    """A list or a tuple as it is, nothing for None, and any other value as the only item."""
    if value is None:
        return ()
    if isinstance(value, list | tuple):
        return value
    return (value,)


def text_of(content: object) -> str:
    """The text of a message's `content`: a string, or parts of which some are text."""
    if isinstance(content, str):
        return content.strip()
    texts = []
    for part in as_list(content):
        if isinstance(part, str):
            texts.append(part)
        elif field(part, "type") in _TEXT_PART_TYPES and text_field(part, "text"):
            texts.append(text_field(part, "text"))
    return "\n".join(texts).strip()


def names_in(items: object, key: str = "name") -> tuple[str, ...]:
    names = [text_field(item, key) for item in as_list(items)]
    return tuple(filter(None, names))


def as_dict(message: object) -> Json:
    """A message or a block as a dict, for code that has to change it."""
    if isinstance(message, dict):
        return message
    try:
        return mapping(as_json(message))
    except ValueError as error:
        raise RequestError(
            f"{message!r:.80} is not a message. Pass dicts or the SDK's objects."
        ) from error
