import json
import random

import pytest

from toolsift.messages._stream import ChatStream


def assemble(deltas):
    stream = ChatStream()
    for delta in deltas:
        stream.feed({"choices": [{"index": 0, "delta": delta}]})
    stream.feed({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    stream.feed({"choices": []})
    return stream.whole()["choices"][0]["message"]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("index", ["own", "missing", "zero"])
@pytest.mark.parametrize("ids", ["first", "every", "none", "shared"])
def test_calls_are_recovered_however_they_are_cut(seed, index, ids):
    rng = random.Random(seed)
    values = [{}, {"city": "北京"}, {"a": {"b": [1, {}]}}, {"text": '}{"x": 1}'}, {"a": "aaaaaaaa"}]
    calls = [
        (rng.choice(["get", "get_time"]), json.dumps(rng.choice(values), ensure_ascii=False))
        for _ in range(4)
    ]
    repeat_name, queues = rng.random() < 0.3, []
    for number, (name, arguments) in enumerate(calls):
        # Under a shared id, an empty or a whole first fragment could as well be a repeat of the
        # call before.
        first = int(ids == "shared")
        cuts = sorted(
            rng.sample(
                range(first, len(arguments)), min(len(arguments) - first, rng.randrange(first, 5))
            )
        )
        queues.append([])
        for at, (start, end) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
            named = not at or repeat_name
            fragment = {
                "function": {
                    "arguments": arguments[start:end],
                    "name": name if named else rng.choice([None, ""]),
                }
            }
            if index != "missing":
                fragment["index"] = number if index == "own" else 0
            if ids == "every" or (not at and ids != "none"):
                fragment["id"] = "same" if ids == "shared" else f"c{number}"
            queues[-1].append(fragment)
    # Fragments can interleave only where something says whose they are. Calls still start in order.
    can_interleave, started, fragments = index == "own" or ids == "every", 0, []
    while waiting := [number for number in range(min(started + 1, 4)) if queues[number]]:
        number = rng.choice(waiting) if can_interleave else waiting[0]
        started = max(started, number + 1)
        fragments.append(queues[number].pop(0))
    message = assemble({"role": "assistant", "tool_calls": [fragment]} for fragment in fragments)
    assert [
        (call["function"]["name"], call["function"]["arguments"]) for call in message["tool_calls"]
    ] == calls
    assert message["role"] == "assistant"
    if ids in ("first", "every"):
        assert [call["id"] for call in message["tool_calls"]] == ["c0", "c1", "c2", "c3"]


def test_a_name_in_pieces_and_arguments_as_an_object():
    fragments = [
        {"index": 0, "id": "a", "function": {"name": "get_"}},
        {"index": 0, "function": {"name": "time"}},
        {"index": 0, "function": {"arguments": {"zone": "UTC"}}},
    ]
    (call,) = assemble([{"tool_calls": fragments}])["tool_calls"]
    assert call == {"id": "a", "function": {"name": "get_time", "arguments": '{"zone": "UTC"}'}}


@pytest.mark.parametrize(
    "pieces", [["{}", '{"a"', ": 1}"], ['{"a"', ": 1}", '{"a": 1}'], ['{"a": 1}', ""]]
)
def test_a_placeholder_or_a_repeat_is_no_second_call(pieces):
    head = {"index": 0, "id": "a", "function": {"name": "get"}}
    opening = [head | {"function": {"name": "get", "arguments": pieces[0]}}]
    rest = [{"index": 0, "function": {"arguments": piece}} for piece in pieces[1:-1]]
    closing = [head | {"function": {"name": "get", "arguments": pieces[-1]}}]
    (call,) = assemble([{"tool_calls": opening + rest + closing}])["tool_calls"]
    assert call["function"]["arguments"] == '{"a": 1}'


def test_reasoning_is_joined_block_by_block():
    def part(**fields):
        return {
            "reasoning": "ha",
            "reasoning_details": [{"type": "reasoning.text", "format": "f", "index": 0, **fields}],
        }

    message = assemble([part(text="ha"), part(text="ha"), part(signature="s"), part(text="next")])
    assert message["reasoning"] == "hahahaha"
    assert [
        (each["text"], each.get("signature"), each["format"])
        for each in message["reasoning_details"]
    ] == [
        ("haha", "s", "f"),
        ("next", None, "f"),
    ]
