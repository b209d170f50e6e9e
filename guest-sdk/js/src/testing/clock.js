// A clock that skips sleeps.

const START_OF_2026 = 1_767_225_600_000;

export class Clock {
  nowMs = START_OF_2026;
  /** @type {{ due: number, wake: () => void }[]} */
  #sleepers = [];

  /**
   * It never goes back.
   * @param {number} ms
   */
  advanceTo(ms) {
    this.nowMs = Math.max(this.nowMs, ms);
  }

  /**
   * Whenever the node has nothing else to do, the sleeper that is due first wakes.
   * @param {number} ms
   * @param {(leftMs: number) => void} onSkip Is told how long a real host would then be asked to sleep.
   * @returns {Promise<void>}
   */
  sleep(ms, onSkip) {
    setTimeout(() => {
      const [first] = this.#sleepers.sort((a, b) => a.due - b.due).splice(0, 1);
      if (first.due > this.nowMs) onSkip(first.due - this.nowMs);
      this.advanceTo(first.due);
      first.wake();
    });
    return new Promise((wake) => this.#sleepers.push({ due: this.nowMs + ms, wake }));
  }
}
