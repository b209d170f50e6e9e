import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { McpError, NotFoundError, TransportError, raw, textOf } from "../src/index.js";
import { FakeHost, text } from "../src/testing.js";

/** What `packhost runs RUN --json` printed for a real run. */
const RECORDED = new URL("../../recorded-run.json", import.meta.url);

const folder = mkdtempSync(join(tmpdir(), "packhost-sdk-"));
after(() => rmSync(folder, { recursive: true }));

function loadFile(content) {
  const path = join(folder, "run.json");
  writeFileSync(path, content);
  return FakeHost.fromRun(path);
}

const load = (...calls) => loadFile(JSON.stringify({ runId: "local/r", createdAt: "2026-01-01T00:00:00.250Z", input: {}, calls }));
const called = (given, outcome) => ({ request: { callTool: { serverId: "s", name: "t", arguments: given } }, ...outcome });
const read = (value, version) => ({ request: { state: { get: { key: "n" } } }, result: { key: "n", value, version } });
const write = (version, value, result) => ({ request: { state: { compareAndSet: { key: "n", version, value: String(value) } } }, result });

test("a real run is replayed", async () => {
  const run = JSON.parse(readFileSync(RECORDED, "utf8"));
  const host = FakeHost.fromRun(RECORDED);
  const ctx = host.context();
  const start = Date.parse(run.createdAt);
  assert.deepEqual([ctx.runId, ctx.nowMs(), raw(host.input).text], [run.runId, start, '{"count": 2.0}']);

  const countUp = (given, idempotencyKey) => ({ serverId: "s", name: "count-up", arguments: given, idempotencyKey });
  const first = await ctx.mcp.callTool(countUp({ b: 2, a: 1 }));
  assert.equal(raw(first).member("structuredContent").text, '{"id":9007199254740993,"n":1.0}');
  assert.equal(ctx.nowMs() - start, 166);
  const batch = await ctx.mcp.callTools([countUp({ a: 1, b: 2 }), countUp({ a: 1 }, "k")]);
  assert.deepEqual(batch.map(({ value }) => textOf(value)), ["call 2", "call 3"]);
  assert.equal(await ctx.mcp.callToolUnlessUsed(countUp({ a: 2 }, "k")), null);
  await assert.rejects(ctx.mcp.callTool({ serverId: "s", name: "broken" }), McpError);
  await assert.rejects(ctx.mcp.callTool({ serverId: "nobody", name: "any" }), NotFoundError);
  await assert.rejects(ctx.mcp.callTool({ serverId: "down", name: "any" }), TransportError);

  assert.equal((await ctx.mcp.listTools({ serverId: "s" })).tools.length, 3);
  assert.equal(textOf(await ctx.mcp.readResource({ serverId: "s", uri: "s://greeting" })), "héllo");
  assert.deepEqual(await ctx.mcp.serverHealth({ serverId: "s" }), { state: "reachable" });
  await ctx.sleep(50);
  assert.equal(ctx.nowMs() - start, 253);

  assert.deepEqual(host.state, { "seen/a": 5, "seen/b": "x" });
  assert.equal(await ctx.state.get("absent"), undefined);
  assert.equal(await ctx.state.update("seen/a", (n) => n + 1), 6);
  assert.deepEqual((await ctx.state.list("seen/")).map(({ version }) => version), [3, 1]);

  await assert.rejects(ctx.approve("Go on?", { timeoutMs: 300 }), { code: "wait_expired" });
  assert.deepEqual(await ctx.waitFor("paid"), { amount: 5 });
  assert.deepEqual(await ctx.ask("How many?", { type: "object" }), { count: 3 });
  assert.equal(await ctx.approve("Really?", { details: { a: 1 } }), false);

  // The second time, the answer is the ledger's.
  const lose = { serverId: "s", name: "lose", arguments: { a: 1 }, idempotencyKey: "lost" };
  await assert.rejects(ctx.mcp.callTool(lose), { effect: "unknown", retry: "reconcile-first" });
  await assert.rejects(ctx.mcp.callTool(lose), { effect: "unknown", retry: "reconcile-first" });
  assert.deepEqual(host.sent.map(({ name }) => name), ["count-up", "count-up", "count-up", "broken", "any", "lose"]);
});

