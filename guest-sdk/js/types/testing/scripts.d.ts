export declare class Scripts {
    #private;
    /** @param {import("./recording.js").Recording} recording What is shown when an answer is missing. */
    constructor(recording: import("./recording.js").Recording);
    /**
     * @param {string} subject
     * @param {unknown[]} answers
     */
    add(subject: string, answers: unknown[]): void;
    /**
     * The next answer. The last one repeats.
     * @param {import("./requests.js").Request} request
     */
    take(request: import("./requests.js").Request): unknown;
}
