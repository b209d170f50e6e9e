export type EncodedCall = Omit<import("../mcp.js").ToolCall, "arguments"> & {
    arguments?: string;
};
export type Part = {
    name: string;
    text: string;
    compared: string;
};
/** What a script is for. */
export declare const subjects: {
    tool: (/** @type {string} */ serverId: string, /** @type {string} */ name: string) => string;
    listing: (/** @type {string} */ serverId: string) => string;
    resource: (/** @type {string} */ serverId: string, /** @type {string} */ uri: string) => string;
    health: (/** @type {string} */ serverId: string) => string;
    approval: string;
    question: string;
    signal: (/** @type {string} */ name: string) => string;
};
export declare class Request {
    #private;
    /** @readonly */
    readonly subject: string;
    /** @param {string} subject */
    constructor(subject: string);
    /**
     * Adds a part that must be equal too, if it is there.
     * @param {string} name
     * @param {string | number | null | undefined} value
     */
    with(name: string, value: string | number | null | undefined): this;
    /**
     * Like `with`, for JSON text, which is compared as the ledger compares arguments.
     * @param {string} name
     * @param {string | null | undefined} text
     */
    withJson(name: string, text: string | null | undefined): this;
    /** @param {Request} recorded */
    equals(recorded: Request): boolean;
    /**
     * A score that is higher for a request that is more like this one: by its subject, then by its
     * equal parts, then by how far the two read the same.
     * @param {Request} recorded
     */
    likeness(recorded: Request): number;
    toString(): string;
}
/** @param {string} text */
export declare const shortened: (text: string) => string;
/** Each kind of request, by the names that a recording has for it and its members. */
export declare const requests: {
    /** @param {EncodedCall} call */
    callTool: ({ serverId, name, arguments: text, idempotencyKey }: EncodedCall) => Request;
    /** @param {{ serverId: string, cursor?: string }} request */
    listTools: ({ serverId, cursor }: {
        serverId: string;
        cursor?: string;
    }) => Request;
    /** @param {{ serverId: string, uri: string }} request */
    readResource: ({ serverId, uri }: {
        serverId: string;
        uri: string;
    }) => Request;
    /** @param {{ serverId: string }} request */
    serverHealth: ({ serverId }: {
        serverId: string;
    }) => Request;
    /** @param {{ ms: number }} request */
    sleep: ({ ms }: {
        ms: number;
    }) => Request;
    /** @param {{ message: string, details?: string, timeoutMs?: number }} request */
    approval: ({ message, details, timeoutMs }: {
        message: string;
        details?: string;
        timeoutMs?: number;
    }) => Request;
    /** @param {{ message: string, schema: string, timeoutMs?: number }} request */
    answer: ({ message, schema, timeoutMs }: {
        message: string;
        schema: string;
        timeoutMs?: number;
    }) => Request;
    /** @param {{ name: string, timeoutMs?: number }} request */
    signal: ({ name, timeoutMs }: {
        name: string;
        timeoutMs?: number;
    }) => Request;
    /** @param {{ key: string }} request */
    get: ({ key }: {
        key: string;
    }) => Request;
    /** @param {{ prefix: string, after?: string }} request */
    list: ({ prefix, after }: {
        prefix: string;
        after?: string;
    }) => Request;
    /** @param {{ key: string, version: number, value?: string }} request */
    compareAndSet: ({ key, version, value }: {
        key: string;
        version: number;
        value?: string;
    }) => Request;
};
