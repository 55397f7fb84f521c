"""An OpenAPI operation's parameters and body, as one flat set of arguments."""

import re
from dataclasses import replace
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import Json, is_true, mapping, sequence
from toolsift.catalog._http import FORM, MULTIPART, HttpArgument, Security, bare_media_type
from toolsift.catalog.openapi._expand import Expander
from toolsift.catalog.schema._repair import lift_required, unresolved
from toolsift.catalog.schema._walk import facets, lookup, merged, types

_MAX_BODY_FIELDS = 200
# `formData` and `body` are Swagger 2.0's, and `querystring` is OpenAPI 3.2's.
_LOCATIONS = ("path", "query", "header", "cookie", "querystring", "formData", "body")
# OpenAPI 3, "Parameter Object": a header parameter with one of these names is ignored.
_OWN_HEADERS = ("accept", "content-type", "authorization")
_COLLECTION_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_STYLE_KEYS = ("style", "explode", "allowReserved")


def dereference(document: Json, written: Json, what: str, notes: list[str]) -> Json:
    """Follow `$ref` from an object that is not a schema. A broken one adds a note on `what`."""
    if "$ref" not in written:
        return written
    target = lookup(document, written["$ref"])
    if len(written) == 1 and isinstance(target, dict) and "$ref" not in target:
        # The target itself, not a copy, so that what many operations share is expanded once.
        return target
    result: Json = {}
    for part in facets(document, written, frozenset()):
        result = part | result
        if "$ref" in part and not isinstance(lookup(document, part["$ref"]), dict):
            notes.append(unresolved(part["$ref"], f"the {what} is left out"))
    return result


class Arguments:
    """Collects the arguments of one operation.

    Attributes:
        schemas: Each argument's schema as it is written, by the name that the model sees.
        places: Where each goes in a request, by the same name.
    """

    def __init__(self, document: Json, expander: Expander, notes: list[str], where: str) -> None:
        self._document = document
        self._expander = expander
        self._notes = notes
        self._where = where
        self.schemas: Json = {}
        self.required: list[str] = []
        self.places: dict[str, HttpArgument] = {}
        self.encodings: dict[str, HttpArgument] = {}
        self.media_type: str | None = None
        self.body_required = False

    def read(self, path: str, path_item: Json, operation: Json, security: Security) -> None:
        callers_own = {("header", name) for name in _OWN_HEADERS}
        for schemes in security:
            callers_own.update((scheme.location, scheme.parameter.lower()) for scheme in schemes)
        listed_types = operation.get("consumes", self._document.get("consumes"))
        consumes = [str(media_type) for media_type in sequence(listed_types)]

        body = operation.get("requestBody")
        for (location, name), parameter in self._parameters(path, path_item, operation).items():
            if location == "body":
                content = dict.fromkeys(consumes or ["application/json"], parameter)
                body = {**parameter, "content": content}
            elif (location, name.lower()) in callers_own:
                self._notes.append(
                    f"The {location} parameter {name!r} is for the caller to set, and is left out."
                )
            elif location == "formData":
                self._add_form_parameter(name, parameter, consumes)
            else:
                self._add_parameter(name, location, parameter)
        if isinstance(body, dict):
            self._add_body(dereference(self._document, body, "body", self._notes))

    def _parameters(
        self, path: str, path_item: Json, operation: Json
    ) -> dict[tuple[str, str], Json]:
        """Parameters by location and name. The operation's replace those of its path."""
        found: dict[tuple[str, str], Json] = {}
        # A placeholder needs a value even where the document forgets to declare it.
        for placeholder in re.findall(r"\{([^{}]+)\}", path):
            found["path", placeholder] = {}
        for written in (*self._listed(path_item), *self._listed(operation)):
            parameter = dereference(self._document, mapping(written), "parameter", self._notes)
            name = parameter.get("name")
            location = parameter.get("in")
            if isinstance(name, str) and location in _LOCATIONS:
                found[location, name] = parameter
            elif "$ref" not in parameter or name is not None:
                raise CatalogError(
                    f"{self._where}: the parameter {written!r:.80} needs a 'name', and an 'in' of "
                    "path, query, querystring, header or cookie."
                )
        return found

    def _listed(self, holder: Json) -> list[Any]:
        listed = holder.get("parameters") or []
        if isinstance(listed, list):
            return listed
        # A split document may keep the whole list in another file.
        target = lookup(self._document, mapping(listed).get("$ref"))
        return sequence(target) or [listed]

    def _add_form_parameter(self, name: str, parameter: Json, consumes: list[str]) -> None:
        self._add_parameter(name, "field", parameter)
        only_multipart = MULTIPART in consumes and FORM not in consumes
        if only_multipart or parameter.get("type") == "file":
            self.media_type = MULTIPART
        elif self.media_type is None:
            self.media_type = FORM
        self.body_required |= is_true(parameter.get("required"))

    def _add_parameter(self, name: str, location: str, parameter: Json) -> None:
        if "swagger" in self._document:
            place = _swagger_place(name, location, parameter)
        else:
            place = _styled_place(name, location, parameter)
        # Swagger 2.0 writes a schema's keywords on the parameter itself.
        schema = parameter.get("schema", parameter or {"type": "string"})
        content = mapping(parameter.get("content"))
        if content:
            media_type = next(iter(content))
            media = self._media(content[media_type])
            schema = media.get("schema", schema)
            place = replace(place, media_type=media_type)
            if location == "querystring":
                self._add_encodings(media, media_type)
        is_required = location == "path" or is_true(parameter.get("required"))
        self._add(place, _described(schema, parameter), is_required)

    def _add_body(self, body: Json) -> None:
        content = mapping(body.get("content"))
        if not content:
            return
        media_type = min(content, key=_preference)
        media = self._media(content[media_type])
        if media_type in ("*/*", "application/*"):
            media_type = "application/json"
        self.media_type = media_type
        self.body_required = is_true(body.get("required"))

        written = media.get("schema", {})
        schema = lift_required(merged(self._document, written))
        fields = self._expander.writable(schema)
        if not (_is_record(schema) and 0 < len(fields) <= _MAX_BODY_FIELDS):
            self._add_encodings(media, media_type)
            whole = HttpArgument(name="body", location="body")
            self._add(whole, _described(written, body), self.body_required)
            return
        self._notes += self._expander.broken_references(written)
        # Many documents forget to mark the body as required, so its fields are taken at their word.
        required = sequence(schema.get("required"))
        for name, field in fields.items():
            self._add(self._field_place(name, field, media, media_type), field, name in required)

    def _media(self, written: object) -> Json:
        return dereference(self._document, mapping(written), "media type", self._notes)

    def _add_encodings(self, media: Json, media_type: str) -> None:
        """Keep how a form's fields are written, where one argument holds them all."""
        if bare_media_type(media_type) not in (FORM, MULTIPART):
            return
        fields = mapping(merged(self._document, media.get("schema")).get("properties"))
        for name in (*fields, *mapping(media.get("encoding"))):
            self.encodings[name] = self._field_place(name, fields.get(name), media, media_type)

    def _field_place(self, name: str, schema: Any, media: Json, media_type: str) -> HttpArgument:
        """How one field of a body is written, by OpenAPI's "Encoding Object"."""
        bare = bare_media_type(media_type)
        if bare not in (FORM, MULTIPART):
            return HttpArgument(name=name, location="field")
        encoding = mapping(mapping(media.get("encoding")).get(name))
        # A style applies only if it is stated, and to multipart only from OpenAPI 3.1 on.
        is_3_0 = str(self._document.get("openapi")).startswith("3.0")
        if any(key in encoding for key in _STYLE_KEYS) and (bare == FORM or not is_3_0):
            return _styled_place(name, "field", encoding)
        # `contentType` may list several.
        content_type = str(encoding.get("contentType") or "").partition(",")[0].strip()
        return HttpArgument(
            name=name,
            location="field",
            style="",
            media_type=content_type or None,
            is_file=self._is_file(schema),
        )

    def _is_file(self, schema: Any) -> bool:
        for part in facets(self._document, schema, frozenset(("allOf", "anyOf", "items"))):
            if part.get("format") == "binary" or "contentMediaType" in part:
                return True
        return False

    def _add(self, place: HttpArgument, schema: Any, is_required: bool) -> None:
        name = place.name
        suffix = "body" if place.location == "field" else place.location
        while name in self.places:
            name += f"_{suffix}"
        self.places[name] = place
        self.schemas[name] = schema
        if is_required:
            self.required.append(name)


