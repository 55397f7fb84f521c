"""Billed input tokens over long conversations: python -m eval.accuracy.tokens [--sizes 500] [--pad FILE_OR_FOLDER...]

The real Agent writes its own requests. A simulated model calls the tool that each workplace case expects, and searches
first if it lacks that tool. Tokens are bytes / 4. A request pays 0.1 for the longest prefix that an earlier request
of its conversation had, and 1.25 for the rest; a prefix under 1,024 tokens is not cached, and pays 1.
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
from toolsift.agent import WorkingSet, working_set
from toolsift.toolset import additional_tools

ROOT = Path(__file__).parents[2]
READ, WRITE, SHORTEST_CACHED = 0.1, 1.25, 1_024


def tokens(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) / 4


def bill(requests):
    """Each request is its tools and then its messages. A change to any part loses the cache from there on."""
    cache, total = {}, 0.0
    for parts in requests:
        node, cached, size = cache, 0.0, 0.0
        for part in parts:
            key = json.dumps(part, ensure_ascii=False)
            size += tokens(part)
            cached = size if key in node else cached
            node = node.setdefault(key, {})
        cached = cached if cached >= SHORTEST_CACHED else 0
        total += READ * cached + (WRITE if size >= SHORTEST_CACHED else 1) * (size - cached)
    return total


class Model:
    """Stands in for the client. A search always finds the tool, so a miss costs one more request and its results."""

    def __init__(self, answer):
        self.chat = SimpleNamespace(completions=self)
        self.requests, self.wanted, self.searches, self._answer = [], [], 0, answer

    def create(self, *, messages, tools, **_):
        self.requests.append([tools, *messages])
        message = {"role": "assistant", "content": self._answer}
        if self.wanted:
            name, arguments = self.wanted[0], {}
            if not any(tool["function"]["name"] == name for tool in tools):
                forms = f'"name":"{name}"', f"\n{name}("
                if any(form in (each.get("content") or "") for each in messages for form in forms):
                    name, arguments = "call_tool", {"name": name, "arguments": {}}
                else:
                    name, arguments, self.searches = (
                        "search_tools",
                        {"query": name},
                        self.searches + 1,
                    )
            self.wanted = self.wanted[name != "search_tools" :]
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call_{len(self.requests)}", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return SimpleNamespace(
            to_dict=lambda **_: {"choices": [{"message": message, "finish_reason": "stop"}]}
        )


def converse(router, cases, result, answer, **options):
    model, messages = Model(answer), []
    agent = Agent(router, client=model, model="simulated", **options)
    for case in cases:
        model.wanted = list(case["expected"])
        run = agent.run([*messages, {"role": "user", "content": case["query"]}])
        # The simulated arguments are empty, so each call is answered with a result of the chosen size instead.
        calls = {outcome.id for outcome in run.outcomes if outcome.name != "search_tools"}
        messages = [
            each | {"content": result} if each.get("tool_call_id") in calls else each
            for each in run.messages
        ]
        for request in model.requests[-len(run.outcomes) - 1 :]:
            request[1:] = [
                each | {"content": result} if each.get("tool_call_id") in calls else each
                for each in request[1:]
            ]
    return model.requests, 1 - model.searches / len(cases)


def without_search(router, cases, result, answer, choose):
    """The requests of a loop that sends what `choose` picks for the messages, and the share of turns it served.

    A turn that missed goes on as if it had not, so that every strategy pays for the same calls and results.
    """
    requests, messages, additions, served = [], [], {}, 0

    def send():
        requests.append(
            [
                tools,
                *(
                    part
                    for at, each in enumerate(messages)
                    for part in (each, *additions.get(at, ()))
                ),
            ]
        )

    for case in cases:
        messages.append({"role": "user", "content": case["query"]})
        chosen = choose(messages)
        tools = [router.exporter.definition(tool, "openai") for tool in chosen.tools]
        served += set(case["expected"]) <= {tool.name for tool in (*chosen.tools, *chosen.defined)}
        if added := chosen.additions.get(len(messages) - 1):
            additions[len(messages) - 1] = [
                additional_tools(router.exporter.export(added, "responses"))
            ]
        for name in case["expected"]:
            send()
            call = {
                "id": f"call_{len(requests)}",
                "type": "function",
                "function": {"name": name, "arguments": "{}"},
            }
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        send()
        messages.append({"role": "assistant", "content": answer})
    return requests, served / len(cases)


def strategies(router):
    """Each takes the cases, a result and an answer."""
    sending = partial(without_search, router)
    return {
        "No tools": partial(sending, choose=lambda _: WorkingSet(tools=())),
        "Every tool": partial(sending, choose=lambda _: WorkingSet(tools=tuple(router.catalog))),
        "Fresh selection": partial(
            sending, choose=lambda messages: WorkingSet(tools=router.select(messages).tools)
        ),
        "`wrap`": partial(sending, choose=partial(working_set, router)),
        "`wrap`, adding": partial(sending, choose=partial(working_set, router, freeze_after=0)),
        "`Agent`": partial(converse, router),
    }


def draw(cases, turns, repeat, rng):
    talk = []
    for _ in range(turns):
        unused = [case for case in cases if case not in talk] or cases
        again = [case for case in unused if talk and case["expected"] == talk[-1]["expected"]]
        talk.append(rng.choice((again or talk[-1:]) if talk and rng.random() < repeat else unused))
    return talk


def padding(paths):
    if paths:
        return list(Catalog.load(*paths))
    sys.path.insert(0, str(ROOT / "router" / "training"))
    from corpus import read_corpus

    return [
        tool
        for each in read_corpus()
        if each.english
        for tool in Catalog(each.tools, source=each.name)
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[25, 50, 100, 250, 500, 1000])
    parser.add_argument(
        "--pad",
        nargs="+",
        help="Tools that fill the catalog up. The default is the training corpus.",
    )
    parser.add_argument("--conversations", type=int, default=10)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument(
        "--repeat", type=float, default=0, help="The share of turns that need the last tool again."
    )
    parser.add_argument("--result-tokens", type=int, default=150)
    parser.add_argument("--answer-tokens", type=int, default=60)
    options = parser.parse_args()
    result, answer = "data" * options.result_tokens, "Done" + " ok." * (options.answer_tokens - 1)

    rng = random.Random(0)
    own = list(Catalog.load(ROOT / "catalog" / "workplace.jsonl"))
    names = {tool.name for tool in own}
    others = list(
        {
            tool.original_name: tool
            for tool in padding(options.pad)
            if tool.original_name not in names
        }.values()
    )
    rows = map(
        json.loads,
        (ROOT / "eval" / "workplace" / "cases.jsonl").read_text(encoding="utf-8").splitlines(),
    )
    cases = [row for row in rows if "query" in row and row["query"].isascii()]
    pool = rng.sample(own, len(own)) + rng.sample(others, len(others))

    print(
        f"Thousands of billed input tokens in {options.turns} turns (and the turns that had their tool unsearched).\n"
    )
    print("| Tools | Tokens each |", " | ".join(strategies(None)), "| `Agent` / every tool |")
    print("|---:" * 9 + "|")
    for size in options.sizes:
        router, rng = Router(pool[:size]), random.Random(size)
        usable = [
            case for case in cases if all(name in router.catalog for name in case["expected"])
        ]
        talks = [
            draw(usable, options.turns, options.repeat, rng) for _ in range(options.conversations)
        ]
        each = mean(tokens(router.exporter.definition(tool, "openai")) for tool in router.catalog)
        cells, costs = [f"{len(router.catalog):,}", f"{each:.0f}"], {}
        for name, strategy in strategies(router).items():
            runs = [strategy(talk, result, answer) for talk in talks]
            costs[name] = mean(bill(requests) for requests, _ in runs)
            share = mean(served for _, served in runs)
            cells.append(f"{costs[name] / 1000:.0f}" + (f" ({share:.0%})" if 0 < share < 1 else ""))
        print(
            "|", " | ".join(cells), f"| {costs['`Agent`'] / costs['Every tool']:.1%} |", flush=True
        )


if __name__ == "__main__":
    main()
