"""The working set and the agent take options as `select` does."""

import numpy as np
import pytest
from openai import OpenAI
from tests.topics import ask, definitions

from toolsift import Agent, Router
from toolsift.agent import working_set
from toolsift.messages import read_request
from toolsift.toolset import ToolAccess
from toolsift.toolset._needs import needs_of


def ring_bell() -> str:
    """Ring the bell."""
    return "rung"


def test_a_numpy_integer_is_a_count():
    assert len(working_set(Router(definitions()), [ask("poem")], k=np.int64(5)).tools) == 5


def test_a_function_names_its_tool():
    router = Router([*definitions(), ring_bell])
    assert "ring_bell" in working_set(router, [ask("poem")], always=ring_bell).names
    Agent(router, client=OpenAI(api_key="none"), model="any", always=ring_bell)


@pytest.mark.parametrize(("turn", "is_named"), [("my research", False), ("use search now", True)])
def test_a_name_inside_a_word_is_not_named(turn, is_named):
    router = Router([*definitions(), {"name": "search", "description": "Search the archive."}])
    needs = needs_of(ToolAccess(router, {"always": "search"}), read_request(turn))
    assert (router.catalog["search"] in needs.named) == is_named
