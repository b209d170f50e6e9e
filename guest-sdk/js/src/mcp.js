// `ctx.mcp`, with the names of OpenWOP's RFC 0204.

import { CallError, NodeError } from "./errors.js";
import { CallQueue, invalid, requireText } from "./queue.js";
import { Raw, raw } from "./raw.js";

/** @typedef {{ serverId: string, name: string, arguments?: unknown, idempotencyKey?: string }} ToolCall */
/** @typedef {{ type: string, text?: string, [more: string]: any }} ContentBlock */
/** @typedef {{ content: ContentBlock[], structuredContent?: any, isError?: boolean, [more: string]: any }} CallToolResult */
/** @typedef {{ name: string, description?: string, inputSchema: any, [more: string]: any }} Tool */
/** @typedef {{ tools: Tool[], nextCursor?: string, [more: string]: any }} ListToolsResult */
/** @typedef {{ contents: { uri: string, mimeType?: string, text?: string, blob?: string }[], [more: string]: any }} ReadResourceResult */
/** @typedef {"reachable" | "unreachable" | "incompatible"} HealthState */
/** @typedef {import("./context.js").Host} Host */

const V1_STATUS = /** @type {const} */ ({
  reachable: "connected",
  unreachable: "disconnected",
  incompatible: "error",
});

/** Calls to the MCP servers that the operator configured. Each may reject with a `CallError`. */
export class Mcp {
  #host;
  #queue;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
    this.#queue = CallQueue.of(host);
  }

  /**
   * Calls a tool. A result whose `isError` is true still resolves. Calls that are started
   * together, as by `Promise.all`, are sent concurrently.
   *
   * A write is sent at most once for each `idempotencyKey`, across runs; a later call with
   * the same key gets the first one's answer.
   * @param {ToolCall} call
   * @returns {Promise<CallToolResult>}
   */
  async callTool({ serverId, name, arguments: given, idempotencyKey }) {
    const text = await this.#queue.add({ serverId, name, arguments: given, idempotencyKey });
    return new Raw(text).parse();
  }

  /**
   * Like `callTool`, but gives `null` if the key was used for a write that was answered, and that
   * had other arguments or whose answer is gone. With the same arguments it gives the stored result.
   * If the earlier write is unknown, is in flight or was never sent, it rejects as `callTool` does.
   * @param {ToolCall & { idempotencyKey: string }} call
   * @returns {Promise<CallToolResult | null>}
   */
  async callToolUnlessUsed(call) {
    if (typeof call.idempotencyKey !== "string") {
      throw invalid("`callToolUnlessUsed` needs an `idempotencyKey`, a string that names the operation");
    }
    try {
      return await this.callTool(call);
    } catch (why) {
      if (why instanceof CallError && why.keyWasUsed) return null;
      throw why;
    }
  }

  /**
   * Makes the calls concurrently, and settles each in the order given.
   * @param {Iterable<ToolCall>} calls
   * @returns {Promise<PromiseSettledResult<CallToolResult>[]>}
   */
  callTools(calls) {
    return Promise.allSettled(Array.from(calls, (call) => this.callTool(call)));
  }

  /**
   * One page of a server's tools.
   * @param {{ serverId: string, cursor?: string }} request
   * @returns {Promise<ListToolsResult>}
   */
  async listTools({ serverId, cursor }) {
    requireText({ serverId, cursor: cursor ?? "" });
    return new Raw(this.#inOrder().listTools(serverId, cursor)).parse();
  }

  /**
   * All of a server's tools, fetching pages as needed. Stops at a repeated cursor.
   * @param {{ serverId: string }} request
   * @returns {AsyncGenerator<Tool>}
   */
  async *tools({ serverId }) {
    const seen = new Set();
    for (let cursor; !seen.has(cursor); ) {
      seen.add(cursor);
      const page = await this.listTools({ serverId, cursor });
      yield* (raw(page).member("tools")?.elements() ?? []).map((tool) => tool.parse());
      cursor = typeof page.nextCursor === "string" ? page.nextCursor : undefined;
    }
  }

  /**
   * Reads a resource.
   * @param {{ serverId: string, uri: string }} request
   * @returns {Promise<ReadResourceResult>}
   */
  async readResource({ serverId, uri }) {
    requireText({ serverId, uri });
    return new Raw(this.#inOrder().readResource(serverId, uri)).parse();
  }

  /**
   * Probes a server. Rejects only with `NotFoundError`.
   * @param {{ serverId: string }} request
   * @returns {Promise<{ state: HealthState, discover?: any }>}
   */
  async serverHealth({ serverId }) {
    requireText({ serverId });
    const { state, discover } = this.#inOrder().serverHealth(serverId);
    return discover === undefined ? { state } : { state, discover: new Raw(discover).parse() };
  }

  /**
   * OpenWOP v1's call. `result` is `structuredContent` if that is present and not null, and
   * otherwise `content`.
   * @deprecated Use `callTool`.
   * @param {{ serverId: string, toolName: string, args?: unknown, idempotencyKey?: string }} call
   * @returns {Promise<{ result: any, isError: boolean, raw: CallToolResult }>}
   */
  async invokeTool({ serverId, toolName, args, idempotencyKey }) {
    const whole = await this.callTool({ serverId, name: toolName, arguments: args, idempotencyKey });
    const result = raw(whole).member("structuredContent") ?? raw(whole).member("content");
    return { result: result?.parse() ?? null, isError: whole.isError === true, raw: whole };
  }

  /**
   * OpenWOP v1's probe.
   * @deprecated Use `serverHealth`.
   * @param {{ serverId: string }} request
   * @returns {Promise<{ serverId: string, status: "connected" | "disconnected" | "error", protocolVersion?: string, serverInfo?: { name: string, version: string } }>}
   */
  async serverStatus({ serverId }) {
    const { state, discover } = await this.serverHealth({ serverId });
    const info = discover?._meta?.["io.modelcontextprotocol/serverInfo"];
    return {
      serverId,
      status: V1_STATUS[state],
      protocolVersion: discover?.supportedVersions?.toSorted?.().at(-1),
      serverInfo: info && { name: info.name, version: info.version },
    };
  }

  /** The host, once the calls that were started earlier have been made. */
  #inOrder() {
    this.#queue.send();
    return this.#host;
  }
}

/**
 * The text blocks of a tool's result, or the text parts of a resource, joined by line breaks.
 * @param {CallToolResult | ReadResourceResult} result
 * @returns {string}
 */
export function textOf(result) {
  const parts = result.content ?? result.contents;
  const texts = Array.isArray(parts) ? parts.map((part) => part?.text) : [];
  return texts.filter((text) => typeof text === "string").join("\n");
}

/**
 * Throws the error `tool_error` if the tool reported a failure.
 * @param {CallToolResult} result
 * @returns {CallToolResult}
 */
export function throwIfError(result) {
  if (result.isError === true) throw new NodeError("tool_error", textOf(result), { result });
  return result;
}
