"""OpenAPI 2.0 and 3.x operations as tools."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, mapping, sequence
from toolsift.catalog._http import HttpOperation, SecurityScheme
from toolsift.catalog._names import digest
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.openapi._arguments import Request, dereference
from toolsift.catalog.openapi._expand import Expander, shorten
from toolsift.catalog.readers._definition import own_fields

MAX_DESCRIPTION = 1_024
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_SAFE_METHODS = ("get", "head", "options")


def read_openapi(document: Json, source: str, where: str) -> Iterator[Tool | Note]:
    """A tool for each operation under `paths`."""
    version = str(document.get("openapi", document.get("swagger")))
    if not re.match(r"[23](\.|$)", version):
        raise CatalogError(
            f"{where}: OpenAPI {version:.20} is not supported. Convert it to 2.0, 3.0 or 3.1."
        )
    notes = []
    if webhooks := mapping(document.get("webhooks")):
        notes.append(
            f"Webhooks are calls that the API makes, not tools. Left out: {', '.join(webhooks):.200}."
        )
    operations = list(_operations(document, where, notes))
    yield from (Note(source=source, tool="", message=note) for note in notes)
    names = [
        operation.get("operationId") or _name(method, path)
        for path, method, _, operation in operations
    ]
    uses = Counter(map(str, names))
    expander = Expander(document)
    for name, (path, method, item, operation) in zip(names, operations, strict=True):
        route = f"{method.upper()} {path}"
        if not operation.get("operationId") and uses[name] > 1:
            name = f"{name}_{digest(route)[:6]}"
        notes = []
        security = _security(document, operation)
        request = Request(document, expander, notes, f"{where}, at {route}")
        request.read(path, item, operation, security)
        parameters = expander.expand(request.schemas, request.required, notes)
        yield Tool(
            name=name,
            description=_description(item, operation, notes) or route,
            parameters=parameters,
            source=source,
            annotations={"readOnlyHint": True} if method in _SAFE_METHODS else {},
            http=HttpOperation(
                method=method.upper(),
                path=path,
                servers=_servers(document, item, operation),
                arguments=request.arguments,
                media_type=request.media_type,
                body_required=request.body_required,
                security=security,
            ),
            format="openapi",
            definition=operation,
            origin=f"{where}, at {route}",
            **own_fields((operation,), notes, "x-"),
            notes=tuple(dict.fromkeys(notes)),
        )


def _operations(
    document: Json, where: str, notes: list[str]
) -> Iterator[tuple[str, str, Json, Json]]:
    for path, written in _object(document.get("paths"), f"{where}, at paths").items():
        if path.startswith("x-"):
            continue
        item = dereference(document, _object(written, f"{where}, at {path}"), f"path {path}", notes)
        for key, operation in item.items():
            if key.lower() in _METHODS:
                yield (
                    path,
                    key.lower(),
                    item,
                    _object(operation, f"{where}, at {key.upper()} {path}"),
                )


def _object(value: object, where: str) -> Json:
    if not isinstance(value, dict | None):
        raise CatalogError(
            f"{where}: OpenAPI needs an object here, not {value!r:.60}. Check the indentation."
        )
    return mapping(value)


def _name(method: str, path: str) -> str:
    return "_".join((method, *re.findall(r"[^\W_]+", path.replace("{", " by "))))


def _description(item: Json, operation: Json, notes: list[str]) -> str:
    holder = operation if operation.get("summary") or operation.get("description") else item
    summary, details = (str(holder.get(key) or "").strip() for key in ("summary", "description"))
    text = details if details.startswith(summary.rstrip(".")) else f"{summary}\n\n{details}".strip()
    if len(text) > MAX_DESCRIPTION:
        notes.append(f"The description was cut to {MAX_DESCRIPTION:,} characters.")
    return shorten(text, MAX_DESCRIPTION)


def _servers(document: Json, item: Json, operation: Json) -> tuple[str, ...]:
    if "swagger" in document:
        base = str(document.get("basePath") or "")
        if "host" not in document:
            return (base,) if base else ()
        schemes = sequence(operation.get("schemes") or document.get("schemes")) or ["https"]
        return tuple(f"{scheme}://{document['host']}{base}" for scheme in schemes)
    urls = []
    for server in map(
        mapping,
        sequence(operation.get("servers") or item.get("servers") or document.get("servers")),
    ):
        url = str(server.get("url", ""))
        for name, variable in mapping(server.get("variables")).items():
            if "default" in mapping(variable):
                url = url.replace(f"{{{name}}}", str(variable["default"]))
        urls.append(url)
    return tuple(urls)


def _security(document: Json, operation: Json) -> tuple[tuple[SecurityScheme, ...], ...]:
    defined = mapping(
        document.get("securityDefinitions")
        or mapping(document.get("components")).get("securitySchemes")
    )

    def scheme(name: str, scopes: Any) -> SecurityScheme:
        written = dereference(document, mapping(defined.get(name)), "", [])
        if written.get("type") == "basic":
            written = {"type": "http", "scheme": "basic"}
        return SecurityScheme(
            name=name,
            type=str(written.get("type", "")),
            scheme=str(written.get("scheme", "")).lower(),
            location=str(written.get("in", "")),
            parameter=str(written.get("name", "")),
            scopes=tuple(map(str, sequence(scopes))),
        )

    # An operation's empty list turns the document's requirement off.
    alternatives = sequence(operation.get("security", document.get("security")))
    return tuple(
        tuple(scheme(name, scopes) for name, scopes in mapping(each).items())
        for each in alternatives
    )
