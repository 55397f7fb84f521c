"""OpenAPI 2.0 and 3.x operations as tools."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolsift._errors import CatalogError
from toolsift._json import Json, mapping, sequence
from toolsift.catalog._http import HttpOperation, Security, SecurityScheme
from toolsift.catalog._names import digest
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.openapi._arguments import Arguments, dereference
from toolsift.catalog.openapi._expand import Expander
from toolsift.catalog.openapi._prose import plain_text, shorten
from toolsift.catalog.readers._definition import own_fields

MAX_DESCRIPTION = 1_024
_METHODS = ("GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY")
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One operation. The readers of Postman and of Google's format translate into this too.

    Attributes:
        method: In upper case.
        definition: OpenAPI's Operation Object.
        path_item: What it shares with the other operations of its path.
        notes: What translating it left out.
    """

    method: str
    path: str
    definition: Json
    path_item: Json = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"


def read_openapi(document: Json, source: str, where: str) -> Iterator[Tool | Note]:
    """A tool for each operation under `paths`."""
    version = str(document.get("openapi", document.get("swagger")))
    if not re.match(r"[23](\.|$)", version):
        raise CatalogError(
            f"{where}: OpenAPI {version:.20} is not supported. Convert it to 2.0 or 3.x."
        )
    notes = []
    webhooks = ", ".join(mapping(document.get("webhooks")))
    if webhooks:
        notes.append(
            f"Webhooks are calls that the API makes, not tools. Left out: {webhooks:.200}."
        )
    operations = list(_operations(document, where, notes))
    for note in notes:
        yield Note(source=source, tool="", message=note)
    yield from read_operations(document, operations, source, where)


def read_operations(
    document: Json, operations: list[Operation], source: str, where: str
) -> Iterator[Tool]:
    """A tool for each operation. Their references point into `document`."""
    expander = Expander(document)
    for name, operation in zip(_names(operations), operations, strict=True):
        origin = f"{where}, at {operation.route}"
        notes = list(operation.notes)
        security = _security(document, operation)
        arguments = Arguments(document, expander, notes, origin)
        arguments.read(operation.path, operation.path_item, operation.definition, security)
        parameters = expander.expand(arguments.schemas, arguments.required, notes)
        description = _description(operation, notes)
        own = own_fields((operation.definition,), notes, "x-")
        annotations = {}
        if operation.method in _SAFE_METHODS:
            annotations["readOnlyHint"] = True
        yield Tool(
            name=name,
            description=description,
            parameters=parameters,
            source=source,
            annotations=annotations,
            http=HttpOperation(
                method=operation.method,
                path=operation.path,
                servers=_servers(document, operation),
                arguments=arguments.places,
                media_type=arguments.media_type,
                body_required=arguments.body_required,
                security=security,
                encodings=arguments.encodings,
            ),
            format="openapi",
            definition=operation.definition,
            origin=origin,
            notes=tuple(dict.fromkeys(notes)),
            **own,
        )


def _operations(document: Json, where: str, notes: list[str]) -> Iterator[Operation]:
    paths = _object(document.get("paths"), f"{where}, at paths")
    for path, written_item in dereference(document, paths, "list of paths", notes).items():
        if path.startswith(("x-", "$ref")):
            continue
        item = _object(written_item, f"{where}, at {path}")
        item = dereference(document, item, f"path {path}", notes)
        for method, written in _methods(item):
            route = f"{method} {path}"
            definition = _object(written, f"{where}, at {route}")
            problems: list[str] = []
            definition = dereference(document, definition, f"operation {route}", problems)
            notes += problems
            # With its `$ref` broken, it would be a tool with no text and no parameters.
            if not problems:
                yield Operation(method=method, path=path, definition=definition, path_item=item)


