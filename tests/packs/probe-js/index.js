// Makes whatever calls a test asks for, and reports what it saw, as the Rust probe does.

import { CallError, ExpiredError, McpError, NotFoundError, Raw, TransportError, raw, stringify, throwIfError } from "packhost-sdk";

export const pack = { name: "private.test.probe" };
export const snapshotted = Math.random();

const ok = (result) => ({ ok: stringify(result) });

function rejected(error) {
  if (!(error instanceof CallError)) throw error;
  if (error instanceof NotFoundError) return { not_found: error.serverId };
  if (error instanceof McpError) return { mcp: raw(error.error).text };
  const { code, message, effect, retry, details } = error;
  return { kind: error instanceof TransportError ? "transport" : "refused", code, message, effect, retry, details };
}

const report = (call) => call.then(ok, rejected);

const FORM = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

const reportWait = (wait) =>
  wait.then(
    (content) => (content === undefined || content === false ? "declined" : content),
    (error) => (error instanceof ExpiredError ? "expired" : Promise.reject(error)),
  );

function toolCall(step) {
  const { server, tool, text, key } = step.parse();
  return { serverId: server, name: tool, arguments: text ? new Raw(text) : step.member("args"), idempotencyKey: key ?? undefined };
}

async function take(ctx, kind, step, seen) {
  const [{ mcp }, value] = [ctx, step.parse()];
  switch (kind) {
    case "call":
      return report(mcp.callTool(toolCall(step)));
    case "unless_used":
      return mcp.callToolUnlessUsed(toolCall(step)).then((result) => (result === null ? "skipped" : ok(result)), rejected);
    case "uncaught":
      return throwIfError(await mcp.callTool(toolCall(step)));
    case "report":
      return report(mcp.callTool({ ...toolCall(step), arguments: { seen } }));
    case "batch":
      return Promise.all(step.elements().map((call) => report(mcp.callTool(toolCall(call)))));
    case "invoke_v1":
      return report(mcp.invokeTool({ serverId: value.server, toolName: value.tool, args: value.args }));
    case "status_v1":
      return report(mcp.serverStatus({ serverId: value }));
    case "list":
      return report(mcp.listTools({ serverId: value[0], cursor: value[1] ?? undefined }));
    case "tool_names":
      return Array.fromAsync(mcp.tools({ serverId: value }), (tool) => tool.name);
    case "read":
      return report(mcp.readResource({ serverId: value[0], uri: value[1] }));
    case "health":
      return report(mcp.serverHealth({ serverId: value }));
    case "sleep":
      await ctx.sleep(value / 2);
      return new Promise((resolve) => setTimeout(resolve, value / 2));
    case "approve":
      return reportWait(ctx.approve(value[0], { details: { n: 1 }, timeoutMs: value[1] ?? undefined }));
    case "ask":
      return reportWait(ctx.ask(value[0], FORM, { timeoutMs: value[1] ?? undefined }).then((form) => form?.count));
    case "wait_for":
      return reportWait(ctx.waitFor(value[0], { timeoutMs: value[1] ?? undefined }));
    case "count":
      return ctx.state.update(value, (count = 0) => count + 1);
    case "set":
      return ctx.state.set(value[0], step.elements()[1]);
    case "delete":
      return ctx.state.delete(value);
    case "entries":
      return (await ctx.state.list(value)).map((entry) => [entry.key, entry.value]);
    case "log":
      return console.log(value);
    case "now":
      return ctx.nowMs();
    case "native":
      return [new Date().toISOString(), Math.random(), crypto.randomUUID()];
    case "random":
      return [...ctx.randomBytes(8)];
    case "settings":
      return raw(ctx.settings).text;
    case "timer":
      return new Promise(() => setTimeout(() => JSON.parse("{")));
    case "stall":
      return new Promise(() => {});
    case "import":
      return ["é😀", await import(value)];
    case "hidden_import":
      return new Function("path", "return import(path)")(value);
    case "escape": {
      const attempts = [() => globalThis.require("node:fs"), () => fetch(`file://${value[0]}`), () => fetch(`http://127.0.0.1:${value[1]}`), () => process.env];
      const outcomes = await Promise.allSettled(attempts.map(async (attempt) => attempt()));
      return outcomes.map(({ status, reason }) => (status === "rejected" ? `denied ${reason}` : "reached"));
    }
  }
  throw new RangeError(`no step is called ${kind}`);
}

export async function steps(ctx, given) {
  const seen = [];
  for (const step of raw(given).elements()) {
    const value = step.parse();
    const kind = typeof value === "string" ? value : Object.keys(value)[0];
    seen.push(await take(ctx, kind, step.member(kind) ?? step, seen));
  }
  return seen;
}
