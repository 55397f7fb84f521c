import json

import pytest

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, HttpArgument, SecurityScheme

TEXT = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def document(paths, **more):
    return {"openapi": "3.0.3", "paths": paths, **more}


def posting(schema, **schemas):
    body = {
        "required": True,
        "content": {"application/xml": {}, "application/json": {"schema": schema}},
    }
    [tool] = Catalog(
        document({"/a": {"post": {"requestBody": body}}}, components={"schemas": schemas})
    )
    return tool


def test_an_operation_has_all_that_a_caller_needs():
    operation = {
        "operationId": "updatePet",
        "summary": "Update a pet",
        "description": "Replaces it.",
        "tags": ["pets"],
        "x-examples": ["rename my dog"],
        "x-requires": ["get_pets_by_id"],
        "parameters": [
            {"name": "id", "in": "path", "description": "Its id", "schema": {"type": "integer"}},
            {
                "name": "filter",
                "in": "query",
                "style": "deepObject",
                "explode": True,
                "schema": {"type": "object"},
            },
            {"name": "x-key", "in": "header", "schema": TEXT},
            {"$ref": "#/components/parameters/Trace"},
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": ref("Pet")}}},
    }
    pet = {
        "required": ["name", "age"],
        "properties": {"id": TEXT, "name": TEXT, "age": {"readOnly": True}},
    }
    catalog = Catalog(
        document(
            {
                "/pets/{id}": {
                    "parameters": [{"name": "id", "in": "path"}],
                    "put": operation,
                    "get": {"security": []},
                }
            },
            servers=[{"url": "/{version}", "variables": {"version": {"default": "v2"}}}],
            security=[{"key": []}],
            components={
                "schemas": {"Pet": pet},
                "parameters": {
                    "Trace": {"name": "trace", "in": "cookie", "required": True, "schema": TEXT}
                },
                "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
            },
        )
    )
    tool, other = catalog
    assert (tool.name, tool.description, tool.tags) == (
        "updatePet",
        "Update a pet\n\nReplaces it.",
        ("pets",),
    )
    assert (tool.examples, catalog.prerequisites(tool)) == (("rename my dog",), (other,))
    assert tool.parameters["required"] == ["id", "trace", "name"]
    assert tool.parameters["properties"]["id"] == {"type": "integer", "description": "Its id"}
    http = tool.http
    assert (http.method, http.path, http.servers, http.media_type) == (
        "PUT",
        "/pets/{id}",
        ("/v2",),
        "application/json",
    )
    assert http.arguments == {
        "id": HttpArgument(name="id", location="path", style="simple", explode=False),
        "filter": HttpArgument(name="filter", location="query", style="deepObject"),
        "trace": HttpArgument(name="trace", location="cookie"),
        "id_body": HttpArgument(name="id", location="field"),
        "name": HttpArgument(name="name", location="field"),
    }
    assert http.security == (
        (SecurityScheme(name="key", type="apiKey", location="header", parameter="X-Key"),),
    )
    assert "'x-key' is for the caller to set" in tool.notes[0]
    assert (other.http.security, other.annotations, other.description) == (
        (),
        {"readOnlyHint": True},
        "GET /pets/{id}",
    )


def test_swagger_2():
    upload = [
        {"name": "file", "in": "formData", "type": "file", "required": True},
        {
            "name": "tags",
            "in": "query",
            "type": "array",
            "items": TEXT,
            "collectionFormat": "pipes",
        },
    ]
    many = [
        {
            "name": "items",
            "in": "body",
            "description": "All",
            "schema": {"type": "array", "items": TEXT},
        }
    ]
    post, put = Catalog(
        {
            "swagger": 2.0,
            "host": "pets.invalid",
            "basePath": "/v1",
            "parameters": {},
            "securityDefinitions": {"login": {"type": "basic"}},
            "security": [{"login": []}],
            "paths": {"/a": {"post": {"parameters": upload}, "put": {"parameters": many}}},
        }
    )
    assert post.parameters["properties"] == {
        "file": {"type": "string", "format": "binary"},
        "tags": {"type": "array", "items": TEXT},
    }
    assert (post.http.media_type, post.http.arguments["tags"].style) == (
        "multipart/form-data",
        "pipeDelimited",
    )
    assert (post.http.servers, post.http.security[0][0].scheme) == (
        ("https://pets.invalid/v1",),
        "basic",
    )
    assert put.parameters["properties"] == {
        "body": {"type": "array", "items": TEXT, "description": "All"}
    }
    assert (put.http.media_type, put.http.arguments["body"].location) == (
        "application/json",
        "body",
    )


def test_made_up_names_stay_distinct_and_webhooks_are_not_tools():
    paths = {"/a-b": {"get": {}}, "/a/b": {"get": {}}, "/a/{b}": {"get": {}}, "x-note": "hi"}
    catalog = Catalog(document(paths, webhooks={"newPet": {"post": {}}}))
    assert [name[:8] for name in catalog.names] == ["get_a_b_", "get_a_b_", "get_a_by"]
    assert catalog["get_a_by_b"].parameters["required"] == ["b"]
    assert "newPet" in catalog.report[0].message


def test_openapi_keywords_become_json_schema():
    age = {
        "type": "integer",
        "nullable": True,
        "minimum": 0,
        "exclusiveMinimum": True,
        "example": 3,
        "xml": {},
    }
    tool = posting(
        {"allOf": [ref("Base"), {"properties": {"age": age, "name": {"description": "Its name"}}}]},
        Base={
            "required": ["name"],
            "properties": {"name": TEXT, "kind": {"oneOf": [TEXT, {"type": "boolean"}]}},
        },
    )
    assert tool.parameters == {
        "type": "object",
        "required": ["name"],
        "properties": {
            "age": {"type": ["integer", "null"], "exclusiveMinimum": 0, "examples": [3]},
            "name": {"type": "string", "description": "Its name"},
            "kind": {"anyOf": [TEXT, {"type": "boolean"}]},
        },
    }


def test_circular_references_end():
    node = {"type": "object", "properties": {"next": ref("Node"), "loop": ref("A")}}
    tool = posting(ref("Node"), Node=node, A={"allOf": [ref("B")]}, B=ref("A"))
    assert tool.parameters["properties"]["next"]["properties"] == {
        "next": {"type": "object"},
        "loop": {},
    }
    assert tool.notes == ("A circular reference became an open object.",)


def test_references_to_other_documents_are_noted():
    tool = posting({"properties": {"a": {"$ref": "other.yaml#/A"}}})
    assert tool.parameters["properties"] == {"a": {}}
    assert "never fetched" in tool.notes[0]
    catalog = Catalog(
        document({"/a": {"$ref": "a.yaml"}, "/b": {"get": {"parameters": [{"$ref": "p.yaml"}]}}})
    )
    assert [note.message.split("so ")[1] for note in catalog.report] == [
        "the path /a is left out.",
        "the parameter is left out.",
    ]


def test_expansion_stops_at_the_size_limit_and_favours_what_is_required():
    schemas = {
        f"L{n}": {
            "type": "object",
            "description": "One sentence. " + "More. " * 50,
            "properties": {f"p{each}": ref(f"L{n + 1}") for each in range(10)},
            "required": ["p9"] if n < 4 else [],
        }
        for n in range(30)
    }
    tool = posting(ref("L0"), **schemas, L30=TEXT)
    assert 10_000 < len(json.dumps(tool.parameters, separators=(",", ":"))) <= 12_000
    assert "deeper levels became open objects" in tool.notes[0]
    node = tool.parameters
    for _ in range(4):
        node = node["properties"]["p9"]
    assert node["properties"]["p9"] == {"type": "object", "description": "One sentence."}


def test_arguments_are_never_dropped_to_fit():
    tool = posting(
        {"properties": {f"p{n}": {**TEXT, "description": "word " * 100} for n in range(150)}}
    )
    assert list(tool.parameters["properties"].values()) == [TEXT] * 150
    assert "descriptions were left out" in tool.notes[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"openapi": "4.0"}, "OpenAPI 4.0 is not supported"),
        (document({"/a": {"get": []}}), "at GET /a: OpenAPI needs an object"),
        (
            document({"/a": {"get": {"parameters": [{"name": "q"}]}}}),
            "at GET /a: the parameter .* needs",
        ),
        (
            document({path: {"get": {"operationId": "x"}} for path in ("/a", "/b")}),
            "GET /a.* and .*GET /b",
        ),
    ],
)
def test_broken_documents_are_explained(given, message):
    with pytest.raises(CatalogError, match=message):
        Catalog(given)
