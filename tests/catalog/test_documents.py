"""Files as people have them: split, exported from other products, or not tools at all."""

import json

import pytest
import yaml

from toolsift import Catalog, CatalogError
from toolsift.catalog import Exporter

TEXT = {"type": "string"}
BIKE = {"type": "object", "properties": {"bike_id": TEXT}, "required": ["bike_id"]}
START = {"name": "start_rental", "description": "Unlock a bike.", "inputSchema": {"json": BIKE}}


@pytest.fixture
def save(tmp_path):
    def write(name, document):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.safe_dump if name.endswith(".yaml") else json.dumps
        path.write_text(dump(document))
        return path

    return write


def api(paths, **more):
    return {"openapi": "3.0.3", "paths": paths, **more}


def posting(schema):
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"operationId": "start_rental", "summary": "Unlock a bike", "requestBody": body}


@pytest.mark.parametrize("given", ["api/api.yaml", "api"])
def test_a_split_document_is_read_whole(save, tmp_path, given):
    save("api/api.yaml", api({"/rentals": {"post": {"$ref": "ops/start rental.yaml"}}}))
    save("api/ops/start rental.yaml", posting({"$ref": "../a_models.json#/Rental"}))
    rental = {**BIKE, "properties": {"bike_id": {"$ref": "#/Id"}}}
    save("api/a_models.json", {"Rental": rental, "Id": TEXT})
    catalog = Catalog.load(tmp_path / given)
    [tool] = catalog
    assert (tool.name, tool.description, tool.parameters) == ("start_rental", "Unlock a bike", BIKE)
    assert catalog.report == ()


def test_whole_sections_may_be_in_other_files_and_refer_to_each_other(save):
    save("paths.yaml", {"/rentals": {"post": posting({"$ref": "#/components/schemas/Bike"})}})
    save("schemas.yaml", {"Bike": {"properties": {"rider": {"$ref": "rider.yaml"}}}})
    save("rider.yaml", {"properties": {"bike": {"$ref": "api.yaml#/components/schemas/Bike"}}})
    root = api({"$ref": "paths.yaml"}, components={"schemas": {"$ref": "schemas.yaml"}})
    [tool] = Catalog.load(save("api.yaml", root))
    assert "rider" in tool.parameters["properties"]["rider"]["properties"]["bike"]["properties"]
    assert tool.notes == ("A circular reference became an open object.",)


def test_only_plain_files_under_the_documents_folder_are_followed(save, tmp_path):
    outside = save("outside.json", posting(BIKE))
    save("api/.hidden.json", posting(BIKE))
    (tmp_path / "api/link.json").symlink_to(outside)
    references = ["../outside.json", "%2e%2e/outside.json", str(outside), outside.as_uri()]
    references += ["link.json", ".hidden.json", "missing.json"]
    paths = {f"/{at}": {"post": {"$ref": target}} for at, target in enumerate(references)}
    catalog = Catalog.load(save("api/api.json", api({"/ok": {"get": {}}, **paths})))
    assert catalog.names == ("get_ok",)
    assert len(catalog.report) == len(references)
    assert "the operation POST /0 is left out" in catalog.report[0].message


def test_a_broken_part_is_named(save, tmp_path):
    (tmp_path / "part.json").write_text("{")
    with pytest.raises(CatalogError, match=r"part\.json, line 1"):
        Catalog.load(save("api.json", api({"/a": {"$ref": "part.json"}})))


@pytest.mark.parametrize(
    "document",
    [
        {"toolChoice": {"auto": {}}, "tools": [{"toolSpec": START}]},
        {"modelId": "m", "toolConfig": {"tools": [{"toolSpec": START}]}},
        [START],
    ],
)
def test_bedrock(save, document):
    catalog = Catalog.load(save("bedrock.json", document))
    assert (catalog["start_rental"].parameters, catalog.report) == (BIKE, ())
    assert Exporter(catalog).export(catalog, "mcp")[0]["inputSchema"] == BIKE


def test_a_parameter_called_json_is_not_bedrocks_wrapper():
    [tool] = Catalog([{"name": "parse", "inputSchema": {"json": TEXT}}])
    assert tool.parameters["properties"] == {"json": TEXT}


def test_google_discovery(save):
    name = {"type": "string", "location": "path", "required": True}
    methods = {
        "list": {
            "id": "bikes.rentals.list",
            "httpMethod": "GET",
            "path": "v1/{+name}",
            "description": "Lists rentals.",
            "parameters": {
                "name": name,
                "labels": {"type": "string", "location": "query", "repeated": True},
                "size": {"type": "integer", "location": "query", "default": "5", "minimum": "1"},
            },
        },
        "get": {"id": "bikes.rentals.get", "httpMethod": "GET", "path": "v1/{+name}"},
        "start": {
            "id": "bikes.rentals.start",
            "httpMethod": "POST",
            "path": "v1/rentals",
            "request": {"$ref": "Rental"},
        },
    }
    fields = {"bike": {"$ref": "Bike"}, "extra": {"type": "any"}, "id": {"readOnly": True}}
    document = {
        "kind": "discovery#restDescription",
        "name": "bikes",
        "parameters": {"prettyPrint": {"type": "boolean", "location": "query"}},
        "schemas": {"Rental": {"type": "object", "properties": fields}, "Bike": BIKE},
        "resources": {"riders": {"resources": {"rentals": {"methods": methods}}}},
    }
    listing, _, start = Catalog.load(save("bikes.json", document))
    assert (listing.name, listing.http.path) == ("bikes.rentals.list", "/v1/{name}")
    assert listing.http.arguments["name"].allow_reserved
    assert listing.parameters["properties"] == {
        "name": TEXT,
        "labels": {"type": "array", "items": TEXT},
        "size": {"type": "integer", "default": 5, "minimum": 1},
    }
    assert start.parameters["properties"] == {"bike": BIKE, "extra": {}}


