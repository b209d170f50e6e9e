// `tools.SERVER.TOOL(args, { key })`, which gives a tool's value without MCP's wrapper.

import { throwIfError } from "./mcp.js";
import { CallQueue, invalid, requireText } from "./queue.js";
import { Raw, parsedFrom, stringifyStrictly } from "./raw.js";

/** @typedef {Record<string, Record<string, (args?: unknown, options?: { key?: string }) => Promise<any>>>} Tools */

/** What `await` and `JSON.stringify` look for on any object. */
const NOT_NAMES = ["then", "toJSON"];

/**
 * @param {import("./context.js").Host} host
 * @returns {Tools}
 */
export function toolsOf(host) {
  const queue = CallQueue.of(host);
  /** @param {string} serverId */
  const server = (serverId) => {
    const misused = () => {
      throw new TypeError(`a tool is called with its server, as in tools.SERVER.${serverId}()`);
    };
    return byName(misused, (name) => call.bind(undefined, queue, { serverId, name }));
  };
  return byName({}, server);
}

/**
 * Gives the target every member. The host knows which exist, and says so when one is called.
 * @param {object} target
 * @param {(name: string) => unknown} member
 * @returns {any}
 */
function byName(target, member) {
  const unlisted = () => {
    throw new TypeError("`tools` cannot be listed; `ctx.mcp.tools({ serverId })` gives a server's tools");
  };
  /** @type {ProxyHandler<object>} */
  const handler = {
    get(_, name) {
      if (name === Symbol.for("nodejs.util.inspect.custom")) return () => "[tools]";
      return typeof name === "string" && !NOT_NAMES.includes(name) ? member(name) : undefined;
    },
    has: unlisted,
    ownKeys: unlisted,
  };
  return new Proxy(target, handler);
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
    const idempotencyKey = options?.key;
    requireText({ key: idempotencyKey ?? "" });
    return valueOf(await queue.add({ ...names, arguments: checked(args), idempotencyKey, mayBeIdentifiers: true }));
  } catch (/** @type {any} */ error) {
    const value = `${error.name}: ${error.message}${String(stack).replace(/^.*/, "")}`;
    throw Object.defineProperty(error, "stack", { value, enumerable: false });
  }
}

/**
 * Some servers never answer a request with half a character in it, which leaves a write unknown.
 * @param {unknown} args
 */
function checked(args) {
  if (args === undefined) return undefined;
  const text = stringifyStrictly(args);
  const escapes = text.match(/\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]|\\./gi) ?? [];
  if (escapes.some((escape) => escape.length === 4)) {
    throw invalid("the arguments hold half of a character, as when slice() cuts an emoji; use toWellFormed()");
  }
  return new Raw(text);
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
