// The state that a test's host keeps, in memory.

import { stringify } from "./raw.js";

/** @typedef {import("./state.js").EncodedEntry} EncodedEntry */

export class FakeState {
  /** @type {Map<string, EncodedEntry>} */
  #entries = new Map();
  #lastVersion = 0;

  /** @param {string} key */
  get(key) {
    return this.#entries.get(key);
  }

  /** @param {string} prefix */
  list(prefix) {
    const entries = [...this.#entries.values()].filter(({ key }) => key.startsWith(prefix));
    return { entries: entries.sort((a, b) => (a.key < b.key ? -1 : 1)), hasMore: false };
  }

  /**
   * @param {string} key
   * @param {number} version
   * @param {string | undefined} value
   */
  compareAndSet(key, version, value) {
    if ((this.get(key)?.version ?? 0) !== version) return false;
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, { key, value, version: ++this.#lastVersion });
    return true;
  }

  /** @param {Record<string, unknown>} values */
  assign(values) {
    for (const [key, value] of Object.entries(values)) this.compareAndSet(key, this.get(key)?.version ?? 0, stringify(value));
  }

  /** @returns {Record<string, any>} */
  values() {
    return Object.fromEntries(this.list("").entries.map(({ key, value }) => [key, JSON.parse(value)]));
  }
}
