export type Answer = import("./answers.js").Answer;
export type EncodedCall = import("./requests.js").EncodedCall;
export type Row = {
    state?: "answered" | "unknown" | "failed" | "not_sent";
    arguments?: string;
    answer?: Answer;
};
/** @typedef {import("./answers.js").Answer} Answer */
/** @typedef {import("./requests.js").EncodedCall} EncodedCall */
/**
 * One key. It is empty until a call is sent under it.
 * @typedef {object} Row
 * @property {"answered" | "unknown" | "failed" | "not_sent"} [state]
 * @property {string} [arguments]
 * @property {Answer} [answer]
 */
export declare class Ledger {
    #private;
    /**
     * A call with no key gets the first row of its equals that is not answered. So a retry follows
     * a tool's error with a new send, but meets the same row again after a lost reply.
     * @param {number} run
     * @param {EncodedCall} call
     * @param {Set<Row>} taken The rows of the batch's earlier calls. This adds to it.
     * @returns {Row}
     */
    rowOf(run: number, call: EncodedCall, taken: Set<Row>): Row;
}
/**
 * What the call gets without being sent, if anything.
 * @param {Row} row
 * @param {EncodedCall} call
 * @returns {Answer | undefined}
 */
export declare function storedAnswer(row: Row, call: EncodedCall): Answer | undefined;
/**
 * Records what came of a call that was sent.
 * @param {Row} row
 * @param {EncodedCall} call
 * @param {Answer} answer
 */
export declare function settle(row: Row, call: EncodedCall, answer: Answer): void;
