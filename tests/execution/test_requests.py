"""OpenAPI calls as they go over the wire, checked by libraries that share no code with ours.

openapi-core validates a request and reads its values back. uritemplate expands RFC 6570, which
OpenAPI's styles are defined by, and so covers the escaping that openapi-core does not see.
"""

import copy
import html
import json
import pickle
from io import BytesIO
from urllib.parse import parse_qsl, quote, unquote

import pytest
import uritemplate
from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from werkzeug import Request
from werkzeug.test import EnvironBuilder

from toolsift import AgentError, Catalog, Tool
from toolsift.agent import OpenApi, ToolError, check_arguments

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
TEXT = {"type": "string"}
CITY = {"type": "object", "properties": {"city": TEXT}}
SAMPLES = {
    "string": (TEXT, "blue"),
    "integer": ({"type": "integer"}, 12.0),
    "boolean": ({"type": "boolean"}, True),
    "array": ({"type": "array", "items": TEXT}, ["blue", "black"]),
    "object": ({"type": "object", "properties": {"R": TEXT, "G": TEXT}}, {"R": "a", "G": "b"}),
}


def document(path="/a", method="post", version="3.1.0", **operation):
    operation |= {"operationId": "act", "responses": {"200": {"description": "Done"}}}
    info = {"title": "Test", "version": "1"}
    return {"openapi": version, "info": info, "paths": {path: {method: operation}}}


def with_parameter(location, schema, **more):
    parameter = {"name": "v", "in": location, "required": True, "schema": schema, **more}
    return document("/a/{v}" if location == "path" else "/a", parameters=[parameter])


def with_body(media_type, schema, version="3.1.0", **media):
    body = {"required": True, "content": {media_type: {"schema": schema, **media}}}
    return document(version=version, requestBody=body)


def record(**properties):
    return {"type": "object", "properties": properties}


def send(recorder, api, arguments, **options):
    [tool] = OpenApi(recorder.url, **options).bind(api)
    check_arguments(tool, arguments)
    tool.handler(**arguments)
    return recorder.seen[-1]


def as_werkzeug(sent):
    path, _, query = sent.target.partition("?")
    builder = EnvironBuilder(path, method=sent.method, query_string=query)
    environ = builder.get_environ()
    for name, value in sent.headers.items():
        key = name.upper().replace("-", "_")
        environ[key if key.startswith("CONTENT_") else f"HTTP_{key}"] = value
    environ["wsgi.input"] = BytesIO(sent.body)
    return Request(environ)


def read_back(api, sent, **raw_parameters):
    request = WerkzeugOpenAPIRequest(as_werkzeug(sent))
    for location, values in raw_parameters.items():
        setattr(request.parameters, location, values)
    readers = {"application/merge-patch+json": lambda body, **_: json.loads(body)}
    validator = OpenAPI.from_dict(api, Config(extra_media_type_deserializers=readers))
    result = validator.unmarshal_request(request)
    result.raise_for_errors()
    return result


def styles():
    """Each combination in the table of OpenAPI's "Style Values"."""
    for kind in SAMPLES:
        for explode in (False, True):
            for style in ("simple", "label", "matrix"):
                yield "path", style, explode, kind
            # openapi-core cannot read this one. The test against RFC 6570 covers it.
            if not (explode and kind == "object"):
                yield "query", "form", explode, kind
            yield "header", "simple", explode, kind
    for kind in ("array", "object"):
        yield "query", "spaceDelimited", False, kind
        yield "query", "pipeDelimited", False, kind
    yield "query", "deepObject", True, "object"
    for kind in ("string", "integer", "boolean"):
        yield "cookie", "form", True, kind


@pytest.mark.parametrize(("location", "style", "explode", "kind"), list(styles()))
def test_a_validator_reads_each_style_back(recorder, location, style, explode, kind):
    schema, value = SAMPLES[kind]
    api = with_parameter(location, schema, style=style, explode=explode)
    sent = send(recorder, api, {"v": value})
    # openapi-core takes these styles undecoded, and a path's by its RFC 6570 name.
    raw = {}
    if style in ("label", "matrix"):
        name = {"label": ".v", "matrix": ";v"}[style] + "*" * explode
        raw["path"] = {name: sent.target.removeprefix("/a/")}
    elif style == "spaceDelimited":
        raw["query"] = {"v": sent.target.removeprefix("/a?v=")}
    result = read_back(api, sent, **raw)
    assert getattr(result.parameters, location) == {"v": value}


@pytest.mark.parametrize("explode", [False, True])
@pytest.mark.parametrize("value", ["a,b /?#好", ["a,b", "c&d=e"], {"a b": "x,y", "k": "1;2"}])
@pytest.mark.parametrize(
    ("location", "style", "template"),
    [
        ("path", "simple", "/a/{v%s}"),
        ("path", "label", "/a/{.v%s}"),
        ("path", "matrix", "/a/{;v%s}"),
        ("query", "form", "/a{?v%s}"),
    ],
)
def test_escaping_is_rfc_6570s(recorder, location, style, template, value, explode):
    api = with_parameter(location, {}, style=style, explode=explode)
    expected = uritemplate.expand(template % ("*" if explode else ""), v=value)
    assert send(recorder, api, {"v": value}).target == expected


