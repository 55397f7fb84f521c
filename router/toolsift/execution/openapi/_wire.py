"""An OpenAPI operation's arguments as the parts of an HTTP request, each kept inside its own place."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote, urlencode

from toolsift._json import Json
from toolsift.catalog import HttpArgument, HttpOperation
from toolsift.execution._arguments import invalid

Pairs = list[tuple[str, str]]
Supplied = tuple[tuple[HttpArgument, str], ...]

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Parts:
    """`values` are the model's. `supplied`, `headers` and the names in `reserved` are the user's, and always win."""

    def __init__(
        self,
        operation: HttpOperation,
        values: Json,
        supplied: Supplied,
        headers: dict[str, str],
        reserved: Iterable[str],
    ) -> None:
        self._operation, self._values, self._supplied, self._headers = (
            operation,
            values,
            supplied,
            headers,
        )
        self._given = [(operation.arguments[key], value) for key, value in values.items()]
        cookies = (
            cookie.partition("=")[0].strip().lower()
            for cookie in headers.get("cookie", "").split(";")
        )
        self._reserved = {*reserved, *cookies, *(argument.name.lower() for argument, _ in supplied)}

    def target(self) -> str:
        own = {
            key: value
            for key, each in self._operation.arguments.items()
            for one, value in self._supplied
            if one is each
        }
        path, _, fixed = _path(self._operation, self._values | own).partition("?")
        query = "&".join(filter(None, (fixed, urlencode(self._flat("query"), quote_via=quote))))
        return f"{path}?{query}" if query else path

    def headers(self) -> dict[str, str]:
        headers = {}
        for argument, value in (*self._given, *self._supplied):
            if argument.location == "header" and value is not None:
                headers[argument.name.lower()] = text = joined(argument, value).strip()
                if not (text.isascii() and text.isprintable()):
                    raise invalid([f"{argument.name}: a header takes one line of ASCII"])
        headers |= self._headers
        cookies = [
            headers.get("cookie"),
            *(f"{quote(name)}={quote(text, '=+/')}" for name, text in self._flat("cookie")),
        ]
        return headers | ({"cookie": "; ".join(filter(None, cookies))} if any(cookies) else {})

    def body(self) -> Json:
        """As arguments of an httpx2 request."""
        media_type = self._operation.media_type or ""
        fields = {
            each.name: value
            for each, value in (*self._given, *self._supplied)
            if each.location == "field"
        }
        whole = [value for each, value in self._given if each.location == "body"]
        if not (whole or fields or self._operation.body_required):
            return {}
        document = whole[0] if whole else fields
        if not (
            isinstance(document, dict)
            and media_type.startswith(("multipart/", "application/x-www-form"))
        ):
            return {"content": json.dumps(document) if "json" in media_type else scalar(document)}
        form = self._flat("body") + self._flat("field")
        if not media_type.startswith("multipart/"):
            return {"content": urlencode(form)}
        return {"files": [(name, (None, text)) for name, text in form]}

    def _flat(self, location: str) -> Pairs:
        given = (
            (each, value)
            for each, value in self._given
            if each.location == location and value is not None
        )
        theirs = [pair for each, value in given for pair in pairs(each, value)]
        if taken := [name for name, _ in theirs if name.lower() in self._reserved]:
            raise invalid([f"{taken[0]}: this is set for you, so leave it out"])
        return theirs + [
            (each.name, value) for each, value in self._supplied if each.location == location
        ]


def _path(operation: HttpOperation, values: Json) -> str:
    """The path, with each value inside its own segment."""
    arguments = {
        each.name: (key, each)
        for key, each in operation.arguments.items()
        if each.location == "path"
    }

    def fill(found: re.Match[str]) -> str:
        key, argument = arguments[unquote(found[1])]
        text = joined(argument, values.get(key, ""))
        # Some servers decode a path before they resolve it, so an encoded slash is no protection.
        if not text or any(
            part.partition(";")[0] in (".", "..") for part in re.split(r"[/\\]", unquote(text))
        ):
            raise invalid([f"{key}: a part of a URL's path cannot be empty, '.' or '..'"])
        if argument.style == "matrix":
            return "".join(
                f";{quote(name, safe='')}={quote(text, safe=',')}"
                for name, text in pairs(argument, values[key])
            )
        return ("." if argument.style == "label" else "") + quote(text, safe=",")

    # Some documents tell operations of one path apart by a fragment.
    template = quote(operation.path.partition("#")[0], safe="/{}:@!$&'()*+,;=%?")
    return "/" + _PLACEHOLDER.sub(fill, template).lstrip("/")


def joined(argument: HttpArgument, value: Any) -> str:
    """A value as one text, by OpenAPI's "Style Values"."""
    if argument.media_type or not isinstance(value, dict | list):
        return (
            json.dumps(value, ensure_ascii=False)
            if "json" in (argument.media_type or "")
            else scalar(value)
        )
    separator = (
        "."
        if argument.style == "label" and argument.explode
        else _SEPARATORS.get(argument.style, ",")
    )
    if isinstance(value, list):
        return separator.join(map(scalar, value))
    return separator.join(
        f"{key}{'=' if argument.explode else separator}{scalar(each)}"
        for key, each in value.items()
    )


def pairs(argument: HttpArgument, value: Any) -> Pairs:
    """A value as the names and texts of a query, a form or cookies."""
    if argument.style == "deepObject":
        return _deep(argument.name, value)
    if argument.explode and not argument.media_type and isinstance(value, dict | list):
        items = (
            value.items() if isinstance(value, dict) else ((argument.name, each) for each in value)
        )
        return [(name, scalar(each)) for name, each in items]
    return [(argument.name, joined(argument, value))]


def scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _deep(name: str, value: Any) -> Pairs:
    if not isinstance(value, dict | list):
        return [(name, scalar(value))]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, each in items for pair in _deep(f"{name}[{key}]", each)]
