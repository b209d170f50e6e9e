"""Makes whatever calls a test asks for, and reports what it saw, as the Rust probe does."""

import os
import random
import socket
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from packhost_sdk import (
    CallError,
    Context,
    ExpiredError,
    McpError,
    NotFoundError,
    Pack,
    Raw,
    ToolCall,
    TransportError,
    v1,
)

pack = Pack("private.test.probe")
SNAPSHOTTED = random.Random()


@dataclass
class Form:
    count: int


def wait(ctx, kind, text, ms):
    timeout = None if ms is None else ms / 1000
    try:
        if kind == "approve":
            return ctx.approve(text, details={"n": 1}, timeout=timeout) or "declined"
        if kind == "ask":
            form = ctx.ask(text, Form, timeout=timeout)
            return form.count if form else "declined"
        return ctx.wait_for(text, timeout=timeout)
    except ExpiredError:
        return "expired"


def tool_call(step):
    arguments = Raw(step.get("text")) if step.get("text") else step.members().get("args")
    return ToolCall(step.get("server"), step.get("tool"), arguments, step.get("key"))


def report(answer):
    if isinstance(answer, NotFoundError):
        return {"not_found": answer.server_id}
    if isinstance(answer, McpError):
        return {"mcp": answer.error.raw}
    if isinstance(answer, CallError):
        kind = "transport" if isinstance(answer, TransportError) else "refused"
        fields = ("code", "message", "effect", "retry", "details")
        return {"kind": kind, **{name: getattr(answer, name) for name in fields}}
    return {"ok": answer.raw}


def call(ctx, made):
    return ctx.mcp.call_tool(*made[:3], idempotency_key=made.idempotency_key)


def attempt(action):
    try:
        return f"reached {action()}"
    except OSError as why:
        return f"denied {why}"


def take(ctx, kind, step, seen):
    mcp, value = ctx.mcp, step.parse()
    match kind:
        case "call":
            return report(call(ctx, tool_call(step)))
        case "unless_used":
            *made, key = tool_call(step)
            answer = mcp.call_tool_unless_used(*made, idempotency_key=key)
            return "skipped" if answer is None else report(answer)
        case "uncaught":
            return call(ctx, tool_call(step)).raise_for_status()
        case "report":
            return report(call(ctx, tool_call(step)._replace(arguments={"seen": seen})))
        case "batch":
            return [report(answer) for answer in mcp.call_tools(map(tool_call, step.elements()))]
        case "invoke_v1":
            return report(v1.invoke_tool(mcp, *tool_call(step)[:3]).as_json())
        case "status_v1":
            return report(Raw.of(v1.server_status(mcp, value)))
        case "list":
            return report(mcp.list_tools(*value))
        case "tool_names":
            return [tool.name for tool in mcp.tools(value)]
        case "read":
            return report(mcp.read_resource(*value))
        case "health":
            return report(mcp.server_health(value))
        case "sleep":
            ctx.sleep(value / 2000)
            return time.sleep(value / 2000)
        case "approve" | "ask" | "wait_for":
            return wait(ctx, kind, *value)
        case "count":
            return ctx.state.update(value, lambda count: count + 1, default=0)
        case "set":
            return ctx.state.set(value[0], step.elements()[1])
        case "delete":
            return ctx.state.delete(value)
        case "entries":
            return [[entry.key, entry.value] for entry in ctx.state.list(value)]
        case "log":
            return print(value)
        case "now":
            return ctx.now_ms()
        case "native":
            return [
                datetime.now(UTC).isoformat(),
                random.random(),
                SNAPSHOTTED.random(),
                str(uuid.uuid4()),
            ]
        case "random":
            return list(ctx.random_bytes(8))
        case "settings":
            return ctx.settings.raw
        case "escape":
            path, port = value
            return [
                attempt(lambda: open(path).read()),
                attempt(lambda: os.listdir("/")),
                attempt(lambda: socket.create_connection(("127.0.0.1", port))),
                f"denied {dict(os.environ)}",
            ]
    raise ValueError(f"no step is called {kind}")


@pack.node
def steps(ctx: Context[Raw], given: list[Raw]) -> list[Any]:
    seen = []
    for step in given:
        [(kind, value)] = step.members().items() or [(step.parse(), step)]
        try:
            seen.append(take(ctx, kind, value, seen))
        except CallError as error:
            if kind == "uncaught":
                raise
            seen.append(report(error))
    return seen
