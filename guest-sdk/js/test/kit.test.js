import assert from "node:assert/strict";
import { test } from "node:test";

import { NotFoundError, Raw, RefusedError, node, textOf } from "../src/index.js";
import { FakeHost, accepted, text, unavailable, unknownOutcome } from "../src/testing.js";

const call = (given, idempotencyKey) => ({ serverId: "s", name: "t", arguments: given, idempotencyKey });
const nested = (depth) => new Raw(`${'{"a":'.repeat(depth)}"[{"${"}".repeat(depth)}`);

test("`run` reads input and settings as a pack would", async () => {
  const validate = (value) => (value.on ? { value: { days: 30, ...value } } : { issues: [{ message: "no day" }] });
  const echo = node({ name: "other", input: { "~standard": { validate } } }, (ctx, input) => [ctx.settings, input]);
  const host = new FakeHost();
  assert.deepEqual(await host.run(echo, { on: new Date(0) }, { a: 1 }), [{ a: 1 }, { days: 30, on: "1970-01-01T00:00:00.000Z" }]);
  await assert.rejects(host.run(echo, {}), { code: "validation_error", message: "invalid input: no day" });
  await assert.rejects(host.run(() => [Promise.resolve()], {}), /await missing/);
});

test("an answer can be a function of the arguments", async () => {
  const double = ({ n }) => {
    if (n === undefined) throw unavailable();
    return text(String(n * 2));
  };
  const { mcp } = new FakeHost().onTool("s", "t", double).context();
  const [two, ten, none] = await mcp.callTools([call({ n: 1 }), call({ n: 5 }), call()]);
  assert.deepEqual([textOf(two.value), textOf(ten.value), none.reason.code], ["2", "10", "upstream_unavailable"]);
});

test("a function that gives no answer fails the test", async () => {
  for (const answer of [() => {}, async () => text("late")]) {
    const { mcp } = new FakeHost().onTool("s", "t", answer).context();
    await assert.rejects(mcp.callTool(call()), /must return an answer/);
  }
});

test("a stored answer uses no script, and is not sent", async () => {
  const host = new FakeHost().onTool("s", "t", text("one"), text("two"), text("three"));
  const answers = await host.context().mcp.callTools(["a", "a", "b"].map((key) => call({}, key)));
  assert.deepEqual(answers.map(({ value }) => textOf(value)), ["one", "one", "two"]);
  assert.deepEqual(host.calls, [call({}, "a"), call({}, "a"), call({}, "b")]);
  assert.deepEqual(host.sent, [call({}, "a"), call({}, "b")]);
});

test("a mismatch shows both arguments, and the state of the write", async () => {
  for (const [first, state] of [[text("ok"), "answered"], [unknownOutcome(), "unknown"], [unavailable(), "not_sent"]]) {
    const { mcp } = new FakeHost().onTool("s", "t", first).context();
    const [, { reason }] = await mcp.callTools([call({ n: 1 }, "k"), call({ n: 2 }, "k")]);
    assert.ok(reason.message.endsWith('before: {"n":1}\n  now:    {"n":2}'), reason.message);
    assert.deepEqual([reason.details.reason, reason.details.effectState], ["other-arguments", state]);
    assert.equal(reason.keyWasUsed, state === "answered");
  }
});

test("an unknown server leaves the key free", async () => {
  const { mcp } = new FakeHost().onTool("s", "t", new NotFoundError("s"), text("ok")).context();
  const [first, second] = await mcp.callTools([call({ n: 1 }, "k"), call({ n: 2 }, "k")]);
  assert.deepEqual([first.reason.keyWasUsed, textOf(second.value)], [false, "ok"]);
});

test("an expired key is skipped, and a key is required", async () => {
  const tooOld = new RefusedError({ code: "idempotency_key_expired", message: "too old" });
  const { mcp } = new FakeHost().onTool("s", "t", tooOld).context();
  assert.equal(await mcp.callToolUnlessUsed(call({}, "k")), null);
  await assert.rejects(mcp.callToolUnlessUsed(call({})), /needs an `idempotencyKey`/);
});

test("contexts that take turns are separate runs", async () => {
  const host = new FakeHost().onTool("s", "t", unknownOutcome(), text("sent"));
  const first = host.context();
  const second = host.context();
  await assert.rejects(first.mcp.callTool(call()), { effect: "unknown" });
  assert.equal(textOf(await second.mcp.callTool(call())), "sent");
  await assert.rejects(first.mcp.callTool(call()), { effect: "unknown" });
  assert.deepEqual([first.runId, second.runId], ["local/test", "local/test-2"]);
});

test("the host's limits hold", async () => {
  const limits = [
    [(ctx, key) => ctx.mcp.callTool(call({}, key)), "é".repeat(8192), "é".repeat(8193)],
    [(ctx, name) => ctx.mcp.callTool({ serverId: "s", name }), "t", "t".repeat(16385)],
    [(ctx, value) => ctx.mcp.callTool(call(value)), nested(256), nested(257)],
    [(ctx, value) => ctx.mcp.callTool(call(new Raw(value))), "{}", '{"a":NaN}'],
    [(ctx, key) => ctx.state.get(key), "k".repeat(1024), "k".repeat(1025)],
    [(ctx, value) => ctx.state.set("k", value), nested(128), nested(129)],
    [(ctx, size) => ctx.state.set("k", "v".repeat(size)), 2 ** 20 - 2, 2 ** 20 - 1],
    [(ctx, name) => ctx.waitFor(name), "a.b:c", "a b"],
    [(ctx, name) => ctx.waitFor(name), "a.b:c", ".."],
    [(ctx, message) => ctx.approve(message), "?", ""],
  ];
  for (const [act, allowed, refused] of limits) {
    const host = new FakeHost().onTool("s", "t", text("ok")).onSignal("a.b:c", 1).onApprove(accepted());
    await act(host.context(), allowed);
    await assert.rejects(act(host.context(), refused), { code: "validation_error" }, String(act));
  }
});
