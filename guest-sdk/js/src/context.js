// What a node can ask of its run.

import { ExpiredError } from "./errors.js";
import { Mcp } from "./mcp.js";
import { CallQueue, invalid, requireText } from "./queue.js";
import { Raw, stringify } from "./raw.js";
import { decode, jsonSchema } from "./schemas.js";
import { State } from "./state.js";

const LEVELS = ["debug", "info", "warn", "error"];

/** @typedef {"debug" | "info" | "warn" | "error"} Level */
/** @typedef {{ tag: "accepted", val: string } | { tag: "declined" | "expired" }} Outcome */
/** @typedef {import("./state.js").EncodedEntry} EncodedEntry */

/**
 * All that a node can reach: the real host in a component, or a scripted one in a test.
 * Results are JSON text, and rejections are thrown.
 * @typedef {object} Host
 * @property {(calls: (import("./mcp.js").ToolCall & { arguments?: string })[]) => (string | Error)[]} callTools
 * @property {(serverId: string, cursor?: string) => string} listTools
 * @property {(serverId: string, uri: string) => string} readResource
 * @property {(serverId: string) => { state: import("./mcp.js").HealthState, discover?: string }} serverHealth
 * @property {(message: string, details?: string, timeoutMs?: number) => Outcome} approve
 * @property {(message: string, schema: string, timeoutMs?: number) => Outcome} ask
 * @property {(name: string, timeoutMs?: number) => Outcome} waitFor
 * @property {(key: string) => EncodedEntry | undefined} getState
 * @property {(prefix: string, after?: string) => { entries: EncodedEntry[], hasMore: boolean }} listState
 * @property {(key: string, version: number, value?: string) => boolean} compareAndSet
 * @property {() => string} runId
 * @property {() => number} now
 * @property {(ms: number) => Promise<void>} sleep
 * @property {(count: number) => Uint8Array} randomBytes
 * @property {(level: Level, message: string) => void} log
 * @property {(task: () => void) => void} [whenIdle] Runs a task once no promise job is left.
 */

/**
 * The run that a node serves. A resumed run sees the same clock, bytes and answers again.
 * `Date`, `Math.random`, `crypto` and timers repeat themselves too, and `console` reaches the
 * run's log.
 * @template [Settings=any]
 */
export class Context {
  #host;

  /**
   * @param {Host} host
   * @param {Settings} settings
   */
  constructor(host, settings) {
    this.#host = host;
    /** Calls to MCP servers. @readonly */
    this.mcp = new Mcp(host);
    /** What the pack keeps from one run to the next. @readonly */
    this.state = new State(host);
    /** What the operator wrote under `[settings."<pack name>"]`. @readonly */
    this.settings = settings;
    /** The run's id. @readonly */
    this.runId = host.runId();
  }

  /** Milliseconds since the Unix epoch. Advances only across MCP calls and sleeps. */
  nowMs() {
    return this.#host.now();
  }

  /**
   * Waits, without using the run's CPU time. A long sleep parks the run, and may last for days.
   * @param {number} ms
   */
  sleep(ms) {
    if (ms !== undefined && Number.isNaN(Number(ms))) return Promise.reject(invalid("a sleep is a number of milliseconds"));
    return this.#host.sleep(Math.max(0, Math.ceil(ms)));
  }

  /**
   * Parks the run until a person says yes or no. They are shown the message and `details` as the
   * pack's own words. After `timeoutMs`, which is 7 days by default, it rejects with an `ExpiredError`.
   * @param {string} message
   * @param {{ details?: unknown, timeoutMs?: number }} [options]
   * @returns {Promise<boolean>}
   */
  async approve(message, { details, ...options } = {}) {
    requireText({ message });
    const shown = details === undefined ? undefined : stringify(details);
    return this.#wait("nobody decided", options, (ms) => this.#host.approve(message, shown, ms)) !== undefined;
  }

  /**
   * Like `approve`, for an object that passes the schema. It is `undefined` if the person declines.
   * @template [Answer=any]
   * @param {string} message
   * @param {import("./pack.js").Schema<Answer>} schema
   * @param {{ timeoutMs?: number }} [options]
   * @returns {Promise<Answer | undefined>}
   */
  async ask(message, schema, options = {}) {
    requireText({ message });
    const text = stringify(jsonSchema(schema, "input"));
    const answer = this.#wait("nobody answered", options, (ms) => this.#host.ask(message, text, ms));
    return answer === undefined ? undefined : decode(schema, answer, "answer");
  }

  /**
   * Like `approve`, for the payload of the run's next signal of this name, which may have come
   * already. It is `undefined` if a person ends the wait instead.
   * @param {string} name
   * @param {{ timeoutMs?: number }} [options]
   * @returns {Promise<any>}
   */
  async waitFor(name, options = {}) {
    requireText({ name });
    const payload = this.#wait(`the signal \`${name}\` did not come`, options, (ms) => this.#host.waitFor(name, ms));
    return payload === undefined ? undefined : new Raw(payload).parse();
  }

  /**
   * Gives the JSON text that was accepted.
   * @param {string} ifExpired
   * @param {{ timeoutMs?: number }} options
   * @param {(timeoutMs?: number) => Outcome} wait
   */
  #wait(ifExpired, options, wait) {
    const { timeoutMs, ...others } = options;
    // A time limit that is misspelt must not become the default one.
    if (typeof options !== "object" || Object.keys(others).length > 0) throw invalid("give the time limit as `{ timeoutMs }`");
    const limit = timeoutMs === undefined ? undefined : Math.ceil(timeoutMs);
    if (limit !== undefined && !(Number.isSafeInteger(limit) && limit >= 0)) throw invalid("`timeoutMs` must be a number of milliseconds");
    CallQueue.of(this.#host).send();
    const outcome = wait(limit);
    if (outcome.tag === "expired") throw new ExpiredError(`${ifExpired} within the time limit`);
    return outcome.tag === "accepted" ? outcome.val : undefined;
  }

  /**
   * Unpredictable bytes, at most 16 MiB at a time.
   * @param {number} count
   */
  randomBytes(count) {
    return this.#host.randomBytes(count);
  }

  /**
   * Adds a line to the run's log.
   * @param {unknown} message
   * @param {Level} [level]
   */
  log(message, level = "info") {
    if (!LEVELS.includes(level)) throw new RangeError(`a log level is one of ${LEVELS.join(", ")}`);
    this.#host.log(level, String(message));
  }
}
