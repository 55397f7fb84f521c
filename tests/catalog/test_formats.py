import pytest
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, parameter_texts

CITY = {"type": "string", "description": "A city"}
SCHEMA = {"type": "object", "properties": {"city": CITY}, "required": ["city"]}
HEAD = {"name": "weather", "description": "The forecast."}
PLAIN = {**HEAD, "parameters": SCHEMA}
MCP = {**HEAD, "inputSchema": SCHEMA}
UPPER = {
    **SCHEMA,
    "type": "OBJECT",
    "properties": {"city": {**CITY, "type": "STRING"}},
    "propertyOrdering": ["city"],
}
OPEN = {"type": "object", "properties": {}, "additionalProperties": True}


def recovered(schema):
    catalog = Catalog([{"name": "a", "inputSchema": schema}])
    return catalog["a"].parameters, " ".join(note.message for note in catalog.report)


@pytest.mark.parametrize(
    ("given", "format"),
    [
        ([PLAIN], "plain"),
        (PLAIN, "plain"),
        ({"functions": [PLAIN]}, "plain"),
        ({"tools": {"weather": {"description": "The forecast.", "parameters": SCHEMA}}}, "plain"),
        (
            {"model": "m", "messages": [], "tools": [{"type": "function", "function": PLAIN}]},
            "openai",
        ),
        ([ChatCompletionFunctionTool(type="function", function=PLAIN)], "openai"),
        ([{"type": "function", **PLAIN}], "responses"),
        ([FunctionTool(type="function", **PLAIN)], "responses"),
        ([{**HEAD, "type": "custom", "input_schema": SCHEMA}], "anthropic"),
        ([{"functionDeclarations": [{**HEAD, "parameters": UPPER}]}], "gemini"),
        (
            {
                "function_declarations": [{**HEAD, "parameters_json_schema": SCHEMA}],
                "google_search": None,
            },
            "gemini",
        ),
        ([{**HEAD, "parameters": UPPER}], "gemini"),
        ({"tools": [MCP]}, "mcp"),
        ({"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}}, "mcp"),
        ([{**HEAD, "arguments": [{"name": "city", "type": "string", "desc": "A city"}]}], "docker"),
    ],
)
def test_each_format_gives_the_same_tool(given, format):
    catalog = Catalog(given)
    [tool] = catalog
    assert (tool.name, tool.description, tool.parameters, tool.format) == (
        *HEAD.values(),
        SCHEMA,
        format,
    )
    assert catalog.report == ()


@pytest.mark.parametrize(
    ("native", "word"),
    [
        ({"type": "web_search"}, "web_search"),
        ({"type": "web_search_20250305", "name": "web_search"}, "web_search_20250305"),
        ({"type": "custom", "custom": {"name": "sql"}}, "custom sql"),
        ({"type": "tool_search", "execution": "client", "parameters": SCHEMA}, "tool_search"),
        ({"googleSearch": {}}, "googleSearch"),
        ({"functionDeclarations": [], "codeExecution": {}}, "codeExecution"),
        ({"tools": [], "nextCursor": ""}, "later pages"),
    ],
)
def test_what_is_left_out_is_noted(native, word):
    catalog = Catalog([Catalog([PLAIN, native], source="s")])
    [note] = catalog.report
    assert (catalog.names, note.source) == (("weather",), "s")
    assert word in note.message


def test_namespaces_become_sources():
    spaces = [
        {"type": "namespace", "name": name, "tools": [{"type": "function", **PLAIN}]}
        for name in "ab"
    ]
    assert Catalog(spaces).names == ("a__weather", "b__weather")


def test_tags_examples_requirements_and_annotations_are_kept():
    own = {"examples": ["is it raining", {"city": "Oslo"}], "requires": "login"}
    given = {
        **MCP,
        "tags": ["x"],
        "_meta": {"toolsift": own},
        "annotations": {"read_only_hint": True, "title": None},
    }
    tool = Catalog([given, {"name": "login"}])["weather"]
    assert (tool.tags, tool.examples, tool.requires) == (("x",), ("is it raining",), ("login",))
    assert tool.annotations == {"readOnlyHint": True}
    assert "not text" in tool.notes[0]


def test_docker_arguments_are_required_unless_optional():
    arguments = [
        {"name": "a", "type": "string"},
        {"name": "b", "type": "array", "items": CITY, "optional": True},
    ]
    assert Catalog([{"name": "t", "arguments": arguments}])["t"].parameters == {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "array", "items": CITY}},
        "required": ["a"],
    }


def test_gemini_keywords_are_translated():
    tags = {
        "type": "ARRAY",
        "min_items": "1",
        "items": {"type": "STRING"},
        "nullable": True,
        "enum": None,
    }
    [tool] = Catalog(
        [{"name": "a", "parameters": {"type": "OBJECT", "properties": {"my_tags": tags}}}]
    )
    assert tool.parameters["properties"] == {
        "my_tags": {"type": ["array", "null"], "minItems": 1, "items": {"type": "string"}}
    }


