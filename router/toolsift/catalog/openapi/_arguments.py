"""An OpenAPI operation's parameters and body, as one flat set of arguments."""

import re
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, is_true, mapping, sequence
from toolsift.catalog._http import HttpArgument, SecurityScheme
from toolsift.catalog.openapi._expand import Expander
from toolsift.catalog.schema._repair import lift_required, unresolved
from toolsift.catalog.schema._walk import facets, lookup, merged, types

_MAX_BODY_FIELDS = 200
_LOCATIONS = {
    "path": "path",
    "query": "query",
    "header": "header",
    "cookie": "cookie",
    "formData": "field",
}
# OpenAPI 3, "Parameter Object": a header parameter with one of these names is ignored.
_OWN_HEADERS = ("accept", "content-type", "authorization")
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"


def dereference(document: Json, written: Json, what: str, notes: list[str]) -> Json:
    """Follow `$ref` from an object that is not a schema. Gives what is known of it if the reference is broken."""
    if "$ref" not in written:
        return written
    # The target itself, not a copy, so that what many operations share is expanded once.
    if (
        len(written) == 1
        and isinstance(target := lookup(document, written["$ref"]), dict)
        and "$ref" not in target
    ):
        return target
    result: Json = {}
    for part in facets(document, written, frozenset()):
        result = part | result
        if "$ref" in part and not isinstance(lookup(document, part["$ref"]), dict):
            notes.append(unresolved(part["$ref"], f"the {what} is left out"))
    return result


class Request:
    """Collects the arguments of one operation."""

    def __init__(self, document: Json, expander: Expander, notes: list[str], where: str) -> None:
        self._document = document
        self._expander = expander
        self._notes = notes
        self._where = where
        self.schemas: Json = {}
        self.required: list[str] = []
        self.arguments: dict[str, HttpArgument] = {}
        self.media_type: str | None = None
        self.body_required = False

    def read(
        self,
        path: str,
        item: Json,
        operation: Json,
        security: tuple[tuple[SecurityScheme, ...], ...],
    ) -> None:
        credentials = {
            (each.location, each.parameter.lower()) for schemes in security for each in schemes
        }
        consumes = [
            str(each)
            for each in sequence(operation.get("consumes", self._document.get("consumes")))
        ]
        body = operation.get("requestBody")
        for (location, name), parameter in self._parameters(path, item, operation).items():
            if location == "body":
                content = dict.fromkeys(consumes or ["application/json"], parameter)
                body = {**parameter, "content": content}
            elif (location, name.lower()) in credentials or (
                location == "header" and name.lower() in _OWN_HEADERS
            ):
                self._notes.append(
                    f"The {location} parameter {name!r} is for the caller to set, and is left out."
                )
            else:
                self._add_parameter(name, _LOCATIONS[location], parameter)
                if location == "formData":
                    is_multipart = parameter.get("type") == "file" or (
                        _MULTIPART in consumes and _FORM not in consumes
                    )
                    self.media_type = _MULTIPART if is_multipart else self.media_type or _FORM
                    self.body_required |= is_true(parameter.get("required"))
        if isinstance(body, dict):
            self._add_body(dereference(self._document, body, "body", self._notes))

    def _parameters(self, path: str, item: Json, operation: Json) -> dict[tuple[str, str], Json]:
        # A placeholder needs a value even where the document forgets to declare it.
        found: dict[tuple[str, str], Json] = {
            ("path", name): {} for name in re.findall(r"\{([^{}]+)\}", path)
        }
        for listed in (item.get("parameters") or [], operation.get("parameters") or []):
            for written in listed if isinstance(listed, list) else [listed]:
                parameter = dereference(self._document, mapping(written), "parameter", self._notes)
                name, location = parameter.get("name"), parameter.get("in")
                if isinstance(name, str) and location in (*_LOCATIONS, "body"):
                    found[location, name] = parameter
                elif "$ref" not in parameter or name is not None:
                    raise CatalogError(
                        f"{self._where}: the parameter {written!r:.80} needs a 'name', and an 'in' of path, query, "
                        "header or cookie."
                    )
        return found

    def _add_parameter(self, name: str, location: str, parameter: Json) -> None:
        media_type, content = next(iter(mapping(parameter.get("content")).items()), (None, None))
        style = "simple" if location in ("path", "header") else "form"
        if "swagger" in self._document:
            separator = str(parameter.get("collectionFormat"))
            style, explode = _STYLES.get(separator, style), separator == "multi"
        else:
            style, explode = _serialization(parameter, style)
        # Swagger 2.0 writes a schema's keywords on the parameter itself.
        schema = mapping(content).get(
            "schema", parameter.get("schema", parameter or {"type": "string"})
        )
        argument = HttpArgument(
            name=name, location=location, style=style, explode=explode, media_type=media_type
        )
        self._add(
            argument,
            _described(schema, parameter),
            location == "path" or is_true(parameter.get("required")),
        )

    def _add_body(self, body: Json) -> None:
        content = mapping(body.get("content"))
        if not content:
            return
        chosen = min(content, key=_preference)
        self.media_type = "application/json" if chosen in ("*/*", "application/*") else chosen
        self.body_required = is_true(body.get("required"))
        written = mapping(content[chosen]).get("schema", {})
        schema = lift_required(merged(self._document, written))
        fields = self._expander.writable(schema)
        is_record = types(schema) in ([], ["object"]) and not any(
            schema.get(keyword) for keyword in ("oneOf", "anyOf", "additionalProperties")
        )
        # Many documents forget to mark a body as required, so its required fields are taken at their word.
        required = sequence(schema.get("required"))
        if is_record and 0 < len(fields) <= _MAX_BODY_FIELDS:
            self._notes += self._expander.broken_references(written)
            for name, field in fields.items():
                encoding = mapping(mapping(mapping(content[chosen]).get("encoding")).get(name))
                style, explode = _serialization(encoding, "form")
                argument = HttpArgument(
                    name=name,
                    location="field",
                    style=style,
                    explode=explode,
                    media_type=encoding.get("contentType"),
                )
                self._add(argument, field, name in required)
        else:
            self._add(
                HttpArgument(name="body", location="body"),
                _described(written, body),
                self.body_required,
            )

    def _add(self, argument: HttpArgument, schema: Any, is_required: bool) -> None:
        name = argument.name
        while name in self.arguments:
            name += "_body" if argument.location in ("field", "body") else f"_{argument.location}"
        self.arguments[name] = argument
        self.schemas[name] = schema
        if is_required:
            self.required.append(name)


def _serialization(written: Json, default_style: str) -> tuple[str, bool]:
    style = str(written.get("style", default_style))
    return style, is_true(written.get("explode", style == "form"))


def _described(schema: Any, holder: Json) -> Any:
    if schema is holder or not holder.get("description"):
        return schema
    return {**mapping(schema), "description": holder["description"]}


def _preference(media_type: str) -> int:
    """Plain JSON first, then its kinds that take an object, then forms."""
    bare = media_type.partition(";")[0].strip().lower()
    tests = (
        bare == "application/json",
        "json" in bare and "json-patch" not in bare,
        "json" in bare,
        "*" in bare,
    )
    return (*tests, bare == _FORM, bare == _MULTIPART, True).index(True)
