import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.serve.support import (
    EXAMPLES,
    TOOLS,
    best,
    listed_examples,
    names,
    ok,
    refused,
    tool,
    until,
    write_tools,
)
from tests.topics import TOPICS, ask, conversation

from toolsift import Router
from toolsift.catalog import PROVIDERS
from toolsift.serve import Files, Limits


def test_select_gives_what_the_library_gives(start, tmp_path):
    client, router = start(), Router(tmp_path / "tools.json")
    talk = [*conversation(["flight"]), {"role": "user", "content": "and again"}]
    assert (
        ok(client.post("/v1/select", json={"query": "is it raining?"}))
        == router.select("is it raining?").to_dict()
    )
    options = {"k": 3, "always": ["get_guitar"], "deny": ["get_f*"]}
    assert (
        ok(client.post("/v1/select", json={"messages": talk, **options}))
        == router.select(talk, **options).to_dict()
    )
    for provider in PROVIDERS:
        answer = ok(
            client.post("/v1/select/batch", json={"requests": ["rain", talk], "format": provider})
        )
        expected = [router.select(each).export(provider) for each in ("rain", talk)]
        assert [each["definitions"] for each in answer["results"]] == expected
    assert not (tmp_path / "toolsift.db").exists()


def test_bodies_as_people_send_them(start):
    client = start()
    form = {"content-type": "application/x-www-form-urlencoded"}
    for body in (
        b'{"query": "weather"}',
        b'\xef\xbb\xbf{"query": "weather"}',
        b'{"query": "weather \\ud83d"}',
    ):
        assert names(client.post("/v1/select", content=body, headers=form))[0] == "get_weather"
    # Go sends an empty value for a field that was not set.
    for body in ({"query": "", "messages": [ask("weather")]}, {"query": "weather", "messages": []}):
        assert names(client.post("/v1/select", json=body))[0] == "get_weather"


def test_half_a_surrogate_pair_is_stored_and_listed(start):
    client, examples = (
        start(),
        [{"query": "rain \ud83d", "expected": ["get_weather"], "source": "tools"}],
    )
    ok(client.post(EXAMPLES, content=json.dumps({"examples": examples})))
    assert listed_examples(client.get(EXAMPLES)) == examples


def test_bad_requests_say_what_is_wrong(start):
    client = start(limits=Limits(batch=2, tools=2, catalogs=1))
    for body, words in [
        ({}, '"query" or "messages"'),
        ({"query": "a", "messages": [{"role": "user", "content": "b"}]}, '"query" or "messages"'),
        ({"query": " "}, "empty"),
        ({"query": "a", "k": 0}, "k: "),
        ({"query": "a", "k": True}, "k: "),
        ({"query": "a", "denny": ["x"]}, "denny"),
        ({"query": "a", "deny": ["get_wether"]}, "get_weather"),
        ({"query": "a", "catalog": 1}, "catalog: "),
        ({"messages": [{"content": "a"}]}, "no role"),
    ]:
        assert words in refused(client.post("/v1/select", json=body), 422)
    assert "not valid JSON" in refused(client.post("/v1/select", content=b'{"query"'), 422)
    assert "not UTF-8" in refused(
        client.post("/v1/select", content='{"query": "café"}'.encode("latin-1")), 400
    )
    assert client.post("/v1/select", content=b"[" * 100_000).status_code == 400
    assert "no catalog" in refused(
        client.post("/v1/select", json={"query": "a", "catalog": "nope"}), 404
    )
    assert "has no tools" in refused(start(files={}).post("/v1/select", json={"query": "a"}), 404)
    assert "holds 2" in refused(client.post("/v1/select/batch", json={"requests": ["a"] * 3}), 413)
    assert "stores 2" in refused(client.post(TOOLS, json=[tool(each) for each in "abc"]), 413)
    ok(client.post(TOOLS, json=[tool("a"), tool("b")]))
    assert "stores 2" in refused(client.post(TOOLS, json=tool("c")), 413)
    assert "1 catalogs" in refused(client.post("/v1/catalogs/more/tools", json=tool("c")), 413)


