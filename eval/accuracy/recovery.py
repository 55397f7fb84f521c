"""Replay recorded runs with a simulated model, and report reach, searches and billed tokens.

    python -m eval.accuracy.recovery RUNS_DIR... [--pad FILE_OR_FOLDER...] [--via wrap|proxy]

The model calls the recorded tool if it has the definition. Otherwise it searches once, and the
step is a miss if it still lacks the tool. It never calls a name straight from the directory.
A run goes on as recorded after a miss, so that every strategy pays for the same calls.
The provider is the tests' strict stand-in. See tokens.py for how a request is billed.
"""

import argparse
import json
import random
import re
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx2
from eval.accuracy.tokens import ROOT, bill, padding
from tests.clients import connect, declare
from tests.provider import Provider, Reply, call
from tests.provider_replies import WRITERS
from tests.provider_rules import blocks_of, functions_of, history_of
from tests.serve.support import in_thread

from toolsift import Catalog
from toolsift._text import words_of
from toolsift.catalog import Exporter
from toolsift.integrations import wrap
from toolsift.messages import WIRES, Answer, read_messages
from toolsift.serve import Settings
from toolsift.toolset import RouterCache, Trimmer

# Model-labelled. Each need was written from the tool's description, without its name in view.
NEEDS = json.loads(Path(__file__).with_name("needs.json").read_text(encoding="utf-8"))
# A form, the model's name, and the path. On "claude" the provider loads deferred tools.
TARGETS = {
    "chat": ("chat", "simulated", "/chat/completions"),
    "responses": ("responses", "simulated", "/responses"),
    "anthropic": ("anthropic", "simulated", "/v1/messages"),
    "claude": ("anthropic", "claude-simulated", "/v1/messages"),
    "gemini": ("gemini", "simulated", "models/simulated:generateContent"),
}
# A line of a note, or an entry of a search's result, as it stands in a request's JSON.
DEFINED_IN_TEXT = re.compile(r'(?:\\n|\\"name\\":\\")([\w-]+)(?:\(|\\",\\"description)')
ROUTERS = RouterCache()


class Model:
    """Plays one recorded reply at a time."""

    def __init__(self, query_for):
        self._query_for = query_for
        self.play(None, "")

    def play(self, recorded, last_words):
        self._recorded = recorded
        self._last_words = last_words
        self.has_searched = False
        self.has_missed = False

    def __call__(self, body):
        held = {tool["name"] for tool in definitions_held(body)}
        relayable = set()
        if "call_tool" in held:
            relayable = set(DEFINED_IN_TEXT.findall(json.dumps(history_of(body)))) - held
        calls = self._recorded.calls
        lacking = [each.name for each in calls if each.name not in held | relayable]
        if lacking and "search_tools" in held and not self.has_searched:
            self.has_searched = True
            queries = dict.fromkeys(self._query_for(name, self._last_words) for name in lacking)
            return Reply(calls=[call("search_tools", query=query) for query in queries])
        self.has_missed = bool(lacking)
        if lacking:
            return Reply(self._recorded.text)
        written = []
        for each in calls:
            if each.name in held:
                written.append(call(each.name, each.arguments_json))
            else:
                arguments = json.loads(each.arguments_json)
                written.append(call("call_tool", name=each.name, arguments=arguments))
        return Reply(self._recorded.text, written)


def by_name(name, last_words):
    return words_of(name)


def by_need(name, last_words):
    return NEEDS.get(name) or by_last_words(name, last_words)


def by_last_words(name, last_words):
    return last_words[:500]


QUERIES = {"name": by_name, "need": by_need, "last-words": by_last_words}


def referenced(message):
    results = blocks_of(message, "tool_result")
    return [block["tool_name"] for each in results for block in blocks_of(each, "tool_reference")]


def definitions_held(body):
    loaded = {name for message in history_of(body) for name in referenced(message)}
    functions = functions_of(body)
    return [tool for tool in functions if not tool.get("defer_loading") or tool["name"] in loaded]


