"""A server on the Python SDK. Arguments: `stdio` or `http`."""

import os
import socket
import sys
import threading
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel, Field

mcp = MCPServer("python", version="1.0.0", log_level="CRITICAL")


class Sum(BaseModel):
    sum: int


class Choice(BaseModel):
    colour: str = "blue"


def which_colour():
    return Elicit("Which colour?", Choice)


@mcp.tool()
def echo(text: str) -> str:
    return text


@mcp.tool()
def fail() -> str:
    raise ValueError("it failed")


@mcp.tool()
def add(a: int, b: int) -> Sum:
    return Sum(sum=a + b)


@mcp.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@mcp.tool()
def confirm(answer: Annotated[ElicitationResult[Choice], Resolve(which_colour)]) -> str:
    return answer.data.colour if answer.action == "accept" else answer.action


@mcp.resource("peer://greeting")
def greeting() -> str:
    return "hello"


def exit_with_the_test():
    sys.stdin.read()
    os._exit(0)


if sys.argv[1] == "stdio":
    mcp.run("stdio")
else:
    threading.Thread(target=exit_with_the_test, daemon=True).start()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = mcp.sse_app(sse_path="/mcp") if sys.argv[1] == "http+sse" else mcp.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