def test_tools_are_added_replaced_and_deleted(start):
    client, path = start(), "/v1/catalogs/zoo/tools"
    assert ok(client.post(path, json=[tool("whale"), tool("dinosaur")]))["tools"] == 2
    assert best(client, "whale", catalog="zoo") == "get_whale"
    ok(client.post(path, json=tool("whale")))
    changed = tool("whale", description="Sing.")
    assert "replace=true" in refused(client.post(path, json=[tool("violin"), changed]), 409)
    assert names(client.get(path)) == ["get_whale", "get_dinosaur"]
    ok(client.put(f"{path}/get_whale", json=changed))
    assert ok(client.get(f"{path}/get_whale"))["description"] == "Sing."
    assert "agree" in refused(client.put(f"{path}/get_whale", json=tool("violin")), 422)
    ok(
        client.put(
            path, params={"source": "music"}, json={"tools": [tool("violin"), tool("whale")]}
        )
    )
    assert names(client.get(path)) == [
        "get_whale",
        "get_dinosaur",
        "get_violin",
        "music__get_whale",
    ]
    ok(client.put(path, params={"source": "music"}, json=[tool("violin")]))
    ok(client.delete(f"{path}/get_dinosaur"))
    page = ok(client.get(path, params={"offset": 1, "limit": 1}))
    assert (names(page), page["total"]) == (["get_violin"], 2)
    assert names(client.get(path, params={"contains": "SING"})) == ["get_whale"]
    refused(client.delete(f"{path}/get_dinosaur"), 404)
    ok(client.delete("/v1/catalogs/zoo"))
    assert [each["name"] for each in ok(client.get("/v1/catalogs"))["catalogs"]] == ["default"]


def test_a_refused_write_changes_nothing(start, tmp_path):
    client = start()
    ok(
        client.post(
            TOOLS,
            json=[tool("whale", requires=["get_violin"]), tool("violin", requires=["get_guitar"])],
        )
    )
    before = ok(client.get(TOOLS))
    assert "requires" in refused(client.delete(f"{TOOLS}/get_violin"), 422)
    assert "from a file" in refused(client.delete(f"{TOOLS}/get_weather"), 409)
    assert "from a file" in refused(client.post(f"{TOOLS}?replace=true", json=tool("weather")), 409)
    assert "two different" in refused(
        client.put(TOOLS, json=[tool("a"), tool("a", description="b")]), 422
    )
    assert "no tools" in refused(client.put(TOOLS, json=[{"type": "web_search"}]), 422)
    # Text in a body is never taken for the path of a file.
    refused(client.post(TOOLS, json=[str(tmp_path / "tools.json")]), 422)
    refused(client.post(EXAMPLES, json={"examples": str(tmp_path / "tools.json")}), 422)
    assert ok(client.get(TOOLS)) == before == ok(start().get(TOOLS))


def test_a_mistaken_parameter_deletes_nothing(start):
    client = start(files={})
    for source in ("music", "sea"):
        ok(client.post(TOOLS, params={"source": source}, json=tool(source)))
    assert "'sourse' is unknown: this URL takes source" in refused(
        client.put(f"{TOOLS}?sourse=music", json=[]), 422
    )
    assert "source: " in refused(client.put(f"{TOOLS}?source=", json=[]), 422)
    refused(client.delete("/v1/catalogs/default?source=music"), 422)
    refused(client.delete(f"{TOOLS}/get_sea?source=music"), 422)
    refused(client.post("/v1/select?deny=get_sea", json={"query": "the sea"}), 422)
    assert names(client.get(TOOLS)) == ["get_music", "get_sea"]


SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
OPERATION = {"operationId": "listPets", "summary": "List pets", "tags": ["pets"], "responses": {}}
OPERATION["parameters"] = [{"name": "kind", "in": "query", "schema": {"type": "string"}}]


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": {"name": "a", "parameters": SCHEMA, "strict": False}}],
        [
            {
                "name": "a/b\u0000 名",
                "input_schema": SCHEMA,
                "examples": ["hello"],
                "cache_control": {"type": "x"},
            }
        ],
        {
            "functionDeclarations": [
                {"name": "a", "parameters": {"type": "object", "nullable": True}}
            ]
        },
        {"tools": [{"name": "a", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}]},
        {"openapi": "3.0.0", "paths": {"/pets": {"get": OPERATION}}},
    ],
)
def test_every_format_is_stored_as_the_library_reads_it(start, document):
    ok(start(files={}).post(TOOLS, json=document))
    again, picked = start(files={}), Router(document).select("what can you do?")
    for provider in PROVIDERS:
        answer = ok(
            again.post("/v1/select", json={"query": "what can you do?", "format": provider})
        )
        answer.pop("renamed", None)
        assert answer == picked.to_dict() | {"definitions": picked.export(provider)}


