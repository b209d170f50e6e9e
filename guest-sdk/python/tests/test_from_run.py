import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from packhost_sdk import ExpiredError, McpError, NotFoundError, Raw, RefusedError, TransportError
from packhost_sdk.testing import FakeHost, text

# What `packhost runs RUN --json` printed for a real run.
RECORDED = Path(__file__).with_name("recorded-run.json")
START_MS = 1_767_225_600_250


@dataclass
class Count:
    n: int


@pytest.fixture
def load(tmp_path):
    def load(*calls):
        run = {"runId": "local/r", "createdAt": "2026-01-01T00:00:00.250Z", "input": {}}
        (tmp_path / "run.json").write_text(Raw.of({**run, "calls": calls}).raw, encoding="utf-8")
        return FakeHost.from_run(tmp_path / "run.json")

    return load


def call(arguments, key=None, **outcome):
    fields = {"serverId": "s", "name": "t", "arguments": arguments, "idempotencyKey": key}
    return {"request": {"callTool": fields}, **outcome}


def failure(code, effect="none", retry="never"):
    return {"code": code, "message": code, "details": {"effect": effect, "retry": retry}}


def read(key, value, version):
    result = {"key": key, "value": value, "version": version}
    return {"request": {"state": {"get": {"key": key}}}, "result": result}


def write(key, version, value, result):
    fields = {"key": key, "version": version, "value": json.dumps(value)}
    return {"request": {"state": {"compareAndSet": fields}}, "result": result}


def test_a_real_run_is_replayed():
    run = json.loads(RECORDED.read_text())
    host = FakeHost.from_run(RECORDED)
    ctx = host.context()
    start = ctx.now_ms()
    assert (ctx.run_id, host.input.raw, host.input_as(Count)) == (
        run["runId"],
        '{"n": 1.0}',
        Count(1),
    )
    assert ctx.mcp.call_tool("s", "add", {"b": 2, "a": 1}, idempotency_key="k").text == "3"
    assert ctx.now_ms() - start == run["calls"][0]["endedMs"]
    with pytest.raises(RefusedError, match="other arguments"):
        ctx.mcp.call_tool("s", "add", {"a": 1, "b": 3}, idempotency_key="k")
    with pytest.raises(NotFoundError):
        ctx.mcp.call_tool("no", "add", {})
    with pytest.raises(McpError) as error:
        ctx.mcp.read_resource("s", "x://y")
    assert error.value.error.get("code") == -32602
    assert ctx.mcp.server_health("s").state == "reachable"
    ctx.sleep(0.005)
    assert ctx.now_ms() - start == run["calls"][5]["endedMs"]
    assert host.state == {}
    ctx.state.set("a", {"x": 1})
    assert ctx.state.list() == [("a", {"x": 1}, 1)]
    # The run was still waiting for this.
    assert host.on_signal("ab", 5).context().wait_for("ab", timeout=0) == 5
    assert len(host.sent) == 1


def test_equal_requests_get_exact_answers_in_order_and_then_the_script(load):
    exact = '{ "n" : 1.50 }'
    host = load(call("{}", result=Raw(exact), endedMs=40), call("{}", result=text("two")))
    ctx = host.on_tool("s", "t", text("scripted")).context()
    assert ctx.now_ms() == START_MS
    assert ctx.mcp.call_tool("s", "t").raw == exact
    assert [ctx.mcp.call_tool("s", "t").text for _ in range(2)] == ["two", "scripted"]
    assert ctx.now_ms() == START_MS + 40


def test_a_recorded_unknown_write_stays_unknown(load):
    lost = failure("ambiguous_external_outcome", "unknown", "reconcile-first")
    mcp = load(call("{}", "k", error=lost)).on_tool("s", "t", text("twice")).context().mcp
    for _ in range(2):
        with pytest.raises(TransportError) as error:
            mcp.call_tool("s", "t", idempotency_key="k")
        assert (error.value.effect, error.value.retry) == ("unknown", "reconcile-first")


