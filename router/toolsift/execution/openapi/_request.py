"""An operation's arguments as the parts of an HTTP request, each kept inside its own place."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote

from toolsift._errors import ToolError
from toolsift._json import Json
from toolsift.catalog import FORM, MULTIPART, HttpArgument, HttpOperation, bare_media_type
from toolsift.execution._arguments import invalid
from toolsift.execution.openapi import _styles as styles
from toolsift.execution.openapi._credentials import Credentials, Supplied
from toolsift.execution.openapi._forms import Values, fields_of, multipart_parts, url_pairs

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class RequestParts:
    """`arguments` are the model's. `supplied` and `credentials` are the user's, and always win."""

    def __init__(
        self,
        operation: HttpOperation,
        arguments: Json,
        supplied: Supplied,
        credentials: Credentials,
    ) -> None:
        self._operation = operation
        self._given = [(operation.arguments[key], value) for key, value in arguments.items()]
        self._supplied = supplied
        self._headers = credentials.headers
        self._users_names = credentials.names() | {place.name.lower() for place, _ in supplied}

    def target(self) -> str:
        """The path and the query."""
        # Some documents tell the operations of one path apart by a fragment, or a fixed query.
        template = self._operation.path.partition("#")[0]
        path, _, fixed_query = self._filled(template).partition("?")
        queries = [fixed_query]
        given = self._given_in("query")
        for place, value in self._given_in("querystring"):
            if isinstance(value, dict) and bare_media_type(place.media_type or FORM) == FORM:
                given += fields_of(self._operation, value)
            elif value is not None:
                queries.append(styles.percent_encoded(styles.as_text(value, place.media_type)))
        queries.append(self._urlencoded(given, "query"))
        query = "&".join(filter(None, queries))
        return f"{path}?{query}" if query else path

    def headers(self) -> dict[str, str]:
        """By names in lower case."""
        headers = {}
        for place, value in (*self._given_in("header"), *self._supplied_in("header")):
            if value is None:
                continue
            text = styles.joined(place, value, styles.unescaped).strip()
            if not (text.isascii() and text.isprintable()):
                raise invalid([f"{place.name}: a header takes one line of ASCII"])
            headers[place.name.lower()] = text
        headers.update(self._headers)
        cookies = "; ".join(filter(None, [headers.get("cookie"), *self._cookies()]))
        if cookies:
            headers["cookie"] = cookies
        return headers

    def body(self) -> Json:
        """`content` or `files` for an httpx2 request, or nothing."""
        whole = self._given_in("body")
        fields = self._given_in("field")
        supplied = self._supplied_in("field")
        if not (whole or fields or supplied or self._operation.body_required):
            return {}
        document: Any = {place.name: value for place, value in (*fields, *supplied)}
        if whole:
            _, document = whole[0]

        media_type = bare_media_type(self._operation.media_type or "")
        if "json" in media_type or not isinstance(document, dict | list):
            return {"content": styles.as_text(document, media_type)}
        if isinstance(document, list) or media_type not in (FORM, MULTIPART):
            return {"content": _structured_text(document, media_type)}
        if whole:
            fields = list(fields_of(self._operation, document))
        if media_type == FORM:
            return {"content": self._urlencoded(fields, "field")}
        parts = multipart_parts(fields)
        self._refuse_users_names(name for name, _ in parts)
        return {"files": parts + multipart_parts(supplied)}

    def _given_in(self, location: str) -> list[tuple[HttpArgument, Any]]:
        return [(place, value) for place, value in self._given if place.location == location]

    def _supplied_in(self, location: str) -> list[tuple[HttpArgument, Any]]:
        return [(place, value) for place, value in self._supplied if place.location == location]

    def _urlencoded(self, given: Values, location: str) -> str:
        pairs = url_pairs(given)
        self._refuse_users_names(name for name, _ in pairs)
        return styles.query_string(pairs + url_pairs(self._supplied_in(location)))

    def _cookies(self) -> list[str]:
        pairs = []
        for place, value in self._given_in("cookie"):
            if value is not None:
                pairs += styles.pairs(place, value, _escape_cookie)
        self._refuse_users_names(name for name, _ in pairs)
        for place, value in self._supplied_in("cookie"):
            pairs.append((place.name, _escape_cookie(value)))
        return [f"{styles.percent_encoded(name)}={text}" for name, text in pairs]

    def _refuse_users_names(self, names: Iterable[str]) -> None:
        """An object's keys become names too, so the schema alone cannot rule these out."""
        for name in names:
            if name.lower() in self._users_names:
                raise invalid([f"{name}: this is set for you, so leave it out"])

    def _filled(self, template: str) -> str:
        segments = {}
        for place, value in (*self._given_in("path"), *self._supplied_in("path")):
            segments[place.name] = _path_segment(place, value)

        def fill(placeholder: re.Match[str]) -> str:
            name = unquote(placeholder[1])
            if name not in segments:
                raise invalid([f"{name}: this is required"])
            return segments[name]

        escaped = quote(template, safe="/{}:@!$&'()*+,;=%?")
        return "/" + _PLACEHOLDER.sub(fill, escaped).lstrip("/")


def _path_segment(place: HttpArgument, value: Any) -> str:
    escape = styles.escape_in_url(place)
    if place.style == "matrix":
        pairs = styles.pairs(place, value, escape)
        text = "".join(f";{styles.percent_encoded(name)}={item}" for name, item in pairs)
    elif place.style == "label":
        text = "." + styles.joined(place, value, escape)
    else:
        text = styles.joined(place, value, escape)

    # Some servers decode a path before they resolve it, even twice, and some drop what follows
    # a semicolon. So percent-encoding is no protection.
    steps = re.split(r"[/\\]", unquote(unquote(text)))
    climbs = any(step.partition(";")[0] in (".", "..") for step in steps)
    if value is None or not text.strip("/") or climbs:
        raise invalid([f"{place.name}: a part of a URL's path cannot be empty, '.' or '..'"])
    return text


def _escape_cookie(text: str) -> str:
    # Base64 passes as it is, since few servers decode a cookie.
    return quote(text, safe="=+/")


def _structured_text(document: Json | list[Any], media_type: str) -> str:
    # JSON is valid YAML, and is the likeliest meaning where the type says nothing.
    if "yaml" in media_type or media_type in ("text/plain", "application/octet-stream"):
        return styles.as_json_text(document)
    raise ToolError(
        f"This operation takes its body as {media_type}, which cannot be written from these "
        "arguments. It did not run.",
        code="unavailable",
        fix="Use another tool, or tell the user.",
    )
