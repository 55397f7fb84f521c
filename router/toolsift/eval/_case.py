"""One labelled request."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog
from toolsift.examples import Row, example_text
from toolsift.messages import read_request

Needs = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Case:
    """A request and its labels, in the catalog's shown names.

    Attributes:
        needs: Every one must be met, by any of its tools. There are none when no tool fits.
        forbidden: Tools that should be neither selected nor called.
    """

    id: str
    request: str | list[Any]
    needs: Needs
    forbidden: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The request as one text: the latest turn, then what it may refer to."""
        return example_text(read_request(self.request))


def case_of(row: Row, catalog: Catalog) -> Case:
    if "expected" not in row.fields and "any_of" not in row.fields:
        raise row.wrong(
            "there is no `expected`. Add the tools that it needs, or [] if it needs none."
        )

    def names(field: str, values: list[Any]) -> tuple[str, ...]:
        found = []
        for text in row.texts(field, values):
            for name in [text] if text in catalog else text.split("|"):
                qualified = f"{row.text('source')}/{name.strip()}"
                try:
                    found.append(catalog[qualified if qualified in catalog else name.strip()].name)
                except CatalogError as error:
                    raise row.wrong(str(error)) from error
        return tuple(dict.fromkeys(found))

    def items(field: str) -> list[Any]:
        whole = row.fields.get(field)
        return [whole] if isinstance(whole, str) and whole in catalog else row.items(field)

    needs = [
        names("expected", item if isinstance(item, list) else [item]) for item in items("expected")
    ]
    needs = list(dict.fromkeys(filter(None, [*needs, names("any_of", items("any_of"))])))
    forbidden = names("forbidden", items("forbidden"))
    if both := [name for need in needs for name in need if name in forbidden]:
        raise row.wrong(f"{both[0]!r} is both expected and forbidden. Remove it from one.")
    return Case(
        id=row.text("id") or row.place.rpartition(", ")[2],
        request=row.request(),
        needs=tuple(needs),
        forbidden=forbidden,
        tags=tuple(row.texts("tags")),
    )


def fingerprint(text: str) -> str:
    """The same for texts that differ only in case, width, spacing or punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return digest(re.sub(r"[\W_]+", "", folded) or folded)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
