import { McpError, RefusedError, TransportError } from "../errors.js";
export type Answer = string | Error;
/**
 * A tool's result of one text block.
 * @param {string} content
 */
export declare const text: (content: string) => {
    content: {
        type: string;
        text: string;
    }[];
};
/**
 * A tool's result with `structuredContent`.
 * @param {unknown} value
 */
export declare const structured: (value: unknown) => {
    content: {
        type: string;
        text: string;
    }[];
    structuredContent: unknown;
};
/**
 * A tool's result whose `isError` is true.
 * @param {string} message
 */
export declare const toolError: (message: string) => {
    content: {
        type: string;
        text: string;
    }[];
    isError: boolean;
};
/**
 * A JSON-RPC error.
 * @param {number} code
 * @param {string} message
 */
export declare const rpcError: (code: number, message: string) => McpError;
/** The server could not be reached, and nothing happened. */
export declare const unavailable: () => TransportError;
/** The server needs a login that nobody has made, and nothing happened. */
export declare const loginRequired: () => RefusedError;
/** A write's reply was lost. */
export declare const unknownOutcome: () => TransportError;
/** A person says yes to `ctx.approve`. */
export declare const accepted: () => null;
/** A person says no. */
export declare const declined: () => symbol;
/** The time limit passes, and so does that much of the clock. */
export declare const expired: () => symbol;
/**
 * @param {Answer} answer
 * @returns {string}
 */
export declare function textOrThrow(answer: Answer): string;
