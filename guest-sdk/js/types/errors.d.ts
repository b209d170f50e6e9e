export type Effect = "none" | "not-applied" | "applied" | "unknown";
export type Retry = "safe" | "never" | "reconcile-first";
/** @typedef {"none" | "not-applied" | "applied" | "unknown"} Effect */
/** @typedef {"safe" | "never" | "reconcile-first"} Retry */
/** Fails the node with a code of your own. Any other exception fails it as `node_failed`. */
export declare class NodeError extends Error {
    code: string;
    details: any;
    /**
     * @param {string} code
     * @param {string} message
     * @param {any} [details] Data for programs.
     */
    constructor(code: string, message: string, details?: any);
}
/** A call has no result. A tool's own failure is not one: it is a result with `isError`. */
export declare class CallError extends NodeError {
    /**
     * @param {string} code
     * @param {string} message
     * @param {object} details
     */
    constructor(code: string, message: string, details: object);
    /**
     * Whether the call was refused because a write with its key was made and answered: with other
     * arguments, or so long ago that the answer is gone. It is false if that write is unknown, is in
     * flight or was never sent.
     * @returns {boolean}
     */
    get keyWasUsed(): boolean;
}
/** The server is not configured, or not granted. Its code is `not_found`. */
export declare class NotFoundError extends CallError {
    serverId: string;
    /** @param {string} serverId */
    constructor(serverId: string);
}
/** The server answered with a JSON-RPC error. Its code is `mcp_error`. */
export declare class McpError extends CallError {
    /** The server's error object, unaltered. */
    error: {
        code: number;
        message: string;
        data?: unknown;
    };
    /** @param {{ code: number, message: string, data?: unknown }} error */
    constructor(error: {
        code: number;
        message: string;
        data?: unknown;
    });
}
/**
 * A failure that the host decided on. `details` has `reason`, and `httpStatus`,
 * `retryAfterMs`, `effectId` and `effectState` where known.
 */
export declare class Failure extends CallError {
    /** What the call did to the world outside. */
    effect: Effect;
    /** Whether to make it again. */
    retry: Retry;
    /** @param {{ code: string, message: string, effect?: Effect, retry?: Retry, details?: object }} failure */
    constructor({ code, message, effect, retry, details }: {
        code: string;
        message: string;
        effect?: Effect;
        retry?: Retry;
        details?: object;
    });
}
/** No usable answer came. */
export declare class TransportError extends Failure {
}
/** The call was malformed, or broke a rule that the operator set. */
export declare class RefusedError extends Failure {
}
/** The time limit of `ctx.approve`, `ctx.ask` or `ctx.waitFor` has passed. */
export declare class ExpiredError extends NodeError {
    /** @param {string} message */
    constructor(message: string);
}
