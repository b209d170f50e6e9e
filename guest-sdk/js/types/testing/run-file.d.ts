import { Raw } from "../raw.js";
import { requests } from "./requests.js";
export type Step = {
    position: number;
    kind: keyof typeof requests;
    /**
     * The request's members.
     */
    asked: any;
    request: import("./requests.js").Request;
    answer: import("./answers.js").Answer;
    /**
     * The run's clock afterwards.
     */
    endMs: number;
    /**
     * Whether its answer has been given.
     */
    isUsed: boolean;
};
/**
 * @param {string | URL} path
 * @returns {{ runId: string, input: Raw, startMs: number, steps: Step[] }}
 */
export declare function readRun(path: string | URL): {
    runId: string;
    input: Raw;
    startMs: number;
    steps: Step[];
};
