import enum
import json
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from packhost_sdk import (
    Context,
    ExpiredError,
    NodeError,
    Pack,
    Raw,
    RefusedError,
    ToolCall,
    TransportError,
)
from packhost_sdk.testing import (
    FakeHost,
    accepted,
    declined,
    expired,
    login_required,
    structured,
    text,
    tool_error,
    unavailable,
)


class Colour(enum.Enum):
    RED = "red"


class Options(TypedDict):
    mode: Literal["fast", "slow"]
    tries: NotRequired[int]


@dataclass
class Tree:
    """A tree."""

    size: Annotated[int, "How big.", {"minimum": 0}]
    colour: Colour | None = None
    options: Options | None = None
    extra: Raw | None = None
    children: list["Tree"] = field(default_factory=list)


pack = Pack("test.pack")


@pack.node
def same_tree(ctx: Context[Options], tree: Tree) -> Tree:
    """Gives it back."""
    return tree


def invoke(given):
    return pack._invoke(FakeHost(), "same-tree", given, '{"mode": "fast"}')


def test_annotations_give_the_schemas():
    described = json.loads(pack._describe("1.0.0", None))
    [node] = described["nodes"]
    schema = node["inputSchema"]
    assert (node["name"], node["description"]) == ("same-tree", "Gives it back.")
    assert (schema["required"], schema["description"]) == (["size"], "A tree.")
    size = {"type": "integer", "description": "How big.", "minimum": 0}
    assert schema["properties"]["size"] == schema["$defs"]["Tree"]["properties"]["size"] == size
    assert schema["properties"]["children"]["items"] == {"$ref": "#/$defs/Tree"}
    assert described["settingsSchema"]["required"] == ["mode"]


def test_raw_members_keep_their_bytes():
    raw = '{ "n" : 1.0,"n":' + "9" * 5000 + ',"s":"\\ud800]"}'
    output = invoke(f'{{"size": 2.0, "colour": "red", "extra": {raw}}}')
    assert output == f'{{"size":2,"colour":"red","options":null,"extra":{raw},"children":[]}}'


def test_input_that_does_not_fit_is_named_by_its_path():
    with pytest.raises(NodeError, match=r"input\.children\[0\]\.size is not of type int"):
        invoke('{"size": 1, "children": [{"size": true}]}')


def test_a_function_that_cannot_be_a_node_is_refused():
    def takes_bytes(ctx, given: bytes): ...

    with pytest.raises(TypeError, match="two arguments"):
        Pack("p").node(name="n")(lambda given: given)
    other = Pack("p")
    other.node(takes_bytes)
    with pytest.raises(TypeError, match="has no JSON form"):
        other._describe("1", None)


def test_the_kit_scripts_decisions_and_signals():
    host = FakeHost().on_approve(accepted(), declined(), expired())
    ctx = host.on_ask({"size": 3}, declined()).on_signal("paid", 0).context()
    start = ctx.now_ms()
    assert [ctx.approve("a"), ctx.approve("b")] == [True, False]
    with pytest.raises(ExpiredError):
        ctx.approve("c", timeout=5)
    assert ctx.now_ms() - start == 5000
    assert [ctx.ask("d", Tree), ctx.ask("e", {}), ctx.wait_for("paid")] == [Tree(3), None, 0]
    assert host.waits == ["a", "b", "c", "d", "e", "paid"]


def test_the_kit_keeps_state_from_one_run_to_the_next():
    host = FakeHost().with_state({"seen/b": 1, "other": None})
    state = host.context().state
    assert state.update("seen/a", lambda total: total + 6, default=0) == 6
    version = state.entry("seen/b").version
    assert [state.compare_and_set("seen/b", version, value) for value in (2, 3)] == [True, False]
    assert state.get("other", "absent") is None
    state.delete("other")
    assert [entry.value for entry in host.context().state.list("seen/")] == [6, 2]
    assert host.state == {"seen/a": 6, "seen/b": 2}


def test_the_kit_scripts_a_missing_login():
    with pytest.raises(RefusedError) as failure:
        FakeHost().on_tool("s", "t", login_required()).context().mcp.call_tool("s", "t")
    assert (failure.value.code, failure.value.retry) == ("login_required", "safe")


def test_the_kit_answers_in_order_and_repeats_the_last():
    host = FakeHost().on_tool("s", "t", unavailable(), tool_error("no"), structured({"size": 3}))
    mcp = host.context().mcp
    with pytest.raises(TransportError) as failure:
        mcp.call_tool("s", "t", {"a": 1}, idempotency_key="k")
    assert failure.value.retry == "safe"
    with pytest.raises(NodeError, match="no"):
        mcp.call_tool("s", "t").raise_for_status()
    assert [mcp.call_tool("s", "t").structured_as(Tree) for _ in range(2)] == [Tree(3)] * 2
    assert host.calls[0] == ToolCall("s", "t", {"a": 1}, "k")
    with pytest.raises(AssertionError, match="no answer for the tool `other` of `s`"):
        mcp.call_tool("s", "other")


def test_arguments_with_no_json_form_are_refused_and_the_rest_are_sent():
    host = FakeHost().on_tool("s", "t", text("sent"))
    refused, sent = host.context().mcp.call_tools([("s", "t", {"a": b"1"}), ("s", "t", {})])
    assert isinstance(refused, RefusedError)
    assert (sent.text, len(host.calls)) == ("sent", 1)


def test_the_kit_scripts_the_other_calls_and_the_clock():
    host = FakeHost().on_health("s", "unreachable")
    host.on_list_tools(
        "s", {"tools": [{"name": "a"}], "nextCursor": ""}, {"tools": [{"name": "b"}]}
    )
    host.on_resource("s", "u", {"contents": [{"uri": "u", "text": "hi"}]})
    ctx = host.context()
    before = ctx.now_ms()
    ctx.sleep(0.07)
    ctx.log("done")
    assert [tool.name for tool in ctx.mcp.tools("s")] == ["a", "b"]
    assert ctx.mcp.read_resource("s", "u").text == "hi"
    assert ctx.mcp.server_health("s").state == "unreachable"
    assert (ctx.now_ms() - before, host.logs) == (70, [("info", "done")])


def test_a_union_keeps_every_member_and_keys_are_written_as_json_would():
    @dataclass
    class Small:
        size: int

    host = FakeHost().on_tool("s", "t", structured({"size": 1, "colour": "red"}))
    result = host.context().mcp.call_tool("s", "t")
    assert result.structured_as(Small | Tree) == Tree(1, Colour.RED)
    assert Raw.of({Colour.RED: 1, None: 2, 3: 4}).raw == '{"red":1,"null":2,"3":4}'


def test_what_the_host_would_refuse_fails_in_a_test_too():
    ctx = FakeHost().context()
    for arguments, key in [({}, 42), ({}, ""), ({}, "\ud800"), ([1], None)]:
        with pytest.raises(RefusedError):
            ctx.mcp.call_tool("s", "t", arguments, idempotency_key=key)
    for mistake in [lambda: ctx.log("x", "warning"), lambda: ctx.random_bytes(-1)]:
        with pytest.raises(ValueError):
            mistake()
