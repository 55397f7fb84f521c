import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import openai
import pytest
from tests.provider import Raw, Reply, call, failure, tool_names
from tests.serve.support import bearer, best, key, ok, refused, url_of
from tests.topics import ask, definitions, exchange

from toolsift.serve import Limits, ProxyOptions

CHAT = "/v1/chat/completions"
BODY = {"model": "m", "messages": [ask("weather")], "tools": definitions()}


@pytest.fixture
def start(start):
    """These tests' tools are so short that, by default, they would all be sent."""
    return partial(start, proxy=ProxyOptions(whole_up_to=20))


@pytest.fixture
def proxy(start, provider):
    return start(upstream=provider.url, proxy=ProxyOptions(search=False))


@pytest.fixture
def sdk(proxy):
    with openai.OpenAI(base_url=f"{url_of(proxy)}/v1", api_key="sk-mine", max_retries=0) as client:
        yield client


def test_only_the_tools_change(sdk, provider):
    tools = [*definitions(), {"type": "custom", "custom": {"name": "grammar"}}]
    tools[0]["function"] |= {
        "x-unknown": [1.5, 10**30],
        "parameters": {"type": "object", "required": ["b", "a"]},
    }
    provider.script(Reply("Cold.", extra={"reasoning_content": "Hm."}))
    raw = sdk.chat.completions.with_raw_response.create(
        **BODY | {"tools": tools},
        extra_body={"top_k": 3, "é": None},
        extra_headers={"x-trace": "7"},
    )
    assert raw.parse().choices[0].message.reasoning_content == "Hm."
    sent, headers = provider.requests[0], provider.headers[0]
    assert sent | {"tools": 0} == BODY | {"tools": 0, "top_k": 3, "é": None}
    assert (
        {json.dumps(tools[0]), json.dumps(tools[-1])}
        <= {*map(json.dumps, sent["tools"])}
        < {*map(json.dumps, tools)}
    )
    assert 6 <= len(sent["tools"]) <= 11
    assert (headers["authorization"], headers["x-trace"]) == ("Bearer sk-mine", "7")
    assert (raw.headers["x-toolsift"], raw.headers["x-toolsift-tools"]) == (
        "trimmed",
        f"{len(sent['tools']) - 1}/50",
    )


def test_a_message_cut_inside_an_emoji_is_trimmed_and_kept(proxy, provider):
    provider.script("Done.")
    response = proxy.post(CHAT, content=json.dumps(BODY | {"messages": [ask("weather \ud83d")]}))
    assert (response.headers["x-toolsift"], provider.requests[0]["messages"]) == (
        "trimmed",
        [ask("weather \ud83d")],
    )


def test_the_list_is_stable_and_keeps_what_was_called_or_chosen(sdk, provider):
    provider.default = "Done."
    messages = [
        ask("weather"),
        *exchange("get_weather"),
        {"role": "assistant", "content": "Cold."},
        ask("weather"),
    ]
    for talk in (messages[:1], messages[:3], messages):
        sdk.chat.completions.create(**BODY | {"messages": talk})
    assert (
        provider.requests[0]["tools"]
        == provider.requests[1]["tools"]
        == provider.requests[2]["tools"]
    )
    choice = {"type": "function", "function": {"name": "get_violin"}}
    sdk.chat.completions.create(
        **BODY | {"messages": [*messages, *exchange("get_origami")]}, tool_choice=choice
    )
    assert {"get_weather", "get_violin", "get_origami"} <= set(tool_names(provider.requests[3]))


@pytest.mark.parametrize("stream", [False, True])
def test_responses_that_passed_through_are_followed(sdk, provider, stream):
    def respond(**body):
        answer = sdk.responses.create(
            model="m", tools=definitions("responses"), stream=stream, **body
        )
        return list(answer)[-1].response if stream else answer

    provider.script(Reply(calls=[call("get_weather")]), "Cold.", "Here.", "Who?")
    first = respond(input="Look up the weather")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "-3"}
    second = respond(input=[result], previous_response_id=first.id)
    respond(input="Look up the violin", previous_response_id=second.id)
    respond(input="Look up the violin", previous_response_id="resp_elsewhere")
    lists = [tool_names(each) for each in provider.requests]
    assert lists[0] == lists[1]
    assert {"get_weather", "get_violin"} <= set(lists[2])
    assert [len(each) < 25 for each in lists] == [True, True, True, False]


def test_a_stream_passes_as_it_arrives(sdk, provider):
    received = threading.Event()

    def events():
        yield {"choices": [{"index": 0, "delta": {"content": "a"}}]}
        yield {
            "choices": [
                {"index": 0, "delta": {"content": "b" if received.wait(30) else "held back"}}
            ]
        }
        yield "[DONE]"

    provider.script(Raw(events=events()))
    texts = [
        (chunk.choices[0].delta.content, received.set())[0]
        for chunk in sdk.chat.completions.create(**BODY, stream=True)
    ]
    assert texts == ["a", "b"]


def test_upstream_errors_and_redirects_pass_unchanged(proxy, provider):
    provider.script(
        failure(429, "Slow down.", **{"retry-after": "7", "x-ratelimit-reset-tokens": "6s"})
    )
    response = proxy.post(CHAT, json=BODY)
    assert (response.status_code, response.text) == (
        429,
        json.dumps(failure(429, "Slow down.").body),
    )
    assert (response.headers["retry-after"], response.headers["x-ratelimit-reset-tokens"]) == (
        "7",
        "6s",
    )
    provider.script(failure(307, location=f"{provider.url}/responses"))
    assert proxy.post(CHAT, json=BODY).status_code == 307


