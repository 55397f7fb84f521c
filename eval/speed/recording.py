"""Measure what --record adds to a proxied request.

    python -m eval.speed.recording

Two servers take turns at the same conversations, before a model that answers at once. The figures
are the median time of a request, and the server's CPU time, which includes writing the log. It
exits with 1 if recording adds 5% to either.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice

import psutil
from eval.speed.load import Connection, argument_parser, read_message, requests, server, tools

MOST_ADDED = 0.05
STEPS = 4
RESULT = "A row of the result, of the usual length. " * 20


@dataclass
class Side:
    process: psutil.Process
    connection: Connection
    seconds: list = field(default_factory=list)

    def cpu_seconds(self):
        times = self.process.cpu_times()
        return times.user + times.system


def reply_calling(name, call_id):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def instant_model(reader, writer):
    message = {"role": "assistant", "content": "Done."}
    body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]})
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
        while await read_message(reader):
            writer.write(f"{head}\r\n\r\n{body}".encode())
    writer.close()


def bodies_of(text, sent):
    """The requests of one conversation, each with one more call and its result."""
    messages = [{"role": "user", "content": text}]
    for step in range(STEPS):
        yield json.dumps({"model": "m", "messages": messages, "tools": sent}).encode()
        call_id = f"call_{step}"
        messages.append(reply_calling(sent[step]["function"]["name"], call_id))
        messages.append({"role": "tool", "tool_call_id": call_id, "content": RESULT})


async def converse(sides, texts, sent):
    for text in texts:
        for body in bodies_of(text, sent):
            # Whichever goes second finds the processor's caches warm, so they take turns at that.
            sides.reverse()
            for side in sides:
                started = time.perf_counter()
                status, head, answer = await side.connection.send("/v1/chat/completions", body)
                side.seconds.append(time.perf_counter() - started)
                assert status == 200 and "x-toolsift: trimmed" in head, answer


async def measure(options):
    async with AsyncExitStack() as stack:
        model = await asyncio.start_server(instant_model, "127.0.0.1")
        await stack.enter_async_context(model)
        upstream = f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1"
        sides = []
        for flags in ([], ["--record"]):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            process, port = stack.enter_context(server(folder, "--upstream", upstream, *flags))
            connection = await stack.enter_async_context(Connection(port))
            # A server with a database polls it, whether or not it records. So both get one.
            status, _, answer = await connection.send("/v1/catalogs/other/tools", {"name": "ping"})
            assert status == 200, answer
            sides.append(Side(psutil.Process(process.pid), connection))

        sent = [{"type": "function", "function": each} for each in tools(options.tools)]
        texts = requests()
        await converse(sides.copy(), islice(texts, 5), sent)
        cpu_before = [side.cpu_seconds() for side in sides]
        for side in sides:
            side.seconds.clear()
        await converse(sides.copy(), islice(texts, options.conversations), sent)
        # The last of the log is still to be written.
        await asyncio.sleep(3)

        figures = {"median time": [], "CPU time": []}
        for side, before in zip(sides, cpu_before, strict=True):
            figures["median time"].append(statistics.median(side.seconds))
            figures["CPU time"].append((side.cpu_seconds() - before) / len(side.seconds))
        return figures


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--tools", type=int, default=200, help="in each request")
    parser.add_argument("--conversations", type=int, default=250, help=f"of {STEPS} requests")
    is_met = True
    for name, (plain, recording) in asyncio.run(measure(parser.parse_args())).items():
        added = recording / plain - 1
        print(f"{name}: {1000 * plain:.2f} ms, and {1000 * recording:.2f} recording ({added:+.1%})")
        is_met = is_met and added < MOST_ADDED
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
