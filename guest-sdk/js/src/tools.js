// `tools.SERVER.TOOL(args, { key })`, which gives a tool's value without MCP's wrapper.

import { throwIfError } from "./mcp.js";
import { CallQueue, invalid } from "./queue.js";
import { Raw, parsedFrom } from "./raw.js";

/** @typedef {Record<string, Record<string, (args?: unknown, options?: { key?: string }) => Promise<any>>>} Tools */

/** What `await` and `JSON.stringify` look for on any object. */
const NOT_NAMES = ["then", "toJSON"];

/**
 * @param {import("./context.js").Host} host
 * @returns {Tools}
 */
export function toolsOf(host) {
  const queue = CallQueue.of(host);
  return byName((serverId) =>
    byName((name) => (/** @type {unknown} */ args, /** @type {any} */ options) => call(queue, { serverId, name }, args, options)),
  );
}

/**
 * An object that has every member. The host knows which exist, and says so when one is called.
 * @param {(name: string) => unknown} member
 * @returns {any}
 */
function byName(member) {
  const unlisted = () => {
    throw new TypeError("`tools` cannot be listed; `ctx.mcp.tools({ serverId })` gives a server's tools");
  };
  /** @type {ProxyHandler<object>} */
  const handler = {
    get: (_, name) => (typeof name === "string" && !NOT_NAMES.includes(name) ? member(name) : undefined),
    has: unlisted,
    ownKeys: unlisted,
  };
  return new Proxy({}, handler);
}

/**
 * @param {CallQueue} queue
 * @param {{ serverId: string, name: string }} names
 * @param {unknown} args
 * @param {{ key?: string }} [options]
 */
async function call(queue, names, args, options = {}) {
  // The answer comes outside the caller's stack, so that is kept for an error.
  const { stack } = new Error();
  try {
    if (typeof options !== "object" || Object.keys(options ?? {}).some((option) => option !== "key")) {
      throw invalid("a tool takes one object of arguments, and then optionally `{ key }`");
    }
    return valueOf(await queue.add({ ...names, arguments: args, idempotencyKey: options?.key, mayBeIdentifiers: true }));
  } catch (/** @type {any} */ error) {
    error.stack = stack;
    throw error;
  }
}

/** @param {string} text */
function valueOf(text) {
  const whole = new Raw(text);
  const result = throwIfError(whole.parse());
  const part = (/** @type {string} */ name) => parsedFrom(result[name], () => String(whole.member(name)));
  if (result.structuredContent !== undefined && result.structuredContent !== null) return part("structuredContent");
  const [block] = Array.isArray(result.content) && result.content.length === 1 ? result.content : [];
  if (block?.type !== "text" || typeof block.text !== "string") return part("content");
  if (!/^[ \t\r\n]*[[{]/.test(block.text)) return block.text;
  try {
    return new Raw(block.text).parse();
  } catch {
    return block.text;
  }
}

/**
 * A server's or a tool's name, as it can follow a dot.
 * @param {string} name
 */
export function identifierOf(name) {
  const isKept = (/** @type {string} */ character) => /[\w$]/.test(character) || character > "\x7f";
  const joined = Array.from(name, (character) => (isKept(character) ? character : "_")).join("");
  return /^\d/.test(joined) ? `_${joined}` : joined;
}