@pytest.mark.parametrize(
    ("published", "properties", "note"),
    [
        ('{"type": "object", "properties": {"a": {}}}', {"a": {}}, "JSON string"),
        ({"city": CITY}, {"city": CITY}, "bare map"),
        ({"type": CITY, "properties": CITY}, {"type": CITY, "properties": CITY}, "bare map"),
        (
            {"type": "string", "id": "int"},
            {"type": {"type": "string"}, "id": {"type": "integer"}},
            "type names",
        ),
        (
            {"ids": ["string"]},
            {"ids": {"type": "array", "items": {"type": "string"}}},
            "type names",
        ),
        ({"state": "on|off"}, {"state": {"type": "string", "enum": ["on", "off"]}}, "type names"),
        (
            {"all": False, "name": None},
            {"all": {"type": "boolean", "examples": [False]}, "name": {}},
            "example",
        ),
        (
            {"type": "dict", "properties": {"a": {"type": "float"}}},
            {"a": {"type": "number"}},
            "read as 'number'",
        ),
        ({"properties": {"a": {"type": "any"}}}, {"a": {}}, "not a JSON type"),
        (
            {"type": "object", "properties": {"a": "string"}},
            {"a": {"type": "string"}},
            "in place of a schema",
        ),
        (
            {"type": "object", "properties": {"a": {"$ref": "other.json#/A"}}},
            {"a": {}},
            "never fetched",
        ),
        (
            {"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}},
            {"a": {}},
            "points at nothing",
        ),
        ({"type": "object", "properties": {"a": {"enum": "x"}}}, {"a": {}}, "enum cannot be"),
        ({"type": "object", "properties": {"a": {"anyOf": []}}}, {"a": {}}, "anyOf cannot be"),
        (
            {"type": "object", "properties": {"a": {"anyOf": ["int"]}}},
            {"a": {"anyOf": [{"type": "integer"}]}},
            "place",
        ),
        (
            {"type": "object", "properties": {"a": {"maxLength": -1, "uniqueItems": "no"}}},
            {"a": {"uniqueItems": False}},
            "-1",
        ),
        (
            {"type": "object", "properties": {"a": {"required": "b", "properties": 5}}},
            {"a": {}},
            "cannot be 5",
        ),
        (None, {}, "no schema"),
    ],
)
def test_messy_schemas_are_recovered_and_noted(published, properties, note):
    schema, notes = recovered(published)
    assert schema == {"type": "object", "properties": properties}
    assert note in notes


def test_required_is_recovered_only_where_it_is_stated():
    assert recovered({"a": "string", "b": "string?"})[0]["required"] == ["a"]
    assert recovered({"city": CITY, "required": ["city"]})[0] == SCHEMA
    assert recovered({"city": {**CITY, "required": True}})[0] == SCHEMA


@pytest.mark.parametrize(
    "published", ['{"level": 0..255}', True, 7, ["a"], {"type": "array", "items": {}}]
)
def test_anything_else_becomes_an_open_object(published):
    schema, notes = recovered(published)
    assert schema == OPEN
    assert "open object" in notes


def test_a_misspelt_schema_key_is_named():
    assert "not read: paramters" in Catalog([{**HEAD, "paramters": SCHEMA}]).report[0].message


def test_a_valid_schema_is_untouched():
    schema = {
        "type": "object",
        "properties": {"any": True, "none": False, "self": {"$ref": "#"}},
        "x-note": None,
    }
    assert recovered(schema) == (schema, "")


def test_a_dict_that_holds_itself_is_refused():
    schema = {"type": "object"}
    schema["properties"] = {"again": schema}
    with pytest.raises(CatalogError, match=r"tools\[0\].*Circular"):
        Catalog([{"name": "a", "parameters": schema}])


def test_parameter_texts_go_shallowest_first_and_end_on_cycles():
    kind = {"description": "Its kind", "anyOf": [{"enum": ["leaf", 2, None]}, {"const": "branch"}]}
    node = {
        "description": "A node",
        "properties": {"kind": kind, "children": {"items": {"$ref": "#/$defs/a~1b"}}},
    }
    schema = {
        "properties": {"tree": {"$ref": "#/$defs/a~1b"}, "any": True},
        "allOf": [SCHEMA],
        "$defs": {"a/b": node},
    }
    assert list(parameter_texts(schema)) == [
        ("tree", "A node", ()),
        ("any", "", ()),
        ("city", "A city", ()),
        ("kind", "Its kind", ("leaf", "2", "branch")),
        ("children", "A node", ()),
    ]


def test_what_a_reference_reaches_is_mended_wherever_it_lies():
    schema = {
        "type": "object",
        "properties": {"a": {"$ref": "#/components/A"}},
        "components": {"A": CITY},
    }
    assert recovered(schema) == (schema, "")
    mended, notes = recovered({**schema, "components": {"A": {"type": "float"}}})
    assert (mended["properties"], mended["$defs"]) == (
        {"a": {"$ref": "#/$defs/A"}},
        {"A": {"type": "number"}},
    )
    assert "read as 'number'" in notes
