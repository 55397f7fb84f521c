"""Billed input tokens of `Agent` over long conversations.

    python -m eval.accuracy.tokens [--sizes 500] [--pad FILE_OR_FOLDER...]

The real Agent writes its own requests. A simulated model calls the tool that each workplace case
expects, and searches first if it lacks that tool. Tokens are bytes / 4. A request pays 0.1 for the
longest prefix that an earlier request of its conversation had, and 1.25 for the rest. A prefix
under 1,024 tokens is not cached, and pays 1.
"""

import argparse
import json
import random
import sys
from functools import partial
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

from toolsift import Agent, Catalog, Router
from toolsift.agent import working_set
from toolsift.toolset import compact

ROOT = Path(__file__).parents[2]
READ_PRICE = 0.1
WRITE_PRICE = 1.25
SHORTEST_CACHED = 1_024


def tokens(value):
    return len(compact(value).encode()) / 4


def bill(requests):
    """Each request is its tools and then its messages. A change loses the cache from there on."""
    prefixes = {}  # A tree, with a level for each part.
    total = 0.0
    for parts in requests:
        node = prefixes
        size = 0.0
        cached = 0.0
        for part in parts:
            text = compact(part)
            size += len(text.encode()) / 4
            if text in node and size >= SHORTEST_CACHED:
                cached = size
            node = node.setdefault(text, {})
        price = WRITE_PRICE if size >= SHORTEST_CACHED else 1
        total += READ_PRICE * cached + price * (size - cached)
    return total


def calling(name, arguments, number):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Model:
    """Stands in for the client. A search always finds the tool, so a miss costs one request."""

    def __init__(self, answer):
        self.chat = SimpleNamespace(completions=self)
        self.requests = []
        self.wanted = []
        self.searches = 0
        self._answer = answer

    def create(self, *, messages, tools, **_):
        self.requests.append([tools, *messages])
        message = {"role": "assistant", "content": self._answer}
        if self.wanted:
            message = calling(*self._next_call(messages, tools), len(self.requests))
        body = {"choices": [{"message": message, "finish_reason": "stop"}]}
        return SimpleNamespace(to_dict=lambda **_: body)

    def _next_call(self, messages, tools):
        name = self.wanted[0]
        if any(tool["function"]["name"] == name for tool in tools):
            return self.wanted.pop(0), {}
        said = "".join(message.get("content") or "" for message in messages)
        # A search's result, or a note, has defined it.
        if f'"name":"{name}"' in said or f"\n{name}(" in said:
            return "call_tool", {"name": self.wanted.pop(0), "arguments": {}}
        self.searches += 1
        return "search_tools", {"query": name}


def with_result(messages, call_ids, result):
    """The simulated arguments are empty, so each call's error gives way to a result."""
    replaced = []
    for message in messages:
        if message.get("tool_call_id") in call_ids:
            # A note that the Agent has put after the result stays.
            _, start, note = message["content"].partition("\n\n<more_tools>")
            message = {**message, "content": result + start + note}
        replaced.append(message)
    return replaced


def with_agent(router, cases, result, answer):
    """The Agent's requests, and the share of turns that took no search."""
    model = Model(answer)
    agent = Agent(router, client=model, model="simulated")
    messages = []
    for case in cases:
        model.wanted = list(case["expected"])
        turn_start = len(model.requests)
        run = agent.run([*messages, {"role": "user", "content": case["query"]}])
        call_ids = {outcome.id for outcome in run.outcomes if outcome.name != "search_tools"}
        messages = with_result(run.messages, call_ids, result)
        for request in model.requests[turn_start:]:
            request[1:] = with_result(request[1:], call_ids, result)
    return model.requests, 1 - model.searches / len(cases)


def without_search(router, cases, result, answer, choose):
    """The requests of a loop that sends what `choose` picks, and the share of turns it served.

    A turn that missed goes on as if it had not, so every strategy pays for the same calls.
    """
    requests = []
    messages = []
    served = 0
    for case in cases:
        messages.append({"role": "user", "content": case["query"]})
        chosen = choose(messages)
        tools = router.exporter.export(chosen, "openai")
        served += set(case["expected"]) <= {tool.name for tool in chosen}
        for name in case["expected"]:
            requests.append([tools, *messages])
            number = len(requests)
            messages.append(calling(name, {}, number))
            messages.append({"role": "tool", "tool_call_id": f"call_{number}", "content": result})
        requests.append([tools, *messages])
        messages.append({"role": "assistant", "content": answer})
    return requests, served / len(cases)


