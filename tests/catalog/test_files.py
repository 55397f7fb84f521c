import gc
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, read_documents

TOOLS = [
    {"name": name, "description": "查询 café\nmenus", "parameters": {"type": "object"}}
    for name in ("a", "b")
]
LINES = "\n\n" + "\n\n".join(json.dumps(each, ensure_ascii=False) for each in TOOLS) + "\n \n"
TEXTS = {
    "t.json": json.dumps(TOOLS, indent=2, ensure_ascii=False),
    "t.jsonl": LINES,
    "lines.json": LINES,
    "t.yaml": yaml.safe_dump(TOOLS, allow_unicode=True),
    "many.YML": yaml.safe_dump_all(TOOLS, allow_unicode=True) + "---\n",
    "t.txt": json.dumps(TOOLS),
}
SHARED = Path(__file__).parents[3] / "shared/catalogs"


@pytest.fixture
def save(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_alike_however_it_was_saved(save, name, encoding, newline):
    catalog = Catalog.load(save(name, TEXTS[name].replace("\n", newline), encoding))
    assert [each.definition for each in catalog] == TOOLS


def test_joined_files_may_each_have_a_byte_order_mark(save):
    assert Catalog.load(save("t.jsonl", '\ufeff{"name": "a"}\n\ufeff{"name": "b"}')).names == (
        "a",
        "b",
    )


def test_a_bound_too_large_for_a_float_is_left_out(save):
    [tool] = Catalog.load(
        save("t.json", '{"name": "a", "parameters": {"properties": {"n": {"maximum": 1e999}}}}')
    )
    assert tool.parameters["properties"] == {"n": {}}


def test_json_loads_without_the_slow_imports(save):
    code = "import sys, toolsift; toolsift.Catalog.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, save("t.jsonl", LINES)], text=True
    ).split()
    assert {"jiter", "pydantic", "pydantic_core", "yaml", "docstring_parser"}.intersection(
        loaded
    ) == {"jiter"}


def test_documents_come_with_their_lines(save):
    assert read_documents(save("t.jsonl", '\n{"a": "x\u2028y"}\n\n{"a": 2}')) == [
        (2, {"a": "x\u2028y"}),
        (4, {"a": 2}),
    ]
    assert read_documents(save("t.yaml", "# Two\na: 1\n---\na: 2")) == [
        (2, {"a": 1}),
        (4, {"a": 2}),
    ]


def test_yaml_gives_json_values(save):
    text = (
        "on: [no, off, 2024-01-02, 12:30, 007, '1', 1, -1.5, 1e3, true, ~, .inf, !!str 2]\n"
        "200: x\ntrue: |\n  3"
    )
    values = [
        "no",
        "off",
        "2024-01-02",
        "12:30",
        "007",
        "1",
        1,
        -1.5,
        1000.0,
        True,
        None,
        ".inf",
        "2",
    ]
    assert read_documents(save("t.yaml", text)) == [(1, {"on": values, "200": "x", "true": "3"})]


def test_yaml_aliases_and_merges(save):
    [(_, value)] = read_documents(
        save("t.yaml", "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}")
    )
    assert value["c"] == {"x": 1, "y": 3, "z": 2}


LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))
BAD = [
    ("t.json", "", "is empty"),
    ("t.yaml", "# Nothing yet\n", "is empty"),
    ("t.json", "[]", "holds no tools"),
    ("t.json", '[\n{"name": "a",}]', "line 2, column 14: invalid JSON: trailing comma"),
    ("t.json", '{"name": "a", "name": "b"}', 'line 1.*duplicate key "name"'),
    ("t.json", '{"name": NaN}', "line 1.*invalid JSON"),
    ("t.jsonl", '{"name": "a"}\n\n{"name": ', "line 3.*one whole value on each line"),
    ("t.jsonl", '{"name": "a"}\n{"description": "b"}', "line 2: this has no name"),
    (
        "t.json",
        '{"tools": [{"name": "a"}, {"inputSchema": {}}]}',
        r"at tools\[1\]: this has no name",
    ),
    ("t.json", '[{"name": 4}]', r"at \[0\]: a tool's name must be non-empty text"),
    ("t.json", '[{"name": "a", "description": []}]', "description of 'a' must be text"),
    ("t.json", '[{"name": "a", "tags": [{}]}]', "tags of 'a' must be a list of strings"),
    ("t.json", '[{"name": "a", "parameters": false}]', "is false, which no call satisfies"),
    ("t.json", '{"mcpServers": {}}', "lists MCP servers, not tools"),
    ("t.json", "// Tools\n[]", "line 1, column 1.*no comments"),
    ("t.json", '["a"]', "'a' is not a tool"),
    ("t.json", '{"jsonrpc": "2.0", "error": {"message": "Denied"}}', "has no tools.*Denied"),
    ("t.json", "[" * 100_000, "nested more than 200 levels"),
    ("t.yaml", "[" * 100_000, "nested more than 200 levels"),
    ("t.yaml", DEEP_ALIASES, "nested more than 200 levels"),
    ("t.yaml", LAUGHS, "aliases expand to more than 32 MiB"),
    ("t.yaml", "a: &a [*a]", "inside its own anchor"),
    ("t.yaml", "name: a\nname: b", "line 2: the key 'name' is repeated"),
    ("t.yaml", "name: a\ndescription: b: c", "line 2, column 15: invalid YAML"),
    ("t.yaml", "name: a\ndescription: \x07", "line 2: invalid YAML"),
    ("t.yaml", "name: !include other.yaml", "the tag !include is not supported"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD, ids=[message for _, _, message in BAD])
def test_bad_input_names_the_file_and_the_place(save, name, text, message):
    with pytest.raises(CatalogError, match=f"{name}.*{message}"):
        Catalog.load(save(name, text))


def test_a_legacy_encoding_is_refused(save):
    with pytest.raises(CatalogError, match=r"line 4.*Save it as UTF-8"):
        Catalog.load(save("t.json", TEXTS["t.json"], "gbk"))


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    with pytest.raises(CatalogError, match="over the limit of 256 MiB"):
        Catalog.load(tmp_path)


def test_loading_leaves_the_garbage_collector_alone(save, monkeypatch):
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("That setting is the whole process's."))
    assert len(Catalog.load(save("t.jsonl", LINES))) == 2


def test_wrong_paths(tmp_path):
    with pytest.raises(CatalogError, match=r"Cannot read .*gone\.json: No such file"):
        Catalog.load(tmp_path / "gone.json")
    for path in ("~no-such-user/t.json", "t\0.json"):
        with pytest.raises(CatalogError, match="json"):
            Catalog.load(path)
    with pytest.raises(CatalogError, match=r"has no \.json"):
        Catalog.load(tmp_path)
    with pytest.raises(CatalogError, match=r"use Catalog\.load"):
        Catalog("tools.json")


def test_a_folder_is_read_in_order_without_hidden_or_other_files(save, tmp_path):
    for name in ("b.json", "a.json", "sub/c.json", ".git/d.json", "._a.json", "README.md"):
        save(name, json.dumps([{"name": f"tool_{Path(name).stem}"}]))
    assert Catalog.load(tmp_path, tmp_path / "a.json").names == ("tool_a", "tool_b", "tool_c")


@pytest.mark.parametrize(
    "stray",
    [
        {"name": "app", "description": "An app", "version": "1"},
        [{"name": "Ada", "age": 3}],
        {},
    ],
)
def test_a_data_file_without_tools_in_a_folder_is_named(save, tmp_path, stray):
    save("a.json", TEXTS["t.json"])
    save("stray.json", json.dumps(stray))
    with pytest.raises(CatalogError, match=r"stray\.json"):
        Catalog.load(tmp_path)


def test_files_of_one_stem_get_distinct_sources(save):
    paths = [
        save(name, '[{"name": "a"}]')
        for name in ("x/tools.json", "y/tools.json", "z/api.json", "z/api.yaml")
    ]
    assert [each.source for each in Catalog.load(*paths)] == [
        "x-tools",
        "y-tools",
        "api.json",
        "api.yaml",
    ]


@pytest.mark.skipif(not SHARED.exists(), reason="needs the published catalogs")
@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("mcp/github.json", 117),
        ("mcp/community", 228),
        ("mcp/docker_registry", 755),
        ("openapi/kubernetes.json", 1123),
        ("openapi/slack.json", 174),
        ("openapi/notion.json", 24),
        ("openapi/petstore3.yaml", 19),
        ("openapi/circular-paths_3.0.json", 3),
        ("openapi/train-travel_3.1.json", 7),
    ],
)
def test_published_catalogs_load_in_full(path, count):
    assert len(Catalog.load(SHARED / path)) == count