def billed_parts(body):
    """A deferred tool is billed only where a result refers to it."""
    functions = {tool["name"]: tool for tool in functions_of(body)}
    parts = [[tool for tool in functions.values() if not tool.get("defer_loading")]]
    parts.append(body.get("system") or body.get("systemInstruction") or body.get("instructions"))
    for message in history_of(body):
        parts += [message, *(functions[name] for name in referenced(message))]
    return parts


def with_instructions(api, body, text):
    if not text:
        return body
    if api == "chat":
        return {**body, "messages": [{"role": "system", "content": text}, *body["messages"]]}
    if api == "gemini":
        return {**body, "systemInstruction": {"parts": [{"text": text}]}}
    return {**body, WIRES[api].system_key: text}


def user_message(api, text):
    if api == "gemini":
        return {"role": "user", "parts": [{"text": text}]}
    return {"role": "user", "content": text}


def replay(run, tools, target, send, provider, model, counts):
    """Add one run's steps and bills to `counts`."""
    api, model_name, _ = TARGETS[target]
    wire = WIRES[api]
    messages = read_messages(run["messages"])
    instructions = "\n".join(each.text for each in messages if each.role == "system")
    history = []
    whole_requests = []
    used = set()
    last_words = ""
    provider.reset()
    provider.default = model
    for index, message in enumerate(messages):
        last_words = message.text or last_words
        if message.is_user_turn:
            history.append(user_message(api, message.text))
        if message.role != "assistant" or not history:
            continue
        body = {"model": model_name, wire.history_key: list(history), "tools": tools}
        body = with_instructions(api, body, instructions)
        whole_requests.append(billed_parts(body))
        model.play(message, last_words)
        reply = send(body)

        names = {each.name for each in message.calls}
        assert model.has_missed or {each.name for each in wire.calls(reply)} == names
        for kind, is_step in (("steps", names), ("new", names - used)):
            if is_step:
                counts[kind] += 1
                counts[f"{kind} reached"] += not model.has_missed
                counts[f"{kind} searched"] += model.has_searched
        used |= names
        if model.has_missed:
            reply = as_recorded(api, message)
        texts = [each.text for later in messages[index + 1 :] for each in later.results]
        calls = wire.calls(reply)
        answers = [
            Answer(each, text)
            for each, text in zip(calls, [*texts, *[""] * len(calls)], strict=False)
        ]
        written = wire.follow_up(body, reply, answers)
        # With no calls, Anthropic and Gemini get no message of results.
        history += [each for each in written if [] not in (each.get("content"), each.get("parts"))]

    billed = bill(map(billed_parts, provider.requests))
    whole = bill(whole_requests)
    counts.update(billed=billed, whole=whole, refused=len(provider.refused), runs=1)
    counts["messages"] += bill(parts[1:] for parts in whole_requests)
    counts["runs over"] += billed > 1.05 * whole


def as_recorded(api, message):
    calls = [call(each.name, each.arguments_json) for each in message.calls]
    writer = WRITERS[{"chat": "completions", "anthropic": "messages"}.get(api, api)]
    return writer(Reply(message.text, calls), {})[0]


def sender(via, target, provider, stack):
    """A function from a request's body to the client's reply."""
    api, _, path = TARGETS[target]
    if via == "library":
        return partial(through_library, Trimmer(routers=ROUTERS), api, path, provider)
    if via == "proxy":
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(upstream=provider.url, database=folder / "toolsift.db")
        proxy = stack.enter_context(in_thread(settings))
        prefix = {"gemini": "/v1beta/", "anthropic": ""}.get(api, "/v1")
        return lambda body: proxy.post(prefix + path, json=body, timeout=600).json()
    client = wrap(stack.enter_context(connect(api, provider.origin)), routers=ROUTERS)
    if api == "gemini":
        return lambda body: json.loads(client._api_client.request("post", path, body).body)
    return lambda body: client.post(path, body=body, cast_to=httpx2.Response).json()


def through_library(trimmer, api, path, provider, body):
    recovery = trimmer.begin(body, api=api)
    while not recovery.is_done:
        recovery.read(provider.answer(path, recovery.request, {}).body)
    return recovery.reply


