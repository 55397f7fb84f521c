"""What the shipped models must find."""

import asyncio
import random
from pathlib import Path

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from toolsift import RequestError, Router
from toolsift.ranking._negation import negated_in, split_boundary

CHINESE = [
    {"name": "t1", "description": "查询城市的天气预报"},
    {"name": "t2", "description": "预订火车票"},
    {"name": "t3", "description": "查询员工的工资单"},
    {"name": "t4", "description": "给手机充值话费"},
]


def talk(*turns):
    return [
        {"role": ("user", "assistant")[index % 2], "content": turn}
        for index, turn in enumerate(turns)
    ]


def score(selection, name):
    return next(pick.score for pick in selection if pick.name == name)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("my parcel never turned up", "track_shipment"),
        ("do I need an umbrella in Leeds", "get_weather"),
        ("我的快递到哪了", "track_shipment"),
        ("wie ist das Wetter heute in München", "get_weather"),
        ("quiero reservar una habitación para el viernes", "book_hotel"),
        ("明日の朝7時に目覚ましをかけて", "set_alarm"),
        ("archive that mail, don't delete it", "archive_email"),
    ],
)
def test_finds_the_tool(router, request_, expected):
    picked = router.select(request_)
    assert picked.names[0] == expected
    assert 5 <= len(picked) <= 10
    assert all(pick.reason for pick in picked)
    assert [pick.score for pick in picked] == sorted((pick.score for pick in picked), reverse=True)


@pytest.mark.parametrize(
    ("request_", "expected"), [("明天会下雨吗", "t1"), ("I need a train ticket to Xi'an", "t2")]
)
def test_chinese_tools_alone_and_among_english_ones(tools, request_, expected):
    assert Router(CHINESE).select(request_).names[0] == expected
    assert expected in Router(tools + CHINESE).select(request_, k=3).names


def test_covers_each_part(router):
    picked = router.select(
        "book a flight to Rome, email Ann the dates, and check how Apple shares are doing", k=5
    )
    assert {"book_flight", "send_email", "get_stock_price"} <= set(picked.names)


def test_an_identifier_is_included_but_a_plain_word_is_not(router):
    request = "book a flight and a hotel, send an email and transfer the money"
    assert "list_tags" in router.select(f"{request}; list_tags", k=5).names
    assert "named in the request" in [
        pick.reason for pick in router.select(f"{request} with `help`")
    ]
    assert "named in the request" not in [
        pick.reason for pick in router.select(f"help me {request}")
    ]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (
            ("I need a hotel in Porto", "The Ribeira has a room. Shall I reserve it?", "go ahead"),
            "book_hotel",
        ),
        (
            ("how much is in my savings", "You have 900 euros.", "and the other account?"),
            "get_balance",
        ),
        (("帮我订一张去上海的机票", "找到了本月15日的航班。", "换成下个月的"), "book_flight"),
        (("how much is in my savings", "You have 900 euros.", "put on some jazz"), "play_music"),
    ],
)
def test_follow_ups_and_changes_of_topic(router, turns, expected):
    assert expected in router.select(talk(*turns)).names[:2]


@pytest.mark.parametrize(
    "request_", ["my parcel never turned up", "wake me at six", "get me a cab home"]
)
def test_a_repeated_request_keeps_its_tool(router, request_):
    assert (
        router.select(talk(*[request_, "Done."] * 3, request_)).names[0]
        == router.select(request_).names[0]
    )


