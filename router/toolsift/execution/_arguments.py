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
        raise invalid(
            [
                f"The arguments must be a JSON object, not {json.dumps(values, ensure_ascii=False):.100}"
            ]
        )
    return values or {}


def check_arguments(tool: Tool, arguments: Json) -> BaseModel | None:
    """Raise a ToolError that lists what is wrong. A tool with a Pydantic model gives an instance of it."""
    if tool.model:
        try:
            # From JSON, so that a strict model takes a date or a tuple in the only form that a call can have.
            return tool.model.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            raise invalid(_problem(each["loc"], each["msg"]) for each in error.errors()) from error
        except Exception as error:  # Pydantic lets through whatever else a validator raises.
            raise invalid([f"{type(error).__name__}: {error!s:.400}"]) from error
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = schema_of(tool)
    # With an empty registry, a `$ref` to a URL is never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(arguments), _PROBLEMS_SHOWN))
    except (
        Exception
    ) as error:  # jsonschema has no one type for a pattern or a reference that it cannot use.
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


def _problem(path: Iterable[Any], message: str) -> str:
    # jsonschema starts with the value, which may be long, and ends with the rule.
    short = message if len(message) <= 400 else f"{message[:100]} … {message[-300:]}"
    return ": ".join(filter(None, (".".join(map(str, path)), short)))