def strategies(router):
    """Each takes the cases, a result and an answer."""
    sending = partial(without_search, router)
    return {
        "No tools": partial(sending, choose=lambda _: []),
        "Every tool": partial(sending, choose=lambda _: list(router.catalog)),
        "Fresh selection": partial(sending, choose=lambda talk: router.select(talk).tools),
        "`working_set`": partial(sending, choose=lambda talk: working_set(router, talk).tools),
        "`Agent`": partial(with_agent, router),
    }


def draw(cases, turns, repeat, rng):
    """A conversation. A share `repeat` of its turns need the tool of the turn before."""
    talk = []
    for _ in range(turns):
        choices = [case for case in cases if case not in talk] or cases
        if talk and rng.random() < repeat:
            last = talk[-1]
            choices = [case for case in choices if case["expected"] == last["expected"]] or [last]
        talk.append(rng.choice(choices))
    return talk


def padding(paths):
    if paths:
        return list(Catalog.load(*paths))
    sys.path.insert(0, str(ROOT / "router" / "training"))
    from corpus import read_corpus

    tools = []
    for labelled in read_corpus():
        if labelled.english:
            tools += Catalog(labelled.tools, source=labelled.name)
    return tools


def tool_pool(pad):
    """The workplace tools and then the others, each in a random order."""
    own = Catalog.load(ROOT / "catalog" / "workplace.jsonl")
    others = {tool.original_name: tool for tool in padding(pad) if tool.original_name not in own}
    rng = random.Random(0)
    return rng.sample(list(own), len(own)) + rng.sample(list(others.values()), len(others))


def english_cases():
    text = (ROOT / "eval" / "workplace" / "cases.jsonl").read_text(encoding="utf-8")
    rows = map(json.loads, text.splitlines())
    return [row for row in rows if "query" in row and row["query"].isascii()]


def row_for(router, cases, options):
    result = "data" * options.result_tokens
    answer = "Done" + " ok." * (options.answer_tokens - 1)
    rng = random.Random(len(router.catalog))
    usable = [case for case in cases if all(name in router.catalog for name in case["expected"])]
    talks = [draw(usable, options.turns, options.repeat, rng) for _ in range(options.conversations)]
    each = mean(map(tokens, router.exporter.export(router.catalog, "openai")))
    cells = [f"{len(router.catalog):,}", f"{each:.0f}"]
    costs = {}
    for name, strategy in strategies(router).items():
        runs = [strategy(talk, result, answer) for talk in talks]
        costs[name] = mean(bill(requests) for requests, _ in runs)
        share = mean(served for _, served in runs)
        cell = f"{costs[name] / 1000:.0f}"
        if name != "No tools" and share < 1:
            cell += f" ({share:.0%})"
        cells.append(cell)
    cells.append(f"{costs['`Agent`'] / costs['Every tool']:.1%}")
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[25, 100, 500, 1000])
    parser.add_argument(
        "--pad", nargs="+", help="Tools to fill up with. The default is the corpus."
    )
    parser.add_argument("--conversations", type=int, default=5)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument(
        "--repeat", type=float, default=0, help="The share of turns that need the last tool again."
    )
    parser.add_argument("--result-tokens", type=int, default=150)
    parser.add_argument("--answer-tokens", type=int, default=60)
    options = parser.parse_args()

    pool = tool_pool(options.pad)
    cases = english_cases()
    print("Thousands of billed input tokens (and the turns that had their tool unsearched).\n")
    print("| Tools | Tokens each |", " | ".join(strategies(None)), "| `Agent` / every tool |")
    print("|---:" * 8 + "|")
    for size in options.sizes:
        print(row_for(Router(pool[:size]), cases, options), flush=True)


if __name__ == "__main__":
    main()
