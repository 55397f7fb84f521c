"""Find the tools in a document or among Python objects."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace

from toolsift._errors import CatalogError
from toolsift._json import MAX_DEPTH, Json, as_json, camel, mapping
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.readers._definition import body_of, read_definition, schema_key, unread_keys

Found = Iterator[Tool | Note]

_GEMINI_NATIVE = frozenset(
    (
        *(
            "codeExecution",
            "computerUse",
            "enterpriseWebSearch",
            "exaAiSearch",
            "fileSearch",
            "googleMaps",
        ),
        *("googleSearch", "googleSearchRetrieval", "parallelAiSearch", "retrieval", "urlContext"),
    )
)


def read_object(value: object, source: str, where: str = "tools", depth: int = 0) -> Found:
    """The tools in anything that `Catalog` takes."""
    if not isinstance(source, str):
        raise CatalogError(f"A source must be text, not {source!r:.60}.")
    if isinstance(value, Tool):
        yield replace(value, source=source) if source and not value.source else value
    elif (
        isinstance(value, Mapping)
        or _is_model(type(value))
        or (is_dataclass(value) and not callable(value))
    ):
        yield from read_document(_snapshot(value, where), source, where)
    elif isinstance(value, type) and _is_model(value):
        from toolsift.catalog.readers._python import read_model

        yield Tool(**read_model(value), source=source)
    elif callable(value):
        yield Tool.from_function(value, source=source)
    elif isinstance(value, str | bytes | os.PathLike):
        raise CatalogError(
            f"{where}: {value!r:.80} is not a tool. To read a file, use Catalog.load(path)."
        )
    elif isinstance(value, Iterable) and depth < MAX_DEPTH:
        # A Catalog, which this module cannot import, brings its notes on whole sources.
        yield from getattr(value, "_notes", ())
        for index, item in enumerate(value):
            yield from read_object(item, source, f"{where}[{index}]", depth + 1)
    else:
        raise CatalogError(
            f"{where}: {value!r:.80} is not a tool. Give a dict, a function or a Pydantic model."
        )


def _is_model(kind: type) -> bool:
    # Importing Pydantic takes longer than loading a thousand tools, and no model can exist before it is imported.
    return "pydantic" in sys.modules and issubclass(kind, sys.modules["pydantic"].BaseModel)


def _snapshot(value: object, where: str) -> object:
    try:
        return as_json(value)
    except ValueError as error:
        problem = str(error).partition(" at line ")[0]
        raise CatalogError(
            f"{where}: this cannot be written as JSON ({problem:.200}). Use plain values, at most {MAX_DEPTH} levels "
            "deep, with $ref for cycles."
        ) from error


def read_document(value: object, source: str, where: str, *, alone: bool = False) -> Found:
    """The tools in a JSON value. `alone` says that it is all that a file holds."""
    return _Reader(source, where).read(value, "", alone=alone)


class _Reader:
    def __init__(self, source: str, where: str) -> None:
        self._source = source
        self._where = where

    def read(self, value: object, path: str, format: str = "", *, alone: bool = False) -> Found:
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.read(item, f"{path}[{index}]", format)
        elif not isinstance(value, dict):
            raise CatalogError(
                f"{self._at(path)}: {value!r:.60} is not a tool. A tool is an object with a name."
            )
        elif ("openapi" in value or "swagger" in value) and (
            "name" not in value or "paths" in value
        ):
            from toolsift.catalog.openapi._operations import read_openapi

            yield from read_openapi(value, self._source, self._at(path))
        elif schema_key(body_of(value)) and value.get("type") != "tool_search":
            yield read_definition(value, self._source, self._at(path), format)
        elif "jsonrpc" in value or "tools" in mapping(value.get("result")):
            yield from self._json_rpc(value, path)
        elif key := next(
            (key for key in ("functionDeclarations", "function_declarations") if key in value), None
        ):
            yield from self.read(value[key] or [], f"{path}.{key}", "gemini")
            yield from (
                self._native(other) for other in value if other != key and value[other] is not None
            )
        elif key := next(
            (key for key in ("tools", "functions") if isinstance(value.get(key), list | dict)), None
        ):
            yield from self._list(value, key, path)
        elif "mcpServers" in value:
            raise CatalogError(
                f"{self._at(path)}: this lists MCP servers, not tools. Load each server's saved tools/list result."
            )
        elif native := _native_kind(value):
            yield self._native(native)
        elif (
            "name" in value
            and unread_keys(value)
            and not format
            and (alone or "description" not in value)
        ):
            # Otherwise a package.json, or a list of people, would pass for tools that take no arguments.
            raise CatalogError(
                f"{self._at(path)}: this is not a tool. It has no parameters, and has the keys "
                f"{', '.join(map(repr, unread_keys(value)[:8]))}. Add 'parameters', or leave it out."
            )
        else:
            yield read_definition(value, self._source, self._at(path), format)

    def _json_rpc(self, message: Json, path: str) -> Found:
        if "tools" not in mapping(message.get("result")):
            error = f" It is the error {message['error']!r:.200}." if message.get("error") else ""
            raise CatalogError(
                f"{self._at(path)}: this JSON-RPC message has no tools.{error} Save a tools/list result."
            )
        return self.read(message["result"], f"{path}.result")

    def _list(self, holder: Json, key: str, path: str) -> Found:
        tools = holder[key]
        if isinstance(tools, dict) and all(isinstance(each, dict) for each in tools.values()):
            tools = [{"name": name, **each} for name, each in tools.items()]
        reader = self
        if holder.get("type") == "namespace":
            # Two namespaces may each have a function of one name.
            reader = _Reader(
                "-".join(filter(None, (self._source, str(holder.get("name", ""))))), self._where
            )
            yield reader._note(
                "This namespace became a source. Its functions are exported one by one."
            )
        yield from reader.read(tools, f"{path}.{key}")
        if holder.get("nextCursor") is not None:
            yield self._note(
                "This is one page of a tools/list result. Check that the later pages are loaded too."
            )

    def _native(self, kind: str) -> Note:
        return self._note(
            f"{kind!r:.80} is not a function tool, and is left out. Send it beside the selection."
        )

    def _note(self, message: str) -> Note:
        return Note(source=self._source, tool="", message=message)

    def _at(self, path: str) -> str:
        return f"{self._where}, at {path.removeprefix('.')}" if path else self._where


def _native_kind(value: Json) -> str:
    """What a provider's own tool is called, or nothing if this is not one."""
    kind = value.get("type")
    if isinstance(kind, str) and kind != "function" and body_of(value) is value:
        name = value.get("name") or mapping(value.get(kind)).get("name")
        return f"{kind} {name}" if name else kind
    keys = [key for key, each in value.items() if each is not None]
    return ", ".join(keys) if all(camel(key) in _GEMINI_NATIVE for key in keys) else ""
