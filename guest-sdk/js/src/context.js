// What a node can ask of its run.

import { Mcp } from "./mcp.js";

const LEVELS = ["debug", "info", "warn", "error"];

/** @typedef {"debug" | "info" | "warn" | "error"} Level */

/**
 * All that a node can reach: the real host in a component, or a scripted one in a test.
 * Results are JSON text, and rejections are thrown.
 * @typedef {object} Host
 * @property {(calls: (import("./mcp.js").ToolCall & { arguments?: string })[]) => (string | Error)[]} callTools
 * @property {(serverId: string, cursor?: string) => string} listTools
 * @property {(serverId: string, uri: string) => string} readResource
 * @property {(serverId: string) => { state: import("./mcp.js").HealthState, discover?: string }} serverHealth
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
   * Waits, without using the run's CPU time.
   * @param {number} ms
   */
  sleep(ms) {
    return this.#host.sleep(Math.max(0, Math.ceil(ms)));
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
