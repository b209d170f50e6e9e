import asyncio
import functools
import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from packhost_sdk import AsyncContext, Context, ExpiredError, Pack, TransportError
from packhost_sdk.testing import FakeHost, accepted, expired, text, unavailable, unknown_outcome


class BatchHost(FakeHost):
    """Echoes `n`, and notes each batch and sleep."""

    def __init__(self, batch_ms=0):
        super().__init__()
        self.steps = []
        self.batch_ms = batch_ms
        self.on_tool("s", "echo", lambda arguments: text(str(arguments["n"])))

    def call_tools(self, calls):
        self.steps.append([json.loads(call.arguments)["n"] for call in calls])
        self.clock_ms += self.batch_ms
        return super().call_tools(calls)

    def sleep_ms(self, ms):
        self.steps.append(ms)
        super().sleep_ms(ms)


@dataclass
class Day:
    on: date


async def echo(ctx, n):
    return int((await ctx.mcp.call_tool("s", "echo", {"n": n})).text)


@pytest.fixture(params=["the SDK's loop", "asyncio.run"])
def run(request):
    if request.param == "asyncio.run":
        return lambda host, node: asyncio.run(node(host.async_context(), {}))
    return lambda host, node: host.run(node, {})


def test_an_async_node_is_described_and_invoked_whatever_its_annotation():
    pack = Pack("p")

    @pack.node
    async def first(ctx: AsyncContext[Day], given: int) -> date:
        return ctx.settings.on

    @pack.node
    async def second(ctx: Context[Day], given: int) -> int:
        return await echo(ctx, given)

    described = json.loads(pack._describe("1", None))
    assert described["settingsSchema"]["required"] == ["on"]
    assert described["nodes"][0]["outputSchema"]["format"] == "date"
    outputs = [
        pack._invoke(BatchHost(), n, "7", '{"on":"2026-01-31"}') for n in ("first", "second")
    ]
    assert outputs == ['"2026-01-31"', "7"]


def test_a_decorated_async_node_is_still_async():
    @functools.wraps(echo)
    def wrapper(ctx, n):
        return echo(ctx, n)

    assert BatchHost().run(wrapper, 3) == 3


def test_a_sync_node_cannot_take_an_async_context():
    def node(ctx: AsyncContext, given): ...

    with pytest.raises(TypeError, match="make it `async def`"):
        FakeHost().run(node, {})


def test_calls_at_any_depth_leave_as_one_batch(run):
    async def nested(ctx, n, depth):
        if not depth:
            return await echo(ctx, n)
        [found] = await asyncio.gather(nested(ctx, n, depth - 1))
        return found

    async def node(ctx, given):
        several = ctx.mcp.call_tools([("s", "echo", [0]), ("s", "echo", {"n": 4})])
        found = await asyncio.gather(nested(ctx, 1, 5), echo(ctx, 2), nested(ctx, 3, 1), several)
        refused, sent = found.pop()
        return [*found, refused.code, sent.text]

    host = BatchHost()
    assert run(host, node) == [1, 2, 3, "validation_error", "4"]
    assert host.steps == [[2, 4, 3, 1]]


def test_a_semaphore_bounds_each_batch(run):
    async def node(ctx, given):
        gate = asyncio.Semaphore(2)

        async def limited(n):
            async with gate:
                return await echo(ctx, n)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(limited(n)) for n in range(5)]
        return [task.result() for task in tasks]

    host = BatchHost()
    assert run(host, node) == [0, 1, 2, 3, 4]
    assert host.steps == [[0, 1], [2, 3], [4]]


def test_a_cancelled_call_is_not_sent(run):
    async def node(ctx, given):
        dropped = asyncio.create_task(echo(ctx, 1))
        await asyncio.sleep(0)
        dropped.cancel()
        return await echo(ctx, 2)

    host = BatchHost()
    assert (run(host, node), host.steps) == (2, [[2]])


def test_sleeps_overlap_and_wake_in_order(run):
    async def node(ctx, given):
        async def later(n, seconds):
            await ctx.sleep(seconds)
            return await echo(ctx, n)

        await asyncio.gather(later(0, 3600), *(later(n, 0.07) for n in range(1, 6)))

    host = BatchHost()
    run(host, node)
    assert host.steps == [70, [1, 2, 3, 4, 5], 3_599_930, [0]]


def test_reads_join_their_calls_and_calls_leave_before_a_wait(run):
    async def node(ctx, given):
        async def read_then_call(n):
            await ctx.mcp.read_resource("s", "u")
            return await echo(ctx, n)

        approval = ctx.approve("Go?")
        return await asyncio.gather(approval, read_then_call(1), read_then_call(2))

    class Host(BatchHost):
        def approve(self, *arguments):
            self.steps.append("wait")
            return accepted()

    host = Host().on_resource("s", "u", {})
    assert (run(host, node), host.steps) == ([True, 1, 2], [[1, 2], "wait"])


