// The cases that the host and every test kit agree on.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { CallError, McpError, Raw, RefusedError, textOf } from "../src/index.js";
import { FakeHost, rpcError, text, toolError, unavailable, unknownOutcome } from "../src/testing.js";

const CASES = JSON.parse(readFileSync(new URL("../../kit-cases.json", import.meta.url), "utf8"));

function server(replies) {
  let count = 0;
  return () => {
    count++;
    const answers = {
      result: text(`call ${count}`),
      toolError: toolError("no"),
      rpcError: rpcError(-32000, "no"),
      unavailable: unavailable(),
      lost: unknownOutcome(),
    };
    return answers[replies[count - 1] ?? replies.at(-1)];
  };
}

function toolCall({ tool = "write", arguments: given, key }) {
  return { serverId: "s", name: tool, arguments: given && new Raw(given), idempotencyKey: key };
}

function resultSummary(result) {
  if (result === null) return "skipped";
  return result.isError ? "toolError" : textOf(result);
}

function errorSummary(error) {
  if (!(error instanceof CallError)) throw error;
  if (error instanceof McpError) return "mcp";
  const kind = error instanceof RefusedError ? "refused" : "transport";
  return `${kind} ${error.code} ${error.effect} ${error.retry}`;
}

function take(mcp, step) {
  const summary = (answer) => answer.then(resultSummary, errorSummary);
  if (step.batch) return Promise.all(step.batch.map((call) => summary(mcp.callTool(toolCall(call)))));
  if (step.call) return summary(mcp.callTool(toolCall(step.call)));
  return summary(mcp.callToolUnlessUsed(toolCall(step.unlessUsed)));
}

for (const { name, replies, runs, sent } of CASES) {
  test(name, async () => {
    const host = new FakeHost().onTool("s", "write", server(replies)).onTool("s", "other", server(replies));
    for (const steps of runs) {
      const { mcp } = host.context();
      for (const step of steps) assert.deepEqual(await take(mcp, step), step.gets);
    }
    assert.equal(host.sent.length, sent);
  });
}
