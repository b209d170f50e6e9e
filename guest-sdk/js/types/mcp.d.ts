export type ToolCall = {
    serverId: string;
    name: string;
    arguments?: unknown;
    idempotencyKey?: string;
};
export type ContentBlock = {
    type: string;
    text?: string;
    [more: string]: any;
};
export type CallToolResult = {
    content: ContentBlock[];
    structuredContent?: any;
    isError?: boolean;
    [more: string]: any;
};
export type Tool = {
    name: string;
    description?: string;
    inputSchema: any;
    [more: string]: any;
};
export type ListToolsResult = {
    tools: Tool[];
    nextCursor?: string;
    [more: string]: any;
};
export type ReadResourceResult = {
    contents: {
        uri: string;
        mimeType?: string;
        text?: string;
        blob?: string;
    }[];
    [more: string]: any;
};
export type HealthState = "reachable" | "unreachable" | "incompatible";
export type Host = import("./context.js").Host;
/** Calls to the MCP servers that the operator configured. Each may reject with a `CallError`. */
export declare class Mcp {
    #private;
    /** @param {Host} host */
    constructor(host: Host);
    /**
     * Calls a tool. A result whose `isError` is true still resolves. Calls that are started
     * together, as by `Promise.all`, are sent concurrently.
     *
     * A write is sent at most once for each `idempotencyKey`, across runs; a later call with
     * the same key gets the first one's answer.
     * @param {ToolCall} call
     * @returns {Promise<CallToolResult>}
     */
    callTool({ serverId, name, arguments: given, idempotencyKey }: ToolCall): Promise<CallToolResult>;
    /**
     * Like `callTool`, but gives `null` if the key was used for a write that was answered, and that
     * had other arguments or whose answer is gone. With the same arguments it gives the stored result.
     * If the earlier write is unknown, is in flight or was never sent, it rejects as `callTool` does.
     * @param {ToolCall & { idempotencyKey: string }} call
     * @returns {Promise<CallToolResult | null>}
     */
    callToolUnlessUsed(call: ToolCall & {
        idempotencyKey: string;
    }): Promise<CallToolResult | null>;
    /**
     * Makes the calls concurrently, and settles each in the order given.
     * @param {Iterable<ToolCall>} calls
     * @returns {Promise<PromiseSettledResult<CallToolResult>[]>}
     */
    callTools(calls: Iterable<ToolCall>): Promise<PromiseSettledResult<CallToolResult>[]>;
    /**
     * One page of a server's tools.
     * @param {{ serverId: string, cursor?: string }} request
     * @returns {Promise<ListToolsResult>}
     */
    listTools({ serverId, cursor }: {
        serverId: string;
        cursor?: string;
    }): Promise<ListToolsResult>;
    /**
     * All of a server's tools, fetching pages as needed. Stops at a repeated cursor.
     * @param {{ serverId: string }} request
     * @returns {AsyncGenerator<Tool>}
     */
    tools({ serverId }: {
        serverId: string;
    }): AsyncGenerator<Tool>;
    /**
     * Reads a resource.
     * @param {{ serverId: string, uri: string }} request
     * @returns {Promise<ReadResourceResult>}
     */
    readResource({ serverId, uri }: {
        serverId: string;
        uri: string;
    }): Promise<ReadResourceResult>;
    /**
     * Probes a server. Rejects only with `NotFoundError`.
     * @param {{ serverId: string }} request
     * @returns {Promise<{ state: HealthState, discover?: any }>}
     */
    serverHealth({ serverId }: {
        serverId: string;
    }): Promise<{
        state: HealthState;
        discover?: any;
    }>;
    /**
     * OpenWOP v1's call. `result` is `structuredContent` if that is present and not null, and
     * otherwise `content`.
     * @deprecated Use `callTool`.
     * @param {{ serverId: string, toolName: string, args?: unknown, idempotencyKey?: string }} call
     * @returns {Promise<{ result: any, isError: boolean, raw: CallToolResult }>}
     */
    invokeTool({ serverId, toolName, args, idempotencyKey }: {
        serverId: string;
        toolName: string;
        args?: unknown;
        idempotencyKey?: string;
    }): Promise<{
        result: any;
        isError: boolean;
        raw: CallToolResult;
    }>;
    /**
     * OpenWOP v1's probe.
     * @deprecated Use `serverHealth`.
     * @param {{ serverId: string }} request
     * @returns {Promise<{ serverId: string, status: "connected" | "disconnected" | "error", protocolVersion?: string, serverInfo?: { name: string, version: string } }>}
     */
    serverStatus({ serverId }: {
        serverId: string;
    }): Promise<{
        serverId: string;
        status: "connected" | "disconnected" | "error";
        protocolVersion?: string;
        serverInfo?: {
            name: string;
            version: string;
        };
    }>;
}
/**
 * The text blocks of a tool's result, or the text parts of a resource, joined by line breaks.
 * @param {CallToolResult | ReadResourceResult} result
 * @returns {string}
 */
export declare function textOf(result: CallToolResult | ReadResourceResult): string;
/**
 * Throws the error `tool_error` if the tool reported a failure.
 * @param {CallToolResult} result
 * @returns {CallToolResult}
 */
export declare function throwIfError(result: CallToolResult): CallToolResult;
