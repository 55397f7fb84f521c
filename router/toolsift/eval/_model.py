"""An OpenAI-compatible model that is asked many independent questions."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import TypeAdapter

from toolsift._cache import cache_folder
from toolsift._display import shortened
from toolsift._errors import ModelError, RequestError
from toolsift._json import Json, mapping
from toolsift._progress import progress
from toolsift.eval._reply_cache import ReplyCache
from toolsift.messages import responses_input

if TYPE_CHECKING:
    from openai import OpenAI

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_CACHE_VERSION = 1
# With these the fault lies in one request, so the others may still succeed.
_REFUSAL_STATUSES = (400, 413, 422)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """What the model answered.

    Attributes:
        calls: Each name with its arguments.
        refusal: Why the endpoint would not take the request.
    """

    text: str = ""
    calls: tuple[tuple[str, Any], ...] = ()
    tokens: int | None = None
    refusal: str = ""


_REPLY = TypeAdapter(Reply)


class ChatModel:
    """A model whose replies are kept on disk as they come, so that a stopped run can go on.

    Args:
        client: Sets the base URL and key. The default is `OpenAI()`.
        concurrency: The most requests in flight.
        cache: A folder, True for the user's cache folder, or False. It holds up to 256 MiB.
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

        if api not in ("chat", "responses"):
            raise RequestError(f"api must be 'chat' or 'responses', not {api!r}.")
        if concurrency < 1:
            raise RequestError(f"concurrency must be 1 or more, not {concurrency}.")
        try:
            self._client = client or openai.OpenAI()
        except openai.OpenAIError as error:
            raise ModelError(f"Cannot make an OpenAI client: {error}") from error
        self.name = name
        self.provider = "openai" if api == "chat" else "responses"
        self.refresh = refresh
        self._concurrency = concurrency
        self._cache = None
        if cache is True:
            self._cache = ReplyCache(cache_folder() / "replies")
        elif cache is not False:
            self._cache = ReplyCache(Path(cache))

    def each(self, task: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
        """Run a task for every item, several at once, and give the answers in order.

        The first error stops them all, so that a wrong key costs one request and not thousands.
        """
        errors: list[BaseException] = []

        def guarded(item: Item) -> Answer:
            if errors:
                raise errors[0]
            try:
                return task(item)
            except BaseException as error:
                errors.append(error)
                raise

        pool = ThreadPoolExecutor(self._concurrency)
        try:
            futures = [pool.submit(guarded, item) for item in items]
            for future in progress(futures, f"Asking {self.name}"):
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
        """Send Chat messages, with tools in `provider`'s form. Only a `usable` reply is cached."""
        body: Json
        if self.provider == "openai":
            body = {"messages": messages, "model": self.name}
        else:
            body = {"input": responses_input(messages), "store": False, "model": self.name}
        if tools:
            body["tools"] = list(tools)

        request = json.dumps([_CACHE_VERSION, str(self._client.base_url), body])
        if self._cache and not self.refresh:
            stored = self._cache.get(request)
            if stored:
                return _REPLY.validate_python(json.loads(stored))
        reply = self._send(body)
        if self._cache and not reply.refusal and usable(reply):
            self._cache.put(request, json.dumps(asdict(reply)).encode())
        return reply

    def _send(self, body: Json) -> Reply:
        import openai

        is_chat = self.provider == "openai"
        path = "/chat/completions" if is_chat else "/responses"
        where = f"{self.name} at {self._client.base_url.netloc.decode()}"
        try:
            # The typed methods would walk every schema of every tool on each request.
            answer: Any = self._client.post(path, body=body, cast_to=object)
            fields = _chat_reply(answer) if is_chat else _responses_reply(answer)
            fields["tokens"] = mapping(answer.get("usage")).get("total_tokens")
            return _REPLY.validate_python(fields)
        except openai.APIError as error:
            detail = mapping(error.body).get("message") or error.message
            problem = shortened(str(detail), 300).rstrip(".")
            if getattr(error, "status_code", None) in _REFUSAL_STATUSES:
                return Reply(refusal=problem)
            raise ModelError(
                f"{where} failed: {problem}. Check the model, the base URL and OPENAI_API_KEY, "
                "then run this again: it goes on where it stopped."
            ) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise ModelError(
                f"{where} did not answer {path} as OpenAI does. Check the base URL."
            ) from error


def _chat_reply(answer: Any) -> Json:
    message = answer["choices"][0]["message"]
    calls = []
    for call in message.get("tool_calls") or ():
        calls.append((call["function"]["name"], call["function"].get("arguments")))
    return {"text": _text_of(message.get("content") or ""), "calls": calls}


def _responses_reply(answer: Any) -> Json:
    text = ""
    calls = []
    for item in answer["output"]:
        if item["type"] == "message":
            text += _text_of(item["content"])
        elif item["type"] == "function_call":
            calls.append((item["name"], item.get("arguments")))
    return {"text": text, "calls": calls}


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)
