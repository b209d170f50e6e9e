// Gathers the tool calls that are started together, and sends them as one batch.

import { RefusedError } from "./errors.js";
import { stringify } from "./raw.js";

/** @typedef {import("./context.js").Host} Host */
/** @typedef {import("./mcp.js").ToolCall & { mayBeIdentifiers?: boolean }} NamedCall */

/** @type {WeakMap<Host, CallQueue>} */
const queues = new WeakMap();

export class CallQueue {
  #host;
  /** @type {{ call: NamedCall & { arguments?: string }, resolve: (text: string) => void, reject: (why: unknown) => void }[]} */
  #queued = [];

  /**
   * The queue that all calls to this host share.
   * @param {Host} host
   */
  static of(host) {
    const queue = queues.get(host) ?? new CallQueue(host);
    queues.set(host, queue);
    return queue;
  }

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /**
   * @param {NamedCall} call
   * @returns {Promise<string>} The result's text.
   */
  add({ arguments: given, ...named }) {
    const { serverId, name, idempotencyKey } = named;
    requireText({ serverId, name, idempotencyKey: idempotencyKey ?? "" });
    const call = { ...named, arguments: encoded(given) };
    // As the host would say, so that a test says it too.
    if (idempotencyKey === "") throw invalid("the idempotency key is empty; give one, or leave it out");
    if (call.arguments?.startsWith("{") === false) throw invalid("the arguments must be a JSON object");
    return new Promise((resolve, reject) => {
      const later = this.#host.whenIdle ?? queueMicrotask;
      if (this.#queued.push({ call, resolve, reject }) === 1) later(() => this.send());
    });
  }

  /** Makes the calls that are queued. */
  send() {
    const queued = this.#queued.splice(0);
    try {
      const answers = queued.length ? this.#host.callTools(queued.map(({ call }) => call)) : [];
      answers.forEach((answer, index) => {
        if (typeof answer === "string") queued[index].resolve(answer);
        else queued[index].reject(answer);
      });
    } catch (why) {
      for (const { reject } of queued) reject(why);
    }
  }
}

/** @param {string} message */
export const invalid = (message) => new RefusedError({ code: "validation_error", message });

/** @param {Record<string, unknown>} fields */
export function requireText(fields) {
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value !== "string") throw invalid(`\`${name}\` must be a string`);
  }
}

/** @param {unknown} given */
function encoded(given) {
  try {
    return given === undefined ? undefined : stringify(given);
  } catch (why) {
    throw invalid(`the arguments cannot be written as JSON: ${why}`);
  }
}
