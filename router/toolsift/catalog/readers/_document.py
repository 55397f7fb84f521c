"""Find the tools in JSON values, whatever holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from toolsift._errors import CatalogError
from toolsift._json import Json, mapping
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.readers import _recognize as recognize
from toolsift.catalog.readers._definition import body_of, read_definition, schema_key

_DECLARATIONS = ("functionDeclarations", "function_declarations")
# Bedrock's request and Postman's API each wrap the document in one more object.
_WRAPPERS = ("toolConfig", "collection")


@dataclass(frozen=True, slots=True)
class _Place:
    """Where a value is, and what the values around it have settled.

    Attributes:
        where: The file or argument, for messages.
        path: The way to the value inside it, such as `.tools[3]`.
        server: The name of the server whose tools these are, in a file of several.
    """

    source: str
    where: str
    path: str = ""
    format: str = ""
    server: str = ""

    def __str__(self) -> str:
        if not self.path:
            return self.where
        return f"{self.where}, at {self.path.removeprefix('.')}"

    def inside(self, step: str) -> "_Place":
        return _Place(self.source, self.where, self.path + step, self.format, self.server)


def read_document(value: object, source: str, where: str, *, alone: bool) -> list[Tool | Note]:
    """The tools in a JSON value. `alone` says that it was not given as one of a list of tools."""
    reader = _Reader()
    place = _Place(source, where)
    if alone and isinstance(value, dict):
        reader.read_whole(value, place)
    else:
        reader.read(value, place)
    return reader.result()


def read_lines(lines: Iterable[tuple[int, object]], source: str, where: str) -> list[Tool | Note]:
    """The tools in a file of several values, each given with its line."""
    reader = _Reader()
    for number, value in lines:
        reader.read(value, _Place(source, f"{where}, line {number}"))
    return reader.result()


class _Reader:
    """Collects tools and notes, in the order in which they are written."""

    def __init__(self) -> None:
        self._found: list[Tool | Note] = []
        self._servers: dict[int, str] = {}  # By position in `_found`.

    def result(self) -> list[Tool | Note]:
        """What was found. A file is one source, unless two of its servers have a name in common."""
        if not self._servers_share_a_name():
            return self._found
        sources: dict[str, None] = {}
        for position, server in self._servers.items():
            item = self._found[position]
            source = _joined(item.source, server)
            self._found[position] = replace(item, source=source)
            sources[source] = None
        for source in sources:
            message = "This server became a source, as its file's servers share a tool's name."
            self._found.append(Note(source=source, tool="", message=message))
        return self._found

    def _servers_share_a_name(self) -> bool:
        owners: dict[str, str] = {}
        for position, server in self._servers.items():
            tool = self._found[position]
            if isinstance(tool, Tool) and owners.setdefault(tool.name, server) != server:
                return True
        return False

    def read_whole(self, value: Json, place: _Place) -> None:
        """Read an object that may be any document at all, and so must prove to be a tool."""
        self.read(value, place)
        first = self._found[0] if self._found else None
        if not (isinstance(first, Tool) and first.definition is value):
            return
        has_no_schema = schema_key(body_of(value)) is None and first.format == "plain"
        if recognize.is_larger_than_a_tool(value) or (
            has_no_schema and recognize.stray_keys(value)
        ):
            raise _not_a_tool(value, place)

    def read(self, value: object, place: _Place) -> None:
        if isinstance(value, list):
            for index, item in enumerate(value):
                self.read(item, place.inside(f"[{index}]"))
        elif not isinstance(value, dict):
            raise CatalogError(
                f"{place}: {value!r:.60} is not a tool. A tool is an object with a name."
            )
        elif recognize.is_openapi(value) or recognize.is_discovery(value):
            # These come first, as they can have a name and parameters too.
            self._read_api(value, place)
        elif schema_key(body_of(value)) and value.get("type") != "tool_search":
            self._read_tool(value, place)
        elif not self._read_holder(value, place):
            self._read_without_schema(value, place)

    def _read_tool(self, definition: Json, place: _Place) -> None:
        if place.server:
            self._servers[len(self._found)] = place.server
        self._found.append(read_definition(definition, place.source, str(place), place.format))

    def _read_api(self, document: Json, place: _Place) -> None:
        # These import Pydantic's core, which a plain list of tools does without.
        from toolsift.catalog.openapi._discovery import read_discovery
        from toolsift.catalog.openapi._operations import read_openapi
        from toolsift.catalog.openapi._postman import read_postman

        if recognize.is_openapi(document):
            self._found += read_openapi(document, place.source, str(place))
        elif recognize.is_discovery(document):
            self._found += read_discovery(document, place.source, str(place))
        else:
            self._found += read_postman(document, place.source, str(place))

    def _read_holder(self, value: Json, place: _Place) -> bool:
        """Read an object that holds tools. False if this is not one."""
        if recognize.is_postman(value):
            self._read_api(value, place)
            return True
        if "jsonrpc" in value or "tools" in mapping(value.get("result")):
            self._read_json_rpc(value, place)
            return True
        for key in _DECLARATIONS:
            if key in value:
                self._read_declarations(value, key, place)
                return True
        for key in ("tools", "functions"):
            if isinstance(value.get(key), list | dict):
                self._read_list(value, key, place)
                return True
        if "name" in value or body_of(value) is not value:
            return False
        for key in _WRAPPERS:
            if isinstance(value.get(key), dict):
                self.read(value[key], place.inside(f".{key}"))
                return True
        return self._read_servers(value, place)

    def _read_json_rpc(self, message: Json, place: _Place) -> None:
        if "tools" not in mapping(message.get("result")):
            problem = "this JSON-RPC message has no tools."
            if message.get("error"):
                problem += f" It is the error {message['error']!r:.200}."
            raise CatalogError(f"{place}: {problem} Save a tools/list result.")
        self.read(message["result"], place.inside(".result"))

    def _read_declarations(self, holder: Json, key: str, place: _Place) -> None:
        self.read(holder[key] or [], replace(place.inside(f".{key}"), format="gemini"))
        for other, setting in holder.items():
            if other != key and setting is not None:
                self._note_native(other, place)

    def _read_list(self, holder: Json, key: str, place: _Place) -> None:
        tools = holder[key]
        name = str(holder.get("server_name") or holder.get("name") or "")
        if holder.get("type") == "namespace":
            # Two namespaces may each have a function of one name.
            place = replace(place, source=_joined(place.source, name))
            message = "This namespace became a source. Its functions are exported one by one."
            self._note(message, place)
        elif name:
            place = replace(place, server=name)

        if isinstance(tools, dict) and all(isinstance(each, dict) for each in tools.values()):
            tools = [{"name": name, **definition} for name, definition in tools.items()]
        self.read(tools, place.inside(f".{key}"))
        if holder.get("nextCursor") is not None:
            self._note(
                "This is one page of a tools/list result. "
                "Check that the later pages are loaded too.",
                place,
            )

    def _read_servers(self, value: Json, place: _Place) -> bool:
        """Read a map from servers' names to their tools. False if this is not one."""
        for key in ("servers", "mcpServers"):
            if recognize.lists_servers(value.get(key)):
                return self._read_servers(value[key], place.inside(f".{key}"))
        if isinstance(value.get("servers"), list):
            self.read(value["servers"], place.inside(".servers"))
            return True
        if not recognize.lists_servers(value):
            return False
        for name, server in value.items():
            inside = replace(place.inside(f".{name}"), server=name)
            if isinstance(server, list):
                self.read(server, inside)
            elif not self._read_holder(server, inside):
                self._note(f"The server {name!r:.80} lists no tools.", place)
        return True

    def _read_without_schema(self, value: Json, place: _Place) -> None:
        problem = recognize.other_format(value)
        if problem:
            raise CatalogError(f"{place}: this {problem}")
        native = recognize.native_kind(value)
        if native:
            self._note_native(native, place)
            return
        # Otherwise a list of people would pass for tools that take no arguments.
        is_bare = "name" in value and "description" not in value and not place.format
        if is_bare and recognize.stray_keys(value):
            raise _not_a_tool(value, place)
        self._read_tool(value, place)

    def _note_native(self, kind: str, place: _Place) -> None:
        self._note(
            f"{kind!r:.80} is not a function tool, and is left out. Send it beside the selection.",
            place,
        )

    def _note(self, message: str, place: _Place) -> None:
        self._found.append(Note(source=place.source, tool="", message=message))


def _joined(source: str, part: str) -> str:
    return "-".join(filter(None, (source, part)))


def _not_a_tool(value: Json, place: _Place) -> CatalogError:
    keys = ", ".join(map(repr, recognize.stray_keys(value)[:8]))
    return CatalogError(
        f"{place}: this is not a tool, nor a document in a format that toolsift reads. It has no "
        f"JSON Schema, and has the keys {keys}. Give it a schema as 'parameters', or leave it out."
    )
