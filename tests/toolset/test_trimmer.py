"""What the Trimmer decides for a request: which tools stay, how they load, and when to trim."""

import json

import pytest
from tests.provider import tool_names
from tests.provider_rules import functions_of, refusal
from tests.topics import ask, conversation, definitions, exchange

from toolsift import CatalogError
from toolsift._lru import LRUCache
from toolsift.messages import EventReader, read_messages, without_outdated, write_event
from toolsift.toolset import RouterCache, Trimmer
from toolsift.toolset._marks import Mark, code_of, own_id, read_mark
from toolsift.toolset._models import traits_of

ROUTERS = RouterCache()
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


def begin(request, host="", **options):
    return Trimmer(routers=ROUTERS, **options).begin(request, host=host)


def wordy(api="chat"):
    """Tools of a usual size, which are worth trimming."""
    tools = definitions(api)
    for tool in tools:
        body = tool.get("function", tool)
        schema = {"type": "object", "properties": {"text": {"enum": list(range(1000, 1100))}}}
        body["input_schema" if api == "anthropic" else "parameters"] = schema
    return tools


def response(*items):
    return {"id": "resp_1", "status": "completed", "output": list(items)}


def function_call(name, arguments, **more):
    call = {"type": "function_call", "call_id": "c9", "name": name}
    return {**call, "arguments": json.dumps(arguments), **more}


def test_a_catalog_that_is_cheaper_whole_is_sent_whole():
    request = {"messages": [ask("weather")], "tools": definitions()[:25]}
    whole = begin(request)
    assert (whole.trimmed.skipped, whole.request) == ("cheaper-whole", request)
    assert begin(request, whole_up_to=20).trimmed.skipped == ""
    assert begin(request | {"tools": wordy()}, max_tools=10).trimmed.skipped == ""


def test_a_long_prompt_is_worth_trimming_only_if_the_list_can_freeze():
    prompt = {"role": "system", "content": "Be polite. " * 3000}
    request = {"messages": [prompt, ask("weather")], "tools": wordy()}
    assert begin(request).trimmed.skipped == ""
    assert begin(request, relay=False).trimmed.skipped == "cheaper-whole"


def test_more_tools_than_the_api_takes_are_never_sent_whole():
    tools = [{"type": "function", "function": {"name": f"t{number}"}} for number in range(130)]
    image = {"role": "user", "content": [{"type": "image_url"}]}
    for request in ({"messages": [image]}, {"messages": [ask("t1")], "n": 2}):
        assert 0 < len(begin(request | {"tools": tools}).request["tools"]) <= 128


@pytest.mark.parametrize(
    ("more", "reason"),
    [({"n": 2}, "single-round"), ({"thread": {"type": "create"}}, "unknown-history")],
)
def test_where_no_search_can_follow_every_tool_is_sent(more, reason):
    request = {"messages": [ask("weather")], "tools": definitions(), **more}
    recovery = begin(request, k=2)
    assert (recovery.trimmed.skipped, recovery.request) == (reason, request)


def test_a_coding_hosts_own_tools_stay():
    own = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read", "Edit")]
    served = [tool | {"name": f"mcp__desk__{tool['name']}"} for tool in definitions("anthropic")]
    request = {"messages": [ask("weather")], "tools": [*own, *served]}
    names = tool_names(begin(request, k=1, deny="Edit").request)
    assert names == ["Bash", "Read", "search_tools", "call_tool", "mcp__desk__get_weather"]


def test_a_namespace_is_trimmed_filtered_and_called_by_its_own_names():
    def namespace(name, tools):
        return {"type": "namespace", "name": name, "description": name, "tools": tools}

    tools = definitions("responses")
    request = {"input": "Look up the weather", "instructions": "Be polite. " * 500}
    request["tools"] = [namespace("desk", tools), namespace("shop", tools[-1:])]
    recovery = begin(request, k=1, deny="desk/get_violin")
    assert recovery.request["tools"][-1] == namespace("desk", tools[:1])

    assert recovery.read(response(function_call("search_tools", {"query": "violin"}))) is None
    found = json.loads(recovery.request["input"][-1]["output"])["tools"][0]["name"]
    reply = recovery.read(response(function_call("call_tool", {"name": found})))
    assert reply["output"] == [function_call("get_violin", {}, namespace="shop")]
    with pytest.raises(CatalogError):
        begin(request, deny="get_violn")


