"""Time how long a write that one replica has acknowledged takes to reach another.

    python -m eval.faults.replicas postgresql://user:password@localhost/scratch --tools 1000

It writes to a catalog of its own and deletes it afterwards. It exits with 1 if a write takes over two seconds.
"""

import argparse
import asyncio
import json
import secrets
import sys
import tempfile
import time

from eval.speed.load import Connection, percentile, server, tools


async def measure(ports, size, writes):
    catalog, added = f"/v1/catalogs/replicas-{secrets.token_hex(4)}", tools(size + writes)
    async with Connection(ports[0]) as writer:

        async def write(batch):
            started = time.perf_counter()
            status, _, answer = await writer.send(f"{catalog}/tools", batch)
            assert status == 200, answer
            acknowledged = time.perf_counter()
            async with Connection(ports[1]) as reader:
                query = {"query": "where is the runbook?", "catalog": catalog.rpartition("/")[2]}
                revision = f"x-toolsift-revision: {json.loads(answer)['revision']}\r"
                while revision not in (await reader.send("/v1/select", query))[1]:
                    await asyncio.sleep(0.02)
            return acknowledged - started, time.perf_counter() - acknowledged

        try:
            return await write(added[:size]), [await write([tool]) for tool in added[size:]]
        finally:
            await writer.send(catalog, b"", "DELETE")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database")
    parser.add_argument("--tools", type=int, default=1000, help="the size of the catalog")
    parser.add_argument("--writes", type=int, default=20)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as two,
        server(one, "--database", options.database) as (_, first),
        server(two, "--database", options.database) as (_, second),
    ):
        whole, single = asyncio.run(measure((first, second), options.tools, options.writes))
    taken, lags = zip(*single, strict=True)
    print(
        f"{options.tools:,} tools at once: acknowledged in {whole[0]:.2f} s, served elsewhere {whole[1]:.2f} s later."
    )
    print(
        f"One more tool: acknowledged in {percentile(taken, 0.5):.0f} ms, served elsewhere "
        f"{percentile(lags, 0.5):.0f} ms later (medians), and {percentile(lags, 1):.0f} ms later at worst."
    )
    return max(whole[1], *lags) > 2


if __name__ == "__main__":
    sys.exit(main())