def _default_style(location: str) -> str:
    return "simple" if location in ("path", "header") else "form"


def _styled_place(name: str, location: str, written: Json) -> HttpArgument:
    style = str(written.get("style", _default_style(location)))
    return HttpArgument(
        name=name,
        location=location,
        style=style,
        explode=is_true(written.get("explode", style in ("form", "cookie"))),
        allow_reserved=is_true(written.get("allowReserved")),
    )


def _swagger_place(name: str, location: str, parameter: Json) -> HttpArgument:
    collection_format = str(parameter.get("collectionFormat"))
    return HttpArgument(
        name=name,
        location=location,
        style=_COLLECTION_STYLES.get(collection_format, _default_style(location)),
        explode=collection_format == "multi",
        is_file=parameter.get("type") == "file",
    )


def _is_record(schema: Json) -> bool:
    """Whether a body is an object with a fixed set of fields, which can each be an argument."""
    if types(schema) not in ([], ["object"]):
        return False
    return not any(schema.get(keyword) for keyword in ("oneOf", "anyOf", "additionalProperties"))


def _described(schema: Any, holder: Json) -> Any:
    if schema is holder or not holder.get("description"):
        return schema
    return {**mapping(schema), "description": holder["description"]}


def _preference(media_type: str) -> int:
    """The rank of a body's media type, lowest first."""
    bare = bare_media_type(media_type)
    if bare == "application/json":
        return 0
    if "json" in bare:
        # JSON Patch takes a list of edits, which is harder for a model than an object.
        return 2 if "json-patch" in bare else 1
    if "*" in bare:
        return 3
    return {FORM: 4, MULTIPART: 5}.get(bare, 6)
