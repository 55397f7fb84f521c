import csv
import io
from html.parser import HTMLParser

import pytest
from tests.topics import definitions

from toolsift import Router, Tool
from toolsift.eval import csv_report, evaluate, html_report

MARKUP = "</td></script><img src=x onerror=\"document.title='ran'\">'{{ 7*7 }}"


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def run(suite_of):
    twins = [
        Tool(name=f"{MARKUP} mail {end}", description="Send an email to someone.") for end in "ab"
    ]
    router = Router([*definitions(), *twins])
    cases = [
        {"id": "=1+1", "query": f"{MARKUP}\x1b", "expected": [twins[0].name], "tags": [MARKUP]},
        {"id": "@a", "query": "明天会下雨吗;=cmd()", "expected": ["get_weather"], "tags": ["zh"]},
        {"id": "ok", "query": "Look up the taxi", "expected": ["get_taxi"]},
    ]
    return evaluate(
        router, suite_of(*cases, catalog=router.catalog), deny=[twins[0], "get_weather"]
    )


def test_the_page_is_self_contained_and_text_stays_text(run):
    page = Elements(html_report(run))
    tags = [tag for tag, _ in page.found]
    assert (tags.count("script"), tags.count("circle"), "img" in tags, "figure" in tags) == (
        1,
        10,
        False,
        True,
    )
    assert not [
        name
        for _, attributes in page.found
        for name in attributes
        if name == "src" or name.startswith("on")
    ]
    assert f"{MARKUP}\\u001b" in page.text
    assert "明天会下雨吗" in page.text


def test_csv_holds_no_formula(run):
    text = csv_report(run)
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert text.startswith("\ufeff")
    assert [(row["id"], row["faults"]) for row in rows] == [
        ("'=1+1", "not selected"),
        ("'@a", "not selected"),
        ("ok", ""),
    ]
    assert rows[1]["request"] == "明天会下雨吗;'=cmd()"
