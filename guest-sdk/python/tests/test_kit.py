from dataclasses import dataclass
from datetime import date

import pytest
from packhost_sdk import Context, NodeError, Raw, RefusedError, ToolCall, TransportError
from packhost_sdk.testing import FakeHost, accepted, text, unavailable, unknown_outcome


@dataclass
class Day:
    on: date


def nested(depth):
    return Raw('{"a":' * depth + '"[{"' + "}" * depth)


def test_run_reads_input_and_settings_as_a_pack_would():
    def between(ctx: Context[Day], day: Day) -> int:
        return (day.on - ctx.settings.on).days

    host = FakeHost()
    assert host.run(between, Day(date(2026, 1, 31)), {"on": "2026-01-01"}) == 30
    with pytest.raises(NodeError, match="settings has no `on`"):
        host.run(between, {"on": "2026-01-31"})
    with pytest.raises(TypeError, match="has no JSON form"):
        host.run(lambda ctx, given: b"", {})


def test_a_stored_answer_uses_no_script_and_is_not_sent():
    host = FakeHost().on_tool("s", "t", text("one"), lambda arguments: text(repr(arguments)))
    mcp = host.context().mcp
    texts = [mcp.call_tool("s", "t", idempotency_key=key).text for key in "aab"]
    assert texts == ["one", "one", "{}"]
    assert host.calls == [ToolCall("s", "t", None, key) for key in "aab"]
    assert host.sent == [ToolCall("s", "t", None, key) for key in "ab"]


@pytest.mark.parametrize(
    ("first", "state"),
    [(text("ok"), "answered"), (unknown_outcome(), "unknown"), (unavailable(), "not_sent")],
)
def test_a_mismatch_shows_both_arguments_and_the_state_of_the_write(first, state):
    mcp = FakeHost().on_tool("s", "t", first).context().mcp
    _, error = mcp.call_tools(ToolCall("s", "t", {"n": n}, "k") for n in (1, 2))
    assert error.message.endswith('before: {"n":1}\n  now:    {"n":2}')
    assert (error.details["reason"], error.details["effectState"]) == ("other-arguments", state)
    assert error.key_was_used is (state == "answered")


def test_an_expired_key_is_skipped_and_a_key_is_required():
    host = FakeHost().on_tool("s", "t", RefusedError("idempotency_key_expired", "too old"))
    mcp = host.context().mcp
    assert mcp.call_tool_unless_used("s", "t", idempotency_key="k") is None
    with pytest.raises(RefusedError, match="needs an `idempotency_key`"):
        mcp.call_tool_unless_used("s", "t", idempotency_key=None)


def test_contexts_that_take_turns_are_separate_runs():
    host = FakeHost().on_tool("s", "t", unknown_outcome(), text("sent"))
    first = host.context()
    second = host.context()
    [lost] = first.mcp.call_tools([("s", "t", {})])
    assert second.mcp.call_tool("s", "t").text == "sent"
    with pytest.raises(TransportError, match=lost.message):
        first.mcp.call_tool("s", "t")
    assert [first.run_id, second.run_id] == ["local/test", "local/test-2"]


@pytest.mark.parametrize(
    ("act", "allowed", "refused"),
    [
        (lambda ctx, key: ctx.mcp.call_tool("s", "t", idempotency_key=key), "é" * 8192, "é" * 8193),
        (lambda ctx, name: ctx.mcp.call_tool("s", name), "t", "t" * 16385),
        (lambda ctx, value: ctx.mcp.call_tool("s", "t", value), nested(256), nested(257)),
        (lambda ctx, value: ctx.mcp.call_tool("s", "t", Raw(value)), "{}", '{"a":NaN}'),
        (lambda ctx, value: ctx.mcp.call_tool("s", "t", Raw(value)), "{}", "{"),
        (lambda ctx, value: ctx.mcp.call_tool("s", "t", Raw(value)), "{}", ""),
        (lambda ctx, key: ctx.state.get(key), "k" * 1024, "k" * 1025),
        (lambda ctx, key: ctx.state.list(key), "", 7),
        (lambda ctx, value: ctx.state.set("k", value), nested(128), nested(129)),
        (lambda ctx, size: ctx.state.set("k", "v" * size), 2**20 - 2, 2**20 - 1),
        (lambda ctx, name: ctx.wait_for(name), "a.b:c", "a b"),
        (lambda ctx, name: ctx.wait_for(name), "a.b:c", ".."),
        (lambda ctx, message: ctx.approve(message), "?", ""),
    ],
    ids=lambda _: "",
)
def test_the_hosts_limits_hold(act, allowed, refused):
    host = FakeHost().on_tool("s", "t", text("ok")).on_signal("a.b:c", 1).on_approve(accepted())
    act(host.context(), allowed)
    with pytest.raises(RefusedError) as failure:
        act(host.context(), refused)
    assert failure.value.code == "validation_error"
