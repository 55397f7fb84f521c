"""Where an example or a run came from, and when."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TypeVar

from toolsift.examples._rows import Row

LIBRARY = "library"


@dataclass(frozen=True, kw_only=True)
class Stamped:
    """What examples and runs carry beside their content. Equality ignores it.

    Attributes:
        id: The one that it was given, or else a digest of its content.
        time: When it was recorded, or else first learned, in ISO 8601. Empty if that is unknown.
        origin: What it came from, such as a file's name, "chat" or "library".
        batch: The same for all that were learned in one step, which can be undone as one.
    """

    id: str = field(default="", compare=False)
    time: str = field(default="", compare=False, repr=False)
    origin: str = field(default="", compare=False, repr=False)
    batch: str = field(default="", compare=False, repr=False)

    def stamp(self) -> dict[str, str]:
        """The fields that are known, as they are written in a file."""
        fields = {"id": self.id, "time": self.time, "origin": self.origin, "batch": self.batch}
        return {name: value for name, value in fields.items() if value}


Item = TypeVar("Item", bound=Stamped)


def stamp_in(row: Row) -> dict[str, str]:
    """A row's stamp. These names are also common for users' own notes, so no value is refused."""
    stamp = {}
    for name in ("id", "time", "origin", "batch"):
        value = row.fields.get(name)
        if isinstance(value, datetime):
            stamp[name] = value.isoformat()
        elif isinstance(value, str | int | float):
            stamp[name] = str(value).strip()
    return stamp


def new_batch() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def stamped(items: Iterable[Item], origin: str, batch: str) -> list[Item]:
    """The items, with a time, an origin and a batch wherever they had none."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return [
        replace(
            item, time=item.time or now, origin=item.origin or origin, batch=item.batch or batch
        )
        for item in items
    ]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
