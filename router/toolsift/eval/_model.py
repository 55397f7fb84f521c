"""An OpenAI-compatible model that is asked many independent questions."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import TypeAdapter

from toolsift._cache import cache_folder, read_cached, write_cached
from toolsift._display import shortened
from toolsift._errors import ModelError, RequestError
from toolsift._progress import progress
from toolsift.messages import responses_input

if TYPE_CHECKING:
    from openai import OpenAI

Item = TypeVar("Item")
Result = TypeVar("Result")

_CACHE_VERSION = 1
_REFUSED = (400, 413, 422)  # The fault lies with this request, so the others may still succeed.


@dataclass(frozen=True, kw_only=True)
class Reply:
    """`calls` holds each name with its arguments. `refusal` says why the endpoint would not take the request."""

    text: str = ""
    calls: tuple[tuple[str, Any], ...] = ()
    tokens: int | None = None
    refusal: str = ""


_REPLY = TypeAdapter(Reply)


class ChatModel:
    """A model whose replies are kept on disk as they come, so that a run that stopped goes on where it was.

    Args:
        client: Sets the base URL and key. The default is `OpenAI()`.
        concurrency: The most requests in flight.
        cache: A folder, True for the user's cache folder, or False.
        refresh: Ask again, and replace the replies that are cached.
    """

    def __init__(
        self,
        name: str,
        *,
        client: "OpenAI | None" = None,
        api: Literal["chat", "responses"] = "chat",
        concurrency: int = 4,
        cache: bool | str | os.PathLike[str] = True,
        refresh: bool = False,
    ) -> None:
        import openai

        if api not in ("chat", "responses") or concurrency < 1:
            raise RequestError(
                f"api is 'chat' or 'responses' and concurrency 1 or more, not {api!r}, {concurrency}."
            )
        try:
            self._client = client or openai.OpenAI()
        except openai.OpenAIError as error:
            raise ModelError(f"Cannot make an OpenAI client: {error}") from error
        self.name, self.provider = name, "openai" if api == "chat" else "responses"
        self._concurrency, self.refresh = concurrency, refresh
        self._cache = (
            None if cache is False else cache_folder() / "replies" if cache is True else Path(cache)
        )

    def each(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Run a task for every item, several at once, and give the results in order. The first error stops all."""
        failed: list[BaseException] = []

        def guarded(item: Item) -> Result:
            if failed:
                raise failed[0]
            try:
                return task(item)
            except BaseException as error:
                failed.append(error)
                raise

        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for future in progress(
                [pool.submit(guarded, item) for item in items], f"Asking {self.name}"
            ):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def ask(
        self,
        messages: list[Any],
        tools: Sequence[Any] = (),
        *,
        usable: Callable[[Reply], object] = bool,
    ) -> Reply:
        """Send Chat messages, with tools in the form for `provider`. Only a reply that is `usable` is cached."""
        chat = self.provider == "openai"
        body: dict[str, Any] = (
            {"messages": messages} if chat else {"input": responses_input(messages), "store": False}
        )
        body |= {"model": self.name} | ({"tools": list(tools)} if tools else {})
        key = sha256(
            json.dumps([_CACHE_VERSION, str(self._client.base_url), body]).encode()
        ).hexdigest()
        file = self._cache / key[:2] / key if self._cache else None
        if file and not self.refresh and (stored := read_cached(file)):
            return _REPLY.validate_python(json.loads(stored))
        reply = self._send("/chat/completions" if chat else "/responses", body)
        if file and not reply.refusal and usable(reply):
            write_cached(file, json.dumps(asdict(reply)).encode())
        return reply

    def _send(self, path: str, body: dict[str, Any]) -> Reply:
        import openai

        where = f"{self.name} at {self._client.base_url.netloc.decode()}"
        try:
            # The typed methods would walk every schema of every tool on each request.
            answer = self._client.post(path, body=body, cast_to=object)
            return _REPLY.validate_python(
                _chat(answer) if "messages" in body else _responses(answer)
            )
        except openai.APIError as error:
            detail = error.body.get("message") if isinstance(error.body, dict) else None
            problem = shortened(str(detail or error.message), 300).rstrip(".")
            if getattr(error, "status_code", None) in _REFUSED:
                return Reply(refusal=problem)
            raise ModelError(
                f"{where} failed: {problem}. Check the model, the base URL and OPENAI_API_KEY, then run this again: "
                "it goes on where it stopped."
            ) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise ModelError(
                f"{where} did not answer {path} as OpenAI does. Check the base URL."
            ) from error


def _chat(answer: Any) -> dict[str, Any]:
    message = answer["choices"][0]["message"]
    calls = [
        (call["function"]["name"], call["function"].get("arguments"))
        for call in message.get("tool_calls") or ()
    ]
    content = message.get("content") or ""
    text = (
        content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    )
    return {"text": text, "calls": calls, "tokens": (answer.get("usage") or {}).get("total_tokens")}


def _responses(answer: Any) -> dict[str, Any]:
    items = answer["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    return {
        "text": "".join(part.get("text", "") for part in parts),
        "calls": [
            (item["name"], item.get("arguments"))
            for item in items
            if item["type"] == "function_call"
        ],
        "tokens": (answer.get("usage") or {}).get("total_tokens"),
    }