test("`tools` reaches a recorded tool by its identifier form", async () => {
  const value = await FakeHost.fromRun(RECORDED).tools().s.count_up({ a: 1, b: 2 });
  assert.equal(value.n, 1);
});

test("equal requests get the recorded answers in order, and then the script", async () => {
  const host = load(called("{}", { result: text("one") }), called("{}", { result: text("two") }), called("{}", {}));
  const { mcp } = host.onTool("s", "t", text("scripted")).context();
  const answers = await mcp.callTools(Array.from({ length: 3 }, () => ({ serverId: "s", name: "t" })));
  assert.deepEqual(answers.map(({ value }) => textOf(value)), ["one", "two", "scripted"]);
});

test("a long refused call is found by its abridged form", async () => {
  const given = { a: "x".repeat(5000) };
  const whole = JSON.stringify(given);
  const abridged = `${whole.slice(0, 1024)}… (5008 bytes, sha256:${createHash("sha256").update(whole).digest("hex")})`;
  const error = { code: "forbidden", message: "no", details: { effect: "none", retry: "never" } };
  const { mcp } = load(called(abridged, { error })).context();
  await assert.rejects(mcp.callTool({ serverId: "s", name: "t", arguments: given }), { name: "RefusedError", code: "forbidden" });
});

test("a request that nothing answers is shown beside the nearest", async () => {
  const { mcp } = load(called('{"other":true}', { result: {} }), called('{"text":"Hello"}', { result: {} })).context();
  const [{ reason }] = await mcp.callTools([{ serverId: "s", name: "t", arguments: { text: "Hullo" } }]);
  assert.deepEqual(reason.message.split("\n").slice(1), [
    '  the request:      the tool `t` of `s`, arguments {"text":"Hullo"}',
    '  nearest recorded: the tool `t` of `s`, arguments {"text":"Hello"}',
  ]);
});

test("a recorded race for the state happens again", async () => {
  const { state } = load(read(1, 4), write(4, 2, null), read(7, 5), write(5, 8, 6)).context();
  assert.equal(await state.update("n", (n) => n + 1), 8);
  assert.deepEqual(await state.entry("n"), { key: "n", value: 8, version: 6 });
});

test("fixed code reads its own state", async () => {
  const steps = [read(1, 4), write(4, 2, 5), read(2, 5)];
  const skipsTheWrite = load(...steps).context().state;
  assert.deepEqual([await skipsTheWrite.get("n"), await skipsTheWrite.get("n")], [1, 1]);
  const writesAnother = load(...steps).context().state;
  assert.equal(await writesAnother.update("n", (n) => n + 10), 11);
  assert.deepEqual(await writesAnother.list(""), [{ key: "n", value: 11, version: 6 }]);
  assert.equal(await load(...steps).withState({ n: 0 }).context().state.get("n"), 0);
});

test("a file from any shell is read", () => {
  const marked = `\ufeff${readFileSync(RECORDED, "utf8")}`;
  for (const content of [Buffer.from(marked), Buffer.from(marked, "utf16le"), Buffer.from(marked, "utf16le").swap16()]) {
    assert.deepEqual(loadFile(content).input, { count: 2 });
  }
});

test("a file that is no run names the command", () => {
  for (const content of ["", "run local/1", "[]", "null", '{"runId":"r"}', '{"calls":[{"st']) {
    assert.throws(() => loadFile(content), /packhost runs RUN --json/);
  }
  assert.throws(() => load({ result: 1 }), /`calls\[0\]` cannot be read/);
  assert.throws(() => FakeHost.fromRun(join(folder, "absent.json")), /packhost runs RUN --json/);
  assert.throws(() => new FakeHost().input, /fromRun/);
});
