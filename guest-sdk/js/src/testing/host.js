// The host that a test hands to a node.

import { Context } from "../context.js";
import { invoke, nodeNames } from "../pack.js";
import { Raw, stringify } from "../raw.js";
import { toolsOf } from "../tools.js";
import { declined, expired, textOrThrow } from "./answers.js";
import { Clock } from "./clock.js";
import { Recording } from "./recording.js";
import { requests, subjects } from "./requests.js";
import { checkSignalName, checkWait } from "./rules.js";
import { readRun } from "./run-file.js";
import { Scripts } from "./scripts.js";
import { FakeState } from "./state.js";
import { FakeTools } from "./tool-calls.js";

/** @typedef {import("./requests.js").Request} Request */
/** @typedef {import("../context.js").Outcome} Outcome */

const USUAL_TIMEOUT_MS = 7 * 86_400_000;

/**
 * A host that answers from a script, and records what it was asked.
 *
 * An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
 * last one repeats. A request with no script fails the test.
 *
 * It refuses what a real host refuses, and keeps a ledger in which every tool is a write: a
 * repeated key gets the first answer, other arguments are a mismatch, and an unknown write stays
 * unknown. An answer from the ledger uses none of the script.
 */
export class FakeHost {
  /**
   * The tool calls that the node has made, with their arguments decoded.
   * @type {import("../mcp.js").ToolCall[]}
   */
  calls = [];
  /**
   * Those of `calls` that reached the pretended server.
   * @type {import("../mcp.js").ToolCall[]}
   */
  sent = [];
  /**
   * What `ctx.log` was given.
   * @type {{ level: import("../context.js").Level, message: string }[]}
   */
  logs = [];
  /**
   * What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.waitFor` has waited for.
   * @type {string[]}
   */
  waits = [];
  /** @type {{ runId: string, input: Raw } | undefined} */
  #recordedRun;
  #latestRun = 0;
  #seed = 1;
  #clock = new Clock();
  #recording = new Recording(this.#clock);
  #scripts = new Scripts(this.#recording);
  #state = new FakeState(this.#recording);
  #tools = new FakeTools(this.#scripts, this.#recording, this);

  /**
   * A host with the input, id, clock, state and answers of a run, from the file that
   * `packhost runs RUN --json > run.json` writes. Each recorded answer is given once, to an equal
   * request, and any other request goes to the scripts. Settings and random bytes are not recorded.
   * @param {string | URL} path
   * @returns {FakeHost}
   */
  static fromRun(path) {
    const run = readRun(path);
    const host = new this();
    host.#recordedRun = run;
    host.clockMs = run.startMs;
    host.#recording.load(run.steps);
    host.#state.seed();
    return host;
  }

