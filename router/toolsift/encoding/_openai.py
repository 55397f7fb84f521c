"""Any OpenAI-compatible embeddings endpoint as an encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolsift._errors import EncoderError

if TYPE_CHECKING:
    from openai import OpenAI

_BATCH = 128  # Well inside OpenAI's 2,048 inputs and 300,000 tokens a request.


class OpenAIEncoder:
    """An embeddings endpoint. Tool texts, examples and requests are sent to it.

    Args:
        client: Sets the base URL and key. The default is `OpenAI()`.
        dimensions: Shortens the vectors, on models that can.
    """

    def __init__(
        self, model: str, *, client: "OpenAI | None" = None, dimensions: int | None = None
    ) -> None:
        import openai

        try:
            self._client = client or openai.OpenAI()
        except openai.OpenAIError as error:
            raise EncoderError(f"Cannot make an OpenAI client: {error}") from error
        self._options: dict[str, Any] = {"model": model} | (
            {"dimensions": dimensions} if dimensions else {}
        )
        url = self._client.base_url
        self.name = f"{model} ({dimensions or 'all'} dimensions) at {url.netloc.decode()}{url.path}"

    def encode(self, texts: Sequence[str], /) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), _BATCH):
            reply = self._client.embeddings.create(
                input=list(texts[start : start + _BATCH]), **self._options
            )
            vectors += [
                item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)
            ]
        return vectors
