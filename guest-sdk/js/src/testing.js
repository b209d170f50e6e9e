// Runs a node under plain `node --test`, against scripted answers and with no wasm build.

import { Context } from "./context.js";
import { McpError, RefusedError, TransportError } from "./errors.js";
import { FakeState } from "./fake-state.js";
import { stringify } from "./raw.js";
import { identifierOf, toolsOf } from "./tools.js";

const DECLINED = Symbol("declined");
const EXPIRED = Symbol("expired");
const USUAL_TIMEOUT_MS = 7 * 86_400_000;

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
 * A host that answers from a script, and records what it was asked.
 *
 * An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
 * last one repeats. A request with no script fails the test.
 */
export class FakeHost {
  /**
   * The tool calls so far, with their arguments decoded.
   * @type {import("./mcp.js").ToolCall[]}
   */
  calls = [];
  /**
   * What `ctx.log` was given.
   * @type {{ level: import("./context.js").Level, message: string }[]}
   */
  logs = [];
  /**
   * What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.waitFor` has waited for.
   * @type {string[]}
   */
  waits = [];
  /** The run's clock. A sleep advances it, and does not wait. */
  clockMs = 1_767_225_600_000;
  /** @type {Map<string, unknown[]>} */
  #scripts = new Map();
  /** @type {{ due: number, wake: () => void }[]} */
  #sleepers = [];
  #seed = 1;
  #state = new FakeState();
  /** @type {{ serverId: string, name: string }[]} */
  #scriptedTools = [];

