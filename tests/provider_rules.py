"""What providers refuse with a 400, from their docs and from public reports."""

import json
import re


class Memory:
    """What a provider knows of its earlier replies, and refuses a request for."""

    def __init__(self):
        self._signed_under = {}
        self._thought_before = set()
        self._awaited = {}

    def note(self, body, reply, whole):
        signatures = signatures_of({"content": reply.items, **reply.extra})
        for signature in signatures:
            self._signed_under[signature] = _prefix(body, len(history_of(body)))
        if signatures:
            self._thought_before.update(each["id"] for each in reply.calls)
        if whole.get("object") == "response":
            self._awaited[whole["id"]] = {each["id"] for each in reply.calls}

    def refusal(self, body):
        history = history_of(body)
        answered = {item.get("call_id") for item in history if "output" in item}
        if missing := self._awaited.get(body.get("previous_response_id"), set()) - answered:
            return f"no tool output found for {missing}"
        if str(body.get("model")).startswith(("deepseek", "kimi")):
            return self._missing_thinking(history)
        for index, message in enumerate(history):
            for signature in signatures_of(message):
                prefix = _prefix(body, index)
                if self._signed_under.get(signature, prefix) != prefix:
                    return "a thinking block is bound to a different conversation"
        if body.get("thinking", {}).get("type") == "enabled":
            return self._missing_thinking(history[-2:])
        return None

    def _missing_thinking(self, messages):
        for message in messages:
            ids = {block["id"] for block in blocks_of(message, "tool_use")}
            if ids & self._thought_before and not signatures_of(message):
                return "a reply's thinking must be passed back with its calls"
        return None


def _prefix(body, end):
    """What thinking is bound to. A model that is named for Claude binds the messages too."""
    if not str(body.get("model")).startswith("claude"):
        return body.get("tools")
    messages = []
    for message in history_of(body)[:end]:
        content = message.get("content")
        if isinstance(content, list):
            content = [block for block in content if block["type"] != "thinking"]
        messages.append((message.get("role"), content))
    return body.get("tools"), body.get("system"), messages


def functions_of(body, others=False):
    """The functions that a request declares, however they are nested, and perhaps its others."""
    functions = []
    for tool in body.get("tools") or ():
        if "functionDeclarations" in tool:
            functions += tool["functionDeclarations"]
        elif tool.get("type") == "namespace":
            functions += [each | {"namespace": tool["name"]} for each in tool["tools"]]
        elif others or tool.get("type") == "function" or "input_schema" in tool:
            functions.append(tool.get("function", tool))
    return functions


def refusal(body, api):
    """Why a provider would answer 400, or None. `api` is a key of WRITERS."""
    if api == "gemini":
        return _gemini_refusal(body)
    tools = body.get("tools")
    functions = functions_of(body)
    names = [function.get("name", "") for function in functions]
    full_names = [(function.get("namespace"), function.get("name")) for function in functions]
    if problem := _bad_deferral(body, api, functions) or _bad_order(body, api, names):
        return problem
    if tools == [] or (api == "completions" and len(tools or ()) > 128):
        return f"tools has {len(tools)} items"
    if not tools and api == "completions" and body.keys() & {"tool_choice", "parallel_tool_calls"}:
        return "tool_choice and parallel_tool_calls need tools"
    for function, name in zip(functions, names, strict=True):
        schema = function.get("parameters") or function.get("input_schema") or {"type": "object"}
        if (
            not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
            or full_names.count((function.get("namespace"), name)) > 1
        ):
            return f"the tool name {name!r} is bad or repeated"
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
            return f"the schema of {name} has no plain object at its root"
    if isinstance(choice := body.get("tool_choice"), dict):
        nested = api == "completions"
        if choice["type"] in ("function", "allowed_tools") and (choice["type"] in choice) != nested:
            return "tool_choice has another API's form"
        for each in choice.get("allowed_tools", choice).get("tools", [choice]):
            if (
                each["type"] in ("function", "tool")
                and each.get("function", each)["name"] not in names
            ):
                return "tool_choice names a tool that is not in tools"
    return _broken_history(body, api, names)


def _bad_deferral(body, api, functions):
    deferred = [function for function in functions if function.get("defer_loading")]
    if any("cache_control" in function for function in deferred):
        return "a deferred tool has cache_control"
    if deferred and api == "messages" and len(deferred) == len(body["tools"]):
        return "every tool is deferred"
    return None