def test_a_late_function_may_have_its_own_name_as_its_namespace():
    tools = [*definitions("responses"), {"type": "web_search"}]
    request = {"input": "Look up the weather", "instructions": "Be polite. " * 500, "tools": tools}
    permitted = function_call("get_weather", {}, namespace="get_weather")
    assert begin(request, k=1).read(response(permitted))["output"][0]["name"] == "get_weather"
    denied = function_call("get_violin", {}, namespace="get_violin")
    assert begin(request, k=1, deny="get_violin").read(response(denied)) is None


def test_a_strict_tools_relayed_arguments_are_checked():
    tools = [tool | {"strict": True} for tool in definitions("responses")]
    request = {"input": "Look up the weather", "instructions": "Be polite. " * 500, "tools": tools}
    recovery = begin(request, k=1)
    recovery.read(response(function_call("search_tools", {"query": "get_violin"})))
    wrong = function_call("call_tool", {"name": "get_violin", "arguments": {"text": 3}})
    assert recovery.read(response(wrong)) is None
    assert "not of type 'string'" in recovery.request["input"][-1]["output"]


@pytest.mark.parametrize(("model", "searchable"), [("qwen3", True), ("gpt-5.6", False)])
def test_deferred_tools_become_searchable_where_the_upstream_has_no_search(model, searchable):
    tools = [tool | {"defer_loading": True} for tool in definitions("responses")]
    tools.append({"type": "tool_search"})
    sent = begin({"model": model, "input": "Look up the weather", "tools": tools}, k=1).request
    if searchable:
        assert tool_names(sent) == ["search_tools", "call_tool", "get_weather"]
        assert "defer_loading" not in json.dumps(sent)
    else:
        assert sent["tools"] == tools


def test_openais_own_models_get_found_tools_as_additional_tools():
    request = {"model": "gpt-5.6", "input": "Look up the weather"}
    recovery = begin(request | {"tools": definitions("responses")}, "api.openai.com", k=1)
    first = recovery.request
    recovery.read(response(function_call("search_tools", {"query": "get_violin"})))
    assert recovery.request["tools"] == first["tools"]
    assert recovery.request["input"][-1]["tools"][0] == definitions("responses")[-1]


def test_an_addition_follows_the_last_of_two_user_messages():
    messages = [*conversation(["weather"], "anthropic"), ask("violin"), ask("origami")]
    request = {"messages": messages, "tools": definitions("anthropic")}
    sent = Trimmer(k=1, additional_tools=True).trim(request).request
    assert [message["role"] for message in sent["messages"][-3:]] == ["user", "user", "system"]
    assert refusal(sent, "messages") is None


@pytest.mark.parametrize("model", ["m", "claude-opus-5-5"])
@pytest.mark.parametrize("kind", ["tool_addition", "tool_removal"])
def test_a_tool_that_a_message_adds_or_removes_is_declared(kind, model):
    block = {"type": kind, "tool": {"type": "tool_reference", "name": "get_violin"}}
    messages = [ask("weather"), *exchange("get_weather", "anthropic")]
    messages.append({"role": "system", "content": [block]})
    sent = begin({"model": model, "messages": messages, "tools": definitions("anthropic")}, k=1)
    assert "get_violin" in [tool["name"] for tool in functions_of(sent.request)]


@pytest.mark.parametrize(
    ("model", "host"), [("kimi-k3", ""), ("claude-opus-5-5", "api.deepseek.com")]
)
def test_other_vendors_thinking_is_kept_when_the_list_changes(model, host):
    reply = {"role": "assistant", "content": [THINKING, {"type": "text", "text": "Cold."}]}
    messages = [ask("weather"), reply, ask("violin")]
    request = {"model": model, "messages": messages, "tools": definitions("anthropic")}
    sent = Trimmer(k=1).begin(request, host=host, search=False).request
    assert "get_violin" in tool_names(sent)
    assert sent["messages"] == messages


def test_a_user_message_after_a_result_costs_no_thinking():
    messages = [ask("weather"), *exchange("get_weather", "anthropic"), ask("violin")]
    messages[1]["content"].insert(0, THINKING)
    request = {"messages": messages, "tools": definitions("anthropic")}
    assert Trimmer(k=1).trim(request).request["messages"] == messages


@pytest.mark.parametrize(
    "block",
    [
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}},
        {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "x"}},
        {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "s"}},
        {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "s"}}},
    ],
)
def test_langchains_and_bedrocks_thinking_is_signed(block):
    text = {"type": "text", "text": "Cold."}
    message = {"type": "ai", "content": [block, text]}
    assert read_messages([message])[0].signed
    assert without_outdated([message], [0])[0]["content"] == [text]
    from_gemini = message | {"response_metadata": {"model_provider": "google_genai"}}
    assert not read_messages([from_gemini])[0].signed


