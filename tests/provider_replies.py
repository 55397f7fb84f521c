"""How the scripted provider writes a reply in each API's form: whole, and as a stream's events."""

import itertools
import json

numbers = itertools.count(1)


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _tokens(body):
    return len(json.dumps(body)) // 4


def _chat(reply, body):
    calls = [
        {key: value for key, value in each.items() if key not in ("name", "arguments")}
        | {"type": "function", "function": {"name": each["name"], "arguments": each["arguments"]}}
        for each in reply.calls
    ]
    finish = "length" if reply.cut else "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": reply.text or None, **reply.extra}
    head = {"id": f"chatcmpl-{next(numbers)}", "created": 1, "model": body.get("model")}
    usage = {
        "prompt_tokens": _tokens(body),
        "completion_tokens": 5,
        "total_tokens": _tokens(body) + 5,
    }
    deltas = [
        {"role": "assistant", **reply.extra},
        *({"content": piece} for piece in _pieces(reply.text)),
    ]
    for index, each in enumerate(calls):
        deltas.append(
            {
                "tool_calls": [
                    {**each, "index": index, "function": {**each["function"], "arguments": ""}}
                ]
            }
        )
        pieces = _pieces(each["function"]["arguments"])
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces
        ]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    events = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    if (body.get("stream_options") or {}).get("include_usage"):
        events.append({**events[0], "choices": [], "usage": usage})
    choice = {
        "index": 0,
        "message": message | ({"tool_calls": calls} if calls else {}),
        "finish_reason": finish,
    }
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [
        *events,
        "[DONE]",
    ]


def _responses(reply, body):
    status = "incomplete" if reply.cut else "completed"
    output = list(reply.items)
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {
            "type": "message",
            "id": f"msg_{next(numbers)}",
            "role": "assistant",
            "status": status,
        }
        output.append({**item, "content": content})
    for each in reply.calls:
        output.append(
            {**each, "type": "function_call", "id": f"fc_{next(numbers)}", "call_id": each["id"]}
        )
        output[-1]["status"] = status
    usage = {"input_tokens": _tokens(body), "output_tokens": 5, "total_tokens": _tokens(body) + 5}
    usage |= {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {
        "id": f"resp_{next(numbers)}",
        "object": "response",
        "created_at": 1,
        "model": body.get("model"),
    }
    whole |= {
        "status": status,
        "output": output,
        "usage": usage,
        "parallel_tool_calls": True,
        "tools": [],
    }
    whole |= {
        "tool_choice": "auto",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut else None,
    }
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(output):
        place = {"output_index": index, "item_id": item.get("id"), "content_index": 0}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(
            item["type"], {}
        )
        events.append(
            {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        )
        if item["type"] == "message":
            events.append(
                {
                    "type": "response.content_part.added",
                    **place,
                    "part": item["content"][0] | {"text": ""},
                }
            )
        if empty:
            kind = "output_text" if item["type"] == "message" else "function_call_arguments"
            pieces = _pieces(item.get("arguments", reply.text))
            events += [
                {"type": f"response.{kind}.delta", **place, "delta": piece} for piece in pieces
            ]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{status}", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(reply, body):
    content = [*reply.items, *([{"type": "text", "text": reply.text}] if reply.text else [])]
    for each in reply.calls:
        content.append({"type": "tool_use", "id": each["id"], "name": each["name"]})
        content[-1]["input"] = json.loads(each["arguments"])
    stop = {"stop_reason": "max_tokens" if reply.cut else "tool_use" if reply.calls else "end_turn"}
    whole = {
        "id": f"msg_{next(numbers)}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
    }
    whole["usage"] = {"input_tokens": _tokens(body), "output_tokens": 5}
    events = [{"type": "message_start", "message": whole | {"content": []}}]
    for index, block in enumerate(content):
        opening, deltas = _block_in_pieces(block)
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [
            {"type": "content_block_delta", "index": index, "delta": each} for each in deltas
        ]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return whole | stop | {"content": content}, events


def _block_in_pieces(block):
    """A content block as it opens, and the deltas that complete it."""
    if block["type"] == "text":
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        return block | {"text": ""}, deltas
    if block["type"] == "tool_use":
        pieces = _pieces(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return block | {"input": {}}, deltas
    if block["type"] == "thinking":
        pieces = _pieces(block["thinking"])
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return block | {"thinking": "", "signature": ""}, deltas
    return block, []


def _gemini(reply, body):
    calls = []
    for each in reply.calls:
        calls.append(
            {"functionCall": {"name": each["name"], "args": json.loads(each["arguments"])}}
        )
    if calls:
        calls[0]["thoughtSignature"] = "c2lnbmVk"
    usage = {"promptTokenCount": _tokens(body), "candidatesTokenCount": 5}
    usage["totalTokenCount"] = _tokens(body) + 5
    usage["promptTokensDetails"] = [{"modality": "TEXT", "tokenCount": _tokens(body)}]

    def response(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "usageMetadata": usage}

    reason = "MAX_TOKENS" if reply.cut else "STOP"
    said = [{"text": reply.text}] if reply.text else []
    streamed = [*reply.items, *({"text": piece} for piece in _pieces(reply.text)), *calls]
    events = [response([part]) for part in streamed]
    events.append(response([{"text": ""}], finishReason=reason))
    return response([*reply.items, *said, *calls], finishReason=reason), events


WRITERS = {"completions": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}
