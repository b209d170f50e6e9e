// What a node asks for, in the one form in which scripts and recordings look it up.

import { byteLength, canonical } from "./json.js";

/** @typedef {Omit<import("../mcp.js").ToolCall, "arguments"> & { arguments?: string }} EncodedCall */
/** @typedef {{ name: string, text: string, compared: string }} Part */

const MAX_SHOWN = 2000;

/** What a journal keeps of a long text in a refused request: its start, its size and its hash. */
const ABRIDGED = /^(.*)… \((\d+) bytes, sha256:[0-9a-f]{64}\)$/s;

/** What a script is for. */
export const subjects = {
  tool: (/** @type {string} */ serverId, /** @type {string} */ name) => `the tool \`${name}\` of \`${serverId}\``,
  listing: (/** @type {string} */ serverId) => `the listing of \`${serverId}\``,
  resource: (/** @type {string} */ serverId, /** @type {string} */ uri) => `the resource \`${uri}\` of \`${serverId}\``,
  health: (/** @type {string} */ serverId) => `the health of \`${serverId}\``,
  approval: "an approval",
  question: "a question",
  signal: (/** @type {string} */ name) => `the signal \`${name}\``,
};

export class Request {
  /** @type {Part[]} */
  #parts = [];

  /** @param {string} subject */
  constructor(subject) {
    /** @readonly */
    this.subject = subject;
  }

  /**
   * Adds a part that must be equal too, if it is there.
   * @param {string} name
   * @param {string | number | null | undefined} value
   */
  with(name, value) {
    if (value !== undefined && value !== null) this.#parts.push({ name, text: String(value), compared: JSON.stringify(value) });
    return this;
  }

  /**
   * Like `with`, for JSON text, which is compared as the ledger compares arguments.
   * @param {string} name
   * @param {string | null | undefined} text
   */
  withJson(name, text) {
    if (typeof text === "string") this.#parts.push({ name, text, compared: canonical(text) });
    return this;
  }

  /** @param {Request} recorded */
  equals(recorded) {
    if (this.subject !== recorded.subject || this.#parts.length !== recorded.#parts.length) return false;
    return this.#countEqualParts(recorded) === this.#parts.length;
  }

  /**
   * A score that is higher for a request that is more like this one: by its subject, then by its
   * equal parts, then by how far the two read the same.
   * @param {Request} recorded
   */
  likeness(recorded) {
    const own = String(this);
    const other = String(recorded);
    let common = 0;
    while (common < own.length && own[common] === other[common]) common++;
    const whole = this.subject === recorded.subject ? 1 + this.#countEqualParts(recorded) : 0;
    return whole + common / (own.length + 1);
  }

  toString() {
    const parts = this.#parts.map(({ name, compared }) => `, ${name} ${shortened(compared)}`);
    return this.subject + parts.join("");
  }

  /** @param {Request} recorded */
  #countEqualParts(recorded) {
    return this.#parts.filter((part) => recorded.#parts.some((other) => isSamePart(part, other))).length;
  }
}

/**
 * @param {Part} part
 * @param {Part} recorded
 */
function isSamePart(part, recorded) {
  if (part.name !== recorded.name) return false;
  if (part.compared === recorded.compared) return true;
  const abridged = recorded.text.endsWith(")") && ABRIDGED.exec(recorded.text);
  return Boolean(abridged && part.text.startsWith(abridged[1]) && byteLength(part.text) === Number(abridged[2]));
}

/** @param {string} text */
export const shortened = (text) => (text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN)}…` : text);

/** Each kind of request, by the names that a recording has for it and its members. */
export const requests = {
  /** @param {EncodedCall} call */
  callTool: ({ serverId, name, arguments: text, idempotencyKey }) =>
    new Request(subjects.tool(serverId, name)).withJson("arguments", text ?? "{}").with("key", idempotencyKey),
  /** @param {{ serverId: string, cursor?: string }} request */
  listTools: ({ serverId, cursor }) => new Request(subjects.listing(serverId)).with("cursor", cursor),
  /** @param {{ serverId: string, uri: string }} request */
  readResource: ({ serverId, uri }) => new Request(subjects.resource(serverId, uri)),
  /** @param {{ serverId: string }} request */
  serverHealth: ({ serverId }) => new Request(subjects.health(serverId)),
  /** @param {{ ms: number }} request */
  sleep: ({ ms }) => new Request("a sleep").with("ms", ms),
  /** @param {{ message: string, details?: string, timeoutMs?: number }} request */
  approval: ({ message, details, timeoutMs }) =>
    new Request(subjects.approval).with("message", message).withJson("details", details).with("timeoutMs", timeoutMs),
  /** @param {{ message: string, schema: string, timeoutMs?: number }} request */
  answer: ({ message, schema, timeoutMs }) =>
    new Request(subjects.question).with("message", message).withJson("schema", schema).with("timeoutMs", timeoutMs),
  /** @param {{ name: string, timeoutMs?: number }} request */
  signal: ({ name, timeoutMs }) => new Request(subjects.signal(name)).with("timeoutMs", timeoutMs),
  /** @param {{ key: string }} request */
  get: ({ key }) => new Request("a read of the state").with("key", key),
  /** @param {{ prefix: string, after?: string }} request */
  list: ({ prefix, after }) => new Request("a listing of the state").with("prefix", prefix).with("after", after),
  /** @param {{ key: string, version: number, value?: string }} request */
  compareAndSet: ({ key, version, value }) =>
    new Request("a change of the state").with("key", key).with("version", version).withJson("value", value),
};
