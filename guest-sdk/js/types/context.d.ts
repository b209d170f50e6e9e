import { Mcp } from "./mcp.js";
export type Level = "debug" | "info" | "warn" | "error";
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
/**
 * All that a node can reach: the real host in a component, or a scripted one in a test.
 * Results are JSON text, and rejections are thrown.
 * @typedef {object} Host
 * @property {(calls: (import("./mcp.js").ToolCall & { arguments?: string })[]) => (string | Error)[]} callTools
 * @property {(serverId: string, cursor?: string) => string} listTools
 * @property {(serverId: string, uri: string) => string} readResource
 * @property {(serverId: string) => { state: import("./mcp.js").HealthState, discover?: string }} serverHealth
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
     * Waits, without using the run's CPU time.
     * @param {number} ms
     */
    sleep(ms: number): Promise<void>;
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
