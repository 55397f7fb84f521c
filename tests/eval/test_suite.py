import json

import pytest
from tests.topics import definitions

from toolsift import SuiteError
from toolsift.eval import Suite

WANTED = [
    ('明天, "下雨"吗', (("get_weather",),), (), ("zh",)),
    (
        "cab or train,\nthen food",
        (("get_taxi", "get_subway"), ("get_pizza",)),
        ("get_flight",),
        ("a", "b"),
    ),
    ("no", (), (), ()),
]
CSV = (
    "Query,Expected,Forbidden,Tags,Notes\n"
    '"明天, ""下雨""吗",get_weather,,zh,mine\n'
    '"cab or train,\nthen food","get_taxi|get_subway, get_pizza",get_flight,"a, b",\n'
    "no,,,,\n"
)
YAML = """cases:
- {query: '明天, "下雨"吗', expected: get_weather, tags: zh}
- query: "cab or train,\\nthen food"
  expected: [[get_taxi, get_subway], get_pizza]
  forbidden: [get_flight]
  tags: [a, b]
- {query: no, expected: []}
"""
LINES = "\n\n".join(
    json.dumps({"query": query, "expected": needs, "forbidden": forbidden, "tags": tags})
    for query, needs, forbidden, tags in WANTED
)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("c.csv", CSV, "utf-8"),
        ("c.csv", CSV.replace("\n", "\r\n"), "utf-8-sig"),
        ("c.csv", f"Our cases,,\n,,\n{CSV},,,,\n", "utf-8"),
        (
            "c.csv",
            "sep=;\n"
            + CSV.replace(", ", "\0")
            .replace(",\n", "\1", 1)
            .replace(",", ";")
            .replace("\0", ", ")
            .replace("\1", ",\n"),
            "utf-8",
        ),
        ("c.txt", CSV, "utf-16"),
        ("c.yaml", YAML, "utf-8"),
        ("c.jsonl", LINES, "utf-16"),
    ],
)
def test_every_form_reads_the_same(tmp_path, router, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    cases = Suite.load(tmp_path / name, router.catalog).cases
    assert [(case.request, case.needs, case.forbidden, case.tags) for case in cases] == WANTED


def test_any_of(suite_of):
    assert suite_of({"query": "go", "any_of": ["get_taxi", "get_subway"]}).cases[0].needs == (
        ("get_taxi", "get_subway"),
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "c.csv",
            "query,expected\na,get_taxi\nb,get_wether",
            "c.csv, line 3: .*Did you mean 'get_weather'",
        ),
        ("c.csv", "query,expected\na, b,get_taxi", "line 2: 3 cells under 2 headings"),
        ("c.csv", 'query,expected\n"a,get_taxi\nb,get_taxi', "line 2: unexpected end of data"),
        ("c.csv", "a,get_taxi", "no header row"),
        ("c.csv", "query,expected\n", "holds no cases"),
        ("c.csv", "query,expected\n,get_taxi", "line 2: the request is empty"),
        ("c.csv", "```csv\nquery,expected\na,get_taxi\n```", "line 4: this is a Markdown fence"),
        ("c.jsonl", '{"query": "a"}', "there is no `expected`"),
        ("c.jsonl", '{"query": "a", "expected": [], "forbiden": []}', "Did you mean 'forbidden'"),
        (
            "c.jsonl",
            '{"query": "a", "expected": "get_taxi", "forbidden": "get_taxi"}',
            "both expected and forbidden",
        ),
        ("c.jsonl", '{"query": "a", "expected": [{"name": "get_taxi"}]}', "where text belongs"),
        ("c.jsonl", '"a"', "should look like"),
        ("c.jsonl", "", "is empty"),
        ("c.xlsx", "PK", "Cannot read the workbook"),
    ],
)
def test_bad_cases(tmp_path, router, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SuiteError, match=message):
        Suite.load(tmp_path / name, router.catalog)


def test_a_folder(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "cases.csv").write_text("query,expected\ncab,get_taxi")
    with pytest.raises(SuiteError, match="No tools go with"):
        Suite.load(folder)
    (tmp_path / "all.json").write_text(json.dumps(definitions()))
    (folder / "suite.yaml").write_text("catalog: ../all.json")
    (folder / "no_tool.jsonl").write_text('{"query": "hello", "expected": []}')
    suite = Suite.load(folder)
    assert (suite.name, len(suite.catalog), [case.request for case in suite.cases]) == (
        "mine",
        50,
        ["cab", "hello"],
    )


def test_metatool(tmp_path):
    (tmp_path / "plugin_des.json").write_text(
        json.dumps({"PDF&URLTool": "Read a PDF.", "calculator": "Do sums."})
    )
    (tmp_path / "all_clean_data.csv").write_text(
        'Query,Tool\n"Sum 1, 2",calculator\nRead this,PDF&URLTool\n'
    )
    for suite in (
        Suite.load(tmp_path),
        Suite.load(tmp_path / "all_clean_data.csv", tmp_path / "plugin_des.json"),
    ):
        assert suite.catalog["calculator"].description == "Do sums."
        assert [case.needs for case in suite.cases] == [(("calculator",),), (("PDF&URLTool",),)]


def write_bfcl(folder, name, entries, answers=()):
    (folder / "possible_answer").mkdir(exist_ok=True)
    (folder / name).write_text("\n".join(map(json.dumps, entries)))
    if answers:
        (folder / "possible_answer" / name).write_text("\n".join(map(json.dumps, answers)))


def turn(text):
    return [{"role": "user", "content": text}]


def test_bfcl(tmp_path):
    def entry(id, description):
        function = {
            "name": "math.add",
            "description": description,
            "parameters": {"type": "dict", "properties": {}},
        }
        return {"id": id, "question": [turn(id)], "function": [function]}

    write_bfcl(tmp_path, "BFCL_v4_irrelevance.json", [entry("i", "Add.")])
    write_bfcl(tmp_path, "BFCL_v4_simple.json", [entry("s", "Sum.")])
    with pytest.raises(SuiteError, match="answers are missing"):
        Suite.load(tmp_path)
    write_bfcl(
        tmp_path,
        "BFCL_v4_simple.json",
        [entry("s", "Sum.")],
        [{"id": "s", "ground_truth": [{"math.add": {}}]}],
    )
    suite = Suite.load(tmp_path)
    assert [(case.id, case.needs, case.tags) for case in suite.cases] == [
        ("i", (), ("irrelevance",)),
        ("s", (("math.add",),), ("simple",)),
    ]
    assert "several definitions" in suite.notes[0]


def test_bfcl_multi_turn(tmp_path, router):
    answer = {"id": "m", "ground_truth": [["get_taxi(text='a')", "get_pizza()"], []]}
    write_bfcl(
        tmp_path,
        "BFCL_v4_multi_turn_base.json",
        [{"id": "m", "question": [turn("a"), turn("b")]}],
        [answer],
    )
    cases = Suite.load(tmp_path, router.catalog).cases
    assert [(case.request, case.needs) for case in cases] == [
        (turn("a"), (("get_taxi",), ("get_pizza",))),
        (turn("a") + turn("b"), ()),
    ]
