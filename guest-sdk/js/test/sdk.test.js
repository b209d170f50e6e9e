import assert from "node:assert/strict";
import { test } from "node:test";

import { Context, Raw, RefusedError, node, raw, stringify, textOf, throwIfError } from "../src/index.js";
import { describe, invoke } from "../src/pack.js";
import { FakeHost, accepted, declined, expired, loginRequired, text, toolError, unavailable } from "../src/testing.js";

const AWKWARD = String.raw`{ "n" : 1180591620717411303425, "a":[ 1.0, "]\"\\", {"b":[]} ], "e":{} }`;

test("an unchanged value keeps its bytes, and a changed one does not", () => {
  const value = new Raw(AWKWARD).parse();
  assert.equal(stringify({ value, big: 2n ** 70n }), `{"value":${AWKWARD},"big":1180591620717411303424}`);
  value.a[2].b.push(new Date(0));
  assert.match(stringify(value), /"b":\["1970-01-01T00:00:00.000Z"\]/);
  assert.equal(raw(value).text, AWKWARD);
});

test("members and elements are slices of the text", () => {
  const value = new Raw(AWKWARD);
  assert.equal(BigInt(value.member("n").text), 2n ** 70n + 1n);
  assert.deepEqual(value.member("a").elements().map(String), ["1.0", String.raw`"]\"\\"`, '{"b":[]}']);
  assert.deepEqual([value.member("x"), value.member("e").member("x"), value.elements()], [undefined, undefined, []]);
});

test("calls that are started together make one batch, and keep their order with others", async () => {
  const steps = [];
  const host = {
    runId: () => "",
    callTools: (calls) => (steps.push(calls.map((call) => call.name)), calls.map(() => "{}")),
    listTools: () => (steps.push("list"), "{}"),
  };
  const { mcp } = new Context(host, {});
  const call = (name) => mcp.callTool({ serverId: "s", name });
  await Promise.all([call("a"), call("b"), mcp.listTools({ serverId: "s" }), call("c")]);
  assert.deepEqual(steps, [["a", "b"], "list", ["c"]]);
});

test("the kit answers in order, and repeats the last", async () => {
  const host = new FakeHost().onTool("s", "t", unavailable(), toolError("no"), text("yes"));
  const { mcp } = host.context();
  const call = { serverId: "s", name: "t", arguments: { a: 1 } };
  await assert.rejects(mcp.callTool(call), { code: "upstream_unavailable", retry: "safe" });
  await assert.rejects(mcp.callTool(call).then(throwIfError), { code: "tool_error", message: "no" });
  assert.deepEqual((await mcp.callTools([call, call])).map(({ value }) => textOf(value)), ["yes", "yes"]);
  assert.deepEqual(host.calls[0], call);
  await assert.rejects(mcp.callTool({ ...call, name: "other" }), /no answer for the tool `other` of `s`/);
  await assert.rejects(mcp.callTool({ serverId: "s" }), RefusedError);
});

test("the kit scripts decisions and signals", async () => {
  const host = new FakeHost().onApprove(accepted(), declined(), expired()).onAsk({ count: 3 }, declined()).onSignal("paid", 0);
  const ctx = host.context();
  const start = ctx.nowMs();
  assert.deepEqual([await ctx.approve("a"), await ctx.approve("b")], [true, false]);
  await assert.rejects(ctx.approve("c", { timeoutMs: 5000 }), { code: "wait_expired" });
  assert.equal(ctx.nowMs() - start, 5000);
  assert.deepEqual([await ctx.ask("d", {}), await ctx.ask("e", {}), await ctx.waitFor("paid")], [{ count: 3 }, undefined, 0]);
  assert.deepEqual(host.waits, ["a", "b", "c", "d", "e", "paid"]);
  for (const options of [5000, { timeout: 5000 }, { timeoutMs: "soon" }]) await assert.rejects(ctx.waitFor("paid", options), RefusedError);
});

