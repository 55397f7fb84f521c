"""Damaged files either load or raise a ToolsiftError that names them.

TOOLSIFT_FUZZ sets the number of rounds.
"""

import copy
import json
import random

import pytest
import yaml
from tests.catalog.test_any_input import SETTINGS

from toolsift import ToolsiftError
from toolsift.catalog import PROVIDERS, Catalog, Exporter, parameter_texts

TEXT = {"type": "string", "description": "城市", "enum": ["a"], "minLength": 1}
SCHEMA = {
    "type": "object",
    "properties": {"a": TEXT, "b": {"type": "array", "items": {"$ref": "#/$defs/B"}}},
    "required": ["a"],
    "$defs": {"B": {"anyOf": [TEXT, {"$ref": "#"}]}},
}
PET = {"$ref": "#/definitions/Pet"}
MODELS = {"Pet": {"allOf": [{"properties": {"id": TEXT, "parent": PET}, "required": ["id"]}]}}
QUERY = {"name": "q", "in": "query", "required": True}
BODY = {
    "content": {
        "multipart/form-data": {"schema": PET, "encoding": {"id": {"contentType": "text/plain"}}}
    }
}
DISCOVERED = {
    "id": "pets.add",
    "httpMethod": "POST",
    "path": "v1/{+owner}",
    "parameters": {"owner": {"type": "string", "location": "path", "repeated": True}},
    "request": {"$ref": "Pet"},
    "scopes": ["write"],
}
SAVED = {
    "method": "POST",
    "auth": {"type": "apikey", "apikey": [{"key": "key", "value": "K"}]},
    "header": [{"key": "X-Version", "value": "1"}],
    "url": {"path": [":id"], "query": [{"key": "q", "value": "a"}], "variable": [{"key": "id"}]},
    "body": {"mode": "raw", "raw": '{"a": [{{b}}]}', "options": {"raw": {"language": "json"}}},
}
SEEDS = {
    "providers": [
        {
            "type": "function",
            "function": {"name": "a", "parameters": SCHEMA, "strict": True},
            "tags": ["t"],
        },
        {
            "name": "b",
            "input_schema": SCHEMA,
            "input_examples": [{"a": "a"}],
            "requires": ["a"],
            "examples": ["e"],
        },
        {
            "functionDeclarations": [
                {"name": "c", "parameters": {"type": "OBJECT", "properties": {"a": TEXT}}}
            ]
        },
        {
            "type": "namespace",
            "name": "n",
            "tools": [{"type": "function", "name": "a"}, {"type": "web_search"}],
        },
    ],
    "mcp": [
        {
            "jsonrpc": "2.0",
            "result": {
                "tools": [{"name": "a", "inputSchema": json.dumps(SCHEMA)}],
                "nextCursor": "",
            },
        },
        {
            "name": "b",
            "inputSchema": {"a": "int?", "b": [{"c": 1}]},
            "annotations": {"readOnlyHint": True},
        },
        {
            "name": "c",
            "arguments": [{"name": "a", "type": "string", "optional": True}],
            "_meta": {"toolsift": {}},
        },
    ],
    "others": [
        {"toolConfig": {"tools": [{"toolSpec": {"name": "a", "inputSchema": {"json": SCHEMA}}}]}},
        {"one": {"tools": [{"name": "b", "inputSchema": {}}]}, "two": {"tools": {"b": {}}}},
        {
            "kind": "discovery#restDescription",
            "schemas": {"Pet": {"properties": {"id": {"type": "integer", "default": "1"}}}},
            "resources": {"pets": {"methods": {"add": DISCOVERED}}},
        },
        {"info": {}, "item": [{"name": "Pets", "item": [{"name": "Add", "request": SAVED}]}]},
    ],
    "openapi": [
        {
            "openapi": "3.1.0",
            "servers": [
                {"url": "https://{host}", "variables": {"host": {"default": "api.example"}}}
            ],
            "security": [{"key": []}],
            "components": {
                "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "K"}},
                "Q": QUERY,
            },
            "definitions": MODELS,
            "paths": {
                "/{id}": {"parameters": [{"$ref": "#/components/Q"}], "put": {"requestBody": BODY}}
            },
        },
        {
            "swagger": "2.0",
            "host": "api.example",
            "definitions": MODELS,
            "paths": {
                "/": {
                    "post": {
                        "operationId": "add",
                        "parameters": [QUERY, {**QUERY, "in": "body", "schema": PET}],
                    }
                }
            },
        },
    ],
}
SPLICES = [
    b"",
    b"\0",
    b"\xff",
    b"\n",
    b"\t",
    b"{",
    b"[",
    b'"',
    b"\\ud800",
    b"1e999",
    b"&a ",
    b"*a",
    b"<<: ",
    b"!!int ",
]
SPLICES += [b"\xef\xbb\xbf", b"\n---\n", b"? ", b"%", b"9" * 5000, b"[" * 300]
JUNK = [None, True, False, -1, 0.5, "", " ", "#", "object", [], {}, [None], [[]], {"": {}}]


def places(value):
    """Each container and key, at any depth."""
    for key in (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else ()
    ):
        yield value, key
        yield from places(value[key])


def reshaped(seed, rng):
    documents = json.loads(json.dumps(seed))
    for _ in range(rng.randint(1, 3)):
        (holder, key), (donor, other) = rng.choices(list(places(documents)), k=2)
        value = copy.deepcopy(rng.choice([donor[other], rng.choice(JUNK)]))
        holder[
            other
            if isinstance(holder, dict) and isinstance(other, str) and rng.random() < 0.3
            else key
        ] = value
    return json.dumps(documents).encode()


def spliced(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(SPLICES) + data[at + rng.choice([0, 0, 1, 8, len(data)]) :]
    return data


def loads(path, data):
    path.write_bytes(data)
    try:
        catalog = Catalog.load(path)
    except ToolsiftError as error:
        assert path.name in str(error)
        return False
    for tool in catalog:
        list(parameter_texts(tool.parameters))
    for provider in PROVIDERS:
        json.dumps(Exporter(catalog).export(catalog, provider, strict=True), allow_nan=False)
    return True


@pytest.mark.parametrize("kind", SEEDS)
def test_documents_of_the_wrong_shape(tmp_path, kind):
    rng = random.Random(kind)
    assert loads(tmp_path / "t.json", json.dumps(SEEDS[kind]).encode())
    outcomes = {
        loads(tmp_path / "t.json", reshaped(SEEDS[kind], rng)) for _ in range(SETTINGS.max_examples)
    }
    assert outcomes == {True, False}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.yaml"])
def test_damaged_bytes(tmp_path, name, encoding):
    rng = random.Random(name + encoding)
    write = {
        "t.json": json.dumps,
        "t.jsonl": lambda seed: "\n".join(map(json.dumps, seed)),
        "t.yaml": yaml.safe_dump,
    }
    files = [write[name](seed).encode(encoding) for seed in SEEDS.values()]
    assert all(loads(tmp_path / name, data) for data in files)
    loaded = [
        loads(tmp_path / name, spliced(rng.choice(files), rng))
        for _ in range(SETTINGS.max_examples)
    ]
    assert not all(loaded)
