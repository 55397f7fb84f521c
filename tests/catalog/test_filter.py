"""Rules fail closed: no spelling lets a tool out from under a deny rule, or widens an allow."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, DenyWatch, ToolFilter

ADMIN = [{"name": "drop_table", "tags": ["admin"]}, {"name": "read_secret", "tags": ["write"]}]
CATALOG = Catalog([Catalog(ADMIN, source="admin"), Catalog([{"name": "ping"}], source="public")])


def passed(catalog, **rules):
    return [catalog.names[at] for at in sorted(ToolFilter(**rules).permitted(catalog))]


SPELLINGS = [
    "Source:admin",
    "source: admin",
    " SOURCE : Admin ",
    "source：ａｄｍｉｎ",
    "drop_*, read_*",
    "drop_* read_*",
    "dropTable，read-secret",
    "tag:write, admin",
    "tag:write, drop_table",
    "Admin/*",
]


@pytest.mark.parametrize("rule", SPELLINGS)
def test_a_deny_rule_is_understood_however_it_is_spelt(rule):
    assert passed(CATALOG, deny=rule) == ["ping"]


@pytest.mark.parametrize("rule", SPELLINGS)
def test_an_allow_rule_is_exact_or_refused(rule):
    with pytest.raises(CatalogError, match="matches no tool"):
        passed(CATALOG, allow=rule)
    assert ToolFilter(allow=rule).permitted(CATALOG, check=False) == set()


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        ("source:admni", "'source:admin'"),
        ("drop_tabel", "'drop_table'"),
        ("ping, read_secrte", "'read_secret'"),
        ("dorp_*", r"'drop_\*'"),
        ("*_secrets", r"'\*_secret'"),
        ("admni/*", r"'admin/\*'"),
        ("source:admni*", r"'source:admin\*'"),
        ("destructive", "'is:destructive'"),
        ("is:destructiv", "'is:destructive'"),
        ("", "Correct or remove"),
        ("tag:", "matches no tool"),
    ],
)
def test_a_slip_is_an_error(rule, hint):
    with pytest.raises(CatalogError, match=hint):
        passed(CATALOG, deny=rule)


@pytest.mark.parametrize(
    "rule", ["crop_*", "remove_*", "re[m]ot_*", "delete_*", "source:vault*", "tag:secret*"]
)
def test_a_glob_may_guard_against_tools_to_come(rule):
    catalog = CATALOG.with_tools([{"name": "deleted_items"}, {"name": "remote_status"}])
    assert len(passed(catalog, deny=rule)) == 5


@pytest.mark.parametrize(
    "written",
    [{"tags": ["Admin"]}, {"tags": "write, admin"}, {"tags": "write admin"}, {"tag": "admin"}],
)
def test_a_denied_tag_is_found_however_it_was_written(written):
    catalog = Catalog([{"name": "wipe", "parameters": {}, **written}, {"name": "ping"}])
    assert passed(catalog, deny="tag:admin") == ["ping"]
    assert ToolFilter(allow="tag:admin").permitted(catalog, check=False) == set()


WORDS = st.lists(st.text("abcxyz", min_size=2, max_size=5), min_size=2, max_size=4)
JOINS = st.sampled_from(["_", "-", ".", " ", "", "camel"])


def spelt(words, join, upper):
    if join == "camel":
        return words[0] + "".join(word.title() for word in words[1:])
    return join.join(word.upper() if upper else word for word in words)


@given(WORDS, JOINS, JOINS, st.booleans(), st.booleans())
def test_a_deny_rule_ignores_case_and_joining(words, join, rule_join, upper, rule_upper):
    catalog = Catalog([{"name": spelt(words, join, upper)}])
    whole = spelt(words, rule_join, rule_upper)
    for rule in (whole, f"{words[0]}_*", f"*_{words[-1]}", f"*{words[1].upper()}*"):
        assert passed(catalog, deny=rule) == []


def test_a_glob_for_a_word_spares_longer_words():
    catalog = Catalog([{"name": name} for name in ("setStatus", "settings_get", "reset_all")])
    assert passed(catalog, deny="set_*") == ["settings_get", "reset_all"]


def test_a_glob_for_a_destroying_verb_finds_it_anywhere_in_a_name():
    denied = ["deleteCoreV1Node", "connectCoreV1DeleteNodeProxy", "chat.delete", "DELETEALL"]
    spared = ["undelete_file", "get_delete_markers"]
    catalog = Catalog([{"name": name} for name in denied + spared])
    assert passed(catalog, deny="delete_*") == spared


def test_a_denied_source_covers_every_file_of_that_stem(tmp_path):
    for number, name in enumerate(("admin.json", "billing/admin.json", "non-admin.json")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps([{"name": f"tool_{number}"}]))
    catalog = Catalog.load(tmp_path)
    assert passed(catalog, deny="source:admin") == ["tool_2"]
    assert passed(catalog, allow="source:admin") == ["tool_0"]


def test_rules_by_effect():
    assert passed(CATALOG, deny="is:destructive") == ["read_secret", "ping"]
    assert passed(CATALOG, deny="Is: Writing") == ["read_secret"]
    assert passed(CATALOG, allow="is:read-only") == ["read_secret"]
    assert passed(Catalog([{"name": "ping"}]), deny="is:destructive") == ["ping"]


def test_a_rule_for_many_lists_is_an_error_until_one_resolves_it():
    watch = DenyWatch(["drop_table", "wipe_*"])
    other = Catalog([{"name": "ping"}])
    with pytest.raises(CatalogError, match="'drop_table' matches no tool"):
        watch.check(other)
    watch.check(CATALOG)
    watch.check(other)