def _bad_order(body, api, names):
    history = history_of(body)
    for message, following in zip(history, [*history[1:], None], strict=False):
        if message.get("type") == "reasoning" and (
            following is None or following.get("role") == "user" or "output" in following
        ):
            return "a reasoning item lacks the item that it led to"
        if "created_by" in message:
            return "created_by is not an input"
        if api != "messages":
            continue
        if message["role"] == "system" and following and following["role"] != "assistant":
            return "a system message must precede an assistant message or end the array"
        for block in (*blocks_of(message, "tool_addition"), *blocks_of(message, "tool_removal")):
            if block["tool"]["type"] == "tool_reference" and block["tool"]["name"] not in names:
                return "a tool change names a tool that is not in tools"
    return None


def _gemini_refusal(body):
    names = [function["name"] for function in functions_of(body)]
    if len(names) > 512 or len(set(names)) < len(names):
        return "the functions are too many, or one is repeated"
    config = body.get("toolConfig", {}).get("functionCallingConfig", {})
    if not set(config.get("allowedFunctionNames", ())) <= set(names):
        return "allowedFunctionNames names a function that is not declared"
    waiting = []
    for content in body["contents"]:
        calls = [part for part in content["parts"] if "functionCall" in part]
        answers = [
            part["functionResponse"] for part in content["parts"] if "functionResponse" in part
        ]
        if [each["name"] for each in answers] != waiting:
            return "the function responses do not match the calls before them"
        if calls and "thoughtSignature" not in calls[0]:
            return "a function call is missing its thought signature"
        if any("id" in part["functionCall"] for part in calls):
            return "a function call has an id that the model did not give it"
        waiting = [part["functionCall"]["name"] for part in calls]
    return f"the calls {waiting} have no response" if waiting else None


def _broken_history(body, api, names):
    waiting = []
    for message in history_of(body):
        kind = message.get("type")
        answers = [block["tool_use_id"] for block in blocks_of(message, "tool_result")]
        if message.get("role") == "tool" or kind in ("function_call_output", "tool_search_output"):
            answers.append(message.get("tool_call_id", message.get("call_id")))
        for answered in answers:
            if answered in waiting:
                waiting.remove(answered)
            elif not body.get("previous_response_id"):
                return f"the result for {answered!r} follows no such call"
        for result in blocks_of(message, "tool_result"):
            if any(
                block["tool_name"] not in names for block in blocks_of(result, "tool_reference")
            ):
                return "a tool_reference names a tool that is not in tools"
        if waiting and message.get("role") in (
            "user",
            "system",
            "assistant" if api != "responses" else "user",
        ):
            break
        calls = [*(message.get("tool_calls") or ()), *blocks_of(message, "tool_use")]
        calls += (
            [{**message, "id": message["call_id"]}]
            if kind in ("function_call", "tool_search_call")
            else []
        )
        is_empty = message.get("tool_calls") == [] or (not calls and message.get("content") is None)
        if api == "completions" and message.get("role") == "assistant" and is_empty:
            return "an assistant message has neither content nor calls"
        for each in calls:
            if not each.get("id") or each["id"] in waiting:
                return f"the call id {each.get('id')!r} is missing or repeated"
            if each.get("type") in ("function", "function_call"):
                if not re.fullmatch(
                    r"[A-Za-z0-9_-]{1,64}", each.get("function", each).get("name") or ""
                ):
                    return "a call in the history has a bad name"
                try:
                    json.loads(each.get("function", each)["arguments"])
                except (KeyError, TypeError, ValueError):
                    return "a call's arguments are not a JSON string"
            waiting.append(each["id"])
    return f"the calls {waiting} have no result" if waiting else None


def history_of(body):
    history = body.get("messages") or body.get("input") or body.get("contents")
    return history if isinstance(history, list) else []


def blocks_of(message, kind):
    content = message.get("content")
    return (
        [block for block in content if block.get("type") == kind]
        if isinstance(content, list)
        else []
    )


def signatures_of(message):
    return [
        block["signature"]
        for block in (*blocks_of(message, "thinking"), *message.get("thinking_blocks", ()))
    ]
