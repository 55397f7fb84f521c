"""Cases in spreadsheets, as people keep them."""

import pytest
from openpyxl import Workbook
from tests.topics import definitions

from toolsift import Catalog, SuiteError
from toolsift.eval import Suite

CATALOG = Catalog(definitions())


def cases_in(path):
    return [(case.id, case.request, case.needs) for case in Suite.load(path, CATALOG).cases]


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook(tmp_path):
    book = workbook(
        Notes=[["Read me first"]],
        Rides=[["Our cases"], [], ["ID", "Query", "Expected"], [1, "a cab", "get_taxi"], [2, 404]],
        中文=[["问题", "工具"], ["下雨吗", "get_weather"], ["谢谢"]],
        Old=[["query", "expected"], ["gone", "get_nothing"]],
    )
    book["Rides"].merge_cells("C4:C5")
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "cases.xlsx")
    (tmp_path / "~$cases.xlsx").write_text("lock")
    assert cases_in(tmp_path) == [
        ("1", "a cab", (("get_taxi",),)),
        ("2", "404", (("get_taxi",),)),
        ("中文 row 2", "下雨吗", (("get_weather",),)),
        ("中文 row 3", "谢谢", ()),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["query", "expected"], ["a cab", '="get_"&"taxi"']], "cell B2: this formula has no"),
        ([["query", "expected"], ["a cab", "get_taxy"]], "Sheet row 2: .*Did you mean"),
        ([["query", "expected"], ["a cab", "get_taxi", "get_pizza"]], "Give that column a head"),
        ([["a cab", "get_taxi"]], "no header row"),
    ],
)
def test_a_bad_workbook(tmp_path, rows, message):
    workbook(Sheet=rows).save(tmp_path / "cases.xlsx")
    with pytest.raises(SuiteError, match=message):
        cases_in(tmp_path)


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("forbidden tool", "forbidden"),
        ("expected 2", "expected"),
        ("Expected Tool (2)", "expected"),
        ("expected.1", "expected"),
        ("tool2", "expected"),
        ("工具2", "expected"),
        ("tag 2", "tags"),
    ],
)
def test_a_column_that_is_meant_as_a_label_is_not_ignored(tmp_path, heading, meant):
    text = f"query,expected,{heading}\na cab,get_taxi,get_pizza"
    (tmp_path / "cases.csv").write_text(text, "utf-8")
    with pytest.raises(SuiteError, match=f"is not a field.*'{meant}'"):
        cases_in(tmp_path)


@pytest.mark.parametrize("row", [",Total,", "TOTAL,1,", ",合计,", ",Total: 1,", "Grand total,1,1"])
def test_a_row_of_totals_is_no_case(tmp_path, row):
    (tmp_path / "cases.csv").write_text(f"id,query,expected\n1,a cab,get_taxi\n{row}", "utf-8")
    with pytest.raises(SuiteError, match=r"line 3: .* a row of totals"):
        cases_in(tmp_path)


def test_notes_and_requests_that_only_look_like_those(tmp_path):
    text = "query,expected,expected answer,time\ntotal,[],none,3 min\nTotal,get_invoice,42,"
    (tmp_path / "cases.csv").write_text(text)
    assert [needs for _, _, needs in cases_in(tmp_path)] == [(), (("get_invoice",),)]