def test_a_long_refused_call_is_found_by_its_abridged_form(load):
    arguments = Raw.of({"a": "x" * 5000})
    digest = hashlib.sha256(arguments.raw.encode()).hexdigest()
    host = load(
        call(f"{arguments.raw[:1024]}… (5008 bytes, sha256:{digest})", error=failure("forbidden"))
    )
    with pytest.raises(RefusedError, match="forbidden"):
        host.context().mcp.call_tool("s", "t", arguments)


def test_waits_and_listings_are_replayed(load):
    def wait(awaited, result, **more):
        return {"request": {"interrupt": {"awaited": awaited, **more}}, "result": result}

    ctx = load(
        wait({"approval": {"message": "Go?", "details": '{ "a": 1 }'}}, {"accepted": None}),
        wait({"answer": {"message": "Which?", "schema": "{}"}}, "declined"),
        wait({"signal": {"name": "paid"}}, {"accepted": {"n": 5}}),
        wait({"signal": {"name": "paid"}}, "expired", timeoutMs=1000),
        {
            "request": {"listTools": {"serverId": "s", "cursor": None}},
            "result": {"tools": [{"name": "a"}]},
        },
        {
            "request": {"serverHealth": {"serverId": "s"}},
            "result": {"state": "reachable", "discover": {"a": 1}},
        },
    ).context()
    assert ctx.approve("Go?", details={"a": 1}) is True
    assert [ctx.ask("Which?", {}), ctx.wait_for("paid")] == [None, {"n": 5}]
    with pytest.raises(ExpiredError):
        ctx.wait_for("paid", timeout=1)
    assert [tool.name for tool in ctx.mcp.tools("s")] == ["a"]
    assert ctx.mcp.server_health("s").discover == Raw('{"a":1}')


def test_a_request_that_nothing_answers_is_shown_beside_the_nearest(load):
    host = load(call('{"other":true}', result={}), call('{"text":"Hello"}', result={}))
    with pytest.raises(AssertionError) as error:
        host.context().mcp.call_tool("s", "t", {"text": "Hullo"})
    assert str(error.value).splitlines()[1:] == [
        '  the request:      callTool serverId="s" name="t" arguments={"text":"Hullo"}',
        '  nearest recorded: callTool serverId="s" name="t" arguments={"text":"Hello"}',
    ]


def test_a_recorded_race_for_the_state_happens_again(load):
    host = load(read("n", 1, 4), write("n", 4, 2, None), read("n", 7, 5), write("n", 5, 8, 6))
    assert host.context().state.update("n", lambda n: n + 1) == 8
    assert host.context().state.entry("n") == ("n", 8, 6)


def test_fixed_code_reads_its_own_state(load):
    steps = [read("n", 1, 4), write("n", 4, 2, 5), read("n", 2, 5)]
    skips_the_write = load(*steps).context().state
    assert [skips_the_write.get("n") for _ in range(3)] == [1, 1, 1]
    writes_another = load(*steps).context().state
    assert writes_another.update("n", lambda n: n + 10) == 11
    assert writes_another.list() == [("n", 11, 6)]
    assert writes_another.get("n") == 11
    assert load(*steps).with_state({"n": 0}).context().state.get("n") == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_any_shell_is_read(tmp_path, encoding):
    (tmp_path / "run.json").write_text(RECORDED.read_text(), encoding=encoding)
    assert FakeHost.from_run(tmp_path / "run.json").input_as(Count) == Count(1)


@pytest.mark.parametrize(
    "content",
    [b"", b"run local/1", b"[]", b'{"runId":"r"}', b'{"calls":[{"st', b'{"a":1', b"\xff\x00\xfe"],
)
def test_a_file_that_is_no_run_names_the_command(tmp_path, content):
    (tmp_path / "run.json").write_bytes(content)
    with pytest.raises(ValueError, match="packhost runs RUN --json"):
        FakeHost.from_run(tmp_path / "run.json")


def test_only_a_recording_has_an_input():
    with pytest.raises(ValueError, match="from_run"):
        FakeHost().input_as(Count)


def test_an_earlier_releases_mismatch_says_that_its_key_was_used(load):
    error = failure("idempotency_key_mismatch")
    error["details"]["reason"] = "other-arguments"
    host = load(call("{}", "k", error=error, effectState="answered"))
    assert host.context().mcp.call_tool_unless_used("s", "t", {}, idempotency_key="k") is None
