import re
from dataclasses import replace

import pytest
from jsonschema import Draft202012Validator

from toolsift._errors import CatalogError
from toolsift.catalog import PROVIDERS, Catalog, Exporter, Tool, refusals

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"q": TEXT}, "required": ["q"]}
CLOSED = {**SCHEMA, "additionalProperties": False}
HEAD = {"name": "find", "description": "Find it."}


def record(properties, **more):
    return {"type": "object", "properties": properties, **more}


def exporter_of(schema):
    catalog = Catalog([{**HEAD, "parameters": schema}])
    return Exporter(catalog), catalog["find"]


def export(tools, provider, **options):
    catalog = Catalog(tools)
    return Exporter(catalog).export(catalog, provider, **options)


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ("openai", {"type": "function", "function": {**HEAD, "parameters": SCHEMA}}),
        ("responses", {"type": "function", **HEAD, "parameters": SCHEMA, "strict": False}),
        ("anthropic", {**HEAD, "input_schema": SCHEMA}),
        ("gemini", {"functionDeclarations": [{**HEAD, "parametersJsonSchema": SCHEMA}]}),
        ("mcp", {**HEAD, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}),
    ],
)
def test_each_providers_shape(provider, expected):
    own = {"tags": ["t"], "examples": ["where is it"], "_meta": {"toolsift": {"requires": "find"}}}
    assert export(
        [{**HEAD, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}, **own}], provider
    ) == [expected]
    assert export([], provider) == []


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        ("openai", {"type": "function", "function": {"name": "ping"}}),
        (
            "openai",
            {
                "type": "function",
                "function": {"name": "_1-ping", "description": "", "parameters": {}},
            },
        ),
        (
            "openai",
            {"type": "function", "function": {**HEAD, "parameters": CLOSED, "strict": True}},
        ),
        (
            "openai",
            {
                "type": "function",
                "function": {**HEAD, "parameters": record({"$top": True}), "strict": False},
            },
        ),
        ("responses", {"type": "function", **HEAD, "parameters": SCHEMA, "defer_loading": True}),
        ("responses", {"type": "function", **HEAD, "parameters": None, "strict": None}),
        (
            "anthropic",
            {**HEAD, "input_schema": {"type": "object"}, "cache_control": {"type": "ephemeral"}},
        ),
        (
            "anthropic",
            {**HEAD, "input_schema": CLOSED, "strict": True, "input_examples": [{"q": "a"}]},
        ),
        (
            "gemini",
            {
                "functionDeclarations": [
                    {"name": "a.b:c", "parameters": {"type": "OBJECT", "nullable": False}}
                ]
            },
        ),
        (
            "gemini",
            {
                "functionDeclarations": [
                    {**HEAD, "parametersJsonSchema": {**SCHEMA, "oneOf": [SCHEMA]}}
                ]
            },
        ),
        (
            "mcp",
            {
                "name": "a.b",
                "title": "A",
                "inputSchema": SCHEMA,
                "outputSchema": SCHEMA,
                "_meta": {"x": 1},
            },
        ),
    ],
)
def test_a_valid_tool_comes_out_as_it_went_in(provider, given):
    assert repr(export([given], provider)) == repr([given])
    assert refusals(next(iter(Catalog([given]))), provider) == []


def test_own_and_foreign_keys_are_stripped_from_a_native_definition():
    body = {**HEAD, "parameters": SCHEMA}
    given = {"type": "function", "tags": ["t"], "function": {**body, "examples": ["e"]}}
    assert export([given], "openai") == [{"type": "function", "function": body}]
    assert export([{**HEAD, "input_schema": SCHEMA, "category": "c"}], "anthropic") == [
        {**HEAD, "input_schema": SCHEMA}
    ]


def test_gemini_parameters_are_used_only_within_their_subset():
    plain = {**HEAD, "parameters": SCHEMA}
    assert export([plain], "gemini") == [{"functionDeclarations": [plain]}]
    schema = record({"filter[id]": {"type": "integer", "enum": [1]}})
    given = [{"functionDeclarations": [{**HEAD, "parameters": schema}]}]
    assert export(given, "gemini") == [
        {"functionDeclarations": [{**HEAD, "parametersJsonSchema": schema}]}
    ]
    assert len(refusals(Catalog(given)["find"], "gemini")) == 2


def test_an_edited_tool_exports_its_edits():
    [tool] = Catalog([{**HEAD, "inputSchema": SCHEMA, "title": "T"}])
    edited = replace(tool, description="New.", parameters=CLOSED)
    assert export([edited], "mcp") == [
        {"name": "find", "description": "New.", "title": "T", "inputSchema": CLOSED}
    ]


