// `ctx.state`: what a pack keeps from one run to the next.

import { CallQueue, invalid, requireText } from "./queue.js";
import { Raw, stringifyStrictly } from "./raw.js";

/** @typedef {import("./context.js").Host} Host */
/** @typedef {{ key: string, value: string, version: number }} EncodedEntry */
/**
 * A key as it was read. Its version rises with each change, and is 0 while it is absent.
 * @typedef {{ key: string, value: any, version: number }} StateEntry
 */

/** @param {EncodedEntry} entry */
const decoded = ({ key, value, version }) => ({ key, value: new Raw(value).parse(), version });

/** @param {unknown} value */
function encoded(value) {
  if (value === undefined || typeof value === "function" || (typeof value === "number" && !Number.isFinite(value))) {
    throw invalid(`the state takes JSON, and the new value is ${typeof value === "number" ? value : typeof value}; to remove a key, use \`delete\``);
  }
  return stringifyStrictly(value);
}

/** JSON values by key, for this pack and this tenant or end user. Each may reject with a `RefusedError`. */
export class State {
  #host;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /**
   * A key's value, or `undefined`.
   * @param {string} key
   * @returns {Promise<any>}
   */
  async get(key) {
    return (await this.entry(key)).value;
  }

  /**
   * A key's value with its version, for `compareAndSet`.
   * @param {string} key
   * @returns {Promise<StateEntry>}
   */
  async entry(key) {
    return this.#read(key);
  }

  /**
   * The entries whose keys start with `prefix`, in the order of their bytes.
   * @returns {Promise<StateEntry[]>}
   */
  async list(prefix = "") {
    requireText({ prefix });
    /** @type {EncodedEntry[]} */
    const all = [];
    for (let hasMore = true; hasMore; ) {
      const page = this.#inOrder().listState(prefix, all.at(-1)?.key);
      all.push(...page.entries);
      hasMore = page.hasMore;
    }
    return all.map(decoded);
  }

  /**
   * Sets the key, or with `undefined` deletes it, if it still has this version. Of two runs that
   * try that together, one gets `false`.
   * @param {string} key
   * @param {number} version
   * @param {unknown} value
   * @returns {Promise<boolean>}
   */
  async compareAndSet(key, version, value) {
    requireText({ key });
    if (!Number.isSafeInteger(version) || version < 0) throw invalid("`version` must be an entry's, or 0 for a key that is absent");
    return this.#inOrder().compareAndSet(key, version, value === undefined ? undefined : encoded(value));
  }

  /**
   * Sets the key to what `change` makes of its value, and gives that. If another run changes the
   * key meanwhile, `change` is called again, so let it do nothing else.
   * @template T
   * @param {string} key
   * @param {(value: any) => T | Promise<T>} change
   * @returns {Promise<T>}
   */
  async update(key, change) {
    for (;;) {
      const { value, version } = this.#read(key);
      const changed = change(value);
      // With no await between, a run's own updates of one key do not race each other.
      const next = changed instanceof Promise ? await changed : changed;
      if (this.#inOrder().compareAndSet(key, version, encoded(next))) return next;
    }
  }

  /**
   * Sets the key, whatever it was.
   * @param {string} key
   * @param {unknown} value
   */
  async set(key, value) {
    await this.update(key, () => value);
  }

  /**
   * Deletes the key, whatever it was.
   * @param {string} key
   */
  async delete(key) {
    let isDeleted = false;
    while (!isDeleted) isDeleted = this.#inOrder().compareAndSet(key, this.#read(key).version);
  }

  /**
   * @param {string} key
   * @returns {StateEntry}
   */
  #read(key) {
    requireText({ key });
    const found = this.#inOrder().getState(key);
    return found ? decoded(found) : { key, value: undefined, version: 0 };
  }

  /** Tool calls that were started earlier are made first. */
  #inOrder() {
    CallQueue.of(this.#host).send();
    return this.#host;
  }
}
