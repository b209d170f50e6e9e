import { RefusedError } from "./errors.js";
export type Host = import("./context.js").Host;
export type NamedCall = import("./mcp.js").ToolCall & {
    mayBeIdentifiers?: boolean;
};
export declare class CallQueue {
    #private;
    /**
     * The queue that all calls to this host share.
     * @param {Host} host
     */
    static of(host: Host): CallQueue;
    /** @param {Host} host */
    constructor(host: Host);
    /**
     * @param {NamedCall} call
     * @returns {Promise<string>} The result's text.
     */
    add({ arguments: given, ...named }: NamedCall): Promise<string>;
    /** Makes the calls that are queued. */
    send(): void;
}
/** @param {string} message */
export declare const invalid: (message: string) => RefusedError;
/** @param {Record<string, unknown>} fields */
export declare function requireText(fields: Record<string, unknown>): void;
