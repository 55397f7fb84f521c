"""Find the tools among Python objects."""

import functools
import inspect
import os
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from toolsift._errors import CatalogError
from toolsift._json import MAX_DEPTH, Json, as_json
from toolsift.catalog._tool import Note, Tool
from toolsift.catalog.readers._document import read_document

_SCRIPT_MODULE = "toolsift_functions"


def read_object(
    value: object, source: str, where: str = "tools", depth: int = 0
) -> Iterator[Tool | Note]:
    """The tools in anything that `Catalog` takes."""
    if not isinstance(source, str):
        raise CatalogError(f"A source must be text, not {source!r:.60}.")
    if isinstance(value, Tool):
        if source and not value.source:
            value = replace(value, source=source)
        yield value
    elif isinstance(value, Mapping):
        yield from read_document(_snapshot(value, where), source, where, alone=depth == 0)
    elif isinstance(value, str | bytes | os.PathLike):
        raise CatalogError(
            f"{where}: {value!r:.80} is not a tool. To read a file, use Catalog.load(path)."
        )
    elif callable(value) or _is_record(value) or not isinstance(value, Iterable):
        yield from _read_one(value, source, where)
    elif depth < MAX_DEPTH:
        # A Catalog, which this module cannot import, brings its notes on whole sources.
        yield from getattr(value, "_notes", ())
        for index, item in enumerate(value):
            yield from read_object(item, source, f"{where}[{index}]", depth + 1)
    else:
        raise CatalogError(f"{where}: nested more than {MAX_DEPTH} levels deep. Flatten it.")


def functions_in(path: Path) -> list[Callable[..., Any]]:
    """Run a Python file, and give the public functions that it defines itself."""
    try:
        defined = runpy.run_path(str(path), run_name=_SCRIPT_MODULE)
    except Exception as error:
        raise CatalogError(
            f"{path} cannot be run: {type(error).__name__}: {error}. Correct it."
        ) from error
    functions: list[Callable[..., Any]] = []
    for name, value in defined.items():
        is_own = inspect.isfunction(value) and value.__module__ == _SCRIPT_MODULE
        if is_own and not name.startswith("_"):
            functions.append(value)
    if not functions:
        raise CatalogError(
            f"{path} defines no public function. Add one, with type hints and a docstring."
        )
    return functions


def _read_one(value: object, source: str, where: str) -> list[Tool | Note]:
    if isinstance(value, type) and _is_model(value):
        from toolsift.catalog.readers._python import read_model

        return [Tool(**read_model(value), source=source)]
    definition = _framework_definition(value)
    if definition:
        return read_document(_snapshot(definition, where), source, where, alone=False)
    if _is_record(value):
        return read_document(_snapshot(value, where), source, where, alone=True)
    if callable(value) and not _hides_its_definition(value):
        return [Tool.from_function(value, source=source)]
    raise CatalogError(
        f"{where}: {value!r:.80} is not a tool that toolsift can read. Give a dict with its name, "
        "description and parameters, a typed function or a Pydantic model."
    )


def _is_model(kind: type) -> bool:
    # Importing Pydantic takes longer than loading a thousand tools, and no model can exist
    # before it is imported.
    return "pydantic" in sys.modules and issubclass(kind, sys.modules["pydantic"].BaseModel)


def _is_record(value: object) -> bool:
    """Whether this is data, such as an SDK's object for a tool's definition."""
    return _is_model(type(value)) or (is_dataclass(value) and not callable(value))


def _framework_definition(tool: Any) -> Json | None:
    """The definition inside an agent framework's tool, found without importing the framework."""
    if isinstance(tool, type):
        return None
    if hasattr(getattr(tool, "metadata", None), "get_parameters_dict"):  # LlamaIndex.
        tool = tool.metadata
        schema = tool.get_parameters_dict()
    elif hasattr(tool, "tool_def"):  # Pydantic AI.
        tool = tool.tool_def
        schema = tool.parameters_json_schema
    elif hasattr(tool, "params_json_schema"):  # OpenAI Agents.
        schema = tool.params_json_schema
    elif hasattr(tool, "tool_call_schema"):  # LangChain. It leaves out injected arguments.
        schema = tool.tool_call_schema
    else:
        return None
    if hasattr(schema, "model_json_schema"):
        schema = schema.model_json_schema()
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def _hides_its_definition(value: Callable[..., Any]) -> bool:
    """Whether reading a callable object as a function would give its class, and not the tool."""
    if hasattr(value, "__name__") or isinstance(value, functools.partial):
        return False
    if isinstance(getattr(value, "name", None), str) and hasattr(value, "description"):
        return True
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return False  # Reading it as a function explains this.
    kinds = {parameter.kind for parameter in parameters}
    return bool(kinds) and kinds <= {
        inspect.Parameter.VAR_POSITIONAL,
        inspect.Parameter.VAR_KEYWORD,
    }


def _snapshot(value: object, where: str) -> object:
    try:
        return as_json(value)
    except ValueError as error:
        problem = str(error).partition(" at line ")[0]
        raise CatalogError(
            f"{where}: this cannot be written as JSON ({problem:.200}). Use plain values, at most "
            f"{MAX_DEPTH} levels deep, with $ref for cycles."
        ) from error
