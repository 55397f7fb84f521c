from dataclasses import replace

import pytest

from toolsift import Catalog, Router, Tool
from toolsift.eval import lint
from toolsift.eval.linting._lookalikes import _no_boundary
from toolsift.eval.linting._tools import tool_findings

SOUND = "Tell how warm or wet a city will be tomorrow."


def findings(**fields):
    return list(
        tool_findings(Catalog([Tool(**{"name": "get_weather", "description": SOUND} | fields)]))
    )


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({}, []),
        ({"description": " "}, ["no-description"]),
        ({"description": "This tool gets the weather data."}, ["vague-description"]),
        ({"description": "查询城市明天的气温和降水"}, []),
        ({"description": f"{SOUND} Deprecated: use the other."}, ["deprecated"]),
        ({"description": "List the deprecated packages of a project."}, []),
        (
            {"parameters": taking(city={"type": "string"}, unit={"enum": ["C"]})},
            ["undescribed-parameter"],
        ),
        (
            {
                "parameters": taking(city={"$ref": "#/$defs/c"})
                | {"$defs": {"c": {"description": "A city."}}}
            },
            [],
        ),
        ({"parameters": taking(city={"description": "word " * 2000})}, ["oversized-schema"]),
        ({"name": "get weather"}, ["provider-refusal"]),
    ],
)
def test_one_tool(fields, kinds):
    assert [finding.kind for finding in findings(**fields)] == kinds


@pytest.mark.parametrize(
    ("description", "values"),
    [
        ("The order. One of: asc, desc.", '["asc", "desc"]'),
        ("Must be 'open', 'closed' or 'all'", '["open", "closed", "all"]'),
        ("Unit (celsius|fahrenheit)", '["celsius", "fahrenheit"]'),
        ("Options are:\n- 'add' - add it\n- 'remove' - take it out", '["add", "remove"]'),
        ("状态，可选值：已付、未付", '["已付", "未付"]'),
        ("A city, such as Oslo or Lima.", None),
        ("Can be empty or a path to the file.", None),
        ("Comma-separated. Valid values: a, b.", None),
    ],
)
def test_enums(description, values):
    found = findings(parameters=taking(x={"type": "string", "description": description}))
    assert [finding.fix for finding in found] == ([f'Add "enum": {values}.'] if values else [])


def test_near_duplicates_say_what_differs():
    one = Tool(
        name="find_invoice",
        description="Find a customer's bill.",
        parameters=taking(id={"description": "Id"}),
    )
    other = Tool(name="lookup_invoice", description=one.description)
    (finding,) = lint(Router([one, other, Tool(name="get_weather", description=SOUND)]))
    assert (finding.kind, finding.severity, finding.tools) == (
        "near-duplicate",
        "high",
        (one.name, other.name),
    )
    assert "takes id" in finding.problem


def test_pairs_that_differ_alike_are_one_finding():
    texts = {
        "Pod": "Show the containers that run.",
        "Secret": "Show stored passwords.",
        "Job": "Show batch work.",
    }
    tools = [
        Tool(name=f"list{version}{kind}", description=texts[kind])
        for kind in texts
        for version in ("V1", "V2")
    ]
    (finding,) = [each for each in lint(Router(tools)) if each.kind == "near-duplicate"]
    assert finding.problem.startswith("3 pairs differ by little but the API version (v1, v2).")


def test_the_suggested_boundary_settles_the_finding():
    keep = Tool(name="archive_order", description="Archive a customer order (it can be restored).")
    drop = Tool(name="delete_order", description="Delete a customer order.")
    assert [
        each.tools
        for each in lint(Router([keep, drop]))
        if len(each.tools) == 2 and each.kind != "vague-description"
    ]
    finding = _no_boundary((keep, drop), 0.8)
    boundary = finding.fix.partition("such as: ")[2]
    assert (finding.tools[0], boundary) == (
        drop.name,
        'Not for "Archive a customer order"; use archive_order.',
    )
    assert lint(Router([keep, replace(drop, description=f"{drop.description} {boundary}")])) == []