def test_every_message_format_reads_alike(router):
    first, last = "run the routine", "again please"
    call = {"id": "1", "type": "function", "function": {"name": "frobnicate", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    chat = [
        {"role": "user", "content": first},
        ChatCompletionMessage(role="assistant", tool_calls=[call]),
        {"role": "tool", "tool_call_id": "1", "content": "sunny"},
        ChatCompletionMessage(role="assistant", content="Done."),
        {"role": "user", "content": [picture, {"type": "text", "text": last}]},
    ]
    responses = [
        {"role": "user", "content": [{"type": "input_text", "text": first}]},
        {"type": "function_call", "call_id": "1", "name": "frobnicate", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "sunny"},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done."}],
        },
        {"role": "user", "content": last},
    ]
    anthropic = [
        {"role": "user", "content": first},
        {
            "role": "assistant",
            "content": [ToolUseBlock(type="tool_use", id="1", name="frobnicate", input={})],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": "sunny"}],
        },
        {"role": "assistant", "content": [TextBlock(type="text", text="Done.")]},
        {"role": "user", "content": last},
    ]
    assert router.select(chat).names[0] == "frobnicate"
    assert router.select(chat) == router.select(responses) == router.select(anthropic)


@pytest.mark.parametrize("joint", ["\n\n", ". ", " "])
@pytest.mark.parametrize("ending", ["what's the weather in Lima?", "利马今天天气怎么样"])
def test_a_long_paste_that_ends_in_a_request(router, joint, ending):
    words = [
        "error",
        "worker",
        "retry",
        "timeout",
        "invoice",
        "server",
        "email",
        "failed",
        "socket",
        "4031",
        "customer",
        "flight",
    ]
    paste = " ".join(random.Random(0).choices(words, k=8000))
    assert len(paste) > 50_000
    assert "get_weather" in router.select(paste + joint + ending).names


def test_a_chinese_request_between_a_paste_and_a_signature(router):
    paste = "The worker timed out while reading from the socket. " * 30
    signature = (
        "Sent from the operations desk on the third floor, which is staffed on weekdays. " * 2
    )
    assert "get_weather" in router.select(f"{paste}\n利马今天天气怎么样？\n{signature}").names


def test_a_boundary_counts_against_its_tool(tools):
    wiki = {"name": "search_wiki", "description": "Search the company wiki."}
    plain, bounded = (
        Router(
            [
                *tools,
                wiki,
                {"name": "search_docs", "description": f"Search the documentation.{boundary}"},
            ]
        )
        for boundary in ("", " Not for internal policies; use search_wiki.")
    )
    before, after = (
        each.select("look up our internal policy on gifts", k=20) for each in (plain, bounded)
    )
    assert after.names[0] == "search_wiki"
    assert score(after, "search_docs") < score(before, "search_docs")


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("what's our PTO policy", "search_wiki"),
        ("where are the SDK guides on pagination", "search_docs"),
    ],
)
def test_a_boundary_sends_only_what_it_rules_out_to_the_sibling(query, wanted):
    assert (
        Router(Path(__file__).parents[2] / "catalog" / "workplace.jsonl").select(query).names[0]
        == wanted
    )


def test_what_is_ruled_out():
    assert split_boundary("Search docs. Not for policies; use wiki.") == (
        "Search docs.",
        "Not for policies; use wiki.",
    )
    assert split_boundary("查询订单，不包括退款。") == ("查询订单，", "不包括退款。")
    assert split_boundary("Count visits. Online ones are excluded.") == (
        "Count visits.",
        "Online ones are excluded.",
    )
    assert split_boundary("查找课程。慕课请见search_mooc。") == (
        "查找课程。",
        "慕课请见search_mooc。",
    )
    assert split_boundary("Do not disturb mode") == ("Do not disturb mode", "")
    assert negated_in("archive it, don't delete it").split() == ["delete", "it"]
    assert negated_in("这两个有什么区别吗") == ""


def test_confidence_is_lower_when_nothing_fits_but_tools_still_come(router):
    idle = router.select("thanks, that was a lovely poem")
    assert len(idle) >= 5
    assert idle.confidence < 0.5 < router.select("track parcel 1Z999").confidence


def test_async_and_batch_forms_agree(router):
    requests = ["wake me at six", "北京天气", talk("play Bach", "Playing.", "next one")]
    one_by_one = [router.select(request, k=4) for request in requests]
    assert router.select_many(requests, k=4) == one_by_one
    assert asyncio.run(router.aselect(requests[0], k=4)) == one_by_one[0]


@pytest.mark.parametrize(
    "request_", ["?", "🙂", "\ud800", "\0", "a" * 5000, "，，，", ". " * 400, "1"]
)
def test_odd_text_is_still_a_request(router, request_):
    assert len(router.select(request_, k=10)) == 10


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (" \n", "empty"),
        ([], "empty"),
        ([{"role": "assistant", "content": "hi"}], "user turn"),
        (["one", "two"], "select_many"),
        (b"bytes", "not bytes"),
        (None, "not NoneType"),
        pytest.param("x" * 1_000_001, "limit is 1,000,000", id="too long"),
    ],
)
def test_bad_requests(router, request_, message):
    with pytest.raises(RequestError, match=message):
        router.select(request_)
