from dataclasses import replace
from functools import partial

import pytest

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, Tool, ToolFilter


def tool(name, **fields):
    return {
        "name": name,
        "description": f"Does {name}.",
        "parameters": {"type": "object", "properties": {}},
        **fields,
    }


GITHUB = Catalog(
    [tool("search", tags=["read"]), tool("delete_repo", tags=["write"])], source="github"
)
SLACK = Catalog([tool("search", tags=["read"]), tool("post", tags=["write"])], source="slack")
BOTH = Catalog([GITHUB, SLACK])


def passed(catalog, **rules):
    return ["/".join(list(catalog)[at].id) for at in sorted(ToolFilter(**rules).permitted(catalog))]


def test_a_catalog_may_be_empty():
    assert (len(Catalog([])), Catalog([]).names, Catalog([]).report) == (0, (), ())


def test_only_a_shared_name_gets_a_prefix():
    assert BOTH.names == ("github__search", "delete_repo", "slack__search", "post")
    assert BOTH["slack/search"] is BOTH["slack__search"]
    assert BOTH["slack__post"] is BOTH["post"]
    assert [each.source for each in BOTH.matching("search")] == ["github", "slack"]
    assert "search" in BOTH and GITHUB["search"] in BOTH and "nothing" not in BOTH


def test_lookup_errors_say_what_to_write():
    with pytest.raises(KeyError, match="Did you mean 'delete_repo'"):
        BOTH["delete_rep"]
    with pytest.raises(
        CatalogError, match=r"^'search' is in several sources.*'github__search', 'slack__search'"
    ):
        BOTH["search"]


def test_a_prefixed_name_never_takes_the_name_of_another_tool():
    catalog = BOTH.with_tools([tool("slack__search")], source="gateway")
    assert catalog.names == (
        "github__search",
        "delete_repo",
        "slack/search",
        "post",
        "slack__search",
    )
    assert catalog["slack__search"].source == "gateway"


def test_a_tool_with_no_source_keeps_its_name():
    catalog = GITHUB.with_tools([tool("search")])
    assert catalog.names == ("github__search", "delete_repo", "search")
    assert catalog["search"].source == ""


def test_two_definitions_of_one_name_are_an_error_that_names_both():
    with pytest.raises(
        CatalogError, match=r"'a' has two different definitions: tools\[0\].* and tools\[2\]"
    ):
        Catalog([tool("a"), tool("b"), tool("a", description="Other.")])


def test_a_repeated_definition_is_kept_once_and_noted():
    catalog = Catalog([tool("a"), tool("a")], source="s")
    assert catalog.names == ("a",)
    assert [(note.source, note.tool) for note in catalog.report] == [("s", "a")]


def test_changing_the_input_does_not_change_the_catalog():
    given = tool("a")
    catalog = Catalog([given])
    given["parameters"]["properties"]["x"] = {}
    assert catalog["a"].parameters["properties"] == {}


def test_updates_reuse_unchanged_tools_and_leave_the_old_catalog_alone():
    grown = GITHUB.with_tools(SLACK)
    shrunk = grown.without("slack/search")
    assert shrunk.names == ("search", "delete_repo", "post")
    assert shrunk["delete_repo"] is grown["delete_repo"] is GITHUB["delete_repo"]
    assert (GITHUB.names, grown.names) == (("search", "delete_repo"), BOTH.names)


def test_replacing_must_be_asked_for_and_keeps_the_position():
    changed = [tool("search", description="New.")]
    with pytest.raises(CatalogError, match="replace=True"):
        BOTH.with_tools(changed, source="github")
    catalog = BOTH.with_tools(changed, source="github", replace=True)
    assert (catalog.names, catalog["github/search"].description) == (BOTH.names, "New.")


def test_replacing_with_an_equal_definition_keeps_the_object():
    again = BOTH.with_tools([tool("search", tags=["read"])], source="slack", replace=True)
    assert again["slack/search"] is BOTH["slack/search"]


def test_a_replacement_with_no_source_takes_over_the_tool_of_its_name():
    catalog = BOTH.with_tools([tool("post", description="New.")], replace=True)
    assert (catalog.names, catalog["slack/post"].description) == (BOTH.names, "New.")
    with pytest.raises(CatalogError, match="several sources"):
        BOTH.with_tools([tool("search")], replace=True)