@pytest.mark.parametrize(
    ("model", "defers"),
    [
        ("claude-3-7-sonnet-latest", False),
        ("claude-sonnet-4-20250514", False),
        ("claude-opus-4-1", False),
        ("claude-haiku-4-5-20251001", True),
        ("claude-fable-5-1", True),
        ("us.anthropic.claude-fable-5-1", None),
    ],
)
def test_which_claude_defers(model, defers):
    assert traits_of("anthropic", model, "api.anthropic.com").defers is defers


def test_the_directory_fits_its_budget_and_chats_limit():
    names = [f"get_the_thing_number_{number}" for number in range(300)]
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    search = begin({"messages": [ask("thing")], "tools": tools}, k=2).request["tools"][0]
    assert len(search["function"]["description"]) <= 1024
    assert 50 < json.dumps(search).count("get_the_thing_number_") < 70


def test_a_mark_survives_its_id_and_a_forged_one_reaches_no_denied_tool():
    positions = [499, 0, 17, 3, 250]
    marked = Mark(code_of(positions, 500, were_listed=True)).on("call_" + "x" * 24)
    assert (len(marked), own_id(marked)) == (40, "call_" + "x" * 24)
    assert read_mark(marked).found(500) == (positions, True)

    for code in (code_of([49], 50, were_listed=True), "é", "z" * 10_000):
        messages = [ask("weather"), *exchange("get_weather", id=Mark(code).on("c1"))]
        sent = begin({"messages": messages, "tools": definitions()}, k=1, deny="get_violin").request
        assert "get_violin" not in json.dumps(sent)
        assert refusal(sent, "completions") is None


def test_a_stream_may_come_a_byte_at_a_time_and_stays_alive_through_a_long_call():
    recovery = begin({"messages": [ask("weather")], "tools": definitions()}, k=1)
    fragments = [{"id": "c1", "function": {"name": "get_weather", "arguments": '{"text": "'}}]
    fragments += [{"function": {"arguments": "雨"}}] * 150 + [{"function": {"arguments": '"}'}}]
    chunks = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in fragments]
    chunks.append({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
    sent = b"".join(map(write_event, chunks)).replace(b"\n", b"\r\n")
    assert b"".join(recovery.feed(bytes([byte])) for byte in sent) == b": waiting\n\n"
    called, _ = EventReader().feed(recovery.end_stream())
    arguments = called.data["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"text": "雨" * 150}


def test_a_stream_that_breaks_off_gives_no_half_call_and_no_ending():
    recovery = begin({"messages": [ask("weather")], "tools": definitions()}, k=1)
    fragment = {"id": "c1", "function": {"name": "search_tools", "arguments": '{"qu'}}
    passed = recovery.feed(write_event({"choices": [{"delta": {"tool_calls": [fragment]}}]}))
    assert (passed + recovery.end_stream(), recovery.is_done, recovery.reply) == (b"", True, None)


def test_caches_are_bounded_in_bytes():
    routers = RouterCache(total_bytes=5_000_000, build=lambda tools: object())
    for number in range(4):
        routers.get([{"name": f"tool_{number}", "parameters": {"description": "x" * 2_000_000}}])
    assert len(routers) == 2

    cache = LRUCache(100, max_bytes=10, size_of=len)
    for key, value in [(1, "aaaa"), (2, "bbbb"), (3, "cccc"), (4, "d" * 11)]:
        cache.put(key, value)
    assert [cache.get(key) for key in (1, 2, 3, 4)] == [None, "bbbb", "cccc", None]


def test_a_responses_stream_without_indexes_still_hides_its_search():
    recovery = begin({"input": "Look up the weather", "tools": definitions("responses")}, k=1)
    search = function_call("search_tools", {"query": "violin"})
    events = [
        {"type": "response.created", "response": response()},
        {"type": "response.output_item.added", "item": search | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "item_id": "fc_c9", "delta": "{}"},
        {"type": "response.output_item.done", "item": search},
        {"type": "response.completed", "response": response(search)},
    ]
    assert recovery.feed(b"".join(map(write_event, events))) + recovery.end_stream() == b""
    assert "get_violin" in tool_names(recovery.request)


def test_a_list_changes_twice_at_most_however_short_the_history():
    topics = ["weather", "violin", "origami", "dinosaur", "mortgage", "dentist"]
    lists = set()
    for count, topic in enumerate(topics):
        messages = [*conversation(topics[:count]), ask(topic)]
        sent = begin({"messages": messages, "tools": definitions()}, k=1).request
        lists.add(tuple(tool_names(sent)))
    assert len(lists) <= 3
    assert "get_dentist(" in sent["messages"][-1]["content"]
