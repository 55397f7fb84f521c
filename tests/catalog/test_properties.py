"""Seeded properties of the readers and of the name mapping.

TOOLSIFT_FUZZ sets the number of examples.
"""

import json
import re

import yaml
from hypothesis import given
from hypothesis import strategies as st
from tests.catalog.test_any_input import SETTINGS

from toolsift.catalog import PROVIDERS, Catalog, Exporter, Tool, ToolFilter

# Written out from the providers' documentation, not taken from the code under test.
CHAT_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
ACCEPTED = dict.fromkeys(("openai", "responses", "anthropic"), CHAT_NAME) | {
    "gemini": r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    "mcp": r"[A-Za-z0-9_.-]{1,128}",
}
# A small alphabet makes names that collide once they are cleaned or prefixed.
NAMES = st.builds(
    str.__add__, st.sampled_from(["", "", "x" * 62, "x" * 127]), st.text("ab_/. 1é名", max_size=4)
)
NAMES = NAMES.filter(str.strip)
SOURCES = st.sampled_from(["", "a", "b", "a__b", "v1.0"])
IDENTITIES = st.lists(st.tuples(SOURCES, NAMES), min_size=1, max_size=8, unique=True)
TEXTS = st.text(max_size=20) | st.sampled_from(
    ["no", "null", "1.0", "2024-01-02", "a: b", "a\u2028b", "a\r\nb", "<<"]
)
PARAMETERS = st.fixed_dictionaries(
    {"type": st.sampled_from(["string", "integer"]), "description": TEXTS}
)
SCHEMAS = st.fixed_dictionaries(
    {"type": st.just("object"), "properties": st.dictionaries(TEXTS, PARAMETERS, max_size=3)}
)
TOOLS = st.dictionaries(NAMES, st.tuples(TEXTS, SCHEMAS), min_size=1, max_size=3)
SHAPES = [
    lambda head, schema: head | {"parameters": schema},
    lambda head, schema: {"type": "function", "function": head | {"parameters": schema}},
    lambda head, schema: {"type": "function", **head, "parameters": schema},
    lambda head, schema: head | {"input_schema": schema},
    lambda head, schema: {"functionDeclarations": [head | {"parametersJsonSchema": schema}]},
    lambda head, schema: {
        "jsonrpc": "2.0",
        "id": 1,
        "result": {"tools": [head | {"inputSchema": schema}]},
    },
    lambda head, schema: head | {"inputSchema": json.dumps(schema)},
]
WRITERS = {
    "t.json": lambda items: json.dumps(items, indent=1),
    "t.jsonl": lambda items: "\n\n".join(json.dumps(item, ensure_ascii=False) for item in items),
    "t.yaml": lambda items: yaml.safe_dump(items, default_style='"'),
}


def catalog_of(identities):
    return Catalog(Tool(name=name, source=source) for source, name in identities)


@SETTINGS
@given(
    TOOLS,
    st.sampled_from(SHAPES),
    st.sampled_from(list(WRITERS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_tools_survive_any_shape_file_type_and_encoding(
    tmp_path, tools, shape, file, encoding, newline
):
    items = [
        shape({"name": name, "description": text}, schema) for name, (text, schema) in tools.items()
    ]
    (tmp_path / file).write_text(WRITERS[file](items), encoding, newline=newline)
    assert {
        tool.name: (tool.description, tool.parameters) for tool in Catalog.load(tmp_path / file)
    } == tools


@SETTINGS
@given(IDENTITIES, st.sampled_from(PROVIDERS))
def test_exported_names_are_accepted_distinct_stable_and_map_back(identities, provider):
    catalog, backwards = catalog_of(identities), catalog_of(identities[::-1])
    exporter = Exporter(catalog)
    names = {tool.id: exporter.name(tool, provider) for tool in catalog}
    assert list(names) == identities
    assert len(set(names.values())) == len(identities)
    assert names == {tool.id: Exporter(backwards).name(tool, provider) for tool in backwards}
    for tool in catalog:
        assert re.fullmatch(ACCEPTED[provider], names[tool.id])
        assert (names[tool.id] == tool.name) == bool(re.fullmatch(ACCEPTED[provider], tool.name))
        assert exporter.resolve(provider, names[tool.id], {})[0] is tool is catalog[tool.name]


@SETTINGS
@given(IDENTITIES, st.data())
def test_updates_leave_the_names_of_a_fresh_catalog(identities, data):
    catalog = Catalog()
    for source, name in identities:
        catalog = catalog.with_tools(Tool(name=name, source=source))
    gone = data.draw(st.sampled_from(list(catalog)))
    assert (
        catalog.without(gone).names
        == catalog_of(each for each in identities if each != gone.id).names
    )


@SETTINGS
@given(IDENTITIES)
def test_a_denied_name_is_denied_in_every_source(identities):
    catalog, denied = catalog_of(identities), identities[0][1]
    assert denied not in {
        identities[position][1] for position in ToolFilter(deny=denied).permitted(catalog)
    }


@SETTINGS
@given(
    st.lists(NAMES, min_size=1, max_size=6, unique=True), st.sampled_from(PROVIDERS), st.booleans()
)
def test_arguments_map_back_to_their_own_names(names, provider, strict):
    row = {"type": "object", "properties": {name: {"type": "integer"} for name in names}}
    schema = {"type": "object", "properties": {names[0]: {"type": "array", "items": row}}}
    catalog = Catalog([{"name": "t", "parameters": schema}])
    exporter = Exporter(catalog)
    [sent] = Catalog(exporter.export(catalog, provider, strict=strict))
    [(outer, rows)] = sent.parameters["properties"].items()
    inner = rows["items"]["properties"]
    assert provider != "anthropic" or all(
        re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in (outer, *inner)
    )
    call = json.dumps({outer: [{name: number for number, name in enumerate(inner)}]})
    _, arguments = exporter.resolve(provider, "t", call, strict=strict)
    assert arguments == {names[0]: [{name: number for number, name in enumerate(names)}]}
