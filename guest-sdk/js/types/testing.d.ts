import { Context } from "./context.js";
import { McpError, RefusedError, TransportError } from "./errors.js";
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
 * A host that answers from a script, and records what it was asked.
 *
 * An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
 * last one repeats. A request with no script fails the test.
 */
export declare class FakeHost {
    #private;
    /**
     * The tool calls so far, with their arguments decoded.
     * @type {import("./mcp.js").ToolCall[]}
     */
    calls: import("./mcp.js").ToolCall[];
    /**
     * What `ctx.log` was given.
     * @type {{ level: import("./context.js").Level, message: string }[]}
     */
    logs: {
        level: import("./context.js").Level;
        message: string;
    }[];
    /**
     * What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.waitFor` has waited for.
     * @type {string[]}
     */
    waits: string[];
    /** The run's clock. A sleep advances it, and does not wait. */
    clockMs: number;
    /**
     * What to pass to a node.
     * @template [Settings=any]
     * @param {Settings} [settings]
     * @returns {Context<Settings>}
     */
    context<Settings = any>(settings?: Settings): Context<Settings>;
    /**
     * What to assign to `globalThis.tools`, for a node that uses it.
     * @returns {any}
     */
    tools(): any;
    /**
     * Scripts the calls of a tool.
     * @param {string} serverId
     * @param {string} name
     * @param {...unknown} answers
     */
    onTool(serverId: string, name: string, ...answers: unknown[]): this;
    /**
     * Scripts the pages of a listing.
     * @param {string} serverId
     * @param {...unknown} pages
     */
    onListTools(serverId: string, ...pages: unknown[]): this;
    /**
     * Scripts the reads of a resource.
     * @param {string} serverId
     * @param {string} uri
     * @param {...unknown} answers
     */
    onResource(serverId: string, uri: string, ...answers: unknown[]): this;
    /**
     * Scripts the probes of a server.
     * @param {string} serverId
     * @param {...(import("./mcp.js").HealthState | Error)} states
     */
    onHealth(serverId: string, ...states: (import("./mcp.js").HealthState | Error)[]): this;
    /**
     * Scripts `ctx.approve`, with `accepted()`, `declined()` or `expired()`.
     * @param {...(null | symbol)} outcomes
     */
    onApprove(...outcomes: (null | symbol)[]): this;
    /**
     * Scripts `ctx.ask`, with answers, `declined()` or `expired()`.
     * @param {...unknown} outcomes
     */
    onAsk(...outcomes: unknown[]): this;
    /**
     * Scripts `ctx.waitFor`, with payloads or `expired()`.
     * @param {string} name
     * @param {...unknown} outcomes
     */
    onSignal(name: string, ...outcomes: unknown[]): this;
    /**
     * Sets keys of the state, which every `context()` of this host shares.
     * @param {Record<string, unknown>} values
     */
    withState(values: Record<string, unknown>): this;
    /** The state's values, by key. */
    get state(): Record<string, any>;
}