@pytest.mark.parametrize(
    ("location", "value", "target"),
    [
        ("query", "a/b:c?d%2F&e=f#+", "/a?v=a/b:c?d%2F%26e%3Df%23%2B"),
        ("path", "projects/x/topics/y?z", "/a/projects/x/topics/y%3Fz"),
    ],
)
def test_allow_reserved_keeps_a_value_in_its_place(recorder, location, value, target):
    api = with_parameter(location, TEXT, allowReserved=True)
    assert send(recorder, api, {"v": value}).target == target


@pytest.mark.parametrize(
    ("api", "value"),
    [
        (with_parameter("path", TEXT, allowReserved=True), "a/../../admin"),
        (with_parameter("path", TEXT, allowReserved=True), "a/%2e%2e/admin"),
        (with_parameter("path", TEXT, style="label"), "."),
        (with_parameter("query", {}, style="pipeDelimited"), ["a|b", "c"]),
        (with_parameter("header", {}), ["a,b", "c"]),
    ],
)
def test_a_value_that_a_server_would_misread_is_refused(recorder, api, value):
    with pytest.raises(ToolError) as caught:
        send(recorder, api, {"v": value})
    assert (caught.value.code, recorder.seen) == ("invalid_arguments", [])


def test_a_parameter_with_content(recorder):
    parameter = {"name": "v", "in": "query", "content": {"application/json": {"schema": CITY}}}
    api = document(parameters=[parameter])
    sent = send(recorder, api, {"v": {"city": "A&B"}})
    assert read_back(api, sent).parameters.query == {"v": {"city": "A&B"}}


@pytest.mark.parametrize(
    ("media_type", "query"), [(FORM, "city=A%26B"), ("application/json", quote('{"city": "A&B"}'))]
)
def test_openapi_3_2s_whole_query_and_other_methods(recorder, media_type, query):
    parameter = {"name": "q", "in": "querystring", "content": {media_type: {"schema": CITY}}}
    item = {"additionalOperations": {"COPY": {"parameters": [parameter]}}}
    sent = send(recorder, {"openapi": "3.2.0", "paths": {"/a": item}}, {"q": {"city": "A&B"}})
    assert (sent.method, sent.target) == ("COPY", f"/a?{query}")


@pytest.mark.parametrize(
    "media_type", ["application/json", "application/merge-patch+json", FORM, MULTIPART]
)
def test_a_validator_reads_each_type_of_body_back(recorder, media_type):
    schema = record(name=TEXT, count={"type": "integer"}, tags=SAMPLES["array"][0])
    values = {"name": "a&b 好", "count": 12.0, "tags": ["x", "y"]}
    if media_type == MULTIPART:
        # openapi-core reads each part as text, and converts none.
        schema["properties"]["count"] = TEXT
        values["count"] = "12"
    api = with_body(media_type, schema)
    sent = send(recorder, api, values)
    assert read_back(api, sent).body == values
    assert b"12.0" not in sent.body


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("media_type", [FORM, MULTIPART])
def test_an_object_in_a_form_is_json_under_its_own_name(recorder, media_type, whole):
    values = {"billing": {"city": "A"}, "shipping": {"city": "B"}}
    schema = record(billing=CITY, shipping=CITY) | {"additionalProperties": whole}
    sent = send(recorder, with_body(media_type, schema), {"body": values} if whole else values)
    form = as_werkzeug(sent).form
    assert {name: json.loads(text) for name, text in form.items()} == values
    if media_type == MULTIPART:
        assert sent.body.count(b"Content-Type: application/json") == 2


@pytest.mark.parametrize("whole", [False, True])
def test_a_forms_stated_style_is_used(recorder, whole):
    schema = record(billing=CITY, tags=SAMPLES["array"][0]) | {"additionalProperties": whole}
    encoding = {"billing": {"style": "deepObject", "explode": True}, "tags": {"explode": False}}
    values = {"billing": {"city": "A"}, "tags": ["a,b", "c"]}
    api = with_body(FORM, schema, encoding=encoding)
    sent = send(recorder, api, {"body": values} if whole else values)
    assert sent.body == b"billing%5Bcity%5D=A&tags=a%2Cb,c"


def test_a_file_field_is_sent_as_an_upload(recorder):
    api = with_body(MULTIPART, record(notes={**TEXT, "format": "binary"}), version="3.0.4")
    request = as_werkzeug(send(recorder, api, {"notes": "a,b"}))
    with request:
        assert request.files["notes"].read() == b"a,b"