@pytest.fixture
def upstream():
    """A bare socket, for what only the wire shows. `accept` reads a request up to its body."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)

        def accept():
            connection, head = listener.accept()[0], b""
            connection.settimeout(30)
            while not head.endswith(b"\r\n\r\n"):
                head += (byte := connection.recv(1))
                assert byte, "The request ended early."
            return connection, head.decode()

        yield f"http://127.0.0.1:{listener.getsockname()[1]}/base/?api-version=1", accept


STREAM = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
    b"transfer-encoding: chunked\r\n\r\n4\r\n:a\n\n\r\n"
)


@pytest.mark.parametrize("begun", [False, True])
def test_a_client_that_leaves_cancels_the_upstream_call(start, upstream, begun):
    url, accept = upstream
    with socket.create_connection(("127.0.0.1", start(upstream=url).base_url.port)) as client:
        client.sendall(
            b"POST /v1/responses?a=b&api-version=2 HTTP/1.1\r\n"
            b"host: localhost\r\ncontent-length: 2\r\n\r\n{}"
        )
        connection, head = accept()
        assert connection.recv(2) == b"{}"
        if begun:
            connection.sendall(STREAM)
            assert client.recv(100).startswith(b"HTTP/1.1 200")
    with connection, connection.makefile("rb") as rest:
        assert rest.read() == b""
    assert head.startswith("POST /base/responses?api-version=1&a=b HTTP")


def test_other_fields_go_on_byte_for_byte(start, upstream):
    url, accept = upstream
    client, field = start(upstream=url), b'"x":[1.10, 1e400, 0.12345678901234567890123, "\\u00e9"]'
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(
            client.post, CHAT, content=b"{%s,%s" % (field, json.dumps(BODY).encode()[1:])
        )
        connection, _ = accept()
        with connection, connection.makefile("rb") as body:
            assert body.read(len(field) + 1) == b"{" + field
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            assert answer.result().headers["x-toolsift"] == "trimmed"


def test_two_lists_of_one_length_are_told_apart(proxy, provider):
    provider.default = "Done."
    for name in ("get_weather", "got_weather", "get_weather"):
        ok(proxy.post(CHAT, content=json.dumps(BODY).replace("get_weather", name)))
        assert name in tool_names(provider.requests[-1])


def test_an_upstream_that_breaks_is_not_taken_for_one_that_finished(start, upstream):
    url, accept = upstream
    client = start(upstream=url)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, CHAT)
        accept()[0].close()
        assert "upstream failed" in refused(answer.result(), 502)
        answer = pool.submit(client.get, "/v1/models/org/name:1")
        connection, head = accept()
        with connection:
            connection.sendall(STREAM)
        assert head.startswith("GET /base/models/org/name:1?")
        with pytest.raises(httpx2.RemoteProtocolError):
            answer.result()
    for path in ("/v1/models/%2e%2e/files", "/v1/models/a%3fb", "/v1/files"):
        refused(client.get(path), 404)
    assert "ends in /v1" in refused(client.post("/chat/completions"), 404)


def test_a_list_is_indexed_once_and_holds_up_no_other(start, provider, encoder):
    client, provider.default = start(upstream=provider.url, encoder=encoder, threads=1), "Done."
    ok(client.post(CHAT, json=BODY))
    slow = {"type": "function", "function": {"name": "snag"}}
    with ThreadPoolExecutor(1) as pool:
        indexing = pool.submit(client.post, CHAT, json=BODY | {"tools": [*definitions(), slow]})
        assert encoder.stalled.wait(30)
        encoder.texts.clear()
        ok(client.post(CHAT, json=BODY | {"messages": [ask("violin")]}))
        assert all("for me" in text for text in encoder.texts)
        assert best(client, "weather") == "get_weather"
        encoder.go.set()
        assert indexing.result().headers["x-toolsift"] == "trimmed"


def test_a_request_goes_on_whole_if_selection_fails(start, provider, encoder, caplog):
    client, provider.default = (
        start(upstream=provider.url, encoder=encoder, limits=Limits(proxy_tools=50)),
        "Done.",
    )
    encoder.broken = True
    assert client.post(CHAT, json=BODY).headers["x-toolsift"] == "failed"
    assert (
        client.post(CHAT, json=BODY | {"tools": definitions()[:3]}).headers["x-toolsift"] == "small"
    )
    assert provider.requests[0] == BODY
    assert 'toolsift_proxy_requests_total{outcome="failed"} 1.0' in client.get("/metrics").text
    assert (
        f'toolsift_requests_total{{route="{CHAT}",status="200"}} 2.0' in client.get("/metrics").text
    )
    assert "weather" not in caplog.text
    assert "limit is 50" in refused(
        client.post(CHAT, json=BODY | {"tools": definitions() * 2}), 413
    )


def test_our_keys_never_go_upstream(start, provider):
    ours, provider.default = key("agent", proxy=True), "Done."
    client = start(upstream=provider.url, keys=[ours])
    ok(
        client.post(
            CHAT, json=BODY, headers=bearer(ours) | {"api-key": ours.secret, "cookie": "a=b"}
        )
    )
    ok(
        client.post(
            CHAT,
            json=BODY,
            headers={"x-toolsift-key": ours.secret, "authorization": "Bearer sk-mine"},
        )
    )
    refused(client.post(CHAT, json=BODY, headers=bearer(ours), params={"key": ours.secret}), 400)
    assert [each.get("authorization") for each in provider.headers] == [None, "Bearer sk-mine"]
    assert ours.secret not in str(provider.headers)
    assert "cookie" not in provider.headers[0]


def test_without_an_upstream_it_says_so(start):
    assert "--upstream" in refused(start().post(CHAT, json=BODY), 404)
