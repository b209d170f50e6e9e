import { Context } from "../context.js";
export type Request = import("./requests.js").Request;
export type Outcome = import("../context.js").Outcome;
/**
 * A host that answers from a script, and records what it was asked.
 *
 * An answer is a JSON value, a `Raw` or a `CallError`. Answers are given in order, and the
 * last one repeats. A request with no script fails the test.
 *
 * It refuses what a real host refuses, and keeps a ledger in which every tool is a write: a
 * repeated key gets the first answer, other arguments are a mismatch, and an unknown write stays
 * unknown. An answer from the ledger uses none of the script.
 */
export declare class FakeHost {
    #private;
    /**
     * The tool calls that the node has made, with their arguments decoded.
     * @type {import("../mcp.js").ToolCall[]}
     */
    calls: import("../mcp.js").ToolCall[];
    /**
     * Those of `calls` that reached the pretended server.
     * @type {import("../mcp.js").ToolCall[]}
     */
    sent: import("../mcp.js").ToolCall[];
    /**
     * What `ctx.log` was given.
     * @type {{ level: import("../context.js").Level, message: string }[]}
     */
    logs: {
        level: import("../context.js").Level;
        message: string;
    }[];
    /**
     * What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.waitFor` has waited for.
     * @type {string[]}
     */
    waits: string[];
    /**
     * A host with the input, id, clock, state and answers of a run, from the file that
     * `packhost runs RUN --json > run.json` writes. Each recorded answer is given once, to an equal
     * request, and any other request goes to the scripts. Settings and random bytes are not recorded.
     * @param {string | URL} path
     * @returns {FakeHost}
     */
    static fromRun(path: string | URL): FakeHost;
    /**
     * The input of the run that `fromRun` loaded.
     * @returns {any}
     */
    get input(): any;
    /** The run's clock. A sleep advances it, and does not wait. */
    get clockMs(): number;
    set clockMs(ms: number);
    /**
     * What to pass to a node. Each is a new run, with the same ledger and state.
     * @template [Settings=any]
     * @param {Settings} [settings]
     * @returns {Context<Settings>}
     */
    context<Settings = any>(settings?: Settings): Context<Settings>;
    /**
     * Runs a node as its pack would, in a new run. The input, the settings and the output go through
     * JSON, and the input through the node's Zod or other library schema, if it has one.
     * @param {(ctx: Context, input: any) => unknown} node
     * @param {unknown} input
     * @param {unknown} [settings]
     * @returns {Promise<any>}
     */
    run(node: (ctx: Context, input: any) => unknown, input: unknown, settings?: unknown): Promise<any>;
    /**
     * What to assign to `globalThis.tools`, for a node that uses it. Its calls belong to the run of
     * the latest `context()` or `run()`.
     * @returns {any}
     */
    tools(): any;
    /**
     * Scripts the calls of a tool. An answer may be a function of the call's arguments, which is
     * called only if the call is sent.
     * @param {string} serverId
     * @param {string} name
     * @param {...import("./tool-calls.js").ToolAnswer} answers
     */
    onTool(serverId: string, name: string, ...answers: import("./tool-calls.js").ToolAnswer[]): this;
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
     * @param {...(import("../mcp.js").HealthState | Error)} states
     */
    onHealth(serverId: string, ...states: (import("../mcp.js").HealthState | Error)[]): this;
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
