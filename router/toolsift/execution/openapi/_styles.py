"""Write one value as text, by OpenAPI's "Style Values" and the RFC 6570 templates behind them.

Each item is escaped first, and the delimiters are added afterwards. That is how a server tells
the comma in `"a,b"` from the comma between two items.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from toolsift.catalog import HttpArgument
from toolsift.execution._arguments import invalid

Escape = Callable[[str], str]
Pairs = list[tuple[str, str]]

# Those that must be percent-encoded in a URL, and so look the same as they do inside an item.
_ESCAPED_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# RFC 3986's reserved characters, less those that would end a query's value or change it.
_RESERVED_IN_QUERY = ":/?@!$'()*,;"
_ESCAPE_SEQUENCE = re.compile("(%[0-9A-Fa-f]{2})")


def percent_encoded(text: str) -> str:
    return quote(text, safe="")


def unescaped(text: str) -> str:
    """For headers and multipart bodies, which have no percent-encoding."""
    return text


def escape_in_url(place: HttpArgument) -> Escape:
    """How the values of an argument in a path, a query or a form are escaped."""
    if not place.allow_reserved:
        return percent_encoded
    safe = "/" if place.location == "path" else _RESERVED_IN_QUERY

    def escape(text: str) -> str:
        # Splitting on a group puts the escape sequences, which pass as they are, at odd places.
        pieces = _ESCAPE_SEQUENCE.split(text)
        pieces[::2] = [quote(piece, safe=safe) for piece in pieces[::2]]
        return "".join(pieces)

    return escape


def as_json_text(value: Any) -> str:
    return json.dumps(_with_integers(value), ensure_ascii=False)


def as_text(value: Any, media_type: str | None = None) -> str:
    """A string as it is, unless the media type is JSON. Anything else as JSON."""
    if isinstance(value, str) and "json" not in (media_type or "").lower():
        return value
    return as_json_text(value)


def joined(place: HttpArgument, value: Any, escape: Escape) -> str:
    """A value as one text: the style `simple`, and the part after the prefix in other styles."""
    if place.media_type or not isinstance(value, dict | list):
        return escape(as_text(value, place.media_type))
    delimiter = ","
    if place.style in _ESCAPED_DELIMITERS:
        delimiter = escape(_ESCAPED_DELIMITERS[place.style])
    elif place.style == "label" and place.explode:
        delimiter = "."

    items = []
    for key, item in _members(value):
        text = escape(as_text(item))
        if isinstance(value, list):
            items.append(text)
        elif place.explode:
            items.append(f"{escape(key)}={text}")
        else:
            items += [escape(key), text]
    # A label's dot is left alone, as the specification leaves it to the server.
    if delimiter != "." and any(delimiter in item for item in items):
        character = _ESCAPED_DELIMITERS.get(place.style, delimiter)
        raise invalid([f"{place.name}: an item cannot hold {character!r}, which separates items"])
    return delimiter.join(items)


def pairs(place: HttpArgument, value: Any, escape: Escape) -> Pairs:
    """A value as the names and texts of a query, a form or cookies. Only the texts are escaped."""
    if place.media_type or not isinstance(value, dict | list):
        return [(place.name, joined(place, value, escape))]
    if place.style == "deepObject":
        return list(_deep_pairs(place.name, value, escape))
    if not place.explode:
        # RFC 6570 takes an empty list for no value at all.
        return [(place.name, joined(place, value, escape))] if value else []
    found = []
    for key, item in _members(value):
        name = place.name if isinstance(value, list) else key
        found.append((name, escape(as_text(item))))
    return found


def query_string(named_texts: Pairs) -> str:
    """Pairs whose texts are escaped already, as a query or a form."""
    return "&".join(f"{percent_encoded(name)}={text}" for name, text in named_texts)


def _members(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    """Keys, or positions, with their values. No style can write a null."""
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in members:
        if item is not None:
            yield str(key), item


def _deep_pairs(name: str, value: Any, escape: Escape) -> Iterator[tuple[str, str]]:
    # The specification stops at one level. Stripe's, Rails's and PHP's form goes on in this way.
    if isinstance(value, dict | list):
        for key, item in _members(value):
            yield from _deep_pairs(f"{name}[{key}]", item, escape)
    else:
        yield name, escape(as_text(value))


def _with_integers(value: Any) -> Any:
    """A copy with 12 for 12.0. JSON Schema calls both integers, but many servers do not."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
