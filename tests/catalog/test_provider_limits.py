"""What providers are reported to refuse, and an export therefore avoids."""

import re

import pytest

from toolsift import Catalog, CatalogError
from toolsift.catalog import Exporter, check_tool_count, refusals


def exported(tool, provider, **options):
    catalog = Catalog([tool])
    return Exporter(catalog).definition(next(iter(catalog)), provider, **options)


def choosing(*enums):
    properties = {f"p{at}": {"type": "string", "enum": enum} for at, enum in enumerate(enums)}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": "pick", "parameters": schema}


@pytest.mark.parametrize("wrap", [lambda tool: tool, lambda tool: {"functionDeclarations": [tool]}])
def test_gemini_is_told_of_an_empty_choice_in_words(wrap):
    tool = wrap(choosing(["", "a"], ["b"]))
    sent = exported(tool, "gemini")
    schema = sent.get("parameters") or sent["parametersJsonSchema"]
    assert schema["properties"] == {
        "p0": {"type": "string", "description": '(enum: ["", "a"])'},
        "p1": {"type": "string", "enum": ["b"]},
    }
    assert refusals(Catalog([tool])["pick"], "gemini") == ["An enum holds an empty string."]


def values(count, width=4):
    return [f"{number:0{width}}" for number in range(count)]


@pytest.mark.parametrize(
    ("enums", "is_strict"),
    [
        ([values(1_000)], True),
        ([values(1_500)], False),
        ([values(600), values(600)], False),
        ([values(250, 80)], True),
        ([values(251, 80)], False),
        ([values(200, 700)], False),
    ],
)
def test_a_schema_past_openais_strict_limits_goes_whole_without_the_flag(enums, is_strict):
    sent = exported(choosing(*enums), "openai", strict=True)["function"]
    assert sent.get("strict", False) is is_strict
    assert sent["parameters"]["properties"]["p0"]["enum"][: len(enums[0])] == enums[0]


@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic"])
def test_no_name_starts_with_a_digit(provider):
    catalog = Catalog([{"name": "2fa_check"}])
    exporter = Exporter(catalog)
    name = exporter.name(catalog["2fa_check"], provider)
    assert name.startswith("tool_2fa_check_")
    assert exporter.resolve(provider, name, {})[0].name == "2fa_check"


@pytest.mark.parametrize(
    "pattern",
    [
        "acme_internal_platform_engineering_source_control_gateway_v2__{}_project",
        "acme.internal.platform.engineering.source.control.gateway.v2.{}.project",
        "x" * 60 + "_{}_project",
        "acme_internal_platform_source_control_gateway_{}_the_members_of_a_team_in_a_given_project",
        "{}AdmissionregistrationV1beta1CollectionValidatingAdmissionPolicyBindingProject",
    ],
)
def test_a_long_name_keeps_its_verb_and_its_end(pattern):
    for verb in ("read", "delete"):
        name = exported({"name": pattern.format(verb)}, "anthropic")["name"]
        assert len(name) <= 64
        assert re.search(rf"{verb}.*[Pp]roject_[0-9a-f]{{6}}$", name)


def test_a_whole_catalog_exports_at_any_size_but_one_request_has_a_limit():
    catalog = Catalog([{"name": f"tool_{number}"} for number in range(192)])
    assert len(Exporter(catalog).export(catalog, "openai")) == 192
    with pytest.raises(CatalogError, match="takes 128 tools a request, not 192"):
        check_tool_count(len(catalog), "openai")


def test_a_get_that_acts_is_not_exported_as_read_only():
    paths = {f"/{name}": {"get": {"operationId": name}} for name in ("apps_list", "apps_uninstall")}
    catalog = Catalog({"openapi": "3.0.0", "paths": paths})
    hints = [tool["annotations"] for tool in Exporter(catalog).export(catalog, "mcp")]
    assert hints == [{"readOnlyHint": True}, {}]