def test_the_other_calls_are_awaited_and_state_is_not(run):
    async def node(ctx, given):
        with pytest.raises(ExpiredError):
            await ctx.wait_for("paid", timeout=1)
        ctx.state.set("tools", [tool.name async for tool in ctx.mcp.tools("s")])
        return [
            (await ctx.mcp.list_tools("s")).next_cursor,
            (await ctx.mcp.server_health("s")).state,
            await ctx.ask("When?", Day),
            (await ctx.mcp.call_tool_unless_used("s", "echo", {"n": 1}, idempotency_key="k")).text,
            await ctx.mcp.call_tool_unless_used("s", "echo", {"n": 2}, idempotency_key="k"),
        ]

    host = BatchHost().on_signal("paid", expired()).on_ask({"on": "2026-01-31"})
    host.on_list_tools(
        "s", {"tools": [{"name": "a"}], "nextCursor": "2"}, {"tools": [{"name": "b"}]}
    )
    host.on_health("s", "reachable")
    assert run(host, node) == [None, "reachable", Day(date(2026, 1, 31)), "1", None]
    assert host.state == {"tools": ["a", "b"]}


def test_a_call_with_no_script_fails_the_test(run):
    with pytest.raises(AssertionError, match="no answer for the tool `echo`"):

        async def node(ctx, given):
            await echo(ctx, 1)

        run(FakeHost(), node)


def test_asyncio_timers_use_the_hosts_clock():
    async def node(ctx, given):
        await asyncio.sleep(86_400.001)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.sleep(99), 0.3)
        return await asyncio.wait_for(echo(ctx, 1), 60)

    host = BatchHost()
    assert (host.run(node, {}), host.steps) == (1, [86_400_001, 300, [1]])


def test_a_call_that_left_keeps_its_answer_and_a_late_one_is_not_sent():
    async def node(ctx, given):
        found = []
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(1):
                found.append(await echo(ctx, 1))
                found.append(await echo(ctx, 2))
        return found

    host = BatchHost(batch_ms=5000)
    assert (host.run(node, {}), host.steps) == ([1], [[1]])


def test_a_task_that_polls_does_not_hold_calls_back(run):
    async def node(ctx, given):
        task = asyncio.create_task(echo(ctx, 1))
        while not task.done():
            await asyncio.sleep(0)
        return task.result()

    assert run(BatchHost(), node) == 1


def test_a_node_that_nothing_will_wake_fails():
    async def node(ctx, given):
        await asyncio.gather(asyncio.Event().wait(), asyncio.sleep(float("inf")))

    with pytest.raises(RuntimeError, match=r"wait for ever \(at test_async.py:\d+\)"):
        FakeHost().run(node, {})


def test_an_error_that_nobody_saw_is_logged():
    async def fail(message):
        raise ValueError(message)

    async def node(ctx, given):
        asyncio.create_task(fail("lost"))
        await asyncio.gather(fail("seen"), return_exceptions=True)

    host = FakeHost()
    host.run(node, {})
    [(level, line)] = host.logs
    assert level == "error"
    assert "nothing awaited it: ValueError: lost (at test_async.py:" in line


def test_tasks_that_are_left_are_cancelled_in_order_and_may_clean_up():
    async def node(ctx, given):
        async def worker(n):
            try:
                await asyncio.sleep(60)
            finally:
                await echo(ctx, n)

        for n in range(4):
            asyncio.create_task(worker(n))
        await asyncio.sleep(0)

    host = BatchHost()
    host.run(node, {})
    assert host.steps == [[0, 1, 2, 3]]
    assert host.logs == [("warn", "the node returned before 4 of its tasks, which are cancelled")]


def test_a_task_group_fails_the_node_with_its_gravest_error():
    async def node(ctx, given):
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.mcp.call_tool("s", "t", {"n": 1}))
            group.create_task(ctx.mcp.call_tool("s", "t", {"n": 2}))

    host = FakeHost().on_tool("s", "t", unavailable(), unknown_outcome())
    with pytest.raises(TransportError) as failure:
        host.run(node, {})
    assert failure.value.code == "ambiguous_external_outcome"
    assert "the server is down" in host.logs[0][1]


def test_threads_and_sockets_are_refused():
    async def node(ctx, given):
        with pytest.raises(RuntimeError, match="no threads"):
            await asyncio.to_thread(int)
        with pytest.raises(RuntimeError, match="no sockets"):
            await asyncio.open_connection()

    FakeHost().run(node, {})


def test_a_sync_node_may_use_asyncio_run():
    def node(ctx, given):
        return asyncio.run(asyncio.sleep(3600, "rested"))

    host = BatchHost()
    assert (host.run(node, {}), host.steps) == ("rested", [3_600_000])
    assert asyncio.events.new_event_loop is asyncio.new_event_loop


def test_run_works_inside_an_async_test():
    async def test():
        found = BatchHost().run(echo, 1)
        return await asyncio.sleep(0, found)

    assert asyncio.run(test()) == 1


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_only_a_pack_with_an_async_node_has_asyncio(kind):
    code = f"""
import sys, packhost_sdk
pack = packhost_sdk.Pack("p")
@pack.node
{kind} node(ctx, given): ...
pack._describe("1", None)
print("asyncio" in sys.modules, "packhost_sdk._async_runner" in sys.modules)
"""
    found = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    assert found.decode().split() == [str(kind != "def")] * 2
