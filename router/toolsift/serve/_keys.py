"""API keys, and what each may do."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, PositiveInt, TypeAdapter, ValidationError

from toolsift._arguments import several
from toolsift._display import some
from toolsift._errors import CatalogError
from toolsift.catalog import read_documents
from toolsift.serve._problems import ServeError

_SECRET = re.compile(r"[!-~]{16,512}")


@dataclass(frozen=True)
class Access:
    """A key's rules for tools. Keys with the same rules share an index."""

    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()


EVERYTHING = Access()


@dataclass(frozen=True, kw_only=True)
class Key:
    """A secret and its rights. By default it may select from every tool and change nothing.

    Attributes:
        catalogs: The only catalogs that exist for it.
        allow: The only tools that exist for it: names, globs, "tag:x", "source:x" or "is:x".
        deny: Tools that do not exist for it, in the same forms.
        write: It may change catalogs, list examples, and call MCP tools that may write.
        proxy: It may use the proxy. Its rules then hold for the tools that it sends, too.
        k: With `budget` and `always`, how the proxy selects for it.
        traffic: The names of the other keys whose traffic it may see.
    """

    secret: str = field(repr=False)
    name: str = "key"
    catalogs: tuple[str, ...] | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    write: bool = False
    proxy: bool = False
    k: int | None = None
    budget: int | None = None
    always: tuple[str, ...] = ()
    traffic: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not _SECRET.fullmatch(self.secret):
            raise ServeError(
                f"The secret of {self.name!r} must be 16 to 512 ASCII characters with no spaces. "
                "Make one with: openssl rand -hex 24"
            )
        for name in ("catalogs", "allow", "deny", "always", "traffic"):
            value = getattr(self, name)
            # A lone string is one name, not a list of its letters.
            if value is not None:
                object.__setattr__(self, name, several(value))

    @property
    def access(self) -> Access:
        return Access(self.allow, self.deny)

    @property
    def sees_all(self) -> bool:
        """Whether every tool of every catalog exists for it."""
        return self.catalogs is None and self.access == EVERYTHING

    def opens(self, catalog: str) -> bool:
        return self.catalogs is None or catalog in self.catalogs


def key_named(keys: Sequence[Key], name: str) -> Key:
    found = [key for key in keys if key.name == name]
    if len(found) > 1:
        raise ServeError(f"Several keys are named {name!r:.80}. Give each its own name.", 409)
    if not found:
        known = some([repr(key.name) for key in keys]) or "none"
        raise ServeError(f"No key is named {name!r:.80}. The keys are: {known}.", 404)
    return found[0]


class _Entry(BaseModel):
    # A misspelt `deny` must not pass for none, nor an empty `allow:` for everything.
    model_config = ConfigDict(extra="forbid")

    name: str
    key: str = ""
    env: str = ""
    catalogs: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    write: bool = False
    proxy: bool = False
    k: PositiveInt | None = None
    budget: PositiveInt | None = None
    always: tuple[str, ...] = ()
    traffic: tuple[str, ...] = ()


def read_keys(path: str | Path) -> list[Key]:
    """Read a YAML or JSON list of keys. No error quotes a value from it."""
    try:
        entries = TypeAdapter(list[_Entry]).validate_python(_items_in(path))
    except ValidationError as error:
        first = error.errors()[0]
        index, *fields = first["loc"]
        place = f"{path}, key {int(index) + 1}"
        # An unknown field may be a secret that was put in the wrong place.
        if fields and fields[0] in _Entry.model_fields:
            place += f", {fields[0]}"
        raise ServeError(
            f"{place}: {first['msg'].replace('tuple', 'list')}. "
            f"The file is a list, and a key's fields are {', '.join(_Entry.model_fields)}."
        ) from None
    if not entries:
        raise ServeError(f"{path} holds no keys. Add one, or leave the file out.")
    return [_key(entry, path) for entry in entries]


def _items_in(path: str | Path) -> list[object]:
    try:
        documents = read_documents(path)
    except CatalogError as error:
        # A syntax error may quote the text around it.
        line = re.search(r", line \d+", str(error))
        if line is None:
            raise ServeError(str(error)) from None
        raise ServeError(
            f"{path}{line[0]}: this is not valid YAML or JSON in UTF-8. Correct it there."
        ) from None
    items = []
    for _, document in documents:
        if isinstance(document, list):
            items += document
        else:
            items.append(document)
    return items


def _key(entry: _Entry, path: str | Path) -> Key:
    if bool(entry.key) == bool(entry.env):
        raise ServeError(
            f"{path}: give {entry.name!r} either `key`, or `env` with the name of a variable."
        )
    secret = entry.key or os.environ.get(entry.env)
    if not secret:
        raise ServeError(
            f"{path}: the variable that `env` names for {entry.name!r} is not set. "
            "Set it to the key."
        )
    return Key(secret=secret, **entry.model_dump(exclude={"key", "env"}, exclude_unset=True))