def test_postman_gives_requests_without_their_saved_secrets(save):
    query = [{"key": "state", "value": "open"}, {"key": "token", "value": "hunter"}]
    listing = {
        "url": {"host": ["{{base}}"], "path": ["{{tenant}}", "rentals"], "query": query},
        "header": [{"key": "X-Secret", "value": "hunter"}],
    }
    raw = '{"card": "hunter", // Optional\n "km": {{km}}, "url": "a//b", "stops": [{"id": 1}]}'
    ending = {
        "method": "POST",
        "url": "{{base}}/rentals/:id/end",
        "body": {"mode": "raw", "raw": raw},
    }
    rentals = [{"name": "List", "request": listing}, {"name": "End rental", "request": ending}]
    collection = {
        "info": {"name": "Bike hire"},
        "auth": {"type": "bearer", "bearer": [{"key": "token", "value": "hunter"}]},
        "item": [
            {"name": "Rentals", "item": rentals},
            {"name": "Docks", "item": [{"name": "List", "request": "https://x.test/docks"}]},
            {"name": "查询 车辆", "request": {"url": "{{base}}/bikes?near="}},
        ],
    }
    catalog = Catalog.load(save("hire.postman_collection.json", {"collection": collection}))
    assert [(tool.name, tool.http.method, tool.http.path) for tool in catalog] == [
        ("rentals_list", "GET", "/{tenant}/rentals"),
        ("end_rental", "POST", "/rentals/{id}/end"),
        ("docks_list", "GET", "/docks"),
        ("查询_车辆", "GET", "/bikes"),
    ]
    listed, ended = catalog["rentals_list"], catalog["end_rental"]
    assert listed.parameters["properties"]["state"]["examples"] == ["open"]
    assert list(ended.parameters["properties"]) == ["id", "card", "km", "url", "stops"]
    assert (ended.tags, ended.http.security[0][0].scheme) == (("Rentals",), "bearer")
    assert "X-Secret" in listed.notes[0]
    assert "hunter" not in json.dumps([vars(tool) for tool in catalog], default=repr)


def searching(what):
    return [{"name": "search", "description": what, "inputSchema": {"type": "object"}}]


SERVERS = {name: searching(name) for name in ("bikes", "trams")}


@pytest.mark.parametrize(
    "document",
    [
        SERVERS,
        {name: {"tools": tools} for name, tools in SERVERS.items()},
        {"mcpServers": {name: {"command": "x", "tools": SERVERS[name]} for name in SERVERS}},
        {"servers": [{"name": name, "tools": tools} for name, tools in SERVERS.items()]},
        [
            {"name": name.title(), "tools": {name: {"server_name": name, "tools": tools}}}
            for name, tools in SERVERS.items()
        ],
    ],
)
def test_servers_that_share_a_name_become_sources(save, document):
    catalog = Catalog.load(save("city.json", document))
    assert catalog.names == ("city-bikes__search", "city-trams__search")
    assert catalog["city-trams/search"].description == "trams"


def test_a_file_of_servers_with_no_name_in_common_stays_one_source(save):
    servers = [{"name": "a", "tools": searching("a")}, {"name": "b", "tools": [START]}]
    assert {tool.source for tool in Catalog.load(save("city.json", servers))} == {"city"}


@pytest.mark.parametrize("stub", [api({"/docks": {}}), {"tools": []}, []])
def test_a_stub_among_other_files_is_noted_and_alone_is_an_error(save, tmp_path, stub):
    path = save("docks.json", stub)
    save("rentals.json", [START])
    catalog = Catalog.load(tmp_path)
    assert catalog.names == ("start_rental",)
    assert [str(note) for note in catalog.report] == [f"docks: {path} holds no tools."]
    with pytest.raises(CatalogError, match="holds no tools"):
        Catalog.load(path)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("<p>Lists <a href='/x'>charges</a>.</p>\n\n<p>A &amp; B</p>", "Lists charges.\nA & B"),
        ("<ul><li>Use <code><id></code></li><li>or `<b>`</li></ul>", "Use <id>\nor `<b>`"),
        ("Send <code> to /a?b=1&copy=2 if x < 3", "Send <code> to /a?b=1&copy=2 if x < 3"),
    ],
)
def test_html_in_an_apis_descriptions_becomes_plain_text(written, read):
    parameter = {"name": "q", "in": "query", "description": written, "schema": TEXT}
    [tool] = Catalog(api({"/a": {"get": {"description": written, "parameters": [parameter]}}}))
    assert tool.description == tool.parameters["properties"]["q"]["description"] == read


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"asyncapi": "3.0.0", "channels": {}}, "AsyncAPI"),
        ({"openrpc": "1.2.6", "methods": []}, "OpenRPC"),
        ({"data": {"__schema": {"types": []}}}, "GraphQL"),
        ({"log": {"entries": []}}, "HAR"),
        ({"name": "Hire", "order": [], "requests": []}, "Postman v1"),
        ({"name": "ci", "parameters": [{"name": "a"}], "steps": [{"run": "x"}]}, "'steps'"),
        ({"name": "agent", "description": "Hires.", "skills": [{"id": "a"}]}, "'skills'"),
        ({"title": "Notes", "pages": 3}, "nor is it a document in a format that toolsift reads"),
    ],
)
def test_a_document_that_is_not_understood_is_never_one_odd_tool(save, document, words):
    with pytest.raises(CatalogError, match=words):
        Catalog.load(save("other.json", document))
    with pytest.raises(CatalogError, match=words):
        Catalog(document)
