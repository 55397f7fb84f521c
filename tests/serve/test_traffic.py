import json
import subprocess
import threading
import time
from pathlib import Path

import pytest
from tests.provider import Reply, call, tool_names
from tests.serve.support import COMMAND, bearer, best, execute, key, names, ok, refused
from tests.topics import ask, definitions, exchange, plain_definitions

from toolsift.serve import ProxyOptions, Recording, ServeError, Settings, create_app, redactor
from toolsift.serve.traffic import _recorder

CHAT = "/v1/chat/completions"
SHADOW = ProxyOptions(shadow=True, whole_up_to=0)
FAR = ["get_violin", "get_dinosaur", "get_origami", "get_tattoo", "get_firewall"]


@pytest.fixture
def recording(start, provider):
    defaults = {"upstream": provider.url, "proxy": SHADOW, "recording": Recording()}
    return lambda **settings: start(**defaults | settings)


def converse(client, provider, text, *steps, headers=None):
    """A conversation in which the model makes each step's calls, and then answers."""
    messages = [{"role": "user", "content": text}]
    for step in [*steps, []]:
        provider.script(Reply("Done.", calls=[call(name, text="argument") for name in step]))
        body = {"model": "m", "messages": messages, "tools": definitions()}
        reply = ok(client.post(CHAT, json=body, headers=headers))["choices"][0]["message"]
        messages.append(reply)
        for each in reply.get("tool_calls") or ():
            messages.append({"role": "tool", "tool_call_id": each["id"], "content": "A result."})


def recorded(client, **options):
    return ok(client.get("/v1/traffic/runs", **options))["runs"]


def calls_of(run):
    calls = [each for message in run["messages"] for each in message.get("tool_calls", ())]
    return [each["function"]["name"] for each in calls]


def total(client, **options):
    return ok(client.get("/v1/traffic", **options))["total"]


def test_by_default_decisions_are_counted_and_nothing_is_stored(recording, provider, tmp_path):
    seen = []
    client = recording(recording=None, on_decision=seen.append)
    converse(client, provider, "Look up the weather", ["get_weather"], FAR)
    best(client, "flight")
    best(client, "flight", trial=True)

    assert len(tool_names(provider.requests[0])) == 50
    counts = total(client)
    assert (counts["requests"], counts["steps"], counts["miss_rate"]) == (4, 2, 0.5)
    assert counts["tokens_saved"] == sum(each.tokens_saved for each in seen) > 0
    assert (seen[0].origin, seen[3].origin, seen[3].catalog) == ("proxy", "select", "default")
    assert 'toolsift_misses_total{origin="shadow"} 1.0' in client.get("/metrics").text
    assert recorded(client) == []
    assert not (tmp_path / "toolsift.db").exists()


def test_requests_join_into_runs_in_a_database_of_schema_1(recording, provider, database):
    execute(database, Path(__file__).with_name("schema_v1.sql").read_text())
    client = recording(database=database)
    text = "Look up the weather, 天气 \x00"
    converse(client, provider, text, ["get_weather"], FAR)
    assert total(client)["requests"] == 3
    converse(client, provider, text, ["get_weather"])
    converse(client, provider, "Hello")

    assert execute(database, "SELECT version FROM toolsift_meta") == [(2,)]
    assert names(client.get("/v1/catalogs/zoo/tools")) == ["get_dinosaur", "get_whale"]
    replica = recording(database=database)
    client.get("/v1/traffic")
    newer, older = recorded(replica)
    assert (calls_of(older), calls_of(newer)) == (["get_weather", *FAR], ["get_weather"])
    assert "argument" not in json.dumps(older["messages"]).replace("arguments", "")
    [miss] = ok(replica.get("/v1/traffic/decisions?missed=true"))["decisions"]
    assert (miss["request"], miss["run"], miss["called"]) == (text, older["id"], FAR)
    assert total(replica)["requests"] == 6


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])
def test_every_api_is_recorded_and_shadowed_unchanged(recording, provider, api, stream):
    if api == "gemini":
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        path = f"/v1beta/models/m:{method}"
        body = {
            "contents": [{"role": "user", "parts": [{"text": "Look up the weather"}]}],
            "tools": [{"functionDeclarations": plain_definitions()}],
        }
    else:
        path = {"chat": CHAT, "responses": "/v1/responses", "anthropic": "/v1/messages"}[api]
        history = "input" if api == "responses" else "messages"
        body = {"model": "m", history: [ask("weather")], "tools": definitions(api)}
        body["stream"] = stream
    if api == "anthropic":
        body["max_tokens"] = 100
    client = recording()
    provider.script(Reply(calls=[call(name) for name in FAR]))
    assert client.post(path, json=body).headers["x-toolsift"] == "shadow"

    assert provider.requests == [body]
    assert [calls_of(run) for run in recorded(client)] == [FAR]
    assert total(client)["misses"] == 1