def test_every_export_is_a_fresh_copy():
    exporter, tool = exporter_of(SCHEMA)
    exporter.export([tool], "mcp")[0]["inputSchema"]["properties"].clear()
    assert exporter.definition(tool, "mcp")["inputSchema"] == tool.parameters == SCHEMA


@pytest.mark.parametrize("provider", PROVIDERS)
def test_refused_names_are_renamed_stably_and_map_back(provider):
    names = ["a b", "a/b", "a_b", "查天气", "查汇率", "x" * 200, "x" * 201, "9 lives", "a\n"]
    catalog = Catalog(Tool(name=name) for name in names)
    exporter = Exporter(catalog)
    for tool in catalog:
        name = exporter.name(tool, provider)
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name)
        assert exporter.resolve(provider, name, "") == (tool, {})
        assert Exporter(Catalog([tool])).name(tool, provider) == name
        assert bool(refusals(tool, provider)) == (name != tool.name)
    assert "查天气" in repr(exporter.definition(catalog["查天气"], provider))


def test_a_new_name_gives_way_to_a_tool_that_has_it():
    dotted = Tool(name="a.b")
    taken = Exporter(Catalog([dotted])).name(dotted, "openai")
    exporter = Exporter(Catalog([dotted, Tool(name=taken)]))
    assert exporter.resolve("openai", exporter.name(dotted, "openai"), {})[0] is dotted
    assert exporter.resolve("openai", taken, {})[0].name == taken


def test_refused_properties_are_renamed_at_every_depth_and_map_back():
    row = record({"$top": TEXT, "城市": TEXT}, required=["$top"])
    properties = {
        "filter[id]": TEXT,
        "filter_id": {"$ref": "#/properties/filter[id]"},
        "rows": {"type": "array", "items": {"$ref": "#/definitions/Row"}},
        "labels": {"type": "object"},
    }
    exporter, tool = exporter_of(record(properties, definitions={"Row": row}))
    schema = exporter.definition(tool, "anthropic")["input_schema"]
    renamed = next(iter(schema["properties"]))
    top, city = schema["$defs"]["Row"]["properties"]
    sent = {renamed: "1", "filter_id": "2", "rows": [{top: "3", city: "4"}], "labels": {top: "5"}}
    Draft202012Validator(schema).validate(sent)
    assert (top, schema["$defs"]["Row"]["properties"][city]["description"]) == ("top", "城市")
    assert exporter.resolve("anthropic", "find", sent)[1] == {
        "filter[id]": "1",
        "filter_id": "2",
        "rows": [{"$top": "3", "城市": "4"}],
        "labels": {"top": "5"},
    }
    assert len(refusals(tool, "anthropic")) == 3


def test_a_choice_at_the_root_becomes_one_object():
    branches = [
        record({key: TEXT, "kind": {"const": key}}, required=[key, "kind"]) for key in ("id", "url")
    ]
    exporter, tool = exporter_of({"type": "object", "oneOf": branches, "allOf": [SCHEMA]})
    assert exporter.definition(tool, "anthropic")["input_schema"] == record(
        {
            "q": TEXT,
            "id": TEXT,
            "url": TEXT,
            "kind": {"anyOf": [{"const": "id"}, {"const": "url"}]},
        },
        required=["q", "kind"],
        description="Give id, or url.",
    )


def test_an_array_gets_the_items_that_openai_needs():
    exporter, tool = exporter_of(record({"a": {"type": "array"}}))
    assert exporter.definition(tool, "responses")["parameters"] == record(
        {"a": {"type": "array", "items": {}}}
    )
    assert refusals(tool, "openai") == ["An array has no items."]


LOOSE = record(
    {
        "q": {"type": "string", "format": "uri"},
        "sort": {"type": "string", "enum": ["new"], "default": "new"},
        "owner": {"type": ["string", "null"]},
        "page": {"$ref": "#/$defs/Page", "description": "Where"},
    },
    required=["q"],
    **{"$defs": {"Page": record({"size": {"type": "integer", "minimum": 1}})}},
)


def test_strictness_is_added_for_openai():
    exporter, tool = exporter_of(LOOSE)
    function = exporter.export([tool], "openai", strict=True)[0]["function"]
    page = record(
        {"size": {"type": ["integer", "null"], "minimum": 1}},
        required=["size"],
        additionalProperties=False,
    )
    assert function["strict"] is True
    assert function["parameters"] == record(
        {
            "q": {"type": "string", "description": '(format: "uri")'},
            "sort": {
                "type": ["string", "null"],
                "enum": ["new", None],
                "description": '(default: "new")',
            },
            "owner": {"type": ["string", "null"]},
            "page": {"description": "Where", "anyOf": [{"$ref": "#/$defs/Page"}, {"type": "null"}]},
        },
        required=["q", "sort", "owner", "page"],
        additionalProperties=False,
        **{"$defs": {"Page": page}},
    )


