import asyncio
import threading
from contextlib import closing

import pytest

from toolsift.serve._pools import Pools, WorkerPool


def test_another_language_anywhere_that_ranking_reads_keeps_off_the_english_pool():
    def talk(*texts):
        return [
            {"role": ("user", "assistant")[at % 2], "content": text}
            for at, text in enumerate(texts)
        ]

    pools, english, chinese = Pools(1, 1), "Please send that to the team. ", "帮我查一下明天的天气"
    for asked in (english, english * 500, talk(english, english, english), [], 7):
        assert pools.selecting(asked) is pools.select
    for asked in (
        chinese,
        english * 500 + chinese,
        talk(chinese, "Sure.", english),
        talk(english, chinese, english),
    ):
        assert pools.selecting(asked) is pools.multilingual


def test_cancelled_work_is_dropped_and_a_failure_frees_its_place():
    go, ran = threading.Event(), []

    async def test(pool):
        first = asyncio.create_task(pool.run(go.wait))
        dropped = asyncio.create_task(pool.run(lambda: ran.append("dropped")))
        await asyncio.sleep(0)
        assert pool.busy == 2
        dropped.cancel()
        await asyncio.wait([dropped])
        go.set()
        assert await first
        with pytest.raises(ZeroDivisionError):
            await pool.run(lambda: 1 / 0)
        with pytest.raises(RuntimeError, match="StopIteration"):
            await pool.run(lambda: next(iter(())))
        assert (pool.busy, ran) == (0, [])

    with closing(WorkerPool("test", 1, 2)) as pool:
        asyncio.run(test(pool))