def _methods(path_item: Json) -> Iterator[tuple[str, object]]:
    for key, operation in path_item.items():
        if key.upper() in _METHODS:
            yield key.upper(), operation
    # OpenAPI 3.2 lists methods such as COPY apart.
    for key, operation in mapping(path_item.get("additionalOperations")).items():
        yield key.upper(), operation


def _object(value: object, where: str) -> Json:
    if not isinstance(value, dict | None):
        raise CatalogError(
            f"{where}: OpenAPI needs an object here, not {value!r:.60}. Check the indentation."
        )
    return mapping(value)


def _names(operations: list[Operation]) -> Iterator[str]:
    """Each `operationId`, or else a name made from the route, with a hash if two are alike."""
    names = [each.definition.get("operationId") or _name_from_route(each) for each in operations]
    uses = Counter(map(str, names))
    for name, operation in zip(names, operations, strict=True):
        if operation.definition.get("operationId") or uses[name] == 1:
            yield name
        else:
            yield f"{name}_{digest(operation.route)[:6]}"


def _name_from_route(operation: Operation) -> str:
    words = re.findall(r"[^\W_]+", operation.path.replace("{", " by "))
    return "_".join((operation.method.lower(), *words))


def _description(operation: Operation, notes: list[str]) -> str:
    holder = operation.definition
    if not (holder.get("summary") or holder.get("description")):
        holder = operation.path_item
    summary = _prose(holder.get("summary"))
    text = _prose(holder.get("description"))
    if not text.startswith(summary.rstrip(".")):
        text = f"{summary}\n\n{text}".strip()
    if len(text) > MAX_DESCRIPTION:
        notes.append(f"The description was cut to {MAX_DESCRIPTION:,} characters.")
    return shorten(text, MAX_DESCRIPTION) or operation.route


def _prose(value: object) -> str:
    # Some generators put a `$ref` to a Markdown file here.
    if not value or isinstance(value, dict):
        return ""
    return plain_text(str(value)).strip()


def _servers(document: Json, operation: Operation) -> tuple[str, ...]:
    if "swagger" in document:
        return _swagger_servers(document, operation)
    servers = (
        operation.definition.get("servers")
        or operation.path_item.get("servers")
        or document.get("servers")
    )
    urls = []
    for server in map(mapping, sequence(servers)):
        url = str(server.get("url", ""))
        for name, variable in mapping(server.get("variables")).items():
            if "default" in mapping(variable):
                url = url.replace(f"{{{name}}}", str(variable["default"]))
        urls.append(url)
    return tuple(urls)


def _swagger_servers(document: Json, operation: Operation) -> tuple[str, ...]:
    base_path = str(document.get("basePath") or "")
    if "host" not in document:
        return (base_path,) if base_path else ()
    schemes = sequence(operation.definition.get("schemes") or document.get("schemes"))
    return tuple(f"{scheme}://{document['host']}{base_path}" for scheme in schemes or ["https"])


def _security(document: Json, operation: Operation) -> Security:
    # An operation's empty list turns the document's requirement off.
    requirements = operation.definition.get("security", document.get("security"))
    alternatives = []
    for requirement in sequence(requirements):
        needed = mapping(requirement).items()
        alternatives.append(tuple(_scheme(document, name, scopes) for name, scopes in needed))
    return tuple(alternatives)


def _scheme(document: Json, name: str, scopes: object) -> SecurityScheme:
    components = mapping(document.get("components"))
    defined = mapping(document.get("securityDefinitions") or components.get("securitySchemes"))
    written = dereference(document, mapping(defined.get(name)), "security scheme", [])
    if written.get("type") == "basic":  # Swagger 2.0's spelling.
        written = {"type": "http", "scheme": "basic"}
    return SecurityScheme(
        name=name,
        type=str(written.get("type", "")),
        scheme=str(written.get("scheme", "")).lower(),
        location=str(written.get("in", "")),
        parameter=str(written.get("name", "")),
        scopes=tuple(map(str, sequence(scopes))),
    )
