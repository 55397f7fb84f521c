import http.client
import json
import socket

import pytest
from starlette.testclient import TestClient
from tests.serve.support import (
    EXAMPLES,
    TOOLS,
    as_process,
    bearer,
    key,
    names,
    ok,
    refused,
    tool,
    write_tools,
)
from tests.topics import ask, definitions

from toolsift.agent import McpServer
from toolsift.serve import Files, Limits, ServeError, Settings, create_app, read_keys, serve

ADMIN = key("admin", write=True)
QUERY = {"query": "Look up the password"}


def test_another_address_needs_keys(tmp_path):
    settings = Settings(database=tmp_path / "a.db")
    with pytest.raises(ServeError, match="needs API keys"):
        serve(settings, host="0.0.0.0")
    # The application keeps the rule under any server. This client opens no socket.
    with TestClient(create_app(settings), "http://localhost", client=("192.0.2.1", 1)) as client:
        assert "only its own machine" in refused(client.get("/v1/catalogs"), 403)


def test_a_reverse_proxy_does_not_make_other_machines_local(start):
    client = start()
    for headers in (
        {"x-forwarded-for": "192.0.2.1, 127.0.0.1"},
        {"x-real-ip": "192.0.2.1"},
        {"forwarded": 'for="[2001:db8::1]:4711";proto=https'},
    ):
        assert "only its own machine" in refused(client.get(TOOLS, headers=headers), 403)
    ok(client.get(TOOLS, headers={"x-forwarded-for": "::1", "forwarded": "for=127.0.0.1"}))


def test_it_is_not_its_own_upstream_or_mcp_server(monkeypatch):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://localhost:{listener.getsockname()[1]}"
    itself, other = McpServer("toolsift", url=f"{url}/mcp"), McpServer("other", command="x")

    def stop(settings):
        raise ServeError(f"Would serve {[each.name for each in settings.mcp]}")

    monkeypatch.setattr("toolsift.serve._run._bound", lambda *_: listener.dup())
    monkeypatch.setattr("toolsift.serve._run.create_app", stop)
    with listener:
        for settings, words in [
            (Settings(mcp=[itself, other]), r"Would serve \['other'\]"),
            (Settings(mcp=[itself]), "only this gateway"),
            (Settings(upstream=f"{url}/v1"), "this server itself"),
        ]:
            with pytest.raises(ServeError, match=words):
                serve(settings)


