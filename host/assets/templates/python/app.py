from dataclasses import dataclass
from typing import Annotated

from packhost_sdk import Context, Pack

pack = Pack("private.{{name}}")


@dataclass
class Input:
    name: Annotated[str, "Whom to greet."] = "world"
    channel: Annotated[str | None, "Where to post the greeting, on the MCP server `chat`."] = None


@dataclass
class Output:
    greeting: str


@pack.node
def greet(ctx: Context, given: Input) -> Output:
    """Greets someone, and posts that to a channel if one is given."""
    greeting = f"Hello, {given.name}!"
    if given.channel:
        arguments = {"channel": given.channel, "text": greeting}
        ctx.mcp.call_tool("chat", "post_message", arguments).raise_for_status()
    return Output(greeting)
