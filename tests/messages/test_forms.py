"""Every entry point reads one conversation alike, in every form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.messages.forms import FORMS, chat
from tests.topics import TOPICS, ask, definitions

from toolsift import RequestError, Router
from toolsift.agent import Trimmer, working_set
from toolsift.eval import Case
from toolsift.examples import read_examples
from toolsift.messages import chat_messages, read_messages

topics = st.sampled_from(TOPICS)
user_turns = st.one_of(
    topics.map(lambda topic: ("user", f"Look up the {topic}")), st.just(("user", "again please"))
)
events = st.one_of(
    user_turns,
    topics.map(lambda topic: ("say", f"Here is the {topic}.")),
    topics.map(lambda topic: ("call", f"get_{topic}", {"text": "x"}, f"The {topic} is fine.")),
    topics.map(lambda topic: ("call", "call_tool", {"name": f"get_{topic}"}, "ok")),
    topics.map(
        lambda topic: ("call", "search_tools", {}, f'{{"tools": [{{"name": "get_{topic}"}}]}}')
    ),
)


@pytest.fixture(scope="module")
def router():
    return Router(definitions())


@pytest.fixture(scope="module")
def trimmer():
    return Trimmer()


@settings(max_examples=40, deadline=None)
@given(first=user_turns, rest=st.lists(events, max_size=7))
def test_every_entry_point_agrees(router, trimmer, first, rest):
    def readings(messages):
        return {
            "select": router.select(messages),
            "working set": working_set(router, messages).names,
            "trim": trimmer.trim({"messages": messages, "tools": definitions()}).kept,
            "example": read_examples(
                {"messages": messages, "expected": "get_poem"}, router.catalog
            ),
            "case": Case(id="1", request=messages, needs=()).text,
            "for a model": chat_messages(messages, str),
        }

    conversation = [("system", "Be brief."), first, *rest]
    expected = readings(chat(conversation))
    for form, write in FORMS.items():
        assert readings(write(conversation)) == expected, form


def test_a_call_through_call_tool_counts_as_a_direct_one(router):
    def after(name, arguments):
        events = [
            ("user", "do the usual"),
            ("call", name, arguments, "ok"),
            ("user", "again please"),
        ]
        return chat(events)

    direct = after("get_glacier", {})
    relayed = after("call_tool", {"name": "get_glacier"})
    assert router.select(relayed) == router.select(direct)
    assert "get_glacier" in router.select(relayed)
    [example] = read_examples({"messages": relayed, "expected": "get_glacier"}, router.catalog)
    assert example.query == "again please << get glacier << do the usual"


def test_a_catalogs_own_call_tool_is_a_tool_like_any_other():
    router = Router([*definitions(), {"name": "call_tool", "description": "Phone the toolmaker."}])
    messages = chat([("user", "hello"), ("call", "call_tool", {"name": "get_poem"}, "ok")])
    assert [tool.name for tool in working_set(router, messages).used] == ["call_tool"]


def test_a_reference_to_a_stored_item_is_passed_over(router):
    messages = [{"id": "msg_1"}, ask("poem")]
    assert router.select(messages) == router.select([ask("poem")])
    assert working_set(router, messages).names == working_set(router, [ask("poem")]).names


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ({"author": "me", "body": "hello"}, "Message 1 has no role"),
        ({"role": "customer", "content": "hello"}, "Message 1 has the role 'customer'"),
        ({"role": "user", "text": "hello"}, "Message 1 has no content"),
        ("hello", "Message 1 has no role"),
    ],
)
def test_an_unknown_form_is_named(router, message, problem):
    for read in (read_messages, router.select, lambda messages: working_set(router, messages)):
        with pytest.raises(RequestError, match=problem):
            read([ask("poem"), message])
