"""Any OpenAI-compatible embeddings endpoint as an encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolsift._errors import EncoderError

if TYPE_CHECKING:
    from openai import OpenAI

_LARGEST_BATCH = 128  # Well inside OpenAI's 2,048 inputs and 300,000 tokens a request.
# What endpoints answer to too many inputs.
_TOO_LARGE = (400, 413, 422)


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
        self._options: dict[str, Any] = {"model": model}
        if dimensions:
            self._options["dimensions"] = dimensions
        self._batch_size = _LARGEST_BATCH
        url = self._client.base_url
        self.name = f"{model} ({dimensions or 'all'} dimensions) at {url.netloc.decode()}{url.path}"

    def encode(self, texts: Sequence[str], /) -> list[list[float]]:
        import openai

        vectors: list[list[float]] = []
        size = self._batch_size
        while len(vectors) < len(texts):
            batch = list(texts[len(vectors) : len(vectors) + size])
            try:
                vectors += self._request(batch)
            except openai.APIStatusError as error:
                # Endpoints have limits of their own, such as DashScope's 10, and no way to ask.
                if error.status_code not in _TOO_LARGE or len(batch) == 1:
                    raise
                size = len(batch) // 2
        # It is kept only after a success, as a refusal may have had another cause.
        self._batch_size = size
        return vectors

    def _request(self, batch: list[str]) -> list[list[float]]:
        items = self._client.embeddings.create(input=batch, **self._options).data
        if len(items) != len(batch):
            raise EncoderError(
                f"The encoder {self.name} returned {len(items)} vectors for {len(batch)} texts."
            )
        # Some endpoints leave the index out, and keep the order.
        return [item.embedding for item in sorted(items, key=lambda item: item.index or 0)]
