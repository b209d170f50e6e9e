"""Times calls with the Python SDK's client. Arguments: a URL, and how many."""

import json
import sys
from time import perf_counter

import anyio
from mcp import Client


async def main():
    async with Client(sys.argv[1]) as client:

        async def timed():
            began = perf_counter()
            await client.call_tool("read", {"size": 200, "delay_ms": 0})
            return perf_counter() - began

        for _ in range(50):
            await timed()
        start = perf_counter()
        times = [await timed() for _ in range(int(sys.argv[2]))]
        print(json.dumps([perf_counter() - start, times]))


anyio.run(main)
