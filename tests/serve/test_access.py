"""A key's rules fail closed, whatever happens to the files."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from tests.serve.support import (
    COMMAND,
    EXAMPLES,
    TOOLS,
    bearer,
    key,
    names,
    ok,
    refused,
    tool,
    until,
    write_tools,
)

from toolsift import CatalogError
from toolsift.catalog import ToolFilter
from toolsift.serve import Files, ServeError
from toolsift.serve._keys import Access
from toolsift.serve.storage._contents import Contents
from toolsift.serve.storage._files import Loaded
from toolsift.serve.storage._stored import Stored
from toolsift.serve.storage._visibility import Visibility

ADMIN = key("admin", write=True)
BOT = key("bot", deny=("source:admin",))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "catalog"
    (folder / "billing").mkdir(parents=True)
    write_tools(folder / "admin.json", ["password", "firewall"])
    write_tools(folder / "public.json", ["weather"])
    return folder


def seen(client, by):
    return names(client.get(TOOLS, headers=bearer(by)))


def status(client):
    return ok(client.get("/readyz"))["status"]


def test_a_denied_source_stays_hidden_and_a_widening_is_reported(start, folder, caplog):
    client = start(files={"default": Files([folder])}, keys=[ADMIN, BOT])
    write_tools(folder / "billing/admin.json", ["invoice"])
    write_tools(folder / "more.json", ["recipe"])
    until(lambda: len(seen(client, ADMIN)) == 5)
    assert (seen(client, BOT), status(client)) == (["get_recipe", "get_weather"], "ok")

    (folder / "admin.json").rename(folder / "root.json")
    until(lambda: status(client) == "degraded")
    assert seen(client, BOT) == ["get_recipe", "get_weather"]
    assert "get_password" in client.get("/v1/catalogs", headers=bearer(ADMIN)).text
    assert "get_password" not in client.get("/v1/catalogs", headers=bearer(BOT)).text
    assert "Hidden from 'bot'" in caplog.text

    (folder / "root.json").rename(folder / "admin.json")
    until(lambda: status(client) == "ok")


def test_a_copy_stays_hidden_after_a_restart_unless_it_is_allowed_by_name(start, folder):
    shutil.copy(folder / "admin.json", folder / "backup.json")
    meant = key("meant", allow=("*", "source:backup"), deny=BOT.deny)
    client = start(files={"default": Files([folder])}, keys=[BOT, meant])
    assert seen(client, BOT) == ["get_weather"]
    assert seen(client, meant) == ["get_password", "get_firewall", "get_weather"]


@pytest.mark.parametrize("rule", ["source:admni", "tag:admin", "get_pasword", "get_pasword*"])
def test_a_deny_rule_that_names_nothing_stops_the_start(start, folder, rule):
    with pytest.raises(ServeError, match=r"rules of 'bot'.*matches no tool"):
        start(files={"default": Files([folder])}, keys=[key("bot", deny=(rule,))])


def test_a_rule_may_resolve_in_any_catalog_of_the_key(start, folder):
    files = {"default": Files([folder / "public.json"]), "ops": Files([folder / "admin.json"])}
    client = start(files=files, keys=[BOT])
    assert (seen(client, BOT), status(client)) == (["get_weather"], "ok")


def test_nothing_that_a_rule_could_mean_is_served_until_it_resolves(start):
    by_tag = key("by-tag", deny=("tag:admin",))
    by_name = key("by-name", deny=("get_pasword",))
    client = start(files={}, keys=[ADMIN, by_tag, by_name])
    client.headers = bearer(ADMIN)
    ok(client.post(TOOLS, json=[tool("password", tags=["admni"]), tool("volcano")]))
    refused(client.get(TOOLS, headers=bearer(by_tag)), 503)
    assert (seen(client, by_name), status(client)) == (["get_volcano"], "degraded")
    ok(client.put(TOOLS, json=[tool("pasword", tags=["admin"]), tool("volcano")]))
    assert seen(client, by_tag) == seen(client, by_name) == ["get_volcano"]
    assert status(client) == "ok"


def test_a_stored_operation_is_still_known_to_be_destructive(start):
    careful = key("careful", deny=("is:destructive",))
    client = start(files={}, keys=[ADMIN, careful])
    operations = {"get": {"operationId": "getPet"}, "delete": {"operationId": "releasePet"}}
    document = {"openapi": "3.0.0", "paths": {"/pet": operations}}
    ok(client.post(TOOLS, json=document, headers=bearer(ADMIN)))
    assert seen(client, careful) == ["getPet"]


def test_a_reader_gets_no_examples_and_no_count_of_hidden_tools(start, folder):
    client = start(files={"default": Files([folder])}, keys=[ADMIN, BOT])
    taught = {"examples": [{"query": "my salary", "expected": "get_weather"}]}
    ok(client.post(EXAMPLES, json=taught, headers=bearer(ADMIN)))
    refused(client.get(EXAMPLES, headers=bearer(BOT)), 403)
    assert "salary" not in client.get(TOOLS, headers=bearer(BOT)).text
    assert "toolsift_tools 1.0" in client.get("/metrics", headers=bearer(BOT)).text
    assert "toolsift_tools 3.0" in client.get("/metrics", headers=bearer(ADMIN)).text


def test_what_a_key_sees_can_be_listed(start, folder, tmp_path):
    client = start(files={"default": Files([folder])}, keys=[ADMIN, BOT])
    assert names(client.get(f"{TOOLS}?key=bot", headers=bearer(ADMIN))) == ["get_weather"]
    refused(client.get(f"{TOOLS}?key=nobody", headers=bearer(ADMIN)), 404)
    refused(client.get(f"{TOOLS}?key=admin", headers=bearer(BOT)), 403)

    keys = [{"name": "bot", "key": BOT.secret, "deny": BOT.deny}]
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    command = [*COMMAND, "serve", "catalog", "--keys", "keys.json", "--show-key", "bot"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout == "default\tpublic\tget_weather\n", done.stderr


PATHS = st.sampled_from(
    ["admin.json", "admin.yaml", "Admin.json", "a/admin.json", "public.json", "a/b.json", "c.json"]
)
ACCESSES = st.sampled_from(
    [
        Access(deny=("source:admin",)),
        Access(deny=("tag:secret",)),
        Access(deny=("t0", "admin/t1")),
        Access(deny=("source:adm*",)),
        Access(allow=("source:public",)),
        Access(allow=("tag:open",)),
    ]
)
INDEX = st.integers(0, 5)


class FileChanges(RuleBasedStateMachine):
    """Each tool carries a number that rules cannot read, which follows it through every change."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "a").mkdir()
        self.loaded = Loaded()
        self.made = 0
        self.denied = set()
        self.shown = set()

    def teardown(self):
        shutil.rmtree(self.folder)

    def new_tool(self, tag):
        number = self.made
        self.made += 1
        return {
            "name": f"t{number}",
            "description": f"Does {number}.",
            "inputSchema": {"type": "object"},
            "tags": [tag],
            "annotations": {"title": str(number)},
        }

    def read(self, path):
        file = self.folder / path
        return json.loads(file.read_text()) if file.exists() else []

    def write(self, path, tools):
        if tools:
            (self.folder / path).write_text(json.dumps(tools))
        else:
            (self.folder / path).unlink(missing_ok=True)

    @initialize(access=ACCESSES)
    def begin(self, access):
        self.write("admin.json", [self.new_tool("secret"), self.new_tool("secret")])
        self.write("public.json", [self.new_tool("open")])
        self.visibility = Visibility(access)
        self.rules = ToolFilter(access.allow, access.deny)
        self.first = True

    @rule(source=PATHS, target_path=PATHS, keep=st.booleans())
    def move_or_copy_a_file(self, source, target_path, keep):
        tools = self.read(source)
        if tools and source != target_path:
            self.write(target_path, tools)
            if not keep:
                self.write(source, [])

    @rule(path=PATHS)
    def delete_a_file(self, path):
        self.write(path, [])

    @rule(path=PATHS, tag=st.sampled_from(["secret", "open"]))
    def add_a_tool(self, path, tag):
        self.write(path, [*self.read(path), self.new_tool(tag)])

    @rule(
        source=PATHS,
        target_path=PATHS,
        index=INDEX,
        field=st.sampled_from(["name", "description", "tags"]),
    )
    def edit_and_move_a_tool(self, source, target_path, index, field):
        tools = self.read(source)
        if not tools:
            return
        moved = tools.pop(index % len(tools))
        moved[field] = self.new_tool("open")[field]
        self.write(source, tools)
        self.write(target_path, [*self.read(target_path), moved])

    @invariant()
    def no_denied_tool_is_shown(self):
        try:
            self.loaded = Files([self.folder]).load(self.loaded)
        except CatalogError:
            return
        visible = self.visibility.update(Contents(self.loaded, Stored()), ())
        numbers = [each.annotations["title"] for each in self.loaded.catalog]
        shown = {numbers[position] for position in visible.positions}
        assert not shown & self.denied
        if self.first:
            assert shown == {"2"}
            self.first = False
        permitted = self.rules.permitted(self.loaded.catalog, check=False)
        self.shown |= shown
        self.denied |= set(numbers) - {numbers[position] for position in permitted} - self.shown


TestFileChanges = FileChanges.TestCase
TestFileChanges.settings = settings(max_examples=100, stateful_step_count=12, deadline=None)
