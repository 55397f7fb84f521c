"""Other libraries' tool objects, and copies of our own."""

import copy
import pickle
from functools import partial
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from toolsift import Catalog, CatalogError, Tool
from toolsift.catalog import Exporter


def start_rental(bike_id: str) -> str:
    """Unlock a bike."""
    return bike_id


def charge(tenant: str, cents: int) -> str:
    """Charge a rider."""
    return f"{tenant} {cents}"


class FunctionTool:
    """Has the members of LlamaIndex's class of this name that matter here."""

    metadata = SimpleNamespace(
        name="start_rental",
        description="Unlock a bike.",
        get_parameters_dict=lambda: {"type": "object", "properties": {"bike_id": {}}},
    )

    def __call__(self, *args, **kwargs):
        raise AssertionError("Reading a tool must not run it.")


def langchain_tool():
    return pytest.importorskip("langchain_core.tools").tool(start_rental)


def agents_tool():
    return pytest.importorskip("agents").function_tool(start_rental)


def pydantic_ai_tool():
    return pytest.importorskip("pydantic_ai").Tool(start_rental)


@pytest.mark.parametrize("make", [FunctionTool, langchain_tool, agents_tool, pydantic_ai_tool])
def test_a_frameworks_tool_gives_its_definition(make):
    [tool] = Catalog([make()])
    assert (tool.name, tool.description) == ("start_rental", "Unlock a bike.")
    assert list(tool.parameters["properties"]) == ["bike_id"]


class Forwarding:
    def __call__(self, *args, **kwargs):
        return args, kwargs


class Named:
    name = "start_rental"
    description = "Unlock a bike."

    def __call__(self, text: str):
        return text


@pytest.mark.parametrize("value", [Forwarding(), Named(), object()])
def test_an_object_that_cannot_be_read_is_refused(value):
    with pytest.raises(CatalogError, match="not a tool that toolsift can read"):
        Catalog([value])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_catalog_and_its_exporter_can_be_copied(clone):
    api = {"openapi": "3.1.0", "paths": {"/a/{id}": {"get": {"operationId": "a.get"}}}}
    catalog = Catalog([start_rental, Tool.from_function(partial(charge, tenant="acme")), api])
    exporter = Exporter(catalog)
    exported = exporter.export(catalog, "openai")

    catalog, exporter = clone((catalog, exporter))
    assert exporter.export(catalog, "openai") == exported
    assert exporter.find(exported[2]["function"]["name"]) is catalog["a.get"]
    assert catalog["charge"].handler(cents=5) == "acme 5"
    assert catalog["charge"].model(cents="5").cents == 5
    with pytest.raises(ValidationError):
        catalog["charge"].model(cents=5, tenant="other")