def test_examples_teach_and_outlast_a_resync(start):
    client, taught = (
        start(),
        {"examples": [{"query": "zorblax the frobnicator", "expected": ["get_whale"]}]},
    )
    assert "No tool" in refused(client.post(EXAMPLES, json=taught), 422)
    ok(client.post(TOOLS, json=tool("whale")))
    ok(client.post(EXAMPLES, json=taught))
    assert (
        names(client.post("/v1/select", json={"query": "zorblax the frobnicator"}))[0]
        == "get_whale"
    )
    ok(client.put(TOOLS, json=[]))
    ok(client.put(TOOLS, json=[tool("whale")]))
    assert listed_examples(client.get(EXAMPLES)) == taught["examples"]
    ok(client.post(f"{EXAMPLES}/delete", json=taught))
    refused(client.post(f"{EXAMPLES}/delete", json=taught), 404)
    ok(client.post(EXAMPLES, json=taught))
    ok(client.delete(f"{TOOLS}/get_whale"))
    ok(client.post(TOOLS, json=tool("whale")))
    assert ok(client.get(EXAMPLES))["total"] == 0


def test_files_reload_and_a_broken_edit_leaves_the_last_good_catalog(start, tmp_path):
    (folder := tmp_path / "catalog").mkdir()
    path, examples = write_tools(folder / "a.json"), tmp_path / "examples.jsonl"
    client = start(files={"default": Files([folder], examples=examples, shared_examples=True)})
    ok(client.post(TOOLS, json=tool("violin")))
    path.write_text('[{"name": ')
    until(lambda: "a.json, line 1" in client.get("/v1/catalogs").text)
    assert ok(client.get("/readyz"))["status"] == "degraded"
    assert "toolsift_stale_catalogs 1.0" in client.get("/metrics").text
    assert best(client, "weather") == "get_weather"
    write_tools(path, ["whale"])
    write_tools(folder / "b.json", ["chess"])
    examples.write_text(json.dumps({"query": "checkmate", "expected": ["get_chess"]}))
    until(lambda: ok(client.get(EXAMPLES))["total"] and ok(client.get("/readyz"))["status"] == "ok")
    assert names(client.get(TOOLS)) == ["get_whale", "get_chess", "get_violin"]


def test_a_renamed_tool_is_mapped_back(start):
    client = start(files={})
    schema = {"type": "object", "properties": {"$top": {"type": "integer"}}}
    ok(client.post(TOOLS, params={"source": "cn"}, json={"name": "查询天气", "parameters": schema}))
    answer = ok(client.post("/v1/select", json={"query": "the weather", "format": "anthropic"}))
    [definition] = answer["definitions"]
    assert answer["renamed"] == {definition["name"]: "查询天气"}
    call = {"name": definition["name"], "arguments": '{"top": 5}', "format": "anthropic"}
    assert ok(client.post("/v1/resolve", json=call)) == {
        "name": "查询天气",
        "source": "cn",
        "original_name": "查询天气",
        "arguments": {"$top": 5},
    }
    assert "no tool named" in refused(client.post("/v1/resolve", json={"name": "other"}), 422)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    before = Files(path).stamp()
    os.utime(path, (1, 1))
    assert Files(path).stamp() == before


def test_indexing_holds_up_no_other_request(start, encoder):
    client = start(encoder=encoder)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(client.post, TOOLS, json=tool("snag"))
        assert encoder.stalled.wait(30)
        ok(client.post(TOOLS, json=tool("whale")))
        assert best(client, "whale") == "get_whale"
        assert "get_snag" not in names(client.get(TOOLS))
        encoder.go.set()
        ok(slow.result())
    assert names(client.get(TOOLS))[-2:] == ["get_whale", "get_snag"]


def test_a_selection_sees_one_state_of_the_catalog(start):
    client = start(files={})
    states = [[tool(topic) for topic in TOPICS[at : at + 6]] for at in (0, 6)]
    ok(client.put(TOOLS, json=states[0]))
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(
            lambda: [ok(client.put(TOOLS, json=states[turn % 2])) for turn in range(1, 12)]
        )
        while not writing.done():
            response = client.post("/v1/select", json={"query": "look it up", "k": 20})
            seen.add((int(response.headers["x-toolsift-revision"]) % 2, frozenset(names(response))))
    assert writing.result()
    assert seen
    assert seen <= {
        (1 - at, frozenset(each["name"] for each in state)) for at, state in enumerate(states)
    }


def test_overload_is_refused_and_passes(start, encoder):
    client = start(encoder=encoder, threads=1, limits=Limits(queue=1))
    snag = {"query": "what is the price of a snag at the market?"}
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(client.post, "/v1/select", json=snag) for _ in range(2)]
        until(lambda: client.get("/readyz").status_code == 503)
        response = client.post("/v1/select", json=snag)
        assert "busy" in refused(response, 503)
        assert response.headers["retry-after"] == "1"
        ok(client.get("/healthz"))
        encoder.go.set()
        assert all(ok(each.result()) for each in waiting)
    assert best(client, "weather") == "get_weather"
    metrics = client.get("/metrics").text
    assert 'toolsift_requests_total{route="/v1/select",status="503"} 1.0' in metrics
    assert "toolsift_tools 12.0" in metrics
