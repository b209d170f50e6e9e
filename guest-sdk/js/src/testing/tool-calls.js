// The way of a tool call through a test's host: the rules, the recording, the ledger, the script.

import { CallError, NotFoundError, RefusedError } from "../errors.js";
import { stringify } from "../raw.js";
import { identifierOf } from "../tools.js";
import { tryParse } from "./json.js";
import { Ledger, settle, storedAnswer } from "./ledger.js";
import { requests } from "./requests.js";
import { checkCall } from "./rules.js";

/** @typedef {import("./answers.js").Answer} Answer */
/** @typedef {import("./ledger.js").Row} Row */
/** @typedef {import("./requests.js").EncodedCall} EncodedCall */
/** @typedef {import("../mcp.js").ToolCall} ToolCall */
/** @typedef {{ serverId: string, name: string }} ToolName */

/**
 * Any answer, or a function that makes one from the call's arguments.
 * @typedef {((args: any) => unknown) | {} | null | undefined} ToolAnswer
 */

export class FakeTools {
  #scripts;
  #recording;
  #seen;
  #ledger = new Ledger();
  /** @type {ToolName[]} */
  #scriptedNames = [];

  /**
   * @param {import("./scripts.js").Scripts} scripts
   * @param {import("./recording.js").Recording} recording
   * @param {{ calls: ToolCall[], sent: ToolCall[] }} seen Where the calls are listed.
   */
  constructor(scripts, recording, seen) {
    this.#scripts = scripts;
    this.#recording = recording;
    this.#seen = seen;
  }

  /**
   * Lets `tools` reach this tool by the identifier forms of its names.
   * @param {ToolName} name
   */
  addName(name) {
    this.#scriptedNames.push(name);
  }

  /**
   * Answers one batch.
   * @param {number} run
   * @param {(EncodedCall & { mayBeIdentifiers?: boolean })[]} calls
   * @returns {Answer[]}
   */
  call(run, calls) {
    /** @type {Set<Row>} */
    const taken = new Set();
    return calls.map(({ mayBeIdentifiers, ...asked }) => {
      const call = { ...asked, ...(mayBeIdentifiers && this.#exactName(asked)) };
      this.#seen.calls.push(decoded(call));
      try {
        return this.#answer(call, () => this.#ledger.rowOf(run, call, taken));
      } catch (why) {
        if (why instanceof CallError) return why;
        throw why;
      }
    });
  }

  /**
   * @param {EncodedCall} call
   * @param {() => Row} findRow
   * @returns {Answer}
   */
  #answer(call, findRow) {
    checkCall(call);
    const request = requests.callTool(call);
    const recorded = this.#recording.take(request);
    if (recorded?.answer instanceof RefusedError || recorded?.answer instanceof NotFoundError) return recorded.answer;
    const row = findRow();
    const stored = storedAnswer(row, call);
    if (stored !== undefined) return recorded?.answer ?? stored;
    this.#seen.sent.push(decoded(call));
    const answer = recorded?.answer ?? evaluate(this.#scripts.take(request), call);
    settle(row, call, answer);
    return answer;
  }

  /** @param {ToolName} asked */
  #exactName({ serverId, name }) {
    const known = [...this.#scriptedNames, ...this.#recording.toolNames()];
    const ofServer = known.filter((tool) => [tool.serverId, identifierOf(tool.serverId)].includes(serverId));
    return ofServer.find((tool) => tool.name === name) ?? ofServer.find((tool) => identifierOf(tool.name) === name);
  }
}

/**
 * @param {unknown} scripted
 * @param {EncodedCall} call
 * @returns {Answer}
 */
function evaluate(scripted, call) {
  let answer;
  try {
    answer = typeof scripted === "function" ? scripted(JSON.parse(call.arguments ?? "{}")) : scripted;
  } catch (why) {
    if (!(why instanceof CallError)) throw why;
    answer = why;
  }
  if (typeof scripted === "function" && (answer === undefined || answer instanceof Promise)) {
    throw new TypeError(`the function for the tool \`${call.name}\` must return an answer, such as text("…"), and cannot be async`);
  }
  return answer instanceof Error ? answer : stringify(answer);
}

/**
 * @param {EncodedCall} call
 * @returns {ToolCall}
 */
function decoded(call) {
  const members = Object.entries({ ...call, arguments: call.arguments && tryParse(call.arguments) });
  return /** @type {ToolCall} */ (Object.fromEntries(members.filter(([, value]) => value !== undefined)));
}
