// Reads what `packhost runs RUN --json` prints.

import { McpError, NotFoundError, RefusedError, TransportError } from "../errors.js";
import { Raw } from "../raw.js";
import { tryParse } from "./json.js";
import { requests } from "./requests.js";

/**
 * One request of the run, with its answer.
 * @typedef {object} Step
 * @property {number} position
 * @property {keyof typeof requests} kind
 * @property {any} asked The request's members.
 * @property {import("./requests.js").Request} request
 * @property {import("./answers.js").Answer} answer
 * @property {number} endMs The run's clock afterwards.
 * @property {boolean} isUsed Whether its answer has been given.
 */

const HOW_TO_RECORD = "write one with `packhost runs RUN --json > run.json`";

/** A recording has a failure's code, and not its class. Any other code is a `RefusedError`'s. */
const TRANSPORT_CODES = [
  "ambiguous_external_outcome",
  "interop_version_unsupported",
  "mcp_mrtr_rounds_exceeded",
  "reconciled_failure",
  "result_invalid",
  "upstream_unavailable",
];

/**
 * @param {string | URL} path
 * @returns {{ runId: string, input: Raw, startMs: number, steps: Step[] }}
 */
export function readRun(path) {
  const text = readText(path);
  const notARun = (/** @type {string} */ why) => new Error(`${path} is not a recorded run, as ${why}; ${HOW_TO_RECORD}`);
  const run = tryParse(text);
  if (run === undefined) throw notARun("it is not JSON");
  const startMs = Date.parse(run?.createdAt);
  if (typeof run?.runId !== "string" || Number.isNaN(startMs) || !("input" in run) || !Array.isArray(run.calls)) {
    throw notARun("it lacks `runId`, `createdAt`, `input` or `calls`");
  }
  const whole = new Raw(text.trim());
  const records = whole.member("calls")?.elements() ?? [];
  const steps = records.flatMap((record, index) => {
    try {
      return stepOf(record, index, startMs) ?? [];
    } catch {
      throw notARun(`\`calls[${index}]\` cannot be read`);
    }
  });
  return { runId: run.runId, input: whole.member("input") ?? new Raw("null"), startMs, steps };
}

/**
 * A shell's redirect may write a byte order mark, or UTF-16.
 * @param {string | URL} path
 */
function readText(path) {
  if (typeof path !== "string" && !(path instanceof URL)) throw new TypeError(`\`fromRun\` takes the path of a recorded run; ${HOW_TO_RECORD}`);
  // Not an import, so that the rest of the kit loads where there is no Node.
  const files = /** @type {any} */ (globalThis).process.getBuiltinModule("node:fs");
  let bytes;
  try {
    bytes = files.readFileSync(path);
  } catch (/** @type {any} */ why) {
    throw new Error(`the recorded run cannot be read (${why.message}); ${HOW_TO_RECORD}`, { cause: why });
  }
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  return new TextDecoder().decode(bytes);
}

/**
 * `undefined` for a request that has no answer yet, or is of a kind that this SDK never makes.
 * @param {Raw} record
 * @param {number} position
 * @param {number} startMs
 * @returns {Step | undefined}
 */
function stepOf(record, position, startMs) {
  const call = record.parse();
  const tagged = call.request.interrupt?.awaited ?? call.request.state ?? call.request;
  const [[name, asked]] = Object.entries(tagged);
  if (!Object.hasOwn(requests, name) || !("result" in call || "error" in call)) return undefined;
  const kind = /** @type {keyof typeof requests} */ (name);
  return {
    position,
    kind,
    asked,
    request: requests[kind]({ ...asked, timeoutMs: call.request.interrupt?.timeoutMs }),
    answer: "error" in call ? rejectionOf(record) : (record.member("result")?.text ?? "null"),
    endMs: startMs + (call.endedMs ?? 0),
    isUsed: false,
  };
}

/** @param {Raw} record */
function rejectionOf(record) {
  const { error, effectState } = record.parse();
  const { code, message, details } = error;
  if (code === "mcp_error") return new McpError(record.member("error")?.member("details")?.member("error")?.parse());
  if (code === "not_found" && details.effect === undefined) return new NotFoundError(details.serverId);
  // An earlier release's mismatch does not say what became of the key's write, but its record does.
  if (details.reason === "other-arguments") details.effectState ??= effectState;
  const Kind = TRANSPORT_CODES.includes(code) ? TransportError : RefusedError;
  return new Kind({ code, message, effect: details.effect, retry: details.retry, details });
}
