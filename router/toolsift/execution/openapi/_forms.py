"""The fields of a form, urlencoded or multipart, by OpenAPI's "Encoding Object"."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolsift.catalog import HttpArgument, HttpOperation
from toolsift.execution.openapi._styles import Pairs, as_text, escape_in_url, pairs, unescaped

Values = Iterable[tuple[HttpArgument, Any]]
# As httpx2 takes it: the field's name, then a file name, the content and its media type.
Part = tuple[str, tuple[str | None, str, str | None]]


def fields_of(operation: HttpOperation, form: dict[str, Any]) -> Values:
    """The fields of a form that one argument holds whole."""
    for name, value in form.items():
        unlisted = HttpArgument(name=name, location="field", style="")
        yield operation.encodings.get(name, unlisted), value


def url_pairs(values: Values) -> Pairs:
    """The names and escaped texts of a query, or of an urlencoded form."""
    found: Pairs = []
    for place, value in values:
        if value is None:
            continue
        escape = escape_in_url(place)
        if place.style:
            found += pairs(place, value, escape)
        else:
            found += [(place.name, escape(text)) for text, _ in _documents(place, value)]
    return found


def multipart_parts(values: Values) -> list[Part]:
    parts: list[Part] = []
    for place, value in values:
        if value is None:
            continue
        # Servers take a part for an upload only if it has a file name.
        file_name = place.name if place.is_file else None
        if place.style:
            for name, text in pairs(place, value, unescaped):
                parts.append((name, (file_name, text, None)))
        else:
            for text, media_type in _documents(place, value):
                parts.append((place.name, (file_name, text, media_type)))
    return parts


def _documents(place: HttpArgument, value: Any) -> Iterator[tuple[str, str | None]]:
    """A field with no style, as texts with their media types. An array repeats the field."""
    stated = place.media_type
    if stated and "*" in stated:
        stated = None
    items = value if isinstance(value, list) else [value]
    for item in items:
        media_type = stated
        if media_type is None and isinstance(item, dict | list):
            media_type = "application/json"
        if place.is_file and isinstance(item, str):
            # It is the file's content already, even if that is JSON.
            yield item, media_type
        elif item is not None:
            yield as_text(item, media_type), media_type