def test_a_chain_of_stored_responses_is_one_run(recording, provider):
    client = recording()
    provider.script("Where?", Reply(calls=[call("get_weather")]), Reply(calls=[call("get_taxi")]))

    def respond(given, **more):
        body = {"model": "m", "input": given, "tools": definitions("responses"), **more}
        return ok(client.post("/v1/responses", json=body))

    first = respond("Look up the weather")
    second = respond("In Oslo", previous_response_id=first["id"])
    client.get("/v1/traffic")
    call_id = second["output"][-1]["call_id"]
    result = {"type": "function_call_output", "call_id": call_id, "output": "Rain."}
    respond([result], previous_response_id=second["id"])

    [run] = recorded(client)
    assert calls_of(run) == ["get_weather", "get_taxi"]
    texts = [message["content"] for message in run["messages"] if message["content"]]
    assert texts == ["Look up the weather", "In Oslo", "Rain."]


def test_an_earlier_request_that_is_written_late_does_not_shorten_its_run(recording):
    client = recording()
    short = [ask("weather"), *exchange("get_weather")]
    for messages in ([*short, *exchange("get_flight", id="c2")], short):
        ok(client.post("/v1/select", json={"messages": messages}))
        assert [calls_of(run) for run in recorded(client)] == [["get_weather", "get_flight"]]