def test_a_renamed_copy_is_a_new_tool():
    assert GITHUB.with_tools([replace(GITHUB["search"], name="find")]).names == (
        "search",
        "delete_repo",
        "find",
    )


@pytest.mark.parametrize("name", ["missing", "search"])
def test_removing_needs_a_name_that_leads_to_one_tool(name):
    with pytest.raises(CatalogError, match=name):
        BOTH.without([name])


def test_prerequisites_are_found_in_the_own_source_first():
    catalog = BOTH.with_tools(
        [tool("reply", requires=["search", "delete_repo", "reply"])], source="slack"
    )
    assert [each.name for each in catalog.prerequisites(catalog["reply"])] == [
        "slack__search",
        "delete_repo",
    ]


def test_a_missing_prerequisite_is_an_error():
    with pytest.raises(CatalogError, match=r"'b' requires 'logn'.*Did you mean 'login'"):
        Catalog([tool("login"), tool("b", requires="logn")])
    with pytest.raises(CatalogError, match="'b' requires 'login'"):
        Catalog([tool("login"), tool("b", requires="login")]).without("login")


def test_tools_are_hashable_and_take_a_lone_tag():
    assert {Tool(name="a", tags="read")} == {Tool(name="a", tags=["read"])}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"allow": []}, []),
        ({"deny": "search"}, ["github/delete_repo", "slack/post"]),
        ({"allow": "tag:write", "deny": "delete_*"}, ["slack/post"]),
        ({"allow": ["source:slack"], "deny": ["slack/search"]}, ["slack/post"]),
        ({"allow": "post", "deny": "post"}, []),
        ({"allow": "s*"}, ["github/search", "slack/search"]),
        ({"allow": "github__*"}, ["github/search", "github/delete_repo"]),
        ({"allow": "*/p?st", "deny": "drop_*"}, ["slack/post"]),
        ({"allow": lambda each: each.name.endswith("repo")}, ["github/delete_repo"]),
        ({"allow": SLACK}, ["slack/search", "slack/post"]),
    ],
)
def test_filter_rules(rules, expected):
    assert passed(BOTH, **rules) == expected


def test_no_rules_means_no_filtering():
    assert ToolFilter().permitted(BOTH) is None
    assert ToolFilter(deny=[]).permitted(BOTH) is None


@pytest.mark.parametrize(
    "rule", ["search", "github__search", "github/search", "sea*", "github__s*"]
)
@pytest.mark.parametrize("catalog", [GITHUB, BOTH])
def test_a_rule_matches_with_or_without_the_prefix(rule, catalog):
    assert "github/search" not in passed(catalog, deny=rule)
    assert "github/delete_repo" in passed(catalog, deny=rule)


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        ("pots", "'post'"),
        ("tag:wrote", "'tag:write'"),
        ("source:slak", "'source:slack'"),
        ("git*", "source:github"),
    ],
)
def test_a_rule_that_matches_nothing_is_an_error(rule, hint):
    with pytest.raises(CatalogError, match=hint):
        ToolFilter(deny=rule).permitted(BOTH)
    assert ToolFilter(deny=rule).permitted(BOTH, check=False) == {0, 1, 2, 3}


def test_a_tools_own_function_is_a_rule_and_is_not_run():
    def wipe(path: str):
        raise AssertionError("The filter ran a tool.")

    assert passed(SLACK.with_tools([wipe]), deny=[wipe]) == ["slack/search", "slack/post"]


def test_a_rule_of_the_wrong_kind_is_an_error():
    with pytest.raises(CatalogError, match="3 is not a filter rule"):
        ToolFilter(allow=[3])


def test_a_function_stands_for_its_tool_however_the_catalog_holds_it():
    def wipe(tenant: str):
        raise AssertionError("It was run.")

    bound = partial(wipe, tenant="a")
    for held in (bound, Tool.from_function(bound, name="clear"), {"name": "wipe"}):
        assert ToolFilter(deny=wipe).permitted(Catalog([held, {"name": "read"}])) == {1}


def test_only_a_wildcard_may_match_nothing():
    catalog = Catalog([{"name": "get_a"}])
    assert (
        ToolFilter(deny="delete_*").permitted(catalog)
        == ToolFilter(allow="get_[ab]").permitted(catalog)
        == {0}
    )
    with pytest.raises(CatalogError, match="matches no tool"):
        ToolFilter(deny="get[b]").permitted(catalog)
