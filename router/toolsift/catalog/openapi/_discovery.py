"""A Google discovery document, translated into OpenAPI operations."""

from collections.abc import Iterator
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, as_flag, is_true, mapping, sequence
from toolsift.catalog._tool import Tool
from toolsift.catalog.openapi._operations import Operation, read_operations
from toolsift.catalog.schema._walk import rewrite

_SECURITY_SCHEMES = {
    "oauth2": {"type": "oauth2"},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
}


def read_discovery(discovery: Json, source: str, where: str) -> Iterator[Tool]:
    """A tool for each method, named by its id.

    The parameters that every method shares, such as `prettyPrint`, are left out.
    """
    schemas = mapping(discovery.get("schemas"))
    document: Json = {
        "openapi": "3.2.0",
        "schemas": {name: _schema(written) for name, written in schemas.items()},
        "components": {"securitySchemes": _SECURITY_SCHEMES},
    }
    if discovery.get("rootUrl"):
        url = f"{discovery['rootUrl']}{discovery.get('servicePath', '')}"
        document["servers"] = [{"url": url}]
    operations = [_operation(method, where) for method in _methods(discovery)]
    return read_operations(document, operations, source, where)


def _methods(resource: Json) -> Iterator[Json]:
    yield from map(mapping, mapping(resource.get("methods")).values())
    for child in mapping(resource.get("resources")).values():
        yield from _methods(mapping(child))


def _operation(method: Json, where: str) -> Operation:
    path = method.get("path")
    http_method = method.get("httpMethod")
    if not (isinstance(path, str) and isinstance(http_method, str)):
        raise CatalogError(
            f"{where}: the method {method.get('id')!r:.80} needs a 'path' and an 'httpMethod'. "
            "Download the discovery document again."
        )
    parameters = mapping(method.get("parameters"))
    definition: Json = {
        "operationId": method.get("id"),
        "description": method.get("description"),
        "parameters": [_parameter(name, mapping(each), path) for name, each in parameters.items()],
        "security": [{"oauth2": sequence(method.get("scopes"))}, {"key": []}],
    }
    if "request" in method:
        media = {"schema": _schema(method["request"])}
        definition["requestBody"] = {"required": True, "content": {"application/json": media}}
    template = "/" + path.replace("{+", "{").lstrip("/")
    return Operation(method=http_method.upper(), path=template, definition=definition)


def _parameter(name: str, written: Json, path: str) -> Json:
    schema = _schema(written)
    description = schema.pop("description", "")
    if is_true(written.get("repeated")):
        schema = {"type": "array", "items": schema}
    return {
        "name": name,
        "in": written.get("location", "query"),
        "description": description,
        "required": written.get("required"),
        # RFC 6570's `{+name}` takes a value with slashes, such as `projects/a/topics/b`.
        "allowReserved": f"{{+{name}}}" in path,
        "schema": schema,
    }


def _schema(written: object) -> Any:
    return rewrite(mapping(written), _translated)


def _translated(node: Json) -> Json:
    if "$ref" in node:
        node["$ref"] = f"#/schemas/{node['$ref']}"
    if node.get("type") == "any":
        del node["type"]
    # Every default is written as a string, whatever its type.
    if "default" in node and node.get("type") != "string":
        default = str(node.pop("default"))
        if node.get("type") == "boolean":
            node["default"] = as_flag(default)
        elif default.isdecimal() and len(default) < 20:
            node["default"] = int(default)
    return node
