import { Mcp } from "./mcp.js";
import { State } from "./state.js";
export type Level = "debug" | "info" | "warn" | "error";
export type Outcome = {
    tag: "accepted";
    val: string;
} | {
    tag: "declined" | "expired";
};
export type EncodedEntry = import("./state.js").EncodedEntry;
export type Host = {
    callTools: (calls: (import("./mcp.js").ToolCall & {
        arguments?: string;
    })[]) => (string | Error)[];
    listTools: (serverId: string, cursor?: string) => string;
    readResource: (serverId: string, uri: string) => string;
    serverHealth: (serverId: string) => {
        state: import("./mcp.js").HealthState;
        discover?: string;
    };
    approve: (message: string, details?: string, timeoutMs?: number) => Outcome;
    ask: (message: string, schema: string, timeoutMs?: number) => Outcome;
    waitFor: (name: string, timeoutMs?: number) => Outcome;
    getState: (key: string) => EncodedEntry | undefined;
    listState: (prefix: string, after?: string) => {
        entries: EncodedEntry[];
        hasMore: boolean;
    };
    compareAndSet: (key: string, version: number, value?: string) => boolean;
    runId: () => string;
    now: () => number;
    sleep: (ms: number) => Promise<void>;
    randomBytes: (count: number) => Uint8Array;
    log: (level: Level, message: string) => void;
    /**
     * Runs a task once no promise job is left.
     */
    whenIdle?: (task: () => void) => void;
};
/** @typedef {"debug" | "info" | "warn" | "error"} Level */
/** @typedef {{ tag: "accepted", val: string } | { tag: "declined" | "expired" }} Outcome */
/** @typedef {import("./state.js").EncodedEntry} EncodedEntry */
/**
 * All that a node can reach: the real host in a component, or a scripted one in a test.
 * Results are JSON text, and rejections are thrown.
 * @typedef {object} Host
 * @property {(calls: (import("./mcp.js").ToolCall & { arguments?: string })[]) => (string | Error)[]} callTools
 * @property {(serverId: string, cursor?: string) => string} listTools
 * @property {(serverId: string, uri: string) => string} readResource
 * @property {(serverId: string) => { state: import("./mcp.js").HealthState, discover?: string }} serverHealth
 * @property {(message: string, details?: string, timeoutMs?: number) => Outcome} approve
 * @property {(message: string, schema: string, timeoutMs?: number) => Outcome} ask
 * @property {(name: string, timeoutMs?: number) => Outcome} waitFor
 * @property {(key: string) => EncodedEntry | undefined} getState
 * @property {(prefix: string, after?: string) => { entries: EncodedEntry[], hasMore: boolean }} listState
 * @property {(key: string, version: number, value?: string) => boolean} compareAndSet
 * @property {() => string} runId
 * @property {() => number} now
 * @property {(ms: number) => Promise<void>} sleep
 * @property {(count: number) => Uint8Array} randomBytes
 * @property {(level: Level, message: string) => void} log
 * @property {(task: () => void) => void} [whenIdle] Runs a task once no promise job is left.
 */
/**
 * The run that a node serves. A resumed run sees the same clock, bytes and answers again.
 * `Date`, `Math.random`, `crypto` and timers repeat themselves too, and `console` reaches the
 * run's log.
 * @template [Settings=any]
 */
export declare class Context<Settings = any> {
    #private;
    /** Calls to MCP servers. @readonly */
    readonly mcp: Mcp;
    /** What the pack keeps from one run to the next. @readonly */
    readonly state: State;
    /** What the operator wrote under `[settings."<pack name>"]`. @readonly */
    readonly settings: Settings;
    /** The run's id. @readonly */
    readonly runId: string;
    /**
     * @param {Host} host
     * @param {Settings} settings
     */
    constructor(host: Host, settings: Settings);
    /** Milliseconds since the Unix epoch. Advances only across MCP calls and sleeps. */
    nowMs(): number;
    /**
     * Waits, without using the run's CPU time. A long sleep parks the run, and may last for days.
     * @param {number} ms
     */
    sleep(ms: number): Promise<void>;
    /**
     * Parks the run until a person says yes or no. They are shown the message and `details` as the
     * pack's own words. After `timeoutMs`, which is 7 days by default, it rejects with an `ExpiredError`.
     * @param {string} message
     * @param {{ details?: unknown, timeoutMs?: number }} [options]
     * @returns {Promise<boolean>}
     */
    approve(message: string, { details, ...options }?: {
        details?: unknown;
        timeoutMs?: number;
    }): Promise<boolean>;
    /**
     * Like `approve`, for an object that passes the schema. It is `undefined` if the person declines.
     * @template [Answer=any]
     * @param {string} message
     * @param {import("./pack.js").Schema<Answer>} schema
     * @param {{ timeoutMs?: number }} [options]
     * @returns {Promise<Answer | undefined>}
     */
    ask<Answer = any>(message: string, schema: import("./pack.js").Schema<Answer>, options?: {
        timeoutMs?: number;
    }): Promise<Answer | undefined>;
    /**
     * Like `approve`, for the payload of the run's next signal of this name, which may have come
     * already. It is `undefined` if a person ends the wait instead.
     * @param {string} name
     * @param {{ timeoutMs?: number }} [options]
     * @returns {Promise<any>}
     */
    waitFor(name: string, options?: {
        timeoutMs?: number;
    }): Promise<any>;
    /**
     * Unpredictable bytes, at most 16 MiB at a time.
     * @param {number} count
     */
    randomBytes(count: number): Uint8Array<ArrayBufferLike>;
    /**
     * Adds a line to the run's log.
     * @param {unknown} message
     * @param {Level} [level]
     */
    log(message: unknown, level?: Level): void;
}
