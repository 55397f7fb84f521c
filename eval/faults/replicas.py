"""Time how long a write that one replica has acknowledged takes to reach another.

    python -m eval.faults.replicas postgresql://user:password@localhost/scratch --tools 1000

It writes to a catalog of its own and deletes it afterwards. It exits with 1 if a write takes over
two seconds to arrive.
"""

import asyncio
import json
import secrets
import sys
import tempfile
import time
from dataclasses import dataclass

from eval.speed.load import Connection, argument_parser, percentile, server, tools

MOST_LAG_SECONDS = 2


@dataclass(frozen=True)
class Write:
    """Seconds until one replica acknowledged it, and from then until the other served it."""

    taken: float
    lag: float


async def write(writer, other_port, catalog, batch):
    started = time.perf_counter()
    status, _, answer = await writer.send(f"/v1/catalogs/{catalog}/tools", batch)
    assert status == 200, answer
    acknowledged = time.perf_counter()

    header = f"x-toolsift-revision: {json.loads(answer)['revision']}\r"
    query = {"query": "where is the runbook?", "catalog": catalog}
    async with Connection(other_port) as reader:
        while True:
            _, head, _ = await reader.send("/v1/select", query)
            if header in head:
                return Write(acknowledged - started, time.perf_counter() - acknowledged)
            await asyncio.sleep(0.02)


async def measure(port, other_port, size, writes):
    """One write of `size` tools, and then `writes` of one tool each."""
    catalog = f"replicas-{secrets.token_hex(4)}"
    added = tools(size + writes)
    async with Connection(port) as writer:
        try:
            whole = await write(writer, other_port, catalog, added[:size])
            singles = [await write(writer, other_port, catalog, [tool]) for tool in added[size:]]
            return whole, singles
        finally:
            await writer.send(f"/v1/catalogs/{catalog}", b"", "DELETE")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("database")
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--writes", type=int, default=20)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as two,
        server(one, "--database", options.database) as (_, port),
        server(two, "--database", options.database) as (_, other_port),
    ):
        whole, singles = asyncio.run(measure(port, other_port, options.tools, options.writes))
    taken = [each.taken for each in singles]
    lags = [each.lag for each in singles]
    print(
        f"{options.tools:,} tools at once: acknowledged in {whole.taken:.2f} s, "
        f"served elsewhere {whole.lag:.2f} s later."
    )
    print(
        f"One more tool: acknowledged in {percentile(taken, 0.5):.0f} ms, "
        f"served elsewhere {percentile(lags, 0.5):.0f} ms later (medians), "
        f"and {percentile(lags, 1):.0f} ms later at worst."
    )
    return max(whole.lag, *lags) > MOST_LAG_SECONDS


if __name__ == "__main__":
    sys.exit(main())
