"""JSON values: parsed within limits, and copied."""

import json
import re
from collections.abc import Mapping
from typing import Any

import jiter

Json = dict[str, Any]

MAX_DEPTH = 200  # jiter's own limit, which YAML is held to as well.
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse_json(text: str) -> Any:
    """Raises ValueError on deep nesting, and on a repeated key, which would hide the first."""
    return jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)


def as_json(value: object) -> Any:
    """A private copy of a Python value as plain JSON. Raises ValueError if it has no such form."""
    try:
        return parse_json(_encode(value))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def camel(key: str) -> str:
    """A key as the wire spells it, where a Python SDK writes it with underscores."""
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), key) if "_" in key else key


def as_flag(value: object) -> bool | None:
    """Read a flag that may be quoted, or be YAML 1.1's `yes`. None if it is not a flag."""
    return (
        _FLAGS.get(value.lower())
        if isinstance(value, str)
        else value
        if isinstance(value, bool)
        else None
    )


def is_true(value: object) -> bool:
    return as_flag(value) is True


def mapping(value: object) -> Json:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """The value if it is an array, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def _plain(value: object) -> object:
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


_encode = json.JSONEncoder(default=_plain, ensure_ascii=False, allow_nan=False).encode
