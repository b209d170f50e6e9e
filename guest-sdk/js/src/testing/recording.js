// The answers that a recorded run got.

/** @typedef {import("./requests.js").Request} Request */
/** @typedef {import("./run-file.js").Step} Step */

export class Recording {
  #clock;
  #isLoaded = false;
  /** @type {Step[]} */
  steps = [];

  /** @param {import("./clock.js").Clock} clock */
  constructor(clock) {
    this.#clock = clock;
  }

  /** @param {Step[]} steps */
  load(steps) {
    this.#isLoaded = true;
    this.steps = steps;
  }

  /** The servers and names of the tools that the run called. */
  toolNames() {
    const calls = this.steps.filter(({ kind }) => kind === "callTool");
    return calls.map(({ asked }) => ({ serverId: String(asked.serverId), name: String(asked.name) }));
  }

  /**
   * Uses up the first step with an equal request, and moves the clock to its end.
   * @param {Request} request
   * @param {(step: Step) => boolean} [stillHolds] Passes over the steps for which it is false.
   * @returns {Step | undefined}
   */
  take(request, stillHolds = () => true) {
    const found = this.steps.find((step) => !step.isUsed && request.equals(step.request) && stillHolds(step));
    if (!found) return undefined;
    found.isUsed = true;
    this.#clock.advanceTo(found.endMs);
    return found;
  }

  /**
   * The lines to add to the message for a request that has no answer.
   * @param {Request} request
   */
  explainMiss(request) {
    if (!this.#isLoaded) return "";
    const scored = this.steps.map((step) => ({ step, score: request.likeness(step.request) }));
    scored.sort((a, b) => b.score - a.score || Number(a.step.isUsed) - Number(b.step.isUsed));
    const nearest = scored[0]?.step;
    const note = nearest?.isUsed ? " (its answer has been given)" : "";
    return [
      ", and the recording has none; script one with an `on…` method",
      `  the request:      ${request}`,
      `  nearest recorded: ${nearest?.request ?? "none"}${note}`,
    ].join("\n");
  }
}
