// Reads something again and again, and knows how old its last answer is.

const USUAL_INTERVAL_MS = 1500;
/** An answer that is this much overdue makes the last one stale. */
const GRACE_MS = 5000;
/** A hidden tab reads this many times less often. */
const HIDDEN_SLOWDOWN = 10;

export class Poller {
  #read;
  #onEnd;
  #intervalMs;
  #slowestMs;
  #timer;
  #round = new AbortController();
  /** When the last read that succeeded began. */
  freshAt;
  /** Why the last read failed, if it did. */
  error;

  /** `read` is given a signal that aborts it. `onEnd` is called after each read. */
  constructor(read, onEnd, { intervalMs = USUAL_INTERVAL_MS, slowestMs = 0 } = {}) {
    this.#read = read;
    this.#onEnd = onEnd;
    this.#intervalMs = intervalMs;
    this.#slowestMs = slowestMs;
  }

  /** Reads at once, in place of any read that is under way. */
  async poll() {
    this.stop();
    this.#round = new AbortController();
    const { signal } = this.#round;
    const begunAt = Date.now();
    const error = await this.#read(signal).then(() => undefined, (why) => why);
    if (signal.aborted) return;
    this.error = error;
    if (!error) this.freshAt = begunAt;
    const pauseMs = error ? USUAL_INTERVAL_MS : this.#intervalMs;
    this.#timer = setTimeout(() => this.poll(), pauseMs * (document.hidden ? HIDDEN_SLOWDOWN : 1));
    this.#onEnd();
  }

  stop() {
    this.#round.abort();
    clearTimeout(this.#timer);
  }

  /** Whether the last read failed, or the next is overdue. */
  get isStale() {
    const intervalMs = this.#intervalMs * (document.hidden ? HIDDEN_SLOWDOWN : 1);
    return Boolean(this.error) || Date.now() - this.freshAt > intervalMs + 2 * this.#slowestMs + GRACE_MS;
  }
}
