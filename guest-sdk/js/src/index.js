/** @typedef {import("./mcp.js").CallToolResult} CallToolResult */
/** @typedef {import("./mcp.js").Tool} Tool */
/** @typedef {import("./mcp.js").ToolCall} ToolCall */
/** @typedef {import("./pack.js").Pack} Pack */
/** @typedef {import("./state.js").StateEntry} StateEntry */

export { Context } from "./context.js";
export {
  CallError,
  ExpiredError,
  Failure,
  McpError,
  NodeError,
  NotFoundError,
  RefusedError,
  TransportError,
} from "./errors.js";
export { Mcp, textOf, throwIfError } from "./mcp.js";
export { node } from "./pack.js";
export { Raw, raw, stringify } from "./raw.js";
export { State } from "./state.js";
