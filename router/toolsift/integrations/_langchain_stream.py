"""Keep toolsift's own calls out of what LangGraph streams with `stream_mode="messages"`."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables.config import var_child_runnable_config

from toolsift.integrations._exchange import BETWEEN_ROUNDS
from toolsift.messages import read_messages

# A namespace, the stream's mode, and a message with its metadata.
Part = tuple[Any, str, tuple[Any, Any]]
Emit = Callable[[Part], None]


class StreamFilter:
    """Makes one streamed message of all the rounds of a request.

    Text passes as it comes. From a round's first call on, the chunks wait for `end_round`, when it
    is known which calls are the agent's.
    """

    def __init__(self) -> None:
        self._held: list[tuple[Emit, Part]] = []
        self._first_id: str | None = None
        self._has_text = False
        self._follows_text = False

    @contextmanager
    def filtering(self) -> Iterator[None]:
        """Within this, a model's chunks reach the graph's stream through the filter."""
        config = var_child_runnable_config.get() or {}
        callbacks = config.get("callbacks")
        if not isinstance(callbacks, BaseCallbackManager):
            yield
            return
        callbacks = callbacks.copy()
        callbacks.handlers = list(map(self._filtered, callbacks.handlers))
        token = var_child_runnable_config.set({**config, "callbacks": callbacks})
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def end_round(self, written: AIMessage, shown: AIMessage, reply: AIMessage | None) -> None:
        """Pass on what was held.

        Args:
            written: The round's reply, as the model wrote it.
            shown: What the agent may see of that.
            reply: All the rounds as one, if this was the last.
        """
        held = self._held
        self._held = []
        self._follows_text = self._has_text
        if not held:
            return
        emit, part = held[-1]
        if not isinstance(_message(part), AIMessageChunk):
            # The model does not stream, so its whole reply is the only message.
            if reply is not None:
                emit(_with_message(part, reply))
        elif shown is written:
            for emit, part in held:
                emit(part)
        else:
            chunks = [_message(part) for _, part in held]
            emit(_with_message(part, self._rest(chunks, shown, is_last=reply is not None)))

    def _filtered(self, handler: Any) -> Any:
        # LangGraph's StreamMessagesHandler is private, so it is known by its fields.
        if not (hasattr(handler, "stream") and hasattr(handler, "seen")):
            return handler
        filtered = copy.copy(handler)
        filtered.stream = partial(self._take, handler.stream)
        return filtered

    def _take(self, emit: Emit, part: Part) -> None:
        message = _message(part)
        if not isinstance(message, AIMessage):
            emit(part)
            return
        if not isinstance(message, AIMessageChunk):
            self._held.append((emit, part))
            return

        self._first_id = self._first_id or message.id
        if message.text and self._follows_text:
            emit(_with_message(part, AIMessageChunk(content=BETWEEN_ROUNDS, id=self._first_id)))
            self._follows_text = False
        self._has_text = self._has_text or bool(message.text)
        part = _with_message(part, message.model_copy(update={"id": self._first_id}))
        if self._held or message.tool_call_chunks:
            self._held.append((emit, part))
        else:
            emit(part)

    def _rest(self, held: list[Any], shown: AIMessage, *, is_last: bool) -> AIMessageChunk:
        """One chunk in place of the held ones, with only the calls that are shown."""
        whole: AIMessageChunk = sum(held[1:], held[0])
        calls = []
        for index, call in enumerate(read_messages([shown])[0].calls):
            arguments = call.arguments_json
            calls.append(tool_call_chunk(name=call.name, args=arguments, id=call.id, index=index))
        return AIMessageChunk(
            content=str(whole.text),
            id=self._first_id,
            tool_call_chunks=calls,
            usage_metadata=whole.usage_metadata,
            response_metadata=whole.response_metadata if is_last else {},
            chunk_position="last" if is_last else None,
        )


def _message(part: Part) -> Any:
    _, _, (message, _) = part
    return message


def _with_message(part: Part, message: AIMessage) -> Part:
    namespace, mode, (_, metadata) = part
    return namespace, mode, (message, metadata)