def portable(tools):
    """Plain definitions, with names and schemas that every API takes."""
    catalog = Catalog({tool.original_name: tool for tool in tools}.values())
    exporter = Exporter(catalog)
    plain = []
    for tool in catalog:
        written = exporter.definition(tool, "anthropic", strict=False)
        about = {"name": written["name"], "description": written.get("description", "")}
        plain.append({**about, "parameters": written["input_schema"]})
    return plain


def tools_called(run):
    return {each.name for message in read_messages(run["messages"]) for each in message.calls}


def catalog_for(run, own, others, size):
    """Below the size of its own catalog, a run gets the tools that it calls and some others."""
    if size >= len(own):
        names = {tool["name"] for tool in own}
        return [*own, *(tool for tool in others if tool["name"] not in names)][:size]
    called = tools_called(run)
    return sorted(own, key=lambda tool: tool["name"] not in called)[: max(size, len(called))]


def read_runs(folder, count, join):
    """A sample of a folder's runs, each made of `join` recorded ones."""
    # The project's own runs, in eval/runs, are over the workplace catalog.
    path = folder / "tools.jsonl"
    tools = portable(Catalog.load(path if path.exists() else ROOT / "catalog" / "workplace.jsonl"))
    names = {tool["name"] for tool in tools}
    lines = (folder / "runs.jsonl").read_text(encoding="utf-8").splitlines()
    runs = [run for run in map(json.loads, lines) if tools_called(run) <= names]
    runs = random.Random(0).sample(runs, min(len(runs), count * join))
    joined = []
    for start in range(0, len(runs), join):
        first, *later = runs[start : start + join]
        more = [each for run in later for each in run["messages"] if each["role"] != "system"]
        joined.append({"messages": [*first["messages"], *more]})
    return tools, joined


def row(label, counts):
    def share(part, total):
        return f"{counts[part] / max(counts[total], 1):.1%}"

    cells = [
        *label,
        counts["steps"],
        share("steps reached", "steps"),
        share("new reached", "new"),
        share("steps searched", "steps"),
        share("new searched", "new"),
        share("billed", "whole"),
        share("messages", "whole"),
        f"{counts['runs over']}/{counts['runs']}",
        counts["refused"],
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", help="With tools.jsonl and runs.jsonl.")
    parser.add_argument(
        "--pad", nargs="+", help="Tools to fill up with. The default is the corpus."
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 25, 100, 500, 1000])
    parser.add_argument("--runs", type=int, default=15, help="How many from each folder.")
    parser.add_argument("--join", type=int, default=1, help="Make each of this many in a row.")
    parser.add_argument("--api", nargs="+", choices=TARGETS, default=["chat"])
    parser.add_argument("--via", choices=["library", "wrap", "proxy"], default="library")
    parser.add_argument("--query", nargs="+", choices=QUERIES, default=["name", "need"])
    parser.add_argument("--by-folder", action="store_true", help="Add a row for each folder.")
    options = parser.parse_args()

    others = portable(padding(options.pad))
    random.Random(0).shuffle(others)
    suites = {folder: read_runs(folder, options.runs, options.join) for folder in options.folders}
    print(
        "| Runs | API | Tools | Query | Steps | Reach | Reach, new tool | Search "
        "| Search, new tool | Billed | Messages alone | Runs over 105% | Refused |"
    )
    print("|---" * 13 + "|")
    with ExitStack() as stack:
        provider = Provider()
        stack.callback(provider.close)
        for target in options.api:
            send = sender(options.via, target, provider, stack)
            for size in options.sizes:
                for query in options.query:
                    model = Model(QUERIES[query])
                    total = Counter()
                    for folder, (own, runs) in suites.items():
                        counts = Counter()
                        for run in runs:
                            tools = declared(target, catalog_for(run, own, others, size))
                            replay(run, tools, target, send, provider, model, counts)
                        total.update(counts)
                        if options.by_folder:
                            print(row([folder.name, target, size, query], counts))
                    print(row(["all", target, size, query], total), flush=True)


def declared(target, tools):
    api = TARGETS[target][0]
    if api == "gemini":
        functions = declare(api, tools)[0]["function_declarations"]
        return [{"functionDeclarations": functions}]
    return declare(api, tools)


if __name__ == "__main__":
    main()
