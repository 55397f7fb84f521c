import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx2
import psycopg
import pytest
from tests.serve.support import (
    EXAMPLES,
    TOOLS,
    Watched,
    as_process,
    best,
    execute,
    listed_examples,
    names,
    ok,
    refused,
    tool,
    until,
)
from tests.topics import TOPICS

from toolsift.serve import ServeError, Settings, create_app
from toolsift.serve.storage import _database, _schema
from toolsift.serve.storage._database import Database

VERSION_1 = Path(__file__).with_name("schema_v1.sql").read_text()


def test_version_1_is_read_and_written(start, database):
    execute(database, VERSION_1)
    client, zoo = start(database=database), "/v1/catalogs/zoo"
    assert names(client.get(f"{zoo}/tools")) == ["get_dinosaur", "get_whale"]
    examples = [{"query": "a café for Moby Dick", "expected": ["get_whale"], "source": "sea"}]
    assert listed_examples(client.get(f"{zoo}/examples")) == examples
    rows = execute(database, every := "SELECT * FROM toolsift_items ORDER BY kind, position")
    whale = {
        "name": "get_whale",
        "description": "Look up the whale.",
        "inputSchema": {"type": "object"},
    }
    assert ok(client.post(f"{zoo}/tools?source=sea", json=whale))["revision"] == 8
    ok(client.post(f"{zoo}/examples", json={"examples": examples}))
    assert execute(database, every) == rows
    ok(client.delete(f"{zoo}/tools/get_whale"))
    assert execute(database, every) == rows[1:2]


def test_a_newer_schema_is_refused_untouched(start, database):
    client = start(database=database)
    ok(client.post(TOOLS, json=tool("whale")))
    execute(database, "UPDATE toolsift_meta SET version = 99;\nDROP TABLE toolsift_vectors")

    def state():
        return (
            execute(database, "SELECT * FROM toolsift_items, toolsift_meta")
            if "://" in database
            else Path(database).read_bytes()
        )

    before = state()
    with pytest.raises(ServeError, match=r"version 99.*Upgrade toolsift"):
        create_app(Settings(database=database))
    refused(client.post(TOOLS, json=tool("violin")), 503)
    assert best(client, "whale") == "get_whale"
    assert state() == before
    with pytest.raises((sqlite3.Error, psycopg.Error)):
        execute(database, "SELECT * FROM toolsift_vectors")


def test_an_acknowledged_write_survives_a_kill(start, database, tmp_path):
    acknowledged = []

    def write():
        with suppress(httpx2.TransportError):
            for number in count():
                acknowledged.append(
                    ok(client.post(TOOLS, json=[tool(f"a{number}"), tool(f"b{number}")]))
                )

    with as_process(tmp_path, "--database", database) as client, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        until(lambda: len(acknowledged) > 3 or writing.done())
        client.process.kill()
        writing.result()
    stored = names(start(database=database, files={}).get(TOOLS, params={"limit": 1000}))
    assert len(stored) in (2 * len(acknowledged), 2 * len(acknowledged) + 2)
    assert stored == [
        f"get_{letter}{number}" for number in range(len(stored) // 2) for letter in "ab"
    ]


def test_replicas_that_write_at_once_lose_nothing_and_agree(start, database):
    with ThreadPoolExecutor(6) as pool:
        fresh = [Database(database) for _ in range(3)]
        list(pool.map(Database.create, fresh))
        for each in fresh:
            each.close()
        replicas = [start(database=database, files={}) for _ in range(2)]
        assert all(
            pool.map(lambda at: ok(replicas[at % 2].post(TOOLS, json=tool(TOPICS[at]))), range(12))
        )
        rivals = pool.map(
            lambda at: replicas[at % 2].post(TOOLS, json=tool("whale", description=f"{at}")),
            range(4),
        )
        assert sorted(each.status_code for each in rivals) == [200, 409, 409, 409]
    until(lambda: ok(replicas[0].get(TOOLS)) == ok(replicas[1].get(TOOLS)))
    assert set(names(replicas[0].get(TOOLS))) == {
        f"get_{topic}" for topic in (*TOPICS[:12], "whale")
    }
    ok(replicas[0].delete("/v1/catalogs/default"))
    until(lambda: not names(replicas[1].get(TOOLS)))


def test_replicas_share_vectors_and_outlast_an_outage(start, cluster):
    database, second = cluster.new_database(), Watched()
    one, two = start(database=database, encoder=Watched()), start(database=database, encoder=second)
    ok(one.post(TOOLS, json=tool("whale")))
    ok(
        one.post(
            EXAMPLES, json={"examples": [{"query": "thar she blows", "expected": "get_whale"}]}
        )
    )
    until(lambda: ok(two.get(EXAMPLES))["total"])
    assert not [text for text in second.texts if "Look up" in text or "blows" in text]

    cluster.stop()
    try:
        until(lambda: "toolsift_database_up 0.0" in two.get("/metrics").text)
        assert ok(two.get("/readyz")) == {"status": "degraded"}
        assert best(one, "whale") == best(two, "whale") == "get_whale"
        assert "toolsift-pg" not in refused(one.post(TOOLS, json=tool("violin")), 503)
    finally:
        cluster.start()
    ok(one.post(TOOLS, json=tool("violin")))
    until(
        lambda: best(two, "violin") == "get_violin" and ok(two.get("/readyz")) == {"status": "ok"}
    )


def test_an_older_schema_is_migrated_all_or_nothing(database, monkeypatch):
    execute(database, VERSION_1)

    def add_table(connection):
        connection.exec_driver_sql("CREATE TABLE toolsift_added (id INTEGER)")

    def fail(connection):
        connection.exec_driver_sql("SELECT * FROM no_such_table")

    monkeypatch.setattr(_schema, "SCHEMA_VERSION", 3)
    monkeypatch.setattr(_schema, "MIGRATIONS", {1: add_table, 2: fail})
    with closing(Database(database)) as opened:
        with pytest.raises(ServeError):
            opened.revisions()
        assert execute(database, "SELECT version FROM toolsift_meta") == [(1,)]
        _schema.MIGRATIONS[2] = lambda connection: None
        assert opened.revisions() == {"zoo": 7}
    assert execute(database, "SELECT version FROM toolsift_meta") == [(3,)]
    assert execute(database, "SELECT * FROM toolsift_added") == []


def test_the_shared_vectors_are_bounded(cluster, monkeypatch):
    monkeypatch.setattr(_database, "VECTOR_BYTES", 100_000)
    url = cluster.new_database()
    with closing(Database(url)) as database:
        database.create()
        for batch in range(10):
            database.put({f"{batch}-{at}".encode(): bytes(100) for at in range(300)})
    [(size,)] = execute(url, "SELECT sum(octet_length(value)) FROM toolsift_vectors")
    assert 0 < size <= 100_000


def test_a_wrong_database_is_explained_without_its_password(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database, and not to be overwritten.")
    for database, words in [
        (notes, "not a database"),
        (tmp_path / "missing/a.db", "folder does not exist"),
        ("mysql://me:hunter2@/x", "a URL like"),
        (f"postgresql://me:hunter2@/x?host={tmp_path}", "Cannot use the database"),
    ]:
        with pytest.raises(ServeError, match=words) as caught:
            create_app(Settings(database=database))
        assert "hunter2" not in str(caught.value)
    assert notes.read_text().startswith("Not a database")