@pytest.mark.parametrize("media_type", ["text/plain", "application/xml"])
def test_a_body_of_text_goes_as_it_is(recorder, media_type):
    sent = send(recorder, with_body(media_type, TEXT), {"body": "<a>好</a>"})
    assert (sent.headers["Content-Type"], sent.body.decode()) == (media_type, "<a>好</a>")


def test_json_is_never_sent_as_xml(recorder):
    with pytest.raises(ToolError, match="takes its body as application/xml"):
        send(recorder, with_body("application/xml", CITY), {"city": "A"})
    assert recorder.seen == []


def test_swaggers_collection_formats(recorder):
    formats = ("csv", "ssv", "tsv", "pipes", "multi")
    parameters = [
        {"name": name, "in": "query", "type": "array", "items": TEXT, "collectionFormat": name}
        for name in formats
    ]
    api = {"swagger": "2.0", "paths": {"/a": {"get": {"parameters": parameters}}}}
    sent = send(recorder, api, {name: ["a", "b"] for name in formats})
    assert unquote(sent.target) == "/a?csv=a,b&ssv=a b&tsv=a\tb&pipes=a|b&multi=a&multi=b"


def test_every_call_says_who_it_is_and_what_it_accepts(recorder):
    headers = send(recorder, document(), {}).headers
    assert headers["User-Agent"] == "toolsift"
    assert headers["Accept"].startswith("application/json")
    own = send(recorder, document(), {}, headers={"User-Agent": "mine"}).headers
    assert own.get_all("User-Agent") == ["mine"]


def test_a_credential_is_sent_or_is_an_error(recorder):
    sent = send(recorder, document(), {}, credentials={"Authorization": "Token abc"})
    assert sent.headers["Authorization"] == "Token abc"

    api = document(parameters=[{"name": "api_key", "in": "query", "required": True}])
    with pytest.raises(AgentError, match=r"credential 'apikey'\. Did you mean 'api_key'"):
        send(recorder, api, {}, credentials={"apikey": "abc"})
    with pytest.raises(ToolError, match="needs the credential 'api_key'"):
        send(recorder, api, {})
    assert send(recorder, api, {}, credentials={"api_key": "a b"}).target == "/a?api_key=a%20b"


def test_a_body_field_called_api_key_is_sent(recorder):
    api = with_body(FORM, record(api_key=TEXT) | {"required": ["api_key"]})
    assert parse_qsl(send(recorder, api, {"api_key": "new"}).body) == [(b"api_key", b"new")]
    assert send(recorder, api, {}, credentials={"api_key": "own"}).body == b"api_key=own"


SECRET = 'sk/live+Ab"9&x=='


@pytest.mark.parametrize(
    "echoed",
    [
        SECRET,
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(SECRET)[1:-1].replace("/", "\\/"))[1:-1],
        "".join(f"\\u{ord(character):04X}" for character in SECRET),
        quote(SECRET).replace("%2B", "%2b"),
        quote(quote(SECRET, safe="")),
        html.escape(SECRET).replace("/", "&#x2F;"),
    ],
)
def test_a_secret_is_hidden_however_it_is_escaped(recorder, echoed):
    recorder.reply = f"Bad key: {echoed}."
    [tool] = OpenApi(recorder.url, headers={"Authorization": f"Bearer {SECRET}"}).bind(document())
    assert tool.handler() == "Bad key: [hidden]."


def test_a_short_secret_is_hidden_and_a_short_setting_is_not(recorder):
    recorder.reply = "acme: pin42 is not pin421, nor is s3ss10n"
    api = document(parameters=[{"name": name, "in": "query"} for name in ("tenant", "api_key")])
    [tool] = OpenApi(
        recorder.url,
        headers={"Cookie": "session=s3ss10n; theme=not"},
        credentials={"tenant": "acme", "api_key": "pin42"},
    ).bind(api)
    assert tool.handler() == "acme: [hidden] is not pin421, nor is [hidden]"


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_bound_catalog_can_be_copied(recorder, clone):
    catalog = OpenApi(recorder.url).bind(Catalog(document()))
    catalog["act"].handler()
    assert clone(catalog)["act"].handler() == "{}"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": r"^\p{L}+$"}, "Zoë李", "a1"),
        ({"pattern": r"^(?<year>\d{4})$"}, "2024", "24"),
        (
            {"patternProperties": {r"^\p{Lu}": TEXT}, "additionalProperties": False},
            {"É": "a"},
            {"é": "a"},
        ),
        ({"patternProperties": {r"^\p{Lu}": TEXT}}, {"É": "a"}, {"É": 1}),
    ],
)
def test_patterns_are_read_as_javascript_writes_them(schema, good, bad):
    tool = Tool(name="act", parameters=record(v=schema))
    assert check_arguments(tool, {"v": good}) is None
    with pytest.raises(ToolError) as caught:
        check_arguments(tool, {"v": bad})
    assert caught.value.code == "invalid_arguments"
