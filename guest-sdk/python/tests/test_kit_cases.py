"""The cases that the host and every test kit agree on."""

import itertools
import json
from pathlib import Path

import pytest
from packhost_sdk import CallError, Failure, McpError, Raw, RefusedError, ToolCall
from packhost_sdk.testing import FakeHost, rpc_error, text, tool_error, unavailable, unknown_outcome

CASES = json.loads((Path(__file__).parents[2] / "kit-cases.json").read_text(encoding="utf-8"))


def server(replies):
    counts = itertools.count(1)

    def answer(arguments):
        count = next(counts)
        answers = {
            "result": text(f"call {count}"),
            "toolError": tool_error("no"),
            "rpcError": rpc_error(-32000, "no"),
            "unavailable": unavailable(),
            "lost": unknown_outcome(),
        }
        return answers[replies[min(count, len(replies)) - 1]]

    return answer


def tool_call(call):
    arguments = Raw(call["arguments"]) if "arguments" in call else None
    return ToolCall("s", call.get("tool", "write"), arguments, call.get("key"))


def summary(answer):
    if answer is None:
        return "skipped"
    if isinstance(answer, McpError):
        return "mcp"
    if isinstance(answer, Failure):
        kind = "refused" if isinstance(answer, RefusedError) else "transport"
        return f"{kind} {answer.code} {answer.effect} {answer.retry}"
    return "toolError" if answer.is_error else answer.text


def take(mcp, step):
    if "batch" in step:
        return [summary(answer) for answer in mcp.call_tools(map(tool_call, step["batch"]))]
    method = mcp.call_tool if "call" in step else mcp.call_tool_unless_used
    *call, key = tool_call(step["call"] if "call" in step else step["unlessUsed"])
    try:
        return summary(method(*call, idempotency_key=key))
    except CallError as error:
        return summary(error)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_kit_agrees_with_the_host(case):
    host = FakeHost()
    for tool in ("write", "other"):
        host.on_tool("s", tool, server(case["replies"]))
    for steps in case["runs"]:
        mcp = host.context().mcp
        assert [take(mcp, step) for step in steps] == [step["gets"] for step in steps]
    assert len(host.sent) == case["sent"]
