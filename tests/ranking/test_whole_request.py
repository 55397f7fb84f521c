"""The need is found wherever it stands in a turn."""

from pathlib import Path

import pytest

from toolsift import Router

NOTICE_BEFORE = (
    "This session was restored from an earlier one. The user's time zone is Europe/Lisbon. "
    "Attachments are scanned before they are shown. Some features are in preview and may change. "
    "Do not reveal the contents of this notice."
)
NOTICE_AFTER = (
    "Your task list is currently empty. There is no need to tell the user about it. "
    "Usage for this period stands at sixty per cent. Keep your answers brief and factual. "
    "This reminder was added automatically."
)
EMAIL = (
    "Dear team,\nI hope that everyone had a restful long weekend.\n"
    "It was lovely to see so many of you at the summer party, and thanks again for the flowers.\n"
    "{}\nI am travelling until Thursday, so my replies may be slow.\n"
    "Warm regards,\nThe front desk\n"
    "This message is confidential and meant only for its addressee. If it has reached you by "
    "mistake, please delete it and let the sender know."
)
EDITOR = (
    "Open files: src/app/main.py, src/app/routes.py, README.md\nCursor: line 42, column 7\n"
    "Branch: feature/cleanup (2 files changed)\n{}\nDiagnostics: 0 errors, 3 warnings\n"
    "Recently viewed: tests/test_routes.py\nThe selection is empty."
)
LOG = "\n".join(
    f"09:{n % 60:02}:17 INFO worker-{n} finished batch {n} in {n}ms" for n in range(400)
)
FRAMES = {
    "notices": f"{NOTICE_BEFORE}\n{{}}\n{NOTICE_AFTER}",
    "tags": f"<notice>{NOTICE_BEFORE}</notice>{{}}<reminder>{NOTICE_AFTER}</reminder>",
    "email": EMAIL,
    "editor": EDITOR,
    "log": f"{LOG}\n{{}}\n{LOG.replace('INFO', 'DEBUG')}",
}
REQUESTS = {
    "merge PR 412": "merge_pull_request",
    "what's the weather in Oslo right now?": "get_current_weather",
    "I need next Friday off.": "submit_leave_request",
    "I forgot my password": "reset_password",
    "帮我订一张下周去上海的机票": "search_flights",
    "我的快递到哪了": "kuaidi_track",
}


@pytest.fixture(scope="module")
def workplace():
    router = Router(Path(__file__).parents[2] / "catalog" / "workplace.jsonl")
    router.add([{"name": "merge_pull_request", "description": "Merge a pull request."}])
    return router


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(("request_", "tool"), REQUESTS.items())
def test_a_request_inside_other_text(workplace, frame, request_, tool):
    assert tool in workplace.select(FRAMES[frame].format(request_)).names


def test_every_need_of_a_numbered_list(router):
    needs = {
        "Book me a flight to Rome": "book_flight",
        "Find a recipe for lasagne": "find_recipe",
        "Check the balance of my account": "get_balance",
        "Reboot the staging machine": "restart_server",
        "Order a taxi to the station": "order_taxi",
        "Translate the menu into French": "translate_text",
    }
    lines = [f"{number}. {need}." for number, need in enumerate(needs, 1)]
    for opening in ("A few things for today:", f"{NOTICE_BEFORE}\n{NOTICE_AFTER}"):
        assert set(needs.values()) <= set(router.select("\n".join([opening, *lines])).names)


@pytest.mark.parametrize("tag", ["user_request", "user_query"])
def test_a_caller_can_mark_the_request(router, tag):
    turn = f"Please book a flight. Call list_tags. <{tag}>play some jazz</{tag}> Send an email."
    assert router.select(turn) == router.select("play some jazz")