test("the kit keeps state from one run to the next", async () => {
  const host = new FakeHost().withState({ "seen/b": 1, other: null });
  const { state } = host.context();
  await Promise.all([1, 2, 3].map((more) => state.update("seen/a", (sum = 0) => sum + more)));
  const { version } = await state.entry("seen/b");
  assert.deepEqual([await state.compareAndSet("seen/b", version, 2), await state.compareAndSet("seen/b", version, 3)], [true, false]);
  await state.delete("other");
  assert.deepEqual((await host.context().state.list("seen/")).map(({ value }) => value), [6, 2]);
  assert.deepEqual(host.state, { "seen/a": 6, "seen/b": 2 });
});

test("the kit scripts a missing login", async () => {
  const call = new FakeHost().onTool("s", "t", loginRequired()).context().mcp.callTool({ serverId: "s", name: "t" });
  await assert.rejects(call, RefusedError);
  await assert.rejects(call, { code: "login_required", effect: "none", retry: "safe" });
});

test("the kit scripts the other calls and the clock", async () => {
  const host = new FakeHost()
    .onHealth("s", "unreachable")
    .onListTools("s", { tools: [{ name: "a" }], nextCursor: "" }, { tools: [{ name: "b" }] })
    .onResource("s", "u", { contents: [{ uri: "u", text: "hi" }] });
  const ctx = host.context();
  const [before, names] = [ctx.nowMs(), []];
  await ctx.sleep(70);
  for await (const tool of ctx.mcp.tools({ serverId: "s" })) names.push(tool.name);
  assert.deepEqual([names, ctx.nowMs() - before], [["a", "b"], 70]);
  assert.equal(textOf(await ctx.mcp.readResource({ serverId: "s", uri: "u" })), "hi");
  assert.deepEqual(await ctx.mcp.serverHealth({ serverId: "s" }), { state: "unreachable" });
});

test("every exported function is a node", async () => {
  const module = {
    pack: { name: "p", servers: [] },
    findAll: (ctx, input) => ({ input, settings: ctx.settings }),
    other: node({ name: "named", description: "Has a schema.", input: { type: "object" } }, () => {}),
  };
  assert.deepEqual(JSON.parse(describe(module, { version: "1.0.0" })).nodes, [
    { name: "find-all" },
    { name: "named", description: "Has a schema.", inputSchema: { type: "object" } },
  ]);
  const run = (name) => invoke(module, { runId: () => "" }, { name, input: AWKWARD, settings: "{}" });
  assert.equal(await run("find-all"), `{"input":${AWKWARD},"settings":{}}`);
  assert.equal(await run("named"), "null");
  assert.throws(() => describe({}, {}), /export const pack/);
});

test("a sleep does not hold up a call, or another sleep", async () => {
  const ctx = new FakeHost().onTool("s", "t", text("answered")).context();
  const before = ctx.nowMs();
  await Promise.all([ctx.sleep(300), ctx.sleep(200)]);
  assert.equal(ctx.nowMs() - before, 300);
  const call = ctx.mcp.callTool({ serverId: "s", name: "t" }).then(textOf);
  assert.equal(await Promise.race([ctx.sleep(2000), call]), "answered");
});

test("mistakes that would pass unseen are errors", () => {
  assert.throws(() => stringify({ result: Promise.resolve() }), /await missing/);
  assert.throws(() => new FakeHost().context().log("x", "warning"), RangeError);
  const module = { pack: { name: "p" }, a: node({ description: "A" }, textOf), b: node({}, textOf), RefusedError };
  assert.deepEqual(JSON.parse(describe(module, {})).nodes, [{ name: "a", description: "A" }, { name: "b" }]);
});

test("the test kit's `tools` takes identifier forms, and gives a tool's value", async () => {
  const host = new FakeHost().onTool("my-server", "get-item", text('{"id":1}'), toolError("no"));
  const tools = host.tools();
  assert.deepEqual(await tools.my_server.get_item({ id: 1 }, { key: "k" }), { id: 1 });
  assert.deepEqual(host.calls, [{ serverId: "my-server", name: "get-item", arguments: { id: 1 }, idempotencyKey: "k" }]);
  await assert.rejects(tools["my-server"]["get-item"](), { code: "tool_error" });
});