  /**
   * What to pass to a node.
   * @template [Settings=any]
   * @param {Settings} [settings]
   * @returns {Context<Settings>}
   */
  context(settings = /** @type {Settings} */ ({})) {
    return new Context(this.#host(), settings);
  }

  /**
   * What to assign to `globalThis.tools`, for a node that uses it.
   * @returns {any}
   */
  tools() {
    return toolsOf(this.#host());
  }

  /** @returns {import("./context.js").Host} */
  #host() {
    return {
      callTools: (calls) => calls.map((call) => this.#callTool(call)),
      listTools: (serverId) => this.#result(`the listing of \`${serverId}\``),
      readResource: (serverId, uri) => this.#result(`the resource \`${uri}\` of \`${serverId}\``),
      serverHealth: (serverId) => ({
        state: JSON.parse(this.#result(`the health of \`${serverId}\``)),
      }),
      approve: (message, _, ms) => this.#outcome("an approval", message, ms),
      ask: (message, _, ms) => this.#outcome("a question", message, ms),
      waitFor: (name, ms) => this.#outcome(`the signal \`${name}\``, name, ms),
      getState: (key) => this.#state.get(key),
      listState: (prefix) => this.#state.list(prefix),
      compareAndSet: (key, version, value) => this.#state.compareAndSet(key, version, value),
      runId: () => "local/test",
      now: () => this.clockMs,
      sleep: (ms) => this.#sleep(ms),
      randomBytes: (length) =>
        Uint8Array.from({ length }, () => (this.#seed = (this.#seed * 48_271) % 0x7fff_ffff)),
      log: (level, message) => void this.logs.push({ level, message }),
    };
  }

  /**
   * Scripts the calls of a tool.
   * @param {string} serverId
   * @param {string} name
   * @param {...unknown} answers
   */
  onTool(serverId, name, ...answers) {
    this.#scriptedTools.push({ serverId, name });
    return this.#script(`the tool \`${name}\` of \`${serverId}\``, answers);
  }

  /**
   * Scripts the pages of a listing.
   * @param {string} serverId
   * @param {...unknown} pages
   */
  onListTools(serverId, ...pages) {
    return this.#script(`the listing of \`${serverId}\``, pages);
  }

  /**
   * Scripts the reads of a resource.
   * @param {string} serverId
   * @param {string} uri
   * @param {...unknown} answers
   */
  onResource(serverId, uri, ...answers) {
    return this.#script(`the resource \`${uri}\` of \`${serverId}\``, answers);
  }

  /**
   * Scripts the probes of a server.
   * @param {string} serverId
   * @param {...(import("./mcp.js").HealthState | Error)} states
   */
  onHealth(serverId, ...states) {
    return this.#script(`the health of \`${serverId}\``, states);
  }

  /**
   * Scripts `ctx.approve`, with `accepted()`, `declined()` or `expired()`.
   * @param {...(null | symbol)} outcomes
   */
  onApprove(...outcomes) {
    if (outcomes.some((outcome) => typeof outcome === "boolean")) throw new TypeError("script an approval with accepted() or declined()");
    return this.#script("an approval", outcomes);
  }

  /**
   * Scripts `ctx.ask`, with answers, `declined()` or `expired()`.
   * @param {...unknown} outcomes
   */
  onAsk(...outcomes) {
    return this.#script("a question", outcomes);
  }

  /**
   * Scripts `ctx.waitFor`, with payloads or `expired()`.
   * @param {string} name
   * @param {...unknown} outcomes
   */
  onSignal(name, ...outcomes) {
    return this.#script(`the signal \`${name}\``, outcomes);
  }

  /**
   * Sets keys of the state, which every `context()` of this host shares.
   * @param {Record<string, unknown>} values
   */
  withState(values) {
    this.#state.assign(values);
    return this;
  }

  /** The state's values, by key. */
  get state() {
    return this.#state.values();
  }

  /**
   * @param {string} subject
   * @param {string} asked
   * @returns {import("./context.js").Outcome}
   */
  #outcome(subject, asked, timeoutMs = USUAL_TIMEOUT_MS) {
    this.waits.push(asked);
    const outcome = this.#take(subject);
    if (outcome === DECLINED) return { tag: "declined" };
    if (outcome !== EXPIRED) return { tag: "accepted", val: stringify(outcome) };
    this.clockMs += timeoutMs;
    return { tag: "expired" };
  }

  /**
   * @param {string} subject
   * @param {unknown[]} answers
   */
  #script(subject, answers) {
    this.#scripts.set(subject, [...(this.#scripts.get(subject) ?? []), ...answers]);
    return this;
  }

  /**
   * Whenever the node has nothing else to do, the sleeper that is due first wakes.
   * @param {number} ms
   * @returns {Promise<void>}
   */
  #sleep(ms) {
    setTimeout(() => {
      const [first] = this.#sleepers.sort((a, b) => a.due - b.due).splice(0, 1);
      this.clockMs = Math.max(this.clockMs, first.due);
      first.wake();
    });
    return new Promise((wake) => this.#sleepers.push({ due: this.clockMs + ms, wake }));
  }

  /** @param {import("./queue.js").NamedCall & { arguments?: string }} call */
  #callTool({ mayBeIdentifiers, ...asked }) {
    const call = { ...asked, ...(mayBeIdentifiers && this.#exactNames(asked)) };
    const decoded = { ...call, arguments: call.arguments && JSON.parse(call.arguments) };
    this.calls.push(JSON.parse(JSON.stringify(decoded)));
    return this.#next(`the tool \`${call.name}\` of \`${call.serverId}\``);
  }

  /** @param {{ serverId: string, name: string }} asked */
  #exactNames({ serverId, name }) {
    const ofServer = this.#scriptedTools.filter((tool) => [tool.serverId, identifierOf(tool.serverId)].includes(serverId));
    return ofServer.find((tool) => tool.name === name) ?? ofServer.find((tool) => identifierOf(tool.name) === name);
  }

  /** @param {string} subject */
  #take(subject) {
    const answers = this.#scripts.get(subject);
    if (!answers?.length) throw new Error(`the test has no answer for ${subject}`);
    return answers.length > 1 ? answers.shift() : answers[0];
  }

  /** @param {string} subject */
  #next(subject) {
    const answer = this.#take(subject);
    return answer instanceof Error ? answer : stringify(answer);
  }

  /** @param {string} subject */
  #result(subject) {
    const answer = this.#next(subject);
    if (answer instanceof Error) throw answer;
    return answer;
  }
}