def test_a_key_sees_only_its_own_traffic_and_what_it_is_granted(recording, provider):
    shop = key("shop", proxy=True)
    other = key("other", write=True, proxy=True)
    admin = key("admin", write=True, traffic=["shop"])
    client = recording(keys=[shop, other, admin])
    converse(client, provider, "Look up the weather", FAR, headers=bearer(shop))

    assert total(client, headers=bearer(shop))["requests"] == 2
    assert "write" in refused(client.get("/v1/traffic/runs", headers=bearer(shop)), 403)
    [run] = recorded(client, headers=bearer(admin))
    client.headers = bearer(other)
    assert (total(client)["requests"], recorded(client)) == (0, [])
    assert ok(client.get("/v1/traffic/decisions"))["total"] == 0
    refused(client.get(f"/v1/traffic/runs/{run['id']}"), 404)
    assert ok(client.post("/v1/traffic/delete", json={"all": True})) == {"decisions": 0, "runs": 0}
    assert ok(client.get(f"/v1/traffic/runs/{run['id']}", headers=bearer(admin))) == run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--redact", "x"], "need --record"),
        (["--record", "--redact", "("], "not a regular expression"),
        (["--record", "--record-days", "0"], "over 0"),
        (["--shadow"], "needs --upstream"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(flags, message, tmp_path):
    command = [*COMMAND, "serve", "--port", "0", *flags]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 2
    assert message in ended.stderr


def test_a_grant_must_name_a_key(tmp_path):
    settings = Settings(keys=[key("admin", traffic=["shpo"])], database=tmp_path / "a.db")
    with pytest.raises(ServeError, match="No key is named 'shpo'"):
        create_app(settings)


def test_text_is_redacted_before_it_is_stored(recording, provider, tmp_path, caplog):
    mask = redactor(r"\S+@\S+")

    def redact(text):
        if "unreadable" in text:
            raise ValueError(text)
        return mask(text)

    client = recording(recording=Recording(redact=redact))
    converse(client, provider, "Look up the weather for ann@example.com", FAR)
    converse(client, provider, "Look up the unreadable weather", FAR)

    [run] = recorded(client)
    assert run["messages"][0]["content"] == "Look up the weather for [redacted]"
    stored = (tmp_path / "toolsift.db").read_bytes().decode("latin-1") + caplog.text
    assert "example.com" not in stored
    assert "unreadable weather" not in stored
    assert total(client)["misses"] == 2


def test_traffic_is_deleted_by_run_by_text_or_whole(recording, provider, database):
    client = recording(database=database)
    for name in ("Ann", "李伟", "100%", "Dee"):
        converse(client, provider, f"Look up the weather for {name}", FAR)

    def delete(**body):
        return ok(client.post("/v1/traffic/delete", json=body))

    assert delete(contains="李伟") == delete(contains="%") == {"decisions": 2, "runs": 1}
    assert delete(run=recorded(client)[0]["id"]) == {"decisions": 2, "runs": 1}
    assert recorded(client)[0]["messages"][0]["content"].endswith("Ann")
    refused(client.post("/v1/traffic/delete", json={"contains": ""}), 422)
    delete(all=True)
    assert (total(client)["requests"], recorded(client)) == (0, [])
    if "://" not in database:
        assert b"for Ann" not in Path(database).read_bytes()


def test_the_oldest_go_past_the_size_limit(recording, provider, database):
    client = recording(database=database, recording=Recording(max_bytes=12_000))
    for number in range(10):
        converse(client, provider, f"Look up the weather {number}", ["get_weather"])
    kept = [run["messages"][0]["content"][-1] for run in recorded(client)]
    assert 0 < len(kept) < 10
    assert "".join(kept) == "9876543210"[: len(kept)]
    assert total(client)["requests"] == 20


def test_text_expires_even_after_recording_is_switched_off(recording, provider, database):
    client = recording(database=database)
    converse(client, provider, "Look up the weather", FAR)
    assert len(recorded(client)) == 1
    for table in ("toolsift_runs", "toolsift_decisions"):
        execute(database, f"UPDATE {table} SET expires = {time.time() - 1}")
    assert recorded(client) == []
    recording(database=database, recording=None).get("/v1/traffic")
    left = "SELECT id FROM toolsift_runs UNION SELECT id FROM toolsift_decisions"
    assert execute(database, left) == []


def test_a_stalled_or_full_log_holds_up_no_request(recording, provider, monkeypatch):
    stalled, go = threading.Event(), threading.Event()

    def redact(text):
        stalled.set()
        assert go.wait(60)
        return text

    client = recording(recording=Recording(redact=redact))
    converse(client, provider, "Look up the weather", FAR)
    assert stalled.wait(60)
    monkeypatch.setattr(_recorder, "_QUEUE_BYTES", 1)
    converse(client, provider, "Look up the chess", FAR)
    assert "toolsift_unrecorded_total 2.0" in client.get("/metrics").text
    go.set()
    assert (total(client)["requests"], len(recorded(client))) == (4, 1)


def test_a_missing_database_fails_no_request_and_loses_no_count(recording, provider, tmp_path):
    client = recording()
    converse(client, provider, "Look up the weather", FAR)
    total(client)
    file = tmp_path / "toolsift.db"
    moved = file.rename(tmp_path / "away.db")
    converse(client, provider, "Look up the chess", FAR)
    refused(client.get("/v1/traffic"), 503)
    assert not file.exists()
    moved.rename(file)
    assert total(client)["requests"] == 4
