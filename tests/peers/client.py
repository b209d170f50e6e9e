"""Lists and calls a tool with the Python SDK's client, in the 2026 era. Arguments: a URL and a key."""

import json
import sys

import anyio
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


async def main():
    http = create_mcp_http_client(headers={"authorization": f"Bearer {sys.argv[2]}"})
    async with http, Client(streamable_http_client(sys.argv[1], http_client=http)) as client:
        listing = await client.list_tools()
        result = await client.call_tool("private.test.arithmetic.add", {"terms": [1, 2]})
        tools = listing.model_dump(by_alias=True)["tools"]
        print(json.dumps({"revision": client.protocol_version, "tools": tools, "result": result.model_dump(by_alias=True)}))


anyio.run(main)
