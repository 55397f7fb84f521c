"""The console, in a real browser."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.provider import Reply, call
from tests.serve.support import (
    EXAMPLES,
    TOOLS,
    bearer,
    in_thread,
    key,
    ok,
    tool,
    url_of,
    write_tools,
)
from tests.topics import TOPICS, ask, definitions, exchange

from toolsift.serve import Files, ProxyOptions, Recording, Settings

MARKUP = "<img src=x onerror=\"document.title='changed'\">"
PHONE = {"width": 390, "height": 700}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need a browser. Install it with: apt-get install chromium"
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as running,
    ):
        yield running


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, runs users' markup, or asks another site for anything."""
    errors = []
    fetched = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: fetched.append(request.url))
        yield page
        assert (page.title(), errors) == ("toolsift console", [])
    assert all(url.startswith("http://127.0.0.1:") for url in fetched)


@pytest.fixture
def client(start, page):
    """A server on twelve tools, with its console open."""
    client = start()
    page.goto(url_of(client))
    return client


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def type_request(page, text):
    page.get_by_label("Request", exact=True).fill(text)


def select(page, text):
    type_request(page, text)
    press(page, "Select")
    expect(page.locator("#result")).to_be_visible()


def marker(page, name, within="#other-tools"):
    return page.locator(within).get_by_role("button", name=f"Right tool: {name}")


def taught(client, path=EXAMPLES):
    return [(each["query"], *each["expected"]) for each in ok(client.get(path))["examples"]]


