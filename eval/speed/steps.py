"""Time step 100 of an agent's run against its step 2, along each path that reads a history.

    python -m eval.speed.steps

Each step of a run is sent in turn, as an agent sends them. Runs and results never repeat.
"""

import asyncio
import json
import random
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median

import uvloop
from eval.speed.load import Connection, argument_parser, requests, server, tools
from eval.speed.proxy_apis import APIS, Chat, body_of, instant_model
from eval.speed.report import note, row, seconds, table

from toolsift import Router

EARLY_STEP = 2
LATE_STEP = 100
TOOLS_IN_A_RUN = 15
SENTENCES_IN_A_RESULT = 5


def histories(api, names, texts, generator):
    """The history at each step of one run. Step 1 has only the user's turn."""
    used = generator.sample(names, TOOLS_IN_A_RUN)
    history = [api.user_turn(next(texts))]
    for step in range(1, LATE_STEP + 1):
        yield history
        result = " ".join(next(texts) for _ in range(SENTENCES_IN_A_RESULT))
        history = history + api.step(f"call_{step}", generator.choice(used), result)


async def post_seconds(connection, path, body):
    started = time.perf_counter()
    status, head, answer = await connection.send(path, body)
    taken = time.perf_counter() - started
    assert status == 200, answer
    return taken, head


async def library_step(router, history):
    return seconds(router.select, history)


async def select_step(connection, history):
    body = json.dumps({"messages": history}).encode()
    taken, _ = await post_seconds(connection, "/v1/select", body)
    return taken - seconds(json.loads, body)


async def proxy_step(proxy, model, api, tools_json, history):
    body = body_of(api, history, tools_json)
    taken, head = await post_seconds(proxy, api.path, body)
    assert "x-toolsift: trimmed" in head, head
    direct, _ = await post_seconds(model, api.path, body)
    return taken - direct - seconds(json.loads, body)


async def open_paths(stack, folder, definitions):
    """By label, each path's API and a function that gives the seconds of one step."""
    enter = stack.enter_async_context
    (folder / "tools.json").write_text(json.dumps(definitions))
    router = Router(definitions)
    model_server = await enter(await asyncio.start_server(instant_model, "127.0.0.1"))
    model_port = model_server.sockets[0].getsockname()[1]
    upstream = f"http://127.0.0.1:{model_port}/v1"
    _, port = stack.enter_context(server(folder, "tools.json", "--upstream", upstream))
    connection = await enter(Connection(port))
    model = await enter(Connection(model_port))

    paths = {"`/v1/select`": (Chat(), partial(select_step, connection))}
    for api in APIS:
        tools_json = json.dumps(api.tools(definitions))
        paths[f"Proxy, {api.label}"] = (
            api,
            partial(proxy_step, connection, model, api, tools_json),
        )
    # Last, as the server would close the connection as idle in the meantime.
    paths["Library"] = (Chat(), partial(library_step, router))
    return paths


async def measure(folder, tool_count, run_count):
    definitions = tools(tool_count)
    names = [definition["name"] for definition in definitions]
    texts = requests()
    generator = random.Random(0)
    table(f"{tool_count:,} tools", "Step 2, ms", "Step 100, ms", "Times as long")
    async with AsyncExitStack() as stack:
        paths = await open_paths(stack, folder, definitions)
        for label, (api, time_step) in paths.items():
            runs = []
            for _ in range(run_count):
                steps = histories(api, names, texts, generator)
                runs.append([await time_step(history) for history in steps])
            early = 1000 * median(run[EARLY_STEP - 1] for run in runs)
            late = 1000 * median(run[LATE_STEP - 1] for run in runs)
            row(label, f"{early:.2f}", f"{late:.2f}", f"{late / early:.2f}")
    note("Parsing the body is left out, and so is the time of the same request sent to the model.")


def report(tool_count=500, run_count=9):
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(measure(Path(folder), tool_count, run_count))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--tools", type=int, default=500, help="the size of the catalog")
    parser.add_argument("--runs", type=int, default=9, help="for each path")
    options = parser.parse_args()
    report(options.tools, options.runs)


if __name__ == "__main__":
    main()
