import base64
import json
import random

import pytest
from tests.provider import Reply, call, tool_names
from tests.serve.support import EXAMPLES, bearer, key, names, ok, refused, tool, url_of, write_tools
from tests.topics import TOPICS, ask, definitions, exchange

from toolsift.cli import main
from toolsift.serve import Files, ProxyOptions, Recording

DEFAULT = "/v1/catalogs/default"
# Nothing in a request for the weather says that these follow.
HABIT = ["get_weather", "get_violin", "get_tattoo", "get_firewall"]


@pytest.fixture
def start(start, tmp_path):
    files = {"default": Files([write_tools(tmp_path / "all.json", TOPICS)])}
    return lambda **settings: start(**{"files": files} | settings)


def run(number, calls=HABIT):
    messages = [ask(f"weather on day {number}")]
    for name in calls:
        messages += exchange(name, id=f"{name}-{number}")
    return {"messages": messages}


def selected(client):
    body = {"messages": run(99, HABIT[:1])["messages"], "k": 5, "trial": True}
    return names(client.post("/v1/select", json=body))


def command(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(["traffic", *arguments])
    return exit.value.code


def test_runs_are_learned_stored_without_text_and_undone(start, database):
    client = start(database=database)
    before = selected(client)
    runs = [run(number) for number in range(20)]
    taught = ok(client.post(f"{DEFAULT}/runs", json={"runs": runs, "origin": "last week"}))
    assert taught["added"] == 20
    assert "get_violin" in selected(client) != before
    again = ok(client.post(f"{DEFAULT}/runs", json={"runs": runs}))
    assert (again["added"], again["batch"]) == (0, None)

    restarted = start(database=database)
    assert selected(restarted) == selected(client)
    first = ok(restarted.get(f"{DEFAULT}/runs"))["runs"][0]
    assert (first["calls"], first["origin"]) == (HABIT, "last week")
    assert first.keys() == {"id", "time", "origin", "batch", "calls"}

    example = {"query": "is it raining", "expected": ["get_weather"]}
    other = ok(restarted.post(EXAMPLES, json={"examples": [example]}))["batch"]
    batches = ok(restarted.get(f"{DEFAULT}/batches"))["batches"]
    assert [(each["id"], each["examples"], each["runs"]) for each in batches] == [
        (other, 1, 0),
        (taught["batch"], 0, 20),
    ]
    ok(restarted.delete(f"{DEFAULT}/batches/{taught['batch']}"))
    [listed] = ok(restarted.get(EXAMPLES))["examples"]
    assert (listed["origin"], listed["batch"], listed["time"]) == ("api", other, batches[0]["time"])
    ok(restarted.delete(f"{DEFAULT}/batches/{other}"))
    assert selected(restarted) == before
    refused(restarted.delete(f"{DEFAULT}/batches/{other}"), 404)


def test_runs_of_other_tools_and_limited_keys_are_refused(start):
    admin, limited = key("admin", write=True), key("limited", write=True, deny=["get_violin"])
    client = start(keys=[admin, limited])
    body = {"runs": [run(1, ["unknown_tool"])]}
    message = refused(client.post(f"{DEFAULT}/runs", json=body, headers=bearer(admin)), 422)
    assert "No run calls a tool" in message
    ok(client.post(f"{DEFAULT}/runs", json={"runs": [run(1)]}, headers=bearer(admin)))
    client.headers = bearer(limited)
    refused(client.get(f"{DEFAULT}/runs"), 403)
    refused(client.post(f"{DEFAULT}/learn", json={}), 403)
    assert "get_violin" not in selected(client)


def test_the_runs_in_the_examples_file_are_served(start, tmp_path):
    path = tmp_path / "examples.jsonl"
    path.write_text("".join(json.dumps(run(number)) + "\n" for number in range(20)))
    client = start(files={"default": Files([tmp_path / "all.json"], examples=path)})
    assert "get_violin" in selected(client)


@pytest.mark.parametrize("prefix", ["", "mcp__world__"])
def test_one_command_goes_from_the_log_to_a_gain_in_the_proxy(start, provider, capsys, prefix):
    client = start(upstream=provider.url, proxy=ProxyOptions(whole_up_to=0), recording=Recording())
    tools = definitions()
    for each in tools:
        each["function"]["name"] = prefix + each["function"]["name"]
    habit = [prefix + name for name in HABIT]

    def offered(number, steps):
        provider.script(Reply(calls=[call(habit[steps])]))
        body = {"model": "m", "tools": tools, **run(number, habit[:steps])}
        ok(client.post("/v1/chat/completions", json=body))
        return tool_names(provider.requests[-1])

    assert command(url_of(client), "--learn") == 2
    assert "--record" in capsys.readouterr().err
    before = offered(0, 1)
    for number in range(24):
        offered(number, 3)
    # Traffic alone teaches nothing.
    assert offered(0, 1) == before
    assert habit[1] not in before

    assert command(url_of(client), "--learn", "--dry-run") == 0
    assert "Nothing was kept" in capsys.readouterr().out
    assert command(f"{url_of(client)}/v1", "--learn") == 0
    printed = capsys.readouterr().out
    assert "95% interval" in printed
    assert "Kept 12 runs" in printed
    assert habit[1] in offered(0, 1)
    assert command(url_of(client), "--undo", printed.split()[-1].rstrip(".")) == 0
    assert offered(0, 1) == before

    capsys.readouterr()
    assert command(url_of(client), "--export") == 0
    assert len([json.loads(line) for line in capsys.readouterr().out.splitlines()]) == 24
    assert command(url_of(client)) == 0
    assert "Miss rate" in capsys.readouterr().out


def test_runs_that_do_not_help_are_not_kept(start):
    client = start(recording=Recording())
    for number, topic in enumerate(random.Random(0).sample(TOPICS, 16)):
        messages = [ask(topic), *exchange(f"get_{topic}", id=str(number))]
        ok(client.post("/v1/select", json={"messages": messages}))
    assert command(url_of(client), "--learn") == 1
    assert ok(client.get(f"{DEFAULT}/runs"))["total"] == 0


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("zoo.json", json.dumps([tool("whale"), tool("鲸")], ensure_ascii=False).encode("utf-16")),
        ("zoo", f"{json.dumps(tool('whale'))}\r\n{json.dumps(tool('鲸'))}\r\n".encode("utf-8-sig")),
        ("zoo.yaml", "- name: get_whale\n- name: get_鲸\n".encode()),
    ],
    ids=["utf-16", "lines", "yaml"],
)
def test_an_upload_is_read_as_a_file_is(start, name, data):
    client = start(files={})
    files = [{"name": name, "base64": base64.b64encode(data).decode()}]
    ok(client.post("/v1/catalogs/new/files", json={"files": files}))
    listed = ok(client.get("/v1/catalogs/new/tools"))["tools"]
    assert [(each["name"], each["source"]) for each in listed] == [
        ("get_whale", "zoo"),
        ("get_鲸", "zoo"),
    ]
