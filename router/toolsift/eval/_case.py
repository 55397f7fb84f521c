"""One labelled request."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog
from toolsift.examples import Row, digest, example_text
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
    if not row.is_labelled:
        raise row.wrong(
            "there is no `expected`. Add the tools that it needs, or [] if it needs none."
        )
    needs = []
    for item in _items(row, "expected", catalog):
        alternatives = item if isinstance(item, list) else [item]
        needs.append(_names(row, "expected", alternatives, catalog))
    needs.append(_names(row, "any_of", _items(row, "any_of", catalog), catalog))
    forbidden = _names(row, "forbidden", _items(row, "forbidden", catalog), catalog)
    for name in forbidden:
        if any(name in need for need in needs):
            raise row.wrong(f"{name!r} is both expected and forbidden. Remove it from one.")

    _, _, line = row.place.rpartition(", ")
    return Case(
        id=row.text("id") or line,
        request=row.request(),
        needs=tuple(dict.fromkeys(need for need in needs if need)),
        forbidden=forbidden,
        tags=tuple(row.texts("tags")),
    )


def fingerprint(text: str) -> str:
    """The same for texts that differ only in case, width, spacing or punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return digest(re.sub(r"[\W_]+", "", folded) or folded)


def _items(row: Row, field: str, catalog: Catalog) -> list[Any]:
    # A tool's name may itself hold a comma.
    whole = row.fields.get(field)
    if isinstance(whole, str) and whole in catalog:
        return [whole]
    return row.items(field)


def _names(row: Row, field: str, values: list[Any], catalog: Catalog) -> tuple[str, ...]:
    """The shown names of the tools that some values of a field name."""
    names = []
    for text in row.texts(field, values):
        written = [text] if text in catalog else text.split("|")
        for name in map(str.strip, written):
            qualified = f"{row.text('source')}/{name}"
            try:
                names.append(catalog[qualified if qualified in catalog else name].name)
            except CatalogError as error:
                raise row.wrong(str(error)) from error
    return tuple(dict.fromkeys(names))
