"""API keys, and what each may do."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from toolsift._arguments import several
from toolsift._errors import CatalogError
from toolsift.catalog import read_documents
from toolsift.serve._problems import ServeError

_SECRET = re.compile(r"[!-~]{16,512}")

Access = tuple[tuple[str, ...] | None, tuple[str, ...]]
EVERYTHING: Access = (None, ())


@dataclass(frozen=True, kw_only=True)
class Key:
    """A secret and its rights. By default it may read everything and change nothing.

    Attributes:
        catalogs: The only catalogs that exist for it.
        allow: The only tools that exist for it: names, globs, "tag:x" or "source:x".
        deny: Tools that do not exist for it, in the same forms.
        write: It may change catalogs, and call MCP tools that are not known to be read-only.
        proxy: It may use the proxy.
    """

    secret: str = field(repr=False)
    name: str = "key"
    catalogs: tuple[str, ...] | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    write: bool = False
    proxy: bool = False

    def __post_init__(self) -> None:
        if not _SECRET.fullmatch(self.secret):
            raise ServeError(
                f"The secret of {self.name!r} must be 16 to 512 ASCII characters with no spaces. "
                "Make one with: openssl rand -hex 24"
            )
        for name in ("catalogs", "allow", "deny"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, several(value))

    @property
    def access(self) -> Access:
        return self.allow, self.deny

    def opens(self, catalog: str) -> bool:
        return self.catalogs is None or catalog in self.catalogs


class _Entry(BaseModel):
    # A misspelt `deny` must not pass for none, nor an `allow:` with nothing after it for everything.
    model_config = ConfigDict(extra="forbid")

    name: str
    key: str = ""
    env: str = ""
    catalogs: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    write: bool = False
    proxy: bool = False


def read_keys(path: str | Path) -> list[Key]:
    """Read a YAML or JSON list of keys. No error quotes a value from it."""
    try:
        documents = [document for _, document in read_documents(path)]
        items = [
            item for each in documents for item in (each if isinstance(each, list) else [each])
        ]
        entries = TypeAdapter(list[_Entry]).validate_python(items)
    except CatalogError as error:
        if line := re.search(r", line \d+", str(error)):
            raise ServeError(
                f"{path}{line[0]}: this is not valid YAML or JSON in UTF-8. Correct it there."
            ) from None
        raise ServeError(str(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        index, *place = first["loc"]
        known = f", {place[0]}" if place and place[0] in _Entry.model_fields else ""
        raise ServeError(
            f"{path}, key {int(index) + 1}{known}: {first['msg'].replace('tuple', 'list')}. "
            f"The file is a list, and a key's fields are {', '.join(_Entry.model_fields)}."
        ) from None
    if not entries:
        raise ServeError(f"{path} holds no keys. Add one, or leave the file out.")
    return [_key(entry, path) for entry in entries]


def _key(entry: _Entry, path: str | Path) -> Key:
    if bool(entry.key) == bool(entry.env):
        raise ServeError(
            f"{path}: give {entry.name!r} either `key`, or `env` with the name of a variable."
        )
    if not (secret := entry.key or os.environ.get(entry.env)):
        raise ServeError(
            f"{path}: the variable that `env` names for {entry.name!r} is not set. Set it to the key."
        )
    return Key(secret=secret, **entry.model_dump(exclude={"key", "env"}, exclude_unset=True))
