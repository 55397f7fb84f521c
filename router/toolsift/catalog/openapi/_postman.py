"""A Postman collection (v2.0 or v2.1), translated into OpenAPI operations.

A collection holds requests as someone sent them, often with real keys and real people's data.
So names and types are taken from it, and of its values only short words in a query.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from toolsift._json import Json, is_true, mapping, parse_json, sequence
from toolsift._text import words_of
from toolsift.catalog._http import FORM, MULTIPART
from toolsift.catalog._tool import Tool
from toolsift.catalog.openapi._operations import Operation, read_operations

_VARIABLE = re.compile(r"\{\{([^{}]+)\}\}")
# A raw body is JSON but for its comments, and variables that stand where a value should.
_STRING_OR_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(\{\{[^{}]+\}\})|//.*')
# Such as `list`, `10` or `2024-06-01`. A key or a password mixes letters with digits.
_HARMLESS_VALUE = re.compile(r"[A-Za-z_]{1,16}|[0-9]{1,4}([.-][0-9]{1,2}){0,2}")
_SECRET_NAME = re.compile("auth|key|token|secret|pass|pwd|pin|sig|session|code", re.IGNORECASE)
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_RAW_MEDIA_TYPES = {"xml": "application/xml", "html": "text/html"}
_USUAL_HEADERS = ("accept", "content-type", "authorization")


@dataclass(frozen=True, kw_only=True)
class _Request:
    """A saved request, with the folders that it is in and the `auth` that it has or inherits."""

    title: str
    folders: tuple[str, ...]
    saved: Json
    auth: Json


def read_postman(collection: Json, source: str, where: str) -> Iterator[Tool]:
    """A tool for each request, named by its title. Its folders are its tags."""
    requests = list(_requests(collection, (), {}))
    schemes: Json = {}
    operations = []
    for name, request in zip(_names(requests), requests, strict=True):
        operations.append(_operation(name, request, schemes))
    document = {"openapi": "3.1.0", "components": {"securitySchemes": schemes}}
    return read_operations(document, operations, source, where)


def _requests(folder: Json, folders: tuple[str, ...], auth: Json) -> Iterator[_Request]:
    auth = mapping(folder.get("auth")) or auth
    for item in map(mapping, sequence(folder.get("item"))):
        title = str(item.get("name") or "")
        saved = item.get("request")
        if isinstance(saved, str):
            saved = {"url": saved}
        if isinstance(saved, dict):
            saved = {"description": item.get("description"), **saved}
            own_auth = mapping(saved.get("auth")) or auth
            yield _Request(title=title, folders=folders, saved=saved, auth=own_auth)
        else:
            yield from _requests(item, (*folders, title), auth)


def _names(requests: list[_Request]) -> Iterator[str]:
    """Titles as identifiers. Those that repeat gain their folders, and then a number."""
    titles = Counter(words_of(request.title) for request in requests)
    taken: Counter[str] = Counter()
    for request in requests:
        words = words_of(request.title)
        if titles[words] > 1:
            words = words_of(" ".join((*request.folders, request.title)))
        stem = words.replace(" ", "_") or "request"
        name = stem
        while name in taken:
            taken[stem] += 1
            name = f"{stem}_{taken[stem]}"
        taken[name] = 1
        yield name


def _operation(name: str, request: _Request, schemes: Json) -> Operation:
    url = _url(request.saved.get("url"))
    path = _path(url)
    parameters = _query_parameters(url)
    for variable in _entries(url.get("variable")):
        if f"{{{variable['key']}}}" in path:
            parameters.append({"name": variable["key"], "in": "path", "schema": _text(variable)})
    definition: Json = {
        "operationId": name,
        "summary": request.title,
        "description": _description(request.saved),
        "tags": list(request.folders),
        "parameters": parameters,
        "security": _security(request.auth, schemes),
    }
    content = _content(mapping(request.saved.get("body")))
    if content:
        definition["requestBody"] = {"required": True, "content": content}
    return Operation(
        method=str(request.saved.get("method") or "GET").upper(),
        path=path,
        definition=definition,
        notes=_notes_on_headers(request.saved),
    )


def _entries(listed: object) -> list[Json]:
    """The rows of one of Postman's tables of keys and values. Its editor leaves blank ones."""
    rows = map(mapping, sequence(listed))
    return [row for row in rows if row.get("key") and isinstance(row["key"], str)]


def _description(holder: Json) -> str:
    description = holder.get("description")
    if isinstance(description, dict):
        description = description.get("content")
    return str(description or "")


def _text(entry: Json) -> Json:
    """The schema of a value that is sent as text."""
    schema = {"type": "string"}
    if _description(entry):
        schema["description"] = _description(entry)
    if entry.get("type") == "file":
        schema["format"] = "binary"
    return schema


