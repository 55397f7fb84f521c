"""Write a conversation as Chat or Responses takes it. Only text, calls and results carry over."""

from collections.abc import Callable

from toolsift._json import Json
from toolsift.messages.readers._dispatch import RequestLike, read_messages


def chat_messages(request: RequestLike, exported: Callable[[str], str]) -> list[Json]:
    """Chat messages from those of any form. `exported` gives a tool's name at the provider."""
    written: list[Json] = []
    for message in read_messages(request):
        for result in message.results:
            written.append({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
        if message.text:
            written.append({"role": message.role, "content": message.text})
        for call in message.calls:
            # Responses has an item for each call, where Chat has them all in one message.
            if not written or written[-1]["role"] != "assistant":
                written.append({"role": "assistant", "content": None})
            function = {"name": exported(call.name), "arguments": call.arguments_json}
            calls = written[-1].setdefault("tool_calls", [])
            calls.append({"id": call.id, "type": "function", "function": function})
    return written


def responses_input(messages: list[Json]) -> list[Json]:
    """Responses items from what `chat_messages` wrote."""
    items = []
    for message in messages:
        if message["role"] == "tool":
            output = {"call_id": message["tool_call_id"], "output": message["content"]}
            items.append({"type": "function_call_output", **output})
        elif message["content"]:
            items.append({"role": message["role"], "content": message["content"]})
        for call in message.get("tool_calls", ()):
            items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items
