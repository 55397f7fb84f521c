"""The HTML report in a real browser."""

import io
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from tests.topics import TOPICS, conversation

from toolsift import Router, Tool
from toolsift.eval import Run, evaluate_runs, html_report
from toolsift.eval._diagnosis import diagnose
from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval._outcome import Decision, Outcome

LONG_NAME = "delete" + "AdmissionregistrationCollectionValidatingPolicyBinding" * 3
MARKUP = "</td></script><img src=x onerror=\"document.title='ran'\">\x1b"
LONG_REQUEST = f"{'before ' * 400}THEMIDDLE {'after ' * 400}"
TOOLS = {
    "add": "Add two numbers.",
    "add_numbers": "Add a list of numbers.",
    "add_address": "Save an address.",
    "wipe": "Erase the disk.",
    LONG_NAME: "Remove a binding.",
    MARKUP: MARKUP,
}
FAILURES = 74


def outcome(id, needs, ranked, request="some request", **fields):
    needs = tuple((name,) for name in needs)
    return Outcome(
        id=id, key=id, request=request, needs=needs, ranked=ranked, selected=ranked, **fields
    )


@pytest.fixture(scope="module")
def run():
    refused = {"all": Decision(verdict="refused", offered=200, refusal="Too many tools")}
    outcomes = [
        outcome("sum", ["add"], ("add_numbers", "add"), "一加一", tags=("zh",)),
        outcome("multi", ["wipe", "add_address"], ("wipe", "add_numbers", "add_address")),
        outcome("banned", ["add"], ("add", "add_numbers", LONG_NAME, "wipe"), forbidden=("wipe",)),
        outcome("long", [LONG_NAME], ("wipe",), LONG_REQUEST),
        outcome("markup", [MARKUP], ("wipe",), MARKUP, tags=(MARKUP,)),
        outcome("refused", ["wipe"], ("wipe",), decisions=refused),
    ]
    for number in range(FAILURES - 5):
        outcomes.append(outcome(f"case{number:02}", ["add_address"], ("wipe",), "add it"))
    router = Router([Tool(name=name, description=text) for name, text in TOOLS.items()])
    diagnosis = diagnose(outcomes, Lookalikes(router))
    return Run(name="suite", tools=6, setup={}, diagnosis=diagnosis, outcomes=tuple(outcomes))


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "This test needs a browser. Install it with: apt-get install chromium"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as browser,
    ):
        yield browser


@pytest.fixture
def open_report(browser, tmp_path):
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def open_(result):
        (tmp_path / "report.html").write_text(html_report(result), "utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_
    page.close()
    assert not errors


def shown(page):
    return page.locator("#failures tbody tr:not([hidden]) > td:first-child").all_inner_texts()


def row(page, id):
    return page.locator("#failures tr", has=page.get_by_text(id, exact=True)).inner_text()


def test_a_confusion_shows_both_tools_and_the_next_step(open_report, run):
    page = open_report(run)
    card = page.locator(".confusion", has_text="一加一")
    assert card.locator(".sides p").all_inner_texts() == [TOOLS["add"], TOOLS["add_numbers"]]
    assert 'Not for "Add two numbers"; use add.' in card.inner_text()
    card.get_by_role("button").click()
    assert shown(page) == ["sum"]


def test_filters_are_exact(open_report, run):
    page = open_report(run)
    page.get_by_label("Tool").select_option("add")
    assert shown(page) == ["banned", "sum"]
    page.get_by_label("Fault").select_option("forbidden")
    assert shown(page) == ["banned"]
    assert page.locator("#count").inner_text() == f"1 of {FAILURES}"
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Pair").select_option("add_address → add_numbers")
    assert shown(page) == ["multi"]
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Tag").select_option(index=1)
    assert (shown(page), page.title()) == (["markup"], "suite: toolsift eval")


def test_controls_and_rows_agree_after_back(open_report, run, tmp_path):
    page = open_report(run)
    page.get_by_label("Words").fill("一加")
    page.get_by_label("Tag").select_option("zh")
    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    values = [page.get_by_label(label).input_value() for label in ("Words", "Tag")]
    assert (values, shown(page)) == (["一加", "zh"], ["sum"])


def test_no_fault_is_left_out_of_its_row(open_report, run):
    page = open_report(run)
    assert "add_address lost to add_numbers" in row(page, "multi")
    assert "wipe was selected" in row(page, "banned")
    assert LONG_REQUEST.strip() in row(page, "long")
    assert "refused" not in shown(page)
    assert "Refused with all: Too many tools" in page.inner_text("body")


def test_every_row_is_printed(open_report, run):
    pdf = PdfReader(io.BytesIO(open_report(run).pdf()))
    text = "\n".join(sheet.extract_text() for sheet in pdf.pages)
    assert len(set(re.findall(r"case\d\d", text))) == FAILURES - 5
    assert "THEMIDDLE" in text
    assert text.count("Lost to") == len(run.diagnosis.confusions + run.diagnosis.destructive)


@pytest.mark.parametrize("width", [390, 1920])
def test_nothing_is_off_screen(open_report, run, width):
    page = open_report(run)
    page.set_viewport_size({"width": width, "height": 800})
    rightmost = page.locator("td, select, .sides").evaluate_all(
        "parts => Math.max(...parts.map(part => part.getBoundingClientRect().right))"
    )
    assert rightmost <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_report_of_runs(open_report, router):
    runs = [
        {"id": "one", "messages": conversation(TOPICS[:2])},
        {"id": "two", "messages": conversation(TOPICS[2:4])},
        {"id": "fine", "messages": conversation(TOPICS[4:5])},
    ]
    page = open_report(evaluate_runs(router, runs, deny=["get_weather", "get_recipe"]))
    assert shown(page) == ["one", "two"]
    page.get_by_label("Tool").select_option("get_recipe")
    assert shown(page) == ["two"]
    assert "get_recipe was not in the working set or the selection (filtered)" in row(page, "two")
