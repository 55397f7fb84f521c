"""Whatever is published, loading explains itself or gives tools that every provider takes."""

import os

from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolsift._errors import CatalogError
from toolsift.catalog import PROVIDERS, Catalog, Exporter, parameter_texts, refusals
from toolsift.catalog.schema._repair import _is_plainly_sound, lift_required, mend
from toolsift.catalog.schema._walk import rewrite

NAMES = st.sampled_from(["a", "b", "$top", "type", "properties", "required", "名"])
JUNK = st.sampled_from(
    [
        None,
        True,
        False,
        0,
        2,
        "",
        "a",
        "5",
        "-1",
        "no",
        "string",
        "object",
        [],
        {},
        ["a"],
        [{}],
        [[]],
        {"a": 1},
    ]
)
KEYWORDS = st.sampled_from(
    """type properties required items anyOf oneOf allOf enum const $ref $defs additionalProperties
    description format pattern minItems minimum exclusiveMinimum default nullable prefixItems
    patternProperties not""".split()  # noqa: SIM905
)
LEAVES = st.sampled_from(
    [{"type": kind} for kind in ("string", "array", "object", "OBJECT", ["string", "null"])]
    + [
        {"$ref": target}
        for target in ("#", "#/$defs/a", "#/properties/a", "#/anyOf/0", "#/properties", "#a")
    ]
)


def nest(schemas):
    named, listed = st.dictionaries(NAMES, schemas, max_size=3), st.lists(schemas, max_size=2)
    sound = st.one_of(
        st.fixed_dictionaries(
            {"type": st.just("object"), "properties": named}, optional={"$defs": named}
        ),
        st.fixed_dictionaries({"properties": named, "required": st.lists(NAMES, max_size=2)}),
        st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), listed, max_size=2),
        st.fixed_dictionaries({"type": st.just("array"), "items": schemas}),
    )
    return st.builds(
        lambda *parts: parts[0] | parts[1],
        sound | LEAVES,
        st.dictionaries(KEYWORDS, JUNK, max_size=2),
    )


SCHEMAS = st.recursive(LEAVES | JUNK, nest, max_leaves=8)
SETTINGS = settings(
    max_examples=int(os.environ.get("TOOLSIFT_FUZZ", "150")),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def check(document):
    note(repr(document))
    try:
        catalog = Catalog(document)
    except CatalogError as error:
        assert str(error).startswith("tools")
        return
    exporter = Exporter(catalog)
    for tool in catalog:
        assert tool.parameters["type"] == "object"
        assert all(
            isinstance(description, str) for _, description, _ in parameter_texts(tool.parameters)
        )
        for provider in PROVIDERS:
            refusals(tool, provider)
            for strict in (None, True):
                [again] = Catalog(exporter.export([tool], provider, strict=strict))
                assert refusals(again, provider) == []
                assert again.notes == ()
                Draft202012Validator.check_schema(again.parameters, format_checker=None)
                assert (
                    exporter.resolve(
                        provider, again.name, {"a": [{"b": None}], "top": {}}, strict=strict
                    )[0]
                    is tool
                )


@SETTINGS
@given(SCHEMAS, st.sampled_from(["parameters", "inputSchema", "input_schema", "arguments"]))
def test_any_schema(schema, key):
    check([{"name": "t", key: schema}])


@SETTINGS
@given(SCHEMAS)
def test_the_quick_check_passes_only_what_needs_no_repair(schema):
    if _is_plainly_sound(schema):
        notes = []
        assert repr(rewrite(schema, lambda node: mend(node, notes), before=lift_required)) == repr(
            schema
        )
        assert notes == []


@SETTINGS
@given(
    SCHEMAS,
    st.dictionaries(
        st.sampled_from(["parameters", "security", "servers", "consumes", "tags"]), JUNK
    ),
    JUNK,
)
def test_any_operation(schema, junk, location):
    parameters = [{"name": "a", "in": location or "query", "schema": schema}]
    operation = {
        "parameters": parameters,
        "requestBody": {"content": {"application/json": {"schema": schema}}},
    }
    check({"openapi": "3.1.0", "$defs": {"a": schema}, "paths": {"/a": {"post": operation | junk}}})
