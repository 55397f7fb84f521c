"""A call's arguments: read, and checked before anything runs."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

from toolsift._errors import ToolError
from toolsift._json import Json, as_json, parse_json
from toolsift.catalog import Tool, schema_of

_PROBLEMS_SHOWN = 8


def read_arguments(given: object) -> Json:
    """An object, from itself or its JSON. No text and `null` mean no arguments."""
    try:
        values = parse_json(given.strip() or "{}") if isinstance(given, str) else as_json(given)
    except ValueError as error:
        raise ToolError(
            f"The arguments are not valid JSON: {error}.",
            code="invalid_json",
            fix="Call the tool again with its arguments as one JSON object.",
            received=f"{given!s:.300}",
        ) from error
    if not isinstance(values, dict | None):
        shown = json.dumps(values, ensure_ascii=False)
        raise invalid([f"The arguments must be a JSON object, not {shown:.100}"])
    return values or {}


def check_arguments(tool: Tool, arguments: Json) -> BaseModel | None:
    """Raise a ToolError that lists what is wrong. A tool with a model gives an instance of it."""
    if tool.model:
        return _validated(tool.model, arguments)
    # jsonschema is slow to import.
    from toolsift.execution._validation import schema_errors

    schema = schema_of(tool)
    try:
        errors = list(islice(schema_errors(schema, arguments), _PROBLEMS_SHOWN))
    except Exception as error:
        # There is no one type for a pattern or a reference that cannot be used.
        raise ToolError(
            f"The tool's schema cannot be checked ({error!s:.200}), so it did not run.",
            code="unavailable",
            fix="Use another tool, or tell the user.",
        ) from error
    if errors:
        raise invalid(_problem(error.absolute_path, error.message) for error in errors)
    return None


def invalid(problems: Iterable[str]) -> ToolError:
    return ToolError(
        "The arguments do not fit the tool's parameters, so it did not run.",
        code="invalid_arguments",
        fix="Correct these problems and call the tool again.",
        problems=list(islice(problems, _PROBLEMS_SHOWN)),
    )


def _validated(model: type[BaseModel], arguments: Json) -> BaseModel:
    try:
        # From JSON, so that a strict model takes a date or a tuple in the only form that a call
        # can have.
        return model.model_validate_json(json.dumps(arguments))
    except ValidationError as error:
        raise invalid(_problem(each["loc"], each["msg"]) for each in error.errors()) from error
    except Exception as error:  # Pydantic lets through whatever else a validator raises.
        raise invalid([f"{type(error).__name__}: {error!s:.400}"]) from error


def _problem(path: Iterable[Any], message: str) -> str:
    if len(message) > 400:
        # jsonschema starts with the value, which may be long, and ends with the rule.
        message = f"{message[:100]} … {message[-300:]}"
    place = ".".join(map(str, path))
    return f"{place}: {message}" if place else message
