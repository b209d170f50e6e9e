// The WIT's imports, in the shapes that jco gives them, as the host that the SDK calls.

import { McpError, NotFoundError, RefusedError, TransportError } from "./errors.js";
import { Raw } from "./raw.js";

/** @param {{ tag: string, val: any }} error */
function rejection({ tag, val }) {
  if (tag === "not-found") return new NotFoundError(val);
  if (tag === "mcp") return new McpError(new Raw(val).parse());
  const Kind = tag === "transport" ? TransportError : RefusedError;
  return new Kind({ ...val, details: JSON.parse(val.details ?? "{}") });
}

/** @param {(...parts: any[]) => any} imported */
function rejecting(imported) {
  return (/** @type {any[]} */ ...parts) => {
    try {
      return imported(...parts);
    } catch (/** @type {any} */ error) {
      throw error?.payload ? rejection(error.payload) : error;
    }
  };
}

/** @param {number | undefined} number */
const big = (number) => (number === undefined ? undefined : BigInt(number));

/** @param {{ key: string, value: string, version: bigint }} entry */
const entryOf = ({ key, value, version }) => ({ key, value, version: Number(version) });

/**
 * @param {any} imports
 * @returns {import("./context.js").Host}
 */
export function hostOf({ mcp, batch, context, interrupts, state }) {
  /** @param {{ tag: string, val: any }} answer */
  const settled = ({ tag, val }) => (tag === "ok" ? val : rejection(val));
  return {
    callTools: (calls) => batch.callTools(calls).map(settled),
    listTools: rejecting(mcp.listTools),
    readResource: rejecting(mcp.readResource),
    serverHealth: rejecting(mcp.serverHealth),
    approve: rejecting((message, details, ms) => interrupts.approve(message, details, big(ms))),
    ask: rejecting((message, schema, ms) => interrupts.ask(message, schema, big(ms))),
    waitFor: rejecting((name, ms) => interrupts.waitFor(name, big(ms))),
    getState: rejecting((key) => {
      const found = state.get(key);
      return found && entryOf(found);
    }),
    listState: rejecting((prefix, after) => {
      const { entries, hasMore } = state.listEntries(prefix, after);
      return { entries: entries.map(entryOf), hasMore };
    }),
    compareAndSet: rejecting((key, version, value) => state.compareAndSet(key, big(version), value) !== undefined),
    runId: context.runId,
    now: () => Number(context.nowMs()),
    sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
    randomBytes: context.randomBytes,
    log: context.log,
  };
}
