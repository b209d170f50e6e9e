// The state that a test's host keeps, in memory.

import { Raw, stringify } from "../raw.js";
import { textOrThrow } from "./answers.js";
import { requests } from "./requests.js";
import { checkPayload, checkStateKey } from "./rules.js";

/** @typedef {import("../state.js").EncodedEntry} EncodedEntry */
/** @typedef {import("./run-file.js").Step} Step */

/**
 * Values by key, which start as what a recorded run found.
 *
 * A recorded answer is given only while the keys that it covers have been changed just as they
 * had been in the recording. So code that writes something else reads its own values.
 */
export class FakeState {
  #recording;
  /** @type {Map<string, EncodedEntry>} */
  #entries = new Map();
  #lastVersion = 0;
  /**
   * The keys that have had a change which the recording lacks.
   * @type {Set<string>}
   */
  #departed = new Set();

  /** @param {import("./recording.js").Recording} recording */
  constructor(recording) {
    this.#recording = recording;
  }

  /** Gives each key the value that the recorded run first read, unless it had changed the key. */
  seed() {
    // Backwards, so that the earliest step on each key has the last word.
    for (const step of this.#recording.steps.toReversed()) {
      this.#apply(step);
      if (isChange(step)) this.#entries.delete(step.asked.key);
    }
  }

  /** @param {string} key */
  get(key) {
    checkStateKey(key);
    this.#replay(requests.get({ key }), (other) => other === key);
    return this.#entries.get(key);
  }

  /**
   * @param {string} prefix
   * @param {string} [after]
   * @returns {{ entries: EncodedEntry[], hasMore: boolean }}
   */
  list(prefix, after) {
    checkStateKey(prefix);
    const covers = (/** @type {string} */ key) => key.startsWith(prefix) && (after === undefined || compareBytes(key, after) > 0);
    const recorded = this.#replay(requests.list({ prefix, after }), covers);
    if (recorded) return { entries: entriesOf(recorded), hasMore: recorded.parse().hasMore };
    return { entries: this.#sorted().filter(({ key }) => covers(key)), hasMore: false };
  }

  /**
   * @param {string} key
   * @param {number} version
   * @param {string | undefined} value
   */
  compareAndSet(key, version, value) {
    checkStateKey(key);
    checkPayload("the value", value);
    const recorded = this.#replay(requests.compareAndSet({ key, version, value }), (other) => other === key);
    if (recorded) return recorded.text !== "null";
    if ((this.#entries.get(key)?.version ?? 0) !== version) return false;
    this.#change(key, value);
    return true;
  }

  /** @param {Record<string, unknown>} values */
  assign(values) {
    for (const [key, value] of Object.entries(values)) {
      const text = stringify(value);
      checkStateKey(key);
      checkPayload("the value", text);
      this.#change(key, text);
    }
  }

  /** @returns {Record<string, any>} */
  values() {
    return Object.fromEntries(this.#sorted().map(({ key, value }) => [key, JSON.parse(value)]));
  }

  #sorted() {
    return [...this.#entries.values()].sort((a, b) => compareBytes(a.key, b.key));
  }

  /**
   * @param {string} key
   * @param {string | undefined} value
   */
  #change(key, value) {
    this.#departed.add(key);
    this.#put(key, value, this.#lastVersion + 1);
  }

  /**
   * The recorded answer, if there is one that still holds.
   * @param {import("./requests.js").Request} request
   * @param {(key: string) => boolean} covers Whether the answer depends on a key.
   */
  #replay(request, covers) {
    const step = this.#recording.take(request, (candidate) => this.#stillHolds(candidate, covers));
    if (!step) return undefined;
    this.#apply(step);
    return new Raw(textOrThrow(step.answer));
  }

  /**
   * @param {Step} step
   * @param {(key: string) => boolean} covers
   */
  #stillHolds(step, covers) {
    if ([...this.#departed].some(covers)) return false;
    const changes = this.#recording.steps.filter((other) => isChange(other) && covers(other.asked.key));
    return changes.every((change) => change.isUsed === (change.position < step.position));
  }

  /**
   * Makes the entries agree with what a step read or changed.
   * @param {Step} step
   */
  #apply(step) {
    const { kind, asked, answer } = step;
    if (typeof answer !== "string") return;
    if (isChange(step)) {
      this.#put(asked.key, asked.value ?? undefined, Number(answer));
    } else if (kind === "get" && answer === "null") {
      this.#entries.delete(asked.key);
    } else if (kind === "get" || kind === "list") {
      const found = kind === "get" ? [entryOf(new Raw(answer))] : entriesOf(new Raw(answer));
      for (const { key, value, version } of found) this.#put(key, value, version);
    }
  }

  /**
   * @param {string} key
   * @param {string | undefined} value
   * @param {number} version
   */
  #put(key, value, version) {
    this.#lastVersion = Math.max(this.#lastVersion, version);
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, { key, value, version });
  }
}

/**
 * Whether a step is a `compareAndSet` that took effect.
 * @param {Step} step
 */
const isChange = ({ kind, answer }) => kind === "compareAndSet" && typeof answer === "string" && answer !== "null";

/**
 * @param {Raw} recorded
 * @returns {EncodedEntry}
 */
function entryOf(recorded) {
  const { key, version } = recorded.parse();
  return { key, value: recorded.member("value")?.text ?? "null", version };
}

/** @param {Raw} page */
const entriesOf = (page) => (page.member("entries")?.elements() ?? []).map(entryOf);

/**
 * A host orders keys by their UTF-8, and `<` would order them by their UTF-16.
 * @param {string} a
 * @param {string} b
 */
function compareBytes(a, b) {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
