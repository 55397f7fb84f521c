"""The proxy's other APIs, and the options and examples that it takes from the server."""

import gzip
import json

import pytest
import zstandard
from tests.clients import Talk, connect
from tests.provider import Reply, call, tool_names
from tests.serve.support import EXAMPLES, bearer, key, ok, refused, url_of
from tests.topics import ask, definitions, plain_definitions

from toolsift.serve import Limits, ProxyOptions

CHAT = "/v1/chat/completions"
BODY = {"model": "m", "messages": [ask("weather")], "tools": definitions()}
GEMINI = {
    "contents": [{"parts": [{"text": "Look up the weather"}]}],
    "tools": [{"functionDeclarations": plain_definitions()}, {"googleSearch": {}}],
}
ONE = ProxyOptions(k=1)
OWN = ["search_tools", "call_tool"]


@pytest.mark.parametrize("version", ["", "/v1"])
@pytest.mark.parametrize(
    ("api", "header", "path"),
    [
        ("anthropic", "x-api-key", "/v1/messages"),
        ("gemini", "x-goog-api-key", "/v1/models/m:generateContent"),
    ],
)
def test_each_api_has_its_own_credentials_and_errors(start, provider, api, header, path, version):
    ours = key("agent", proxy=True)
    proxy = start(upstream=provider.origin + version, upstream_key="theirs", keys=[ours])
    provider.script("Cold.")
    with connect(api, url_of(proxy), key=ours.secret) as client:
        assert Talk(api, client, plain_definitions()).say("Hello").text == "Cold."
    assert (provider.paths, provider.headers[0][header]) == ([path], "theirs")
    assert ours.secret not in str(provider.headers)
    assert ("anthropic-version" in provider.headers[0]) == (api == "anthropic")

    error = proxy.post(path, json={}, headers={header: "wrong"}).json()
    if api == "anthropic":
        assert (error["type"], error["error"]["type"]) == ("error", "authentication_error")
    else:
        assert (error["error"]["code"], error["error"]["status"]) == (401, "UNAUTHENTICATED")


def test_a_count_is_of_the_request_that_would_be_sent(start, provider):
    proxy = start(upstream=provider.url, proxy=ONE)
    provider.default = "Cold."
    body = {"model": "m", "messages": [ask("weather")], "tools": definitions("anthropic")}
    assert ok(proxy.post("/v1/messages/count_tokens", json=body))["input_tokens"]
    ok(proxy.post("/v1/messages", json=body))
    counted = {"generateContentRequest": GEMINI}
    assert ok(proxy.post("/v1beta/models/m:countTokens", json=counted))["totalTokens"]
    ok(proxy.post("/v1beta/models/m:generateContent", json=GEMINI))
    count, sent, gemini_count, gemini_sent = provider.requests
    assert (count, gemini_count["generateContentRequest"]) == (sent, gemini_sent)
    assert gemini_sent["tools"][0] == {"googleSearch": {}}
    assert tool_names(sent) == [*OWN, "get_weather"]


def test_geminis_stream_may_be_one_array(start, provider):
    provider.script(Reply(calls=[call("search_tools", query="violin")]), "Here it is.")
    proxy = start(upstream=provider.url, proxy=ONE)
    response = proxy.post("/v1beta/models/m:streamGenerateContent", json=GEMINI)
    parts = [part for each in ok(response) for part in each["candidates"][0]["content"]["parts"]]
    assert "".join(part["text"] for part in parts) == "Here it is."
    assert response.headers["x-toolsift-rounds"] == "2"


@pytest.mark.parametrize(("name", "pack"), [("zstd", zstandard.compress), ("gzip", gzip.compress)])
def test_a_compressed_body_is_trimmed_within_the_limit(start, provider, name, pack):
    provider.script("Cold.")
    proxy = start(upstream=provider.url, proxy=ONE, limits=Limits(body_bytes=100_000))
    headers = {"content-encoding": name}
    ok(proxy.post(CHAT, content=pack(json.dumps(BODY).encode()), headers=headers))
    assert tool_names(provider.requests[0]) == [*OWN, "get_weather"]
    assert "content-encoding" not in provider.headers[0]
    refused(proxy.post(CHAT, content=pack(b" " * 10_000_000), headers=headers), 413)


def test_conversations_are_forwarded(start, provider):
    proxy = start(upstream=provider.url)
    for path in ("/v1/conversations", "/v1/conversations/conv_1/items"):
        proxy.post(path, json={})
        assert provider.paths[-1] == path
    provider.refused.clear()


def test_the_servers_options_and_a_keys_both_hold(start, provider):
    plain = key("plain", proxy=True)
    narrow = key("narrow", proxy=True, k=3, always="get_violin", deny="get_weather")
    options = ProxyOptions(k=2, always="get_poem", deny="get_invoce")
    proxy = start(upstream=provider.url, keys=[plain, narrow], proxy=options)
    provider.default = "Done."
    for caller in (plain, narrow):
        ok(proxy.post(CHAT, json=BODY, headers=bearer(caller)))
    ok(proxy.post(CHAT, json=BODY | {"tools": definitions()[:3]}, headers=bearer(narrow)))
    first, second, small = provider.requests
    assert tool_names(first) == [*OWN, "get_poem", "get_weather"]
    assert tool_names(second)[:4] == [*OWN, "get_poem", "get_violin"]
    assert len(tool_names(second)) == 5
    assert "get_weather" not in json.dumps(second)
    # The misspelt rule hides the tool that it is meant for.
    assert tool_names(small) == ["get_flight"]


def test_rules_know_a_tool_by_the_servers_source_and_by_its_mcp_name(start, provider):
    options = ProxyOptions(deny=("source:tools", "source:admin", "wipe"))
    proxy = start(upstream=provider.url, proxy=options)
    provider.default = "Done."
    names = ["get_weather", "mcp__admin__reboot", "mcp__disk__wipe", "get_violin"]
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    ok(proxy.post(CHAT, json=BODY | {"tools": tools}))
    assert tool_names(provider.requests[0]) == ["get_violin"]


def test_under_a_rule_a_request_that_cannot_be_read_is_refused(start, provider):
    proxy = start(upstream=provider.url, proxy=ProxyOptions(deny="get_poem"))
    assert "cannot be read" in refused(proxy.post(CHAT, content=b"{broken"), 400)
    assert not provider.requests


def test_the_servers_examples_count_for_the_tools_that_it_recognises(start, provider):
    proxy = start(upstream=provider.url, proxy=ONE)
    provider.default = "Done."
    for query, name in [("zorblat the quux", "get_invoice"), ("frimble my snark", "get_guitar")]:
        body = BODY | {"messages": [{"role": "user", "content": query}]}
        ok(proxy.post(EXAMPLES, json={"examples": [{"query": query, "expected": name}]}))
        ok(proxy.post(CHAT, json=body))
        assert tool_names(provider.requests[-1]) == [*OWN, name]
