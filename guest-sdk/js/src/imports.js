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

/**
 * @param {any} imports
 * @returns {import("./context.js").Host}
 */
export function hostOf({ mcp, batch, context }) {
  /** @param {{ tag: string, val: any }} answer */
  const settled = ({ tag, val }) => (tag === "ok" ? val : rejection(val));
  return {
    callTools: (calls) => batch.callTools(calls).map(settled),
    listTools: rejecting(mcp.listTools),
    readResource: rejecting(mcp.readResource),
    serverHealth: rejecting(mcp.serverHealth),
    runId: context.runId,
    now: () => Number(context.nowMs()),
    sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
    randomBytes: context.randomBytes,
    log: context.log,
  };
}
