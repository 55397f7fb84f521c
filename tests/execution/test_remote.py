"""OpenAPI operations on a loopback server, and the reference MCP servers, through the loop."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from tests.provider import Reply, call, results

from toolsift import Agent, AgentError, Catalog, Router
from toolsift.agent import McpServer, McpServers, OpenApi, ToolError


def parameter(name, place, kind="string", **more):
    return {"name": name, "in": place, "schema": {"type": kind}, **more}


def body(media_type, **properties):
    schema = {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in properties.items()},
    }
    return {"content": {media_type: {"schema": schema}}}


READ = [
    parameter("tags", "query", "array"),
    parameter("ids", "query", "array", style="pipeDelimited", explode=False),
    parameter("where", "query", "object", style="deepObject"),
    parameter("extra", "query", "object"),
    parameter("token", "query", description="Authentication token.", required=True),
    *(
        parameter(name, "header")
        for name in ("X-Note", "X-Tenant", "Host", "X-HTTP-Method-Override")
    ),
    parameter("theme", "cookie"),
]
DOCUMENT = {
    "openapi": "3.0.0",
    "components": {
        "securitySchemes": {
            "key": {"type": "apiKey", "in": "query", "name": "k"},
            "me": {"type": "http", "scheme": "basic"},
        }
    },
    "paths": {
        "/pets/{id}": {
            "get": {"operationId": "read", "parameters": READ},
            "put": {
                "operationId": "write",
                "requestBody": body("application/json", name="string", age="integer"),
            },
        },
        "/form": {
            "post": {
                "operationId": "form",
                "security": [{"key": [], "me": []}],
                "requestBody": body(
                    "application/x-www-form-urlencoded", text="string", token="string"
                ),
            }
        },
        "/upload": {
            "post": {
                "operationId": "upload",
                "requestBody": body("multipart/form-data", text="string"),
            }
        },
    },
}


@pytest.fixture
def web():
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            seen.append(
                SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=content
                )
            )
            self.send_response(302 if "moved" in self.path else 404 if "gone" in self.path else 200)
            self.send_header("Location", "/v1/pets/1")
            self.send_header("Set-Cookie", "session=1")
            self.end_headers()
            self.wfile.write(self.path.encode())

        do_PUT = do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        credentials = {"token": "top-secret", "key": "k1", "me": "a:b"}
        catalog = OpenApi(url, headers={"x-tenant": "acme"}, credentials=credentials).bind(
            Catalog(DOCUMENT)
        )
        yield SimpleNamespace(url=url, seen=seen, catalog=catalog)
        server.shutdown()


def test_credentials_and_routing_headers_are_not_the_models(web):
    offered = web.catalog["read"].parameters
    assert set(offered["properties"]) == {"id", "tags", "ids", "where", "extra", "X-Note", "theme"}
    assert offered["required"] == ["id"]
    bearer = OpenApi(web.url, headers={"Authorization": "Bearer top-secret"}).bind(DOCUMENT)["read"]
    assert "token" not in bearer.parameters["properties"]
    bearer.handler(id="1")
    assert (web.seen[0].path, web.seen[0].headers["Authorization"]) == (
        "/v1/pets/1",
        "Bearer top-secret",
    )


def test_a_secret_is_hidden_in_the_form_in_which_it_was_sent(web):
    read = OpenApi(web.url, credentials={"token": "s3cr3t/key+==", "me": "kim:password"}).bind(
        DOCUMENT
    )["read"]
    assert read.handler(id="a2ltOnBhc3N3b3Jk") == "/v1/pets/[hidden]?token=[hidden]"


def test_each_value_stays_in_its_place(web):
    values = {
        "tags": ["a&b", "好"],
        "ids": [1, 2],
        "where": {"old": True},
        "X-Note": "hi",
        "theme": "a; admin=1",
    }
    told = web.catalog["read"].handler(id="a/b?c#d", **values)
    query = "tags=a%26b&tags=%E5%A5%BD&ids=1%7C2&where%5Bold%5D=true&token="
    assert (web.seen[0].path, told) == (
        f"/v1/pets/a%2Fb%3Fc%23d?{query}top-secret",
        f"/v1/pets/a%2Fb%3Fc%23d?{query}[hidden]",
    )
    assert [web.seen[0].headers[name] for name in ("X-Note", "X-Tenant", "Cookie")] == [
        "hi",
        "acme",
        "theme=a%3B%20admin=1",
    ]


@pytest.mark.parametrize(
    "values",
    [
        *({"id": text} for text in ("", ".", "..", "../admin", "a\\..\\b", "%2e%2e", "..;x")),
        {"X-Note": "a\r\nX-Tenant: other"},
        {"X-Tenant": "other"},
        {"token": "mine"},
        {"extra": {"Token": "mine"}},
    ],
)
def test_a_value_that_would_leave_its_place_is_refused(web, values):
    with pytest.raises(ToolError) as caught:
        web.catalog["read"].handler(**{"id": "1", **values})
    assert (caught.value.code, web.seen) == ("invalid_arguments", [])


def test_bodies_and_security_schemes(web):
    web.catalog["write"].handler(id="1", name="Rex", age=None)
    web.catalog["form"].handler(text="a&b")
    web.catalog["upload"].handler(text="你好")
    written, form, upload = web.seen
    assert (json.loads(written.body), written.headers["Content-Type"]) == (
        {"name": "Rex", "age": None},
        "application/json",
    )
    assert (form.path, form.body, form.headers["Authorization"]) == (
        "/v1/form?k=k1",
        "text=a%26b&token=top-secret",
        "Basic YTpi",
    )
    assert 'name="text"\r\n\r\n你好' in upload.body
    assert "Cookie" not in form.headers


@pytest.mark.parametrize(("pet", "status"), [("moved", 302), ("gone", 404)])
def test_a_redirect_or_an_error_is_reported(web, pet, status):
    with pytest.raises(ToolError, match=f"HTTP {status}"):
        web.catalog["read"].handler(id=pet)
    assert len(web.seen) == 1


@pytest.mark.parametrize(
    "options",
    [{"base_url": "/v1"}, {"headers": {"Authorization": None}}, {"credentials": {"k": ""}}],
)
def test_a_wrong_configuration_is_refused(web, options):
    with pytest.raises(AgentError):
        OpenApi(**{"base_url": web.url, **options})


@pytest.mark.parametrize(
    ("options", "error"),
    [({}, "needs_approval"), ({"auto_approve": "write"}, ""), ({"approve": lambda _: True}, "")],
)
def test_a_write_needs_approval(provider, web, options, error):
    provider.script(Reply(calls=[call("read", id="1"), call("write", id="1", name="Rex")]), "Done.")
    result = Agent(Router(web.catalog), client=provider.client(), model="m", **options).run(
        "Rename the pet"
    )
    assert [outcome.error for outcome in result.outcomes] == ["", error]
    assert sorted(request.method for request in web.seen) == ["GET"] + ["PUT"] * (not error)
    assert "top-secret" not in json.dumps(provider.requests)


def test_the_reference_servers(provider, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "a.txt").write_text("a")
    time = McpServer(
        "time",
        command=sys.executable,
        args=["-m", "mcp_server_time"],
        trusted=True,
        connect_timeout=90,
    )
    git = McpServer(
        "git", command=sys.executable, args=["-m", "mcp_server_git"], connect_timeout=90
    )
    calls = [call("get_current_time", timezone=zone) for zone in ("Asia/Shanghai", "Mars")]
    calls += [
        call(name, repo_path=str(tmp_path))
        for name in ("git_status", "git_reset", "git_diff_unstaged")
    ]
    provider.script(Reply(calls=calls), "Done.")
    with McpServers([time, git]) as servers:
        agent = Agent(
            servers.follow(Router()), client=provider.client(), model="m", auto_approve="git_status"
        )
        result = agent.run("What time is it, and what has changed?")
        assert servers.catalog["git_diff_unstaged"].annotations["readOnlyHint"]
    assert [outcome.error for outcome in result.outcomes] == [
        "",
        "tool_failed",
        "",
        "needs_approval",
        "needs_approval",
    ]
    told = results(provider.requests[1])
    assert "+08:00" in told[0]
    assert "a.txt" in told[2]
