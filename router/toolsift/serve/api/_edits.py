"""The changes that the API makes. Each takes a catalog's contents and gives the rows to store."""

import base64
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from pathlib import PurePath

from toolsift._errors import CatalogError
from toolsift._json import Json
from toolsift.catalog import Catalog, Note, Tool, UnknownToolError, read_file_bytes, read_object
from toolsift.examples import Example, read_examples
from toolsift.serve._problems import ServeError
from toolsift.serve.api._shapes import Upload
from toolsift.serve.storage._contents import Contents, without_requires
from toolsift.serve.storage._stored import Stored, example_key, tool_key, tool_rows


def read_tools(document: object, source: str, most: int) -> tuple[list[Tool], list[str]]:
    """The tools in a request's body, and what reading repaired or left out."""
    listed = document.get("tools") if isinstance(document, dict) else document
    if isinstance(listed, list) and len(listed) > most:
        raise ServeError(
            f"That is {len(listed):,} tools, and a catalog stores {most:,}. Split it.", 413
        )
    # An empty list is a way to delete. A document that merely yields no tools must not be one.
    if listed == []:
        return [], []
    return _tools_and_notes(read_object(document, source, "The body"), "The body")


def read_uploads(files: Sequence[Upload]) -> tuple[list[Tool], list[str]]:
    """As `read_tools`. A file's stem is its tools' source."""
    items: list[Tool | Note] = []
    for file in files:
        try:
            data = base64.b64decode(file.base64, validate=True)
        except ValueError:
            raise CatalogError(f"The content of {file.name!r} is not Base64. Encode it.") from None
        items += read_file_bytes(data, file.name, PurePath(file.name).stem)
    return _tools_and_notes(items, "What was sent")


def _tools_and_notes(items: Iterable[Tool | Note], place: str) -> tuple[list[Tool], list[str]]:
    tools = []
    notes = []
    for item in items:
        if isinstance(item, Tool):
            tools.append(item)
        else:
            notes.append(str(item))
    if not tools:
        raise CatalogError(" ".join([f"{place} holds no tools.", *notes[:3]]))
    # This refuses two tools of one name. What they require may be outside the body.
    Catalog(without_requires(tools))
    for tool in tools:
        notes += [f"{tool.name}: {note}" for note in tool.notes]
    return tools, notes


def find(catalog: Catalog, name: str) -> Tool:
    try:
        return catalog[name]
    except UnknownToolError as error:
        raise ServeError(str(error), 404) from error


def delete_catalog(_: Contents) -> None:
    return None


def add_tools(contents: Contents, *, tools: Sequence[Tool], overwrite: bool) -> Stored:
    tools = [_placed(contents, tool) for tool in tools]
    old = contents.stored.tools
    new = tool_rows(tools)
    for tool in tools:
        key = tool_key(tool)
        if not overwrite and key in old and old[key] != new[key]:
            raise ServeError(
                f"{tool.name!r} is here with another definition. To replace it, add ?replace=true.",
                409,
            )
    return replace(contents.stored, tools={**old, **new})


def set_tools(contents: Contents, *, tools: Sequence[Tool], source: str) -> Stored:
    """Replace the stored tools of one source, or with no source, all of them."""
    new = tool_rows(_placed(contents, tool) for tool in tools)
    kept = {}
    for key, body in contents.stored.tools.items():
        of_other_source = source and contents.tools[body].source != source
        # A tool that is sent again keeps its position.
        if of_other_source or key in new:
            kept[key] = body
    return replace(contents.stored, tools={**kept, **new})


def put_tool(contents: Contents, *, name: str, tool: Tool) -> Stored:
    if contents.catalog.matching(name):
        old = contents.catalog[name]
        name = old.original_name
        tool = replace(tool, source=old.source)
    if tool.original_name != name:
        raise CatalogError(
            f"The path names {name!r:.200} and the body {tool.name!r:.200}. Make them agree."
        )
    return add_tools(contents, tools=[tool], overwrite=True)


def delete_tool(contents: Contents, *, name: str) -> Stored:
    tool = find(contents.catalog, name)
    tools = dict(contents.stored.tools)
    if tools.pop(tool_key(tool), None) is None:
        raise ServeError(f"{tool.name!r} comes from a file. Remove it there.", 409)
    if tool in contents.loaded.catalog:
        # A file's tool was served in place of this row. That tool stays, and so do its examples.
        return replace(contents.stored, tools=tools)
    its_examples = set()
    for key, example in contents.attached.items():
        if (example.source, example.tool) == tool.id:
            its_examples.add(key)
    return replace(_without_examples(contents.stored, its_examples), tools=tools)


def delete_examples(
    contents: Contents, given: list[Json], tools: Catalog, *, unattached_too: bool
) -> Stored:
    """Delete examples of `tools`, and with `unattached_too`, examples whose tool is gone."""
    gone = set()
    of_tools = []
    for row in given:
        keys = _keys_as_written(row)
        if unattached_too and keys and keys <= contents.unattached.keys():
            gone |= keys
        else:
            of_tools.append(row)

    wanted = read_examples(of_tools, tools)
    stored = set(contents.attached.values())
    for example in wanted:
        if example not in stored:
            raise ServeError(
                f"{example.tool} has no stored example {example.query!r:.200}. "
                "If it is in a file, remove it there.",
                404,
            )
    unwanted = set(wanted)
    gone.update(key for key, example in contents.attached.items() if example in unwanted)
    return _without_examples(contents.stored, gone)


def _keys_as_written(row: Json) -> set[str]:
    """The row keys of an example that is given just as it is listed."""
    if row["query"] is None:
        return set()
    names = row["expected"]
    if isinstance(names, str):
        names = [names]
    return {example_key(Example(row["query"], name, row["source"])) for name in names}


def _without_examples(stored: Stored, keys: Set[str]) -> Stored:
    kept = {key: body for key, body in stored.examples.items() if key not in keys}
    return replace(stored, examples=kept)


def _placed(contents: Contents, tool: Tool) -> Tool:
    """The tool as it will be stored. With no source, it stands for the tool of its name."""
    if not tool.source and tool not in contents.catalog and tool.name in contents.catalog:
        old = contents.catalog[tool.name]
        if old.original_name != tool.name:
            raise ServeError(
                f"{tool.name!r} already names a tool of {old.source!r}. Choose another name.", 409
            )
        tool = replace(tool, source=old.source)
    if tool in contents.loaded.catalog:
        raise ServeError(
            f"{tool.name!r} comes from a file. Edit it there, or give yours another ?source=.", 409
        )
    return tool
