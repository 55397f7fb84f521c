"""The changes that the API makes. Each takes a catalog's contents and gives the rows to store."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, Tool, UnknownToolError, read_object
from toolsift.examples import Example, read_examples
from toolsift.serve._keys import Access
from toolsift.serve._problems import ServeError
from toolsift.serve.storage._served import Contents, visible
from toolsift.serve.storage._stored import Stored, example_rows, tool_key, tool_rows


def read_tools(document: object, source: str, most: int) -> tuple[list[Tool], list[str]]:
    """The tools in a request's body, and what reading repaired or left out."""
    listed = document.get("tools") if isinstance(document, dict) else document
    if isinstance(listed, list) and len(listed) > most:
        raise ServeError(
            f"That is {len(listed):,} tools, and a catalog stores {most:,}. Split it.", 413
        )
    items = list(read_object(document, source, "The body"))
    tools = [item for item in items if isinstance(item, Tool)]
    notes = [str(item) for item in items if not isinstance(item, Tool)]
    if not tools and listed != []:
        raise CatalogError(" ".join(["The body holds no tools.", *notes[:3]]))
    Catalog(
        replace(tool, requires=()) if tool.requires else tool for tool in tools
    )  # Refuses two of one name.
    return tools, notes + [f"{tool.name}: {note}" for tool in tools for note in tool.notes]


def find(catalog: Catalog, name: str) -> Tool:
    try:
        return catalog[name]
    except UnknownToolError as error:
        raise ServeError(str(error), 404) from error


def add_tools(contents: Contents, *, tools: Sequence[Tool], overwrite: bool) -> Stored:
    tools = [_placed(contents, tool) for tool in tools]
    rows = tool_rows(tools)
    for tool in () if overwrite else tools:
        if contents.stored.tools.get(key := tool_key(tool), rows[key]) != rows[key]:
            raise ServeError(
                f"{tool.name!r} is here with another definition. To replace it, add ?replace=true.",
                409,
            )
    return replace(contents.stored, tools={**contents.stored.tools, **rows})


def set_tools(contents: Contents, *, tools: Sequence[Tool], source: str) -> Stored:
    """Replace the stored tools of one source, or with no source, all of them."""
    others = {
        key
        for key, body in contents.stored.tools.items()
        if source and contents.tools[body].source != source
    }
    rows = tool_rows(_placed(contents, tool) for tool in tools)
    kept = {
        key: body for key, body in contents.stored.tools.items() if key in others or key in rows
    }
    return replace(contents.stored, tools=kept | rows)


def put_tool(contents: Contents, *, name: str, tool: Tool) -> Stored:
    if contents.catalog.matching(name):
        old = contents.catalog[name]
        name, tool = old.original_name, replace(tool, source=old.source)
    if tool.original_name != name:
        raise CatalogError(
            f"The path names {name!r:.200} and the body {tool.name!r:.200}. Make them agree."
        )
    return add_tools(contents, tools=[tool], overwrite=True)


def delete_tool(contents: Contents, *, name: str) -> Stored:
    tool = _placed(contents, find(contents.catalog, name))
    examples = [
        example
        for example in contents.examples.values()
        if (example.source, example.tool) == tool.id
    ]
    gone = tool_key(tool)
    tools = {key: body for key, body in contents.stored.tools.items() if key != gone}
    return replace(_without(contents.stored, examples), tools=tools)


def add_examples(contents: Contents, *, given: list[dict[str, object]], access: Access) -> Stored:
    rows = example_rows(read_examples(given, visible(contents.catalog, access)))
    return replace(contents.stored, examples={**contents.stored.examples, **rows})


def delete_examples(
    contents: Contents, *, given: list[dict[str, object]], access: Access
) -> Stored:
    examples = read_examples(given, visible(contents.catalog, access))
    for example in examples:
        if not example_rows([example]).keys() <= contents.stored.examples.keys():
            raise ServeError(
                f"{example.tool} has no stored example {example.query!r:.200}. If it is in a file, remove it there.",
                404,
            )
    return _without(contents.stored, examples)


def _without(stored: Stored, examples: Iterable[Example]) -> Stored:
    gone = example_rows(examples)
    return replace(
        stored, examples={key: body for key, body in stored.examples.items() if key not in gone}
    )


def _placed(contents: Contents, tool: Tool) -> Tool:
    """The tool as it will be stored. With no source, it stands for the tool that its name already leads to."""
    if not tool.source and tool not in contents.catalog and tool.name in contents.catalog:
        if (old := contents.catalog[tool.name]).original_name != tool.name:
            raise ServeError(
                f"{tool.name!r} already names a tool of {old.source!r}. Choose another name.", 409
            )
        tool = replace(tool, source=old.source)
    if tool in contents.loaded.catalog:
        raise ServeError(
            f"{tool.name!r} comes from a file. Edit it there, or give yours another ?source=.", 409
        )
    return tool
