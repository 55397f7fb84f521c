import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.serve.support import EXAMPLES, TOOLS, bearer, key, ok, tool, url_of
from tests.topics import TOPICS

MARKUP = "<img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "This test needs a browser. Install it with: apt-get install chromium"
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as browser,
    ):
        yield browser.new_page()


def test_select_browse_and_teach(start, page):
    admin = key("admin", write=True)
    client = start(keys=[admin])
    client.headers = bearer(admin)
    ok(
        client.post(
            TOOLS, json=[*map(tool, TOPICS[12:]), {"name": "odd/one?#", "description": MARKUP}]
        )
    )
    fetched, errors = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url_of(client))
    page.get_by_label("API key").fill(admin.secret)
    page.get_by_role("button", name="Use key").click()
    expect(page.locator("#count")).to_have_text("51 tools")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#tools li")).to_have_count(51)

    def ask(text):
        page.get_by_label("Request", exact=True).fill(text)
        page.get_by_role("button", name="Select").click()

    first = page.locator("#selected li").first
    ask("user: Look up the weather\nassistant: Cold.\nuser: Look up the violin")
    turns = [
        ("user", "Look up the weather"),
        ("assistant", "Cold."),
        ("user", "Look up the violin"),
    ]
    picked = ok(
        client.post("/v1/select", json={"messages": [{"role": a, "content": b} for a, b in turns]})
    )
    expect(page.locator("#selected .name")).to_have_text([each["name"] for each in picked["tools"]])
    expect(page.locator("#near-misses .about")).to_have_text(
        [each["reason"] for each in picked["near_misses"]]
    )
    expect(first.locator(".score")).to_have_text(f"{picked['tools'][0]['score']:.2f}")
    expect(page.locator("#summary")).to_contain_text(f"{picked['tokens_saved']:,} saved")
    ask('[{"content": "no role"}]')
    expect(page.get_by_role("alert")).to_contain_text("has no role")

    ask("Look up the chess")
    expect(first).to_contain_text("get_chess")
    page.get_by_label("Filter tools").fill("ONERROR")
    expect(page.locator("#tools .about")).to_have_text([MARKUP])
    page.locator("#tools summary").click()
    expect(page.locator("#tools pre")).to_contain_text('"name": "odd/one?#"')
    page.locator("#tools").get_by_role("button", name="Right tool").click()
    expect(page.locator("#saved")).to_contain_text("Saved as an example for odd/one?#")
    assert ok(client.get(EXAMPLES))["examples"] == [
        {"query": "Look up the chess", "expected": ["odd/one?#"]}
    ]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#saved")).to_be_empty()
    assert ok(client.get(EXAMPLES))["total"] == 0
    assert (page.title(), errors) == ("toolsift playground", [])
    assert all(url.startswith(url_of(client)) for url in fetched)