def test_a_web_page_cannot_reach_it(start):
    client = start(hosts=["tools.example"])
    for headers in (
        {"host": "evil.example"},
        {"host": "localhost.evil.example", "origin": "http://localhost.evil.example"},
        {"host": "["},
        {"origin": "https://evil.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
    ):
        refused(client.post("/v1/select", json=QUERY, headers=headers), 403)
    for host in ("localhost:8765", "[::1]:8765", "Tools.Example"):
        ok(
            client.post(
                "/v1/select", json=QUERY, headers={"host": host, "origin": f"http://{host}"}
            )
        )
    assert client.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200


def test_keys_are_limited_to_catalogs_and_to_reading(start):
    reader, zoo = key("reader"), key("zoo", catalogs=("zoo",), write=True)
    client = start(keys=[ADMIN, reader, zoo])
    for path in ("/v1/catalogs", "/metrics", "/mcp", "/v1/models"):
        refused(client.get(path), 401)
        refused(client.get(path, headers=bearer(key("other"))), 401)
    ok(client.get("/healthz"))
    ok(client.post("/v1/select", json=QUERY, headers={"x-toolsift-key": reader.secret}))
    taught = {"examples": [{"query": "a", "expected": "get_weather"}]}
    for method, path, body in [
        ("POST", TOOLS, tool("whale")),
        ("PUT", TOOLS, []),
        ("PUT", f"{TOOLS}/get_whale", tool("whale")),
        ("DELETE", f"{TOOLS}/get_whale", None),
        ("DELETE", "/v1/catalogs/default", None),
        ("POST", EXAMPLES, taught),
        ("POST", f"{EXAMPLES}/delete", taught),
    ]:
        assert "only read" in refused(
            client.request(method, path, json=body, headers=bearer(reader)), 403
        )
        assert "no catalog" in refused(
            client.request(method, path, json=body, headers=bearer(zoo)), 404
        )
    refused(client.post("/v1/select", json=QUERY, headers=bearer(zoo)), 404)
    refused(client.post("/v1/chat/completions", json={}, headers=bearer(reader)), 403)
    ok(client.post("/v1/catalogs/zoo/tools", json=tool("whale"), headers=bearer(zoo)))
    assert [
        each["name"] for each in ok(client.get("/v1/catalogs", headers=bearer(zoo)))["catalogs"]
    ] == ["zoo"]


def test_a_hidden_tool_is_as_if_it_did_not_exist(start, tmp_path):
    limited = key("limited", deny=("get_password", "source:vault*"), write=True)
    client = start(keys=[ADMIN, limited])
    client.headers = bearer(ADMIN)
    ok(client.post(TOOLS, json=tool("whale", requires=["get_password"])))
    ok(client.post(TOOLS, params={"source": "vault"}, json=[tool("weather", tags=["secret"])]))
    ok(client.post(EXAMPLES, json={"examples": [{"query": "my pin", "expected": "get_password"}]}))
    client.headers = bearer(limited)

    (tmp_path / "other").mkdir()
    topics = [name.removeprefix("get_") for name in names(client.get(TOOLS))[:-1]]
    assert len(topics) == 11
    without = start(
        files={"default": Files([write_tools(tmp_path / "other/tools.json", topics)])},
        database=tmp_path / "b",
    )
    ok(without.post(TOOLS, json=tool("whale")))
    for method, path, body in [
        ("POST", "/v1/select", {"query": "get_password for the whale", "k": 50, "format": "mcp"}),
        ("POST", "/v1/select", QUERY | {"always": ["get_password"]}),
        ("POST", "/v1/select", QUERY | {"allow": ["get_passwor"]}),
        ("POST", "/v1/select", QUERY | {"allow": ["tag:secre"]}),
        ("POST", "/v1/select/batch", {"requests": ["my pin"], "allow": ["*"]}),
        ("GET", TOOLS, None),
        ("GET", f"{TOOLS}/get_passwor", None),
        ("GET", EXAMPLES, None),
        ("POST", EXAMPLES, {"examples": [{"query": "a", "expected": "get_password"}]}),
        (
            "POST",
            f"{EXAMPLES}/delete",
            {"examples": [{"query": "my pin", "expected": "get_password"}]},
        ),
    ]:
        assert (
            client.request(method, path, json=body).text
            == without.request(method, path, json=body).text
        )
    assert "not change tools" in refused(client.post(TOOLS, json=tool("password")), 403)
    assert (
        ok(client.post(EXAMPLES, json={"examples": [{"query": "a", "expected": "get_weather"}]}))[
            "tools"
        ]
        == 12
    )


def test_a_lone_rule_or_name_is_not_read_as_its_letters(start, tmp_path):
    limited = key("limited", catalogs="default-2", allow="get_f*", deny="get_flight")
    path = str(write_tools(tmp_path / "three.json", ["flight", "ferry", "weather"]))
    client = start(keys=[limited], files={"default": Files(path), "default-2": Files(path)})
    client.headers = bearer(limited)
    assert names(client.get("/v1/catalogs/default-2/tools")) == ["get_ferry"]
    refused(client.get(TOOLS), 404)


def test_a_large_body_is_refused_before_it_is_sent(start):
    client = start(limits=Limits(body_bytes=1000))
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("POST", "/v1/select", headers={"content-length": str(10**12)})
    with connection.getresponse() as response:
        assert (response.status, b"1,000 bytes" in response.read()) == (413, True)
    connection.close()
    refused(client.post("/v1/select", content=iter([b" " * 600] * 2)), 413)


def test_keys_are_read_from_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT", "bot-0123456789abcdef")
    path = tmp_path / "keys.yaml"
    path.write_text(
        f"- {{name: admin, key: {ADMIN.secret}, write: true}}\n- {{name: bot, env: BOT, allow: []}}"
    )
    assert read_keys(path) == [ADMIN, key("bot", allow=())]
    for text, words in [
        ("- {name: a, key: hunter2}", "16 to 512"),
        ("- {name: a, key: hunter2hunter2hunter2, denny: [x]}", "key 1: Extra"),
        ("- {name: a, key: hunter2hunter2hunter2, allow: }", "key 1, allow"),
        ("- {name: a, env: hunter2}", "not set"),
        ("- {name: a, key: [hunter2", "not valid YAML"),
        ("hunter2: a", "name"),
        ("[]", "no keys"),
    ]:
        path.write_text(text)
        with pytest.raises(ServeError, match=words) as caught:
            read_keys(path)
        assert "hunter2" not in str(caught.value)


def test_a_failure_tells_neither_the_client_nor_the_log_what_was_asked(start, encoder, caplog):
    client = start(encoder=encoder)
    encoder.broken, private = True, "-".join(["my", "salary"])
    assert private not in refused(client.post("/v1/select", json={"query": private}), 503)
    assert "EncoderError" in caplog.text
    assert private not in caplog.text


def test_the_command_serves_and_keeps_requests_and_secrets_out_of_its_log(tmp_path, provider):
    write_tools(tmp_path / "tools.json")
    (tmp_path / "toolsift.examples.jsonl").write_text(
        json.dumps({"query": "brolly?", "expected": ["get_weather"]})
    )
    arguments = ("tools.json", "--catalog", "copy=tools.json", "--upstream", provider.url)
    with as_process(
        tmp_path, *arguments, TOOLSIFT_API_KEY=ADMIN.secret, TOOLSIFT_UPSTREAM_KEY="sk-private"
    ) as client:
        client.headers = bearer(ADMIN)
        assert (
            names(client.post("/v1/select", json={"query": "private brolly?", "catalog": "copy"}))[
                0
            ]
            == "get_weather"
        )
        refused(client.get(f"{TOOLS}/private"), 404)
        refused(client.get(f"{TOOLS}?private"), 422)
        refused(client.post("/v1/select", content="private"), 422)
        provider.script("Done.")
        ok(
            client.post(
                "/v1/chat/completions", json={"messages": [ask("private")], "tools": definitions()}
            )
        )
        assert provider.headers[0]["authorization"] == "Bearer sk-private"
    log = client.log.read_text()
    assert "Using 1 example" in log
    assert not [word for word in ("private", ADMIN.secret, "Traceback") if word in log]
