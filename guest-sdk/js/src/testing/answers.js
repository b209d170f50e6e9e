// What a test scripts its host with.

import { McpError, RefusedError, TransportError } from "../errors.js";
import { stringify } from "../raw.js";

/**
 * What a request gets: JSON text, or a rejection.
 * @typedef {string | Error} Answer
 */

const DECLINED = Symbol("declined");
const EXPIRED = Symbol("expired");

/**
 * A tool's result of one text block.
 * @param {string} content
 */
export const text = (content) => ({ content: [{ type: "text", text: content }] });

/**
 * A tool's result with `structuredContent`.
 * @param {unknown} value
 */
export const structured = (value) => ({ ...text(stringify(value)), structuredContent: value });

/**
 * A tool's result whose `isError` is true.
 * @param {string} message
 */
export const toolError = (message) => ({ ...text(message), isError: true });

/**
 * A JSON-RPC error.
 * @param {number} code
 * @param {string} message
 */
export const rpcError = (code, message) => new McpError({ code, message });

/** The server could not be reached, and nothing happened. */
export const unavailable = () =>
  new TransportError({ code: "upstream_unavailable", message: "the server is down", retry: "safe" });

/** The server needs a login that nobody has made, and nothing happened. */
export const loginRequired = () =>
  new RefusedError({ code: "login_required", message: "the server needs a login", retry: "safe" });

/** A write's reply was lost. */
export const unknownOutcome = () =>
  new TransportError({
    code: "ambiguous_external_outcome",
    message: "the reply was lost",
    effect: "unknown",
    retry: "reconcile-first",
  });

/** A person says yes to `ctx.approve`. */
export const accepted = () => null;

/** A person says no. */
export const declined = () => DECLINED;

/** The time limit passes, and so does that much of the clock. */
export const expired = () => EXPIRED;

/**
 * @param {Answer} answer
 * @returns {string}
 */
export function textOrThrow(answer) {
  if (answer instanceof Error) throw answer;
  return answer;
}
