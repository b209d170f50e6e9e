// The answers that a test has scripted, by their subjects.

export class Scripts {
  /** @type {Map<string, unknown[]>} */
  #answers = new Map();
  #recording;

  /** @param {import("./recording.js").Recording} recording What is shown when an answer is missing. */
  constructor(recording) {
    this.#recording = recording;
  }

  /**
   * @param {string} subject
   * @param {unknown[]} answers
   */
  add(subject, answers) {
    this.#answers.set(subject, [...(this.#answers.get(subject) ?? []), ...answers]);
  }

  /**
   * The next answer. The last one repeats.
   * @param {import("./requests.js").Request} request
   */
  take(request) {
    const answers = this.#answers.get(request.subject);
    if (!answers?.length) throw new Error(`the test has no answer for ${request.subject}${this.#recording.explainMiss(request)}`);
    return answers.length > 1 ? answers.shift() : answers[0];
  }
}