def hold(page, pattern):
    """Hold up the next request that matches. The function returned waits for it, and gives it."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)

    def arrived():
        while not held:
            page.wait_for_timeout(20)
        return held[0]

    return arrived


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_conversation_is_selected_for_and_is_not_counted_as_traffic(client, page):
    select(page, "user: Look up the weather\nassistant: Cold.\nuser: Look up the guitar")
    assert ok(client.get("/v1/traffic"))["total"]["requests"] == 0
    messages = [
        {"role": "user", "content": "Look up the weather"},
        {"role": "assistant", "content": "Cold."},
        {"role": "user", "content": "Look up the guitar"},
    ]
    picked = ok(client.post("/v1/select", json={"messages": messages}))
    expect(page.locator("#selected .name")).to_have_text([each["name"] for each in picked["tools"]])
    reasons = [each["reason"] for each in picked["near_misses"]]
    expect(page.locator("#near-misses .about")).to_have_text(reasons)
    expect(page.locator("#summary")).to_contain_text(f"{picked['tokens_saved']:,} saved")


def test_an_example_is_listed_and_removable_after_a_reload(client, page):
    select(page, MARKUP)
    marker(page, "get_garden").click()
    expect(page.locator("#notice")).to_contain_text(
        f"Saved “{MARKUP}” as an example for get_garden"
    )
    page.reload()
    expect(page.locator("#latest li")).to_contain_text([MARKUP])
    row = page.locator("#other-tools [data-tool=get_garden]")
    row.locator("summary").click()
    expect(row.locator(".examples li")).to_contain_text([MARKUP])
    row.get_by_role("button", name="Remove").click()
    expect(row).to_contain_text("0 examples")
    expect(page.locator("#latest li")).to_have_count(0)
    assert taught(client) == []


def test_a_double_click_teaches_one_example_and_its_tool_comes_first(client, page):
    select(page, "Look up the weather")
    row = page.locator("#selected > li").nth(2)
    name = row.get_attribute("data-tool")
    row.locator(".mark").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#selected .name").first).to_have_text(name)
    # The list has moved, so another tool's button gets the second click.
    page.locator("#selected > li").nth(2).locator(".mark").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    select(page, "Look up the flight")
    assert taught(client) == [("Look up the weather", name)]


def test_marking_saves_the_request_on_screen(client, page):
    select(page, "Look up the weather")
    type_request(page, "water the roses")
    marker(page, "get_garden").click()
    expect(page.locator("#notice")).to_contain_text("“water the roses”")
    expect(page.locator("#selected .name").first).to_have_text("get_garden")

    page.route("**/v1/select", lambda route: route.fulfill(status=502, body="<h1>No</h1>"), times=1)
    type_request(page, "tune six strings")
    press(page, "Select")
    expect(page.locator("#error")).to_contain_text("no usable answer (HTTP 502)")
    expect(page.locator("#result")).to_be_hidden()
    marker(page, "get_guitar").click()
    expect(page.locator("#notice")).to_contain_text("“tune six strings”")
    assert taught(client) == [("water the roses", "get_garden"), ("tune six strings", "get_guitar")]


def test_a_slow_answer_does_not_replace_a_newer_one(client, page):
    arrived = hold(page, "**/v1/select")
    type_request(page, "Look up the weather")
    press(page, "Select")
    slow = arrived()
    expect(page.locator("#selecting")).to_have_text("Selecting…")
    select(page, "Look up the flight")
    with page.expect_request_finished(lambda request: request == slow.request):
        slow.continue_()
    page.evaluate("fetch('healthz').then(() => null)")
    expect(page.locator("#selected .name").first).to_have_text("get_flight")


def test_tools_are_uploaded_or_pasted_into_an_empty_server(start, page, tmp_path):
    page.goto(url_of(start(files={})))
    expect(page.locator("#no-tools")).to_be_visible()
    page.get_by_label("Or paste them").fill('[{"name": "get_whale"},')
    press(page, "Add")
    expect(page.locator("#error")).to_contain_text("pasted, line 1")

    page.get_by_label("Or paste them").fill("- name: get_whale\n  description: Look up the whale.")
    path = tmp_path / "music.jsonl"
    path.write_text("\n".join(json.dumps(tool(topic)) for topic in ("guitar", "violin")), "utf-16")
    page.get_by_label("Files").set_input_files(path)
    press(page, "Add")
    expect(page.locator("#notice")).to_contain_text("now has 3 tools")
    expect(page.locator("#add-tools")).not_to_have_attribute("open", "")
    select(page, "Look up the violin")
    expect(page.locator("#selected .name").first).to_have_text("get_violin")


def test_signing_in_and_out(start, page):
    reader = key("reader")
    page.goto(url_of(start(keys=[reader])))
    for wrong in ("wrong-0123456789abcdef", f"“{reader.secret}”"):
        page.get_by_label("API key").fill(wrong)
        press(page, "Sign in")
        expect(page.locator("#key-problem")).to_contain_text("Not accepted")
        page.reload()
    page.get_by_label("API key").fill(reader.secret)
    press(page, "Sign in")
    expect(page.locator("#signed-in")).to_contain_text("Signed in as reader")
    select(page, "Look up the weather")
    expect(page.locator(".mark")).to_have_count(0)
    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_focused()
    expect(page.locator("main")).to_be_hidden()


def test_a_request_body_is_read_as_a_conversation_and_stepped_through(client, page):
    messages = [ask("weather"), *exchange("get_weather", "anthropic"), ask("guitar")]
    select(page, json.dumps({"max_tokens": 5, "system": "Be brief.", "messages": messages}))
    expect(page.locator("#read-as")).to_have_text("Read as a conversation of 5 messages.")
    expect(page.locator("#conversation li").first).to_have_text("system: Be brief.")
    expect(page.locator("#selected .name").first).to_have_text("get_guitar")
    press(page, "Previous step")
    expect(page.locator("#step")).to_have_text("Step 1 of 2")
    expect(page.locator("#selected .name").first).to_have_text("get_weather")
    expect(page.locator("#outcome")).to_contain_text("called get_weather, which is selected")

    select(page, '{"order": "Look up the invoice"}')
    expect(page.locator("#read-as")).to_have_text("Read as plain text.")
    type_request(page, '[{"content": "no role"}]')
    press(page, "Select")
    expect(page.locator("#error")).to_contain_text("has no role")


def test_a_broken_file_and_a_stopped_server_are_shown_until_mended(page, tmp_path):
    path = write_tools(tmp_path / "tools.json")
    settings = Settings(files={"default": Files([path])}, database=tmp_path / "toolsift.db")
    problems = page.locator("#problems")
    with ExitStack() as server:
        page.goto(url_of(server.enter_context(in_thread(settings))))
        path.write_text("[{")
        expect(problems).to_contain_text(re.compile("invalid JSON.*last read stays in service"))
        select(page, "Look up the weather")
        expect(problems).to_contain_text("invalid JSON")
        write_tools(path)
        expect(problems).to_be_hidden()
        # Nothing may be sent to the port once it is free for another program.
        page.route("**/v1/**", lambda route: route.abort("connectionrefused"))
    press(page, "Select")
    expect(page.locator("#error")).to_contain_text("The server cannot be reached")
    expect(problems).to_contain_text("The server cannot be reached")


def test_undo_goes_to_the_catalog_that_was_taught(start, page):
    client = start()
    ok(client.post("/v1/catalogs/zoo/tools", json=tool("garden")))
    example = {"query": "water the roses", "expected": ["get_garden"]}
    ok(client.post("/v1/catalogs/zoo/examples", json={"examples": [example]}))
    page.goto(url_of(client))
    select(page, "water the roses")
    arrived = hold(page, "**/default/examples")
    marker(page, "get_garden").click()
    saving = arrived()
    page.locator("#catalogs").select_option("zoo")
    saving.continue_()
    expect(page.locator("#notice")).to_contain_text("get_garden in default")
    press(page, "Undo")
    expect(page.locator("#notice")).to_contain_text("Removed")
    assert (taught(client), len(taught(client, "/v1/catalogs/zoo/examples"))) == ([], 1)


def test_marking_by_keyboard_on_a_phone_keeps_the_focus_and_the_notice_in_view(client, page):
    page.set_viewport_size(PHONE)
    select(page, "Look up the weather")
    near_miss = page.locator("#near-misses > li").last.get_attribute("data-tool")
    for name, before, after in [
        (near_miss, "#near-misses", "#selected"),
        ("get_museum", "#other-tools", "#other-tools"),
    ]:
        marker(page, name, before).focus()
        page.keyboard.press("Enter")
        expect(page.locator("#notice")).to_contain_text(name)
        expect(page.locator(f"#selected [data-tool={name}]")).to_be_attached()
        expect(page.locator("#latest li").first).to_contain_text(name)
        expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
        expect(marker(page, name, after)).to_be_focused()
        expect(marker(page, name, after)).to_be_in_viewport()
    assert fits_the_width(page)


def test_traffic_shows_a_miss_that_one_click_teaches(start, provider, page):
    proxy = ProxyOptions(shadow=True, whole_up_to=0)
    admin = key("admin", write=True, proxy=True)
    client = start(upstream=provider.url, proxy=proxy, recording=Recording(), keys=[admin])
    client.headers = bearer(admin)
    ok(client.post(TOOLS, json=[tool(topic) for topic in TOPICS[12:]]))
    text = f"Look up the weather {MARKUP}"

    def request(name):
        provider.script(Reply(calls=[call(name)]))
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        ok(client.post("/v1/chat/completions", json=body | {"tools": definitions()}))

    request("get_weather")
    offered = str(ok(client.get("/v1/traffic/decisions"))["decisions"][0]["offered"])
    far = next(f"get_{topic}" for topic in reversed(TOPICS) if topic not in offered)
    request(far)
    page.set_viewport_size(PHONE)
    page.goto(f"{url_of(client)}/#traffic")
    page.get_by_label("API key").fill(admin.secret)
    press(page, "Sign in")
    expect(page.locator("#totals")).to_contain_text("50.0%")
    expect(page.locator("#mode")).to_contain_text("Shadow mode")
    expect(page.locator("#charts figure").first.locator("td")).to_contain_text(["%"])
    expect(page.locator("#misses li")).to_contain_text([text])
    assert fits_the_width(page)

    press(page, "Test and learn")
    expect(page.locator("#error")).to_contain_text("Too few runs")
    press(page, f"Teach {far}")
    expect(page.locator("#notice")).to_contain_text("Saved")
    request(far)
    press(page, "Refresh")
    expect(page.locator("#totals")).to_contain_text("1 of 3 steps")
    press(page, "Step through")
    expect(page.locator("#outcome")).to_contain_text(f"called {far}, which is selected")


def test_the_catalog_shows_lookalikes_advice_and_batches(start, page):
    client = start()
    twin = {"name": "fetch_weather/../now?#", "description": "Look up the weather."}
    ok(client.post(TOOLS, json=[twin, *map(tool, TOPICS[12:])]))
    ok(client.post(EXAMPLES, json={"examples": [{"query": "rain?", "expected": ["get_weather"]}]}))
    page.goto(f"{url_of(client)}/#catalog")
    view = page.locator("#catalog-view")
    press(view, "Show more")
    expect(view.locator(".tools > li")).to_have_count(51)
    expect(page.locator("#advice")).to_contain_text(twin["name"])

    view.get_by_label("Filter tools").fill("FETCH")
    expect(view.locator(".tools > li")).to_have_count(1)
    view.locator(".tools summary").click()
    expect(view.locator(".lookalike").first).to_contain_text("get_weather")
    expect(view.locator(".about-tool")).to_contain_text("Advice")
    press(view, "Forget 1 example from api")
    expect(page.locator("#batches li")).to_have_count(0)
    assert taught(client) == []