def test_the_nulls_that_strictness_forced_are_dropped():
    exporter, _ = exporter_of(LOOSE)
    sent = '{"q": null, "sort": null, "owner": null, "page": {"size": null}}'
    assert exporter.resolve("openai", "find", sent)[1] == {"q": None, "owner": None, "page": {}}
    assert exporter.resolve("openai", "find", sent, strict=True)[1] == {"q": None, "page": {}}


def test_strictness_is_added_for_anthropic():
    exporter, tool = exporter_of(LOOSE)
    [written] = exporter.export([tool], "anthropic", strict=True)
    assert (written["strict"], written["input_schema"]["required"]) == (True, ["q"])
    assert written["input_schema"]["$defs"]["Page"] == record(
        {"size": {"type": "integer", "description": "(minimum: 1)"}}, additionalProperties=False
    )


@pytest.mark.parametrize(
    ("provider", "value"),
    [
        ("openai", {"type": "object"}),
        ("openai", {"type": "object", "additionalProperties": TEXT}),
        ("openai", {"type": "array", "items": {}}),
        ("openai", {}),
        ("openai", True),
        ("openai", record({"again": {"allOf": [{"$ref": "#"}, record({"b": TEXT})]}})),
        ("anthropic", {"$ref": "#"}),
    ],
)
def test_a_schema_with_no_strict_form_goes_without(provider, value):
    exporter, tool = exporter_of(record({"a": value}))
    assert exporter.export([tool], provider, strict=True) == exporter.export([tool], provider)
    assert any("Strict mode" in each for each in refusals(replace(tool, strict=True), provider))


def test_strictness_is_kept_or_removed():
    given = [{"type": "function", "function": {**HEAD, "parameters": CLOSED, "strict": True}}]
    assert export(given, "anthropic") == [{**HEAD, "input_schema": CLOSED, "strict": True}]
    assert export(given, "openai", strict=False)[0]["function"] == {**HEAD, "parameters": CLOSED}
    assert export(given, "responses", strict=False)[0]["strict"] is False


@pytest.mark.parametrize(
    ("schema", "count"), [(SCHEMA, 20), (record(dict.fromkeys("abcde", TEXT)), 4)]
)
def test_anthropics_strict_quota_goes_to_the_first_tools(schema, count):
    written = export(
        [{"name": f"t{n}", "parameters": schema} for n in range(25)], "anthropic", strict=True
    )
    assert ["strict" in each for each in written] == [True] * count + [False] * (25 - count)


def test_mistakes_are_explained():
    exporter, tool = exporter_of(SCHEMA)
    with pytest.raises(CatalogError, match="Use one of: openai, responses"):
        exporter.export([tool], "chat")
    with pytest.raises(KeyError, match=r"^There is no tool named 'fond'\.$"):
        exporter.resolve("openai", "fond", {})
    for arguments in ("{", "[]"):
        with pytest.raises(CatalogError, match="The arguments for 'find'"):
            exporter.resolve("openai", "find", arguments)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_draft_7_tuple_is_rewritten_for_all_but_mcp(provider):
    pair = {
        "type": "array",
        "items": [TEXT, {"$ref": "#/properties/pair/items/0"}],
        "additionalItems": False,
    }
    given = {
        **HEAD,
        "inputSchema": record(
            {"pair": pair}, **{"$schema": "http://json-schema.org/draft-07/schema#"}
        ),
    }
    [sent] = Catalog(export([given], provider))
    if provider == "mcp":
        assert sent.definition == given
    else:
        Draft202012Validator.check_schema(sent.parameters)
        accepts = Draft202012Validator(sent.parameters).is_valid
        assert [accepts({"pair": each}) for each in (["a", "b"], ["a", 1], ["a", "b", "c"])] == [
            True,
            False,
            False,
        ]


def test_hints_are_read_and_exported_as_true_or_false():
    written = {
        "readOnlyHint": "false",
        "destructive_hint": "yes",
        "openWorldHint": 3,
        "title": "Find",
    }
    given = [{**HEAD, "inputSchema": SCHEMA, "annotations": written}]
    assert export(given, "mcp")[0]["annotations"] == {
        "readOnlyHint": False,
        "destructiveHint": True,
        "title": "Find",
    }
    assert "openWorldHint must be true or false" in Catalog(given).report[0].message
