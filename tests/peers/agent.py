"""What agent.mjs does, with the Python SDK's client in the 2026 era."""

import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from mcp.types import ElicitResult


def transport(where, first, *rest):
    if where == "stdio":
        return stdio_client(StdioServerParameters(command=first, args=list(rest), env=dict(os.environ)))
    return streamable_http_client(where, http_client=create_mcp_http_client(headers={"authorization": f"Bearer {first}"}))


def show(result, **more):
    print(json.dumps({**result.model_dump(by_alias=True, exclude_none=True), **more}), flush=True)


async def main():
    current = {}

    async def answer(_context, params):
        current["asked"].append(params.message)
        return ElicitResult(**current["answer"])

    async with Client(transport(*sys.argv[1:]), elicitation_callback=answer) as client:
        show(await client.list_tools(), revision=client.protocol_version)
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            current.update(json.loads(line), asked=[])
            result = await client.call_tool(current["name"], current["arguments"])
            show(result, asked=current["asked"])


anyio.run(main)
