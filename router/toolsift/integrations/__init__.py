"""Selection inside a loop that you already have.

`wrap` takes an OpenAI, Anthropic or google-genai client. The modules `anthropic`, `langchain`,
`openai_agents` and `pydantic_ai` each serve the package of that name, and are imported only when
you import them.
"""

from toolsift.integrations._client import wrap

__all__ = ["wrap"]
