from __future__ import annotations

import functools
import math
import threading
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from toolsift._errors import CatalogError
from toolsift.catalog import Catalog, Tool, parameter_texts

if TYPE_CHECKING:
    from decimal import Decimal


async def forecast(
    city: str, days: Annotated[int, Field(ge=1)] = 3, unit: Literal["c", "f"] = "c"
) -> Decimal:
    """Get the forecast.

    It covers land only.

    Args:
        city: A city's
            name.

    Returns:
        Degrees.
    """


class Comment(BaseModel):
    """Post a comment.

    Attributes:
        text: What to say.
    """

    text: str
    replies: list[Comment] = Field(default=[], description="Its thread")


def test_a_function_is_described_by_its_signature_and_docstring():
    [tool] = Catalog([forecast])
    assert (tool.name, tool.description, tool.handler) == (
        "forecast",
        "Get the forecast.\n\nIt covers land only.",
        forecast,
    )
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "A city's name."},
            "days": {"type": "integer", "minimum": 1, "default": 3},
            "unit": {"type": "string", "enum": ["c", "f"], "default": "c"},
        },
        "required": ["city"],
        "additionalProperties": False,
    }
    with pytest.raises(ValidationError):
        tool.model.model_validate({"city": "Oslo", "days": 0})


@pytest.mark.parametrize(
    "doc", ["Add.\n\n:param a: First.", "Add.\n\nParameters\n----------\na : int\n    First."]
)
def test_other_docstring_styles(doc):
    def add(a: int): ...

    add.__doc__ = doc
    tool = Tool.from_function(add)
    assert (tool.description, tool.parameters["properties"]["a"]["description"]) == (
        "Add.",
        "First.",
    )


def test_from_function_options():
    tool = Tool.from_function(
        lambda: 1, name="one", tags=["t"], examples=["give one"], requires=["two"], source="s"
    )
    assert (tool.id, tool.tags, tool.examples, tool.requires) == (
        ("s", "one"),
        ("t",),
        ("give one",),
        ("two",),
    )


def test_names_that_pydantic_reserves_are_ordinary_parameters():
    def query(
        schema: str,
        json: bool,
        model_config: int,
        _id: int = Field(description="Key"),
        limit=math.inf,
    ): ...

    tool = Tool.from_function(query)
    assert tool.parameters["required"] == ["schema", "json", "model_config", "_id"]
    assert tool.parameters["properties"]["limit"] == {}
    arguments = {"schema": "s", "json": True, "model_config": 1, "_id": 2, "limit": 3}
    assert tool.model.model_validate(arguments).model_dump(by_alias=True) == arguments


def test_what_a_partial_fixes_is_hidden_and_cannot_be_replaced():
    def send(client: threading.Event, text: str, *, api_key: str, **options): ...

    tool = Tool.from_function(functools.partial(send, threading.Event(), api_key="secret"))
    assert (tool.name, list(tool.parameters["properties"])) == ("send", ["text"])
    with pytest.raises(ValidationError):
        tool.model.model_validate({"text": "hi", "api_key": "other"})


def test_methods_and_callable_objects():
    class Shop:
        """Browse."""

        def buy(self, item: Comment): ...

        def __call__(self, page: int): ...

    catalog = Catalog([Shop().buy, Shop()])
    assert [(each.name, each.parameters["required"]) for each in catalog] == [
        ("buy", ["item"]),
        ("Shop", ["page"]),
    ]


def test_a_recursive_model():
    [tool] = Catalog([Comment])
    assert (tool.name, tool.description, tool.model, tool.handler) == (
        "Comment",
        "Post a comment.",
        Comment,
        None,
    )
    assert list(parameter_texts(tool.parameters))[:2] == [
        ("text", "What to say.", ()),
        ("replies", "Its thread", ()),
    ]


def test_a_model_does_not_inherit_pydantics_docstring():
    class Bare(BaseModel):
        a: int

    assert Catalog([Bare])["Bare"].description == ""


def positional(a, /): ...
def unresolved(amount: Decimal): ...
def opaque(event: threading.Event): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: 1, "has no name"),
        (positional, "'a' is positional-only"),
        (unresolved, "'amount' cannot be resolved"),
        (opaque, "opaque: a parameter's type has no JSON form"),
    ],
)
def test_unusable_functions_are_explained(function, message):
    with pytest.raises(CatalogError, match=message):
        Catalog([function])
