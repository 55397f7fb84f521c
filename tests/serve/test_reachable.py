"""What users stored stays reachable, whatever happens to the files or to the database's file."""

import shutil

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

from toolsift import CatalogError
from toolsift.serve import Files

TAUGHT = {"query": "do I need a brolly?", "expected": ["get_weather"], "source": "tools"}


def status(client):
    return ok(client.get("/readyz"))["status"]


def test_a_stored_tool_outlasts_what_it_requires(start, tmp_path):
    running = start()
    ok(running.post(TOOLS, json=tool("whale", requires=["get_weather"])))
    write_tools(tmp_path / "tools.json", ["chess"])
    until(lambda: names(running.get(TOOLS)) == ["get_chess", "get_whale"])

    restarted = start()
    for client in (running, restarted):
        assert (best(client, "whale"), status(client)) == ("get_whale", "degraded")
        assert "requires 'get_weather'" in client.get("/v1/catalogs").text
    ok(restarted.post(TOOLS, json=tool("violin")))
    ok(restarted.put(f"{TOOLS}/get_whale", json=tool("whale")))
    assert status(restarted) == "ok"


def test_a_broken_file_does_not_keep_stored_data_out_of_reach(start, tmp_path):
    ok(start().post(EXAMPLES, json={"examples": [TAUGHT]}))
    (tmp_path / "tools.json").write_text("[{")
    with pytest.raises(CatalogError, match="invalid JSON"):
        start(database=tmp_path / "empty.db")

    client = start()
    refused(client.get("/readyz"), 503)
    refused(client.post("/v1/select", json={"query": "the weather"}), 503)
    assert ok(client.get(EXAMPLES))["total"] == 1
    write_tools(tmp_path / "tools.json")
    until(lambda: client.get("/readyz").json() == {"status": "ok"})
    assert listed_examples(client.get(EXAMPLES)) == [TAUGHT]


def test_examples_stay_with_their_file_or_are_shown_as_unattached(start, tmp_path):
    folder = tmp_path / "catalog"
    (folder / "more").mkdir(parents=True)
    write_tools(folder / "tools.json", ["weather"])
    client = start(files={"default": Files([folder])})
    ok(client.post(EXAMPLES, json={"examples": [TAUGHT]}))

    write_tools(folder / "more/tools.json", ["weather", "chess"])
    until(lambda: len(names(client.get(TOOLS))) == 3)
    assert listed_examples(client.get(EXAMPLES)) == [TAUGHT]

    shutil.rmtree(folder / "more")
    (folder / "tools.json").rename(folder / "renamed.json")
    until(lambda: ok(client.get(TOOLS))["tools"][0]["source"] == "renamed")
    listed = listed_examples(client.get(EXAMPLES))
    assert listed == [TAUGHT | {"attached": False}]
    ok(client.post(f"{EXAMPLES}/delete", json={"examples": listed}))
    assert ok(client.get(EXAMPLES))["total"] == 0


def test_a_stored_tool_that_a_file_replaced_can_be_deleted(start, tmp_path):
    client = start()
    ok(client.post(TOOLS, params={"source": "tools"}, json=tool("whale")))
    write_tools(tmp_path / "tools.json", ["whale"])
    until(lambda: names(client.get(TOOLS)) == ["get_whale"])
    ok(client.delete(f"{TOOLS}/get_whale"))
    assert "from a file" in refused(client.delete(f"{TOOLS}/get_whale"), 409)
    assert names(client.get(TOOLS)) == ["get_whale"]


@pytest.mark.parametrize("restore", [shutil.move, shutil.copyfile])
def test_a_restored_database_is_served(start, tmp_path, restore):
    # Both are at revision 1, so only the file shows the difference.
    ok(start(files={}, database=tmp_path / "other.db").post(TOOLS, json=tool("violin")))
    shutil.copyfile(tmp_path / "other.db", tmp_path / "backup.db")
    client = start(files={})
    ok(client.post(TOOLS, json=tool("whale")))
    refused(client.delete(f"{TOOLS}/get_violin"), 404)

    restore(tmp_path / "backup.db", tmp_path / "toolsift.db")
    until(lambda: names(client.get(TOOLS)) == ["get_violin"])
    ok(client.post(TOOLS, json=tool("chess")))
    assert names(start(files={}).get(TOOLS)) == ["get_violin", "get_chess"]


def test_a_missing_database_is_reported_and_its_tools_stay(start, tmp_path):
    client = start(files={})
    ok(client.post(TOOLS, json=tool("whale")))
    (tmp_path / "toolsift.db").rename(tmp_path / "away.db")
    until(lambda: status(client) == "degraded")
    assert best(client, "whale") == "get_whale"
    refused(client.post(TOOLS, json=tool("chess")), 503)
    (tmp_path / "away.db").rename(tmp_path / "toolsift.db")
    until(lambda: status(client) == "ok")
