// The ledger of a test's host: what became of each write, by its key.

import { Failure, McpError, RefusedError } from "../errors.js";
import { canonical } from "./json.js";
import { shortened } from "./requests.js";

/** @typedef {import("./answers.js").Answer} Answer */
/** @typedef {import("./requests.js").EncodedCall} EncodedCall */

/**
 * One key. It is empty until a call is sent under it.
 * @typedef {object} Row
 * @property {"answered" | "unknown" | "failed" | "not_sent"} [state]
 * @property {string} [arguments]
 * @property {Answer} [answer]
 */

export class Ledger {
  /** @type {Map<string, Row>} */
  #explicit = new Map();
  /**
   * For each call with no key in each run, the rows that are not yet answered.
   * @type {Map<string, Row[]>}
   */
  #derived = new Map();

  /**
   * A call with no key gets the first row of its equals that is not answered. So a retry follows
   * a tool's error with a new send, but meets the same row again after a lost reply.
   * @param {number} run
   * @param {EncodedCall} call
   * @param {Set<Row>} taken The rows of the batch's earlier calls. This adds to it.
   * @returns {Row}
   */
  rowOf(run, call, taken) {
    if (typeof call.idempotencyKey === "string") {
      const id = JSON.stringify([call.serverId, call.name, call.idempotencyKey]);
      const row = this.#explicit.get(id) ?? {};
      this.#explicit.set(id, row);
      return row;
    }
    const id = JSON.stringify([run, call.serverId, call.name, argumentsOf(call)]);
    const open = (this.#derived.get(id) ?? []).filter(({ state }) => state !== "answered");
    const row = open.find((candidate) => !taken.has(candidate)) ?? {};
    this.#derived.set(id, open.includes(row) ? open : [...open, row]);
    taken.add(row);
    return row;
  }
}

/**
 * What the call gets without being sent, if anything.
 * @param {Row} row
 * @param {EncodedCall} call
 * @returns {Answer | undefined}
 */
export function storedAnswer(row, call) {
  if (row.arguments === undefined) return undefined;
  if (row.arguments === argumentsOf(call)) return row.state === "not_sent" ? undefined : row.answer;
  const message = [
    "this idempotency key was used before with other arguments; use a new key for a new operation",
    `  before: ${shortened(row.arguments)}`,
    `  now:    ${shortened(argumentsOf(call))}`,
  ].join("\n");
  const details = { reason: "other-arguments", effectState: row.state };
  return new RefusedError({ code: "idempotency_key_mismatch", message, details });
}

/**
 * Records what came of a call that was sent.
 * @param {Row} row
 * @param {EncodedCall} call
 * @param {Answer} answer
 */
export function settle(row, call, answer) {
  const state = stateAfter(answer);
  if (state) Object.assign(row, { state, arguments: argumentsOf(call), answer });
}

/**
 * `undefined` for an unknown server, which a host finds before it looks at the key.
 * @param {Answer} answer
 * @returns {Row["state"]}
 */
function stateAfter(answer) {
  if (typeof answer === "string" || answer instanceof McpError) return "answered";
  if (!(answer instanceof Failure)) return undefined;
  if (answer.effect === "none") return "not_sent";
  return answer.effect === "unknown" ? "unknown" : "failed";
}

/** @param {EncodedCall} call */
const argumentsOf = (call) => canonical(call.arguments ?? "{}");
