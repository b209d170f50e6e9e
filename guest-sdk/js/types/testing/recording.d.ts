export type Request = import("./requests.js").Request;
export type Step = import("./run-file.js").Step;
/** @typedef {import("./requests.js").Request} Request */
/** @typedef {import("./run-file.js").Step} Step */
export declare class Recording {
    #private;
    /** @type {Step[]} */
    steps: Step[];
    /** @param {import("./clock.js").Clock} clock */
    constructor(clock: import("./clock.js").Clock);
    /** @param {Step[]} steps */
    load(steps: Step[]): void;
    /** The servers and names of the tools that the run called. */
    toolNames(): {
        serverId: string;
        name: string;
    }[];
    /**
     * Uses up the first step with an equal request, and moves the clock to its end.
     * @param {Request} request
     * @param {(step: Step) => boolean} [stillHolds] Passes over the steps for which it is false.
     * @returns {Step | undefined}
     */
    take(request: Request, stillHolds?: (step: Step) => boolean): Step | undefined;
    /**
     * The lines to add to the message for a request that has no answer.
     * @param {Request} request
     */
    explainMiss(request: Request): string;
}
