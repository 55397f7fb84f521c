"""The working set and the agent take options as `select` does."""

import numpy as np
from openai import OpenAI
from tests.topics import ask, definitions

from toolsift import Agent, Router
from toolsift.agent import working_set


def ring_bell() -> str:
    """Ring the bell."""
    return "rung"


def test_a_numpy_integer_is_a_count():
    assert len(working_set(Router(definitions()), [ask("poem")], k=np.int64(5)).tools) == 5


def test_a_function_names_its_tool():
    router = Router([*definitions(), ring_bell])
    assert "ring_bell" in working_set(router, [ask("poem")], always=ring_bell).names
    Agent(router, client=OpenAI(api_key="none"), model="any", always=ring_bell)


def test_a_name_inside_a_word_is_not_named():
    router = Router([*definitions(), {"name": "search", "description": "Search the archive."}])
    messages = [ask("poem"), {"role": "user", "content": "one more poem, for my research"}]
    first = working_set(router, messages[:1])
    later = working_set(router, [messages[0], {"role": "assistant", "content": "Hi"}, messages[1]])
    assert later.names == first.names
