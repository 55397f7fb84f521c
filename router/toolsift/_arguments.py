"""Checks on the arguments that callers pass, for every package."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import TypeVar, cast

from toolsift._errors import RequestError

Item = TypeVar("Item")


def several(given: Iterable[Item]) -> tuple[Item, ...]:
    """A lone text or path is one item. Read as its letters, "get_*" would allow every tool."""
    if isinstance(given, str | os.PathLike):
        return cast(tuple[Item], (given,))
    return tuple(given)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number. NumPy's integers count, and True does not."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise RequestError(
            f"{name} must be a whole number, {least} or more, not {value!r:.60}. Or leave it out."
        )
