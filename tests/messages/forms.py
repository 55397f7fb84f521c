"""Write one conversation in each provider's form.

A conversation is a list of events: ("system", text), ("user", text), ("say", text), and
("call", name, arguments, result).
"""

import json

from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

ROLES = {"system": "system", "user": "user", "say": "assistant"}


def _writer(write_text, write_call):
    def write(events):
        messages = []
        for number, (kind, *fields) in enumerate(events):
            if kind == "call":
                messages += write_call(f"call_{number}", *fields)
            else:
                messages.append(write_text(ROLES[kind], *fields))
        return messages

    return write


def _plain_text(role, text):
    return {"role": role, "content": text}


def _chat_call(call_id, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": (call,)},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def _responses_text(role, text):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return {"type": "message", "role": role.replace("system", "developer"), "content": [part]}


def _responses_call(call_id, name, arguments, result):
    call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
    return [
        {"type": "function_call", **call},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def _anthropic_text(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


def _anthropic_call(call_id, name, arguments, result):
    use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


def _gemini_text(role, text):
    return {"role": role.replace("assistant", "model"), "parts": [{"text": text}]}


def _gemini_call(call_id, name, arguments, result):
    call = {"id": call_id, "name": name, "args": arguments}
    response = {"id": call_id, "name": name, "response": {"output": result}}
    return [
        {"role": "model", "parts": [{"functionCall": call}]},
        {"role": "user", "parts": [{"function_response": response}]},
    ]


def _langchain_text(role, text):
    return {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}[role](text)


def _langchain_call(call_id, name, arguments, result):
    return [
        AIMessage("", tool_calls=[{"id": call_id, "name": name, "args": arguments}]),
        ToolMessage(result, tool_call_id=call_id),
    ]


chat = _writer(_plain_text, _chat_call)
langchain = _writer(_langchain_text, _langchain_call)
FORMS = {
    "chat": chat,
    "capitalised": _writer(lambda role, text: _plain_text(role.title(), text), _chat_call),
    "responses": _writer(_responses_text, _responses_call),
    "anthropic": _writer(_anthropic_text, _anthropic_call),
    "gemini": _writer(_gemini_text, _gemini_call),
    "langchain": langchain,
    "langchain saved": lambda events: messages_to_dict(langchain(events)),
}