  /**
   * The input of the run that `fromRun` loaded.
   * @returns {any}
   */
  get input() {
    if (!this.#recordedRun) throw new TypeError("only a host from `FakeHost.fromRun` has an input");
    return this.#recordedRun.input.parse();
  }

  /** The run's clock. A sleep advances it, and does not wait. */
  get clockMs() {
    return this.#clock.nowMs;
  }

  set clockMs(ms) {
    this.#clock.nowMs = ms;
  }

  /**
   * What to pass to a node. Each is a new run, with the same ledger and state.
   * @template [Settings=any]
   * @param {Settings} [settings]
   * @returns {Context<Settings>}
   */
  context(settings = /** @type {Settings} */ ({})) {
    return new Context(this.#newRun(), settings);
  }

  /**
   * Runs a node as its pack would, in a new run. The input, the settings and the output go through
   * JSON, and the input through the node's Zod or other library schema, if it has one.
   * @param {(ctx: Context, input: any) => unknown} node
   * @param {unknown} input
   * @param {unknown} [settings]
   * @returns {Promise<any>}
   */
  async run(node, input, settings = {}) {
    const module = { pack: {}, node };
    const [name] = nodeNames(module);
    const output = await invoke(module, this.#newRun(), { name, input: stringify(input), settings: stringify(settings) });
    return new Raw(output).parse();
  }

  /**
   * What to assign to `globalThis.tools`, for a node that uses it. Its calls belong to the run of
   * the latest `context()` or `run()`.
   * @returns {any}
   */
  tools() {
    return toolsOf(this.#host(() => this.#latestRun));
  }

  /**
   * Scripts the calls of a tool. An answer may be a function of the call's arguments, which is
   * called only if the call is sent.
   * @param {string} serverId
   * @param {string} name
   * @param {...import("./tool-calls.js").ToolAnswer} answers
   */
  onTool(serverId, name, ...answers) {
    this.#tools.addName({ serverId, name });
    return this.#script(subjects.tool(serverId, name), answers);
  }

  /**
   * Scripts the pages of a listing.
   * @param {string} serverId
   * @param {...unknown} pages
   */
  onListTools(serverId, ...pages) {
    return this.#script(subjects.listing(serverId), pages);
  }

  /**
   * Scripts the reads of a resource.
   * @param {string} serverId
   * @param {string} uri
   * @param {...unknown} answers
   */
  onResource(serverId, uri, ...answers) {
    return this.#script(subjects.resource(serverId, uri), answers);
  }

  /**
   * Scripts the probes of a server.
   * @param {string} serverId
   * @param {...(import("../mcp.js").HealthState | Error)} states
   */
  onHealth(serverId, ...states) {
    return this.#script(subjects.health(serverId), states);
  }

  /**
   * Scripts `ctx.approve`, with `accepted()`, `declined()` or `expired()`.
   * @param {...(null | symbol)} outcomes
   */
  onApprove(...outcomes) {
    if (outcomes.some((outcome) => typeof outcome === "boolean")) throw new TypeError("script an approval with accepted() or declined()");
    return this.#script(subjects.approval, outcomes);
  }

  /**
   * Scripts `ctx.ask`, with answers, `declined()` or `expired()`.
   * @param {...unknown} outcomes
   */
  onAsk(...outcomes) {
    return this.#script(subjects.question, outcomes);
  }

  /**
   * Scripts `ctx.waitFor`, with payloads or `expired()`.
   * @param {string} name
   * @param {...unknown} outcomes
   */
  onSignal(name, ...outcomes) {
    return this.#script(subjects.signal(name), outcomes);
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
   * @param {unknown[]} answers
   */
  #script(subject, answers) {
    this.#scripts.add(subject, answers);
    return this;
  }

  #newRun() {
    const run = ++this.#latestRun;
    return this.#host(() => run);
  }

  /**
   * A key that is built from the run's id must differ from run to run, as it does on a real host.
   * @param {number} run
   */
  #runId(run) {
    return this.#recordedRun?.runId ?? (run > 1 ? `local/test-${run}` : "local/test");
  }

  /**
   * @param {() => number} run
   * @returns {import("../context.js").Host}
   */
  #host(run) {
    return {
      callTools: (calls) => this.#tools.call(run(), calls),
      listTools: (serverId, cursor) => this.#result(requests.listTools({ serverId, cursor })),
      readResource: (serverId, uri) => this.#result(requests.readResource({ serverId, uri })),
      serverHealth: (serverId) => this.#health(requests.serverHealth({ serverId })),
      approve: (message, details, timeoutMs) => {
        checkWait(message, "`details`", details);
        return this.#wait(requests.approval({ message, details, timeoutMs }), message, timeoutMs);
      },
      ask: (message, schema, timeoutMs) => {
        checkWait(message, "the schema", schema);
        return this.#wait(requests.answer({ message, schema, timeoutMs }), message, timeoutMs);
      },
      waitFor: (name, timeoutMs) => {
        checkSignalName(name);
        return this.#wait(requests.signal({ name, timeoutMs }), name, timeoutMs);
      },
      getState: (key) => this.#state.get(key),
      listState: (prefix, after) => this.#state.list(prefix, after),
      compareAndSet: (key, version, value) => this.#state.compareAndSet(key, version, value),
      runId: () => this.#runId(run()),
      now: () => this.clockMs,
      sleep: (ms) => this.#clock.sleep(ms, (left) => this.#recording.take(requests.sleep({ ms: left }))),
      randomBytes: (length) =>
        Uint8Array.from({ length }, () => (this.#seed = (this.#seed * 48_271) % 0x7fff_ffff)),
      log: (level, message) => void this.logs.push({ level, message }),
    };
  }

  /** @param {Request} request */
  #result(request) {
    const answer = this.#recording.take(request)?.answer;
    if (answer !== undefined) return textOrThrow(answer);
    const scripted = this.#scripts.take(request);
    if (scripted instanceof Error) throw scripted;
    return stringify(scripted);
  }

  /** @param {Request} request */
  #health(request) {
    const health = new Raw(this.#result(request));
    // A script has the state alone, and a recording has it in an object.
    const state = health.member("state") ?? health;
    return { state: state.parse(), discover: health.member("discover")?.text };
  }

  /**
   * @param {Request} request
   * @param {string} asked
   * @returns {Outcome}
   */
  #wait(request, asked, timeoutMs = USUAL_TIMEOUT_MS) {
    this.waits.push(asked);
    const recorded = this.#recording.take(request);
    if (recorded) return outcomeOf(new Raw(textOrThrow(recorded.answer)));
    const outcome = this.#scripts.take(request);
    if (outcome instanceof Error) throw outcome;
    if (outcome === declined()) return { tag: "declined" };
    if (outcome !== expired()) return { tag: "accepted", val: stringify(outcome) };
    this.clockMs += timeoutMs;
    return { tag: "expired" };
  }
}

/**
 * @param {Raw} recorded `{"accepted": …}`, `"declined"` or `"expired"`.
 * @returns {Outcome}
 */
function outcomeOf(recorded) {
  const tag = recorded.parse();
  if (tag === "declined" || tag === "expired") return { tag };
  return { tag: "accepted", val: recorded.member("accepted")?.text ?? "null" };
}