def _url(saved: object) -> Json:
    """A URL in Postman's form with `path` and `query`, which it may also save as one string."""
    url = mapping(saved)
    if "path" in url:
        return url
    raw = saved if isinstance(saved, str) else str(url.get("raw") or "")
    address, _, query = raw.partition("#")[0].partition("?")
    # What comes before the first slash is the host, or a variable that stands for the base URL.
    path = address.split("://", 1)[-1].partition("/")[2]
    pairs = parse_qsl(query, keep_blank_values=True)
    return {"path": path, "query": [{"key": key, "value": value} for key, value in pairs], **url}


def _path(url: Json) -> str:
    saved = url["path"]
    if isinstance(saved, str):
        saved = saved.lstrip("/").split("/")
    segments = []
    for segment in sequence(saved):
        text = str(mapping(segment).get("value", segment))
        if text.startswith(":"):
            text = f"{{{text[1:]}}}"
        segments.append(_VARIABLE.sub(r"{\1}", text))
    return "/" + "/".join(segments)


def _query_parameters(url: Json) -> list[Json]:
    entries = _entries(url.get("query"))
    uses = Counter(entry["key"] for entry in entries)
    parameters = []
    for entry in entries:
        schema = _text(entry)
        value = str(entry.get("value") or "")
        if uses[entry["key"]] > 1:
            schema.update(type="array", items={"type": "string"})
        elif _HARMLESS_VALUE.fullmatch(value) and not _SECRET_NAME.search(entry["key"]):
            schema["example"] = value
        parameters.append({"name": entry["key"], "in": "query", "schema": schema})
    return parameters


def _content(body: Json) -> Json:
    """OpenAPI's `content` for a saved body."""
    mode = str(body.get("mode"))
    if is_true(body.get("disabled")) or not body.get(mode):
        return {}
    if mode in ("urlencoded", "formdata"):
        fields = {entry["key"]: _text(entry) for entry in _entries(body[mode])}
        media_type = FORM if mode == "urlencoded" else MULTIPART
        return {media_type: {"schema": {"type": "object", "properties": fields}}}
    if mode == "graphql":
        # The query is what makes this request differ from the others, so it is fixed.
        query = {"type": "string", "const": mapping(body[mode]).get("query", "")}
        fields = {"query": query, "variables": {"type": "object"}}
        return {"application/json": {"schema": {"properties": fields, "required": ["query"]}}}
    if mode == "raw":
        return _raw_content(body)
    return {"application/octet-stream": {"schema": {"type": "string"}}}


def _raw_content(body: Json) -> Json:
    try:
        example = parse_json(_STRING_OR_NOT_JSON.sub(_as_json, str(body["raw"])))
    except ValueError:
        language = str(mapping(mapping(body.get("options")).get("raw")).get("language"))
        if language == "json":
            return {"application/json": {"schema": {}}}
        return {_RAW_MEDIA_TYPES.get(language, "text/plain"): {"schema": {"type": "string"}}}
    return {"application/json": {"schema": _shape_of(example)}}


def _as_json(found: re.Match[str]) -> str:
    string, variable = found.groups()
    if variable:
        return "null"
    return string or ""


def _shape_of(example: Any) -> Json:
    """A schema with an example's names and types, and none of its values."""
    if isinstance(example, dict):
        properties = {name: _shape_of(value) for name, value in example.items()}
        return {"type": "object", "properties": properties}
    if isinstance(example, list):
        return {"type": "array", "items": _shape_of(example[0]) if example else {}}
    if example is None:
        return {}
    return {"type": _JSON_TYPES[type(example)]}


def _security(auth: Json, schemes: Json) -> list[Json]:
    """An operation's `security`. The scheme that it names is added to `schemes`."""
    name = str(auth.get("type"))
    if name in ("bearer", "basic"):
        schemes[name] = {"type": "http", "scheme": name}
    elif name == "oauth2":
        schemes[name] = {"type": "oauth2"}
    elif name == "apikey":
        # v2.1 saves the settings as a table, and v2.0 as an object.
        settings = {row["key"]: row.get("value") for row in _entries(auth.get(name))}
        settings = settings or mapping(auth.get(name))
        name = str(settings.get("key") or name)
        schemes[name] = {"type": "apiKey", "name": name, "in": settings.get("in") or "header"}
    else:
        return []
    return [{name: []}]


def _notes_on_headers(saved: Json) -> tuple[str, ...]:
    names = []
    for header in _entries(saved.get("header")):
        if header["key"].lower() not in _USUAL_HEADERS and not is_true(header.get("disabled")):
            names.append(header["key"])
    if not names:
        return ()
    return (f"Its saved headers are for the caller to set, and are left out: {', '.join(names)}.",)
