"""Tools on subjects so far apart that any ranker tells them apart."""

TOPICS = """
weather invoice flight recipe password guitar vaccine football mortgage satellite garden museum
bicycle poem volcano dentist parking wedding chess printer whale cinema lottery laundry telescope
coffee passport plumber yoga podcast glacier taxi library furniture perfume election battery
camping tattoo pizza subway fishing diamond firewall origami painting shoes horoscope dinosaur
violin
""".split()  # noqa: SIM905


def plain_definitions():
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return [
        {"name": f"get_{topic}", "description": f"Look up the {topic}.", "parameters": schema}
        for topic in TOPICS
    ]


def definitions(api="chat"):
    tools = plain_definitions()
    if api == "anthropic":
        for tool in tools:
            tool["input_schema"] = tool.pop("parameters")
        return tools
    return [
        {"type": "function", **({"function": tool} if api == "chat" else tool)} for tool in tools
    ]


def ask(topic):
    return {"role": "user", "content": f"Look up the {topic} for me"}


def exchange(name, api="chat", arguments="{}", result="ok", id="c1"):
    """A call and its result."""
    if api == "responses":
        return [
            {"type": "function_call", "call_id": id, "name": name, "arguments": arguments},
            {"type": "function_call_output", "call_id": id, "output": result},
        ]
    if api == "anthropic":
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": id, "name": name, "input": {}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": id, "content": result}],
            },
        ]
    function = {"name": name, "arguments": arguments}
    return [
        {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def conversation(topics, api="chat", calling=True):
    messages = []
    for topic in topics:
        messages += [ask(topic), *(exchange(f"get_{topic}", api) if calling else ())]
        messages.append({"role": "assistant", "content": "Done."})
    return messages
