/** @typedef {import("./mcp.js").CallToolResult} CallToolResult */
/** @typedef {import("./mcp.js").Tool} Tool */
/** @typedef {import("./mcp.js").ToolCall} ToolCall */
/** @typedef {import("./pack.js").Pack} Pack */
/** @typedef {import("./state.js").StateEntry} StateEntry */
export type CallToolResult = import("./mcp.js").CallToolResult;
export type Tool = import("./mcp.js").Tool;
export type ToolCall = import("./mcp.js").ToolCall;
export type Pack = import("./pack.js").Pack;
export type StateEntry = import("./state.js").StateEntry;
export { Context } from "./context.js";
export { CallError, ExpiredError, Failure, McpError, NodeError, NotFoundError, RefusedError, TransportError, } from "./errors.js";
export { Mcp, textOf, throwIfError } from "./mcp.js";
export { node } from "./pack.js";
export { Raw, raw, stringify } from "./raw.js";
export { State } from "./state.js";
