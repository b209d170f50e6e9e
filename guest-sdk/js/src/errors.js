// Why a call has no result, and why a node failed.

/** @typedef {"none" | "not-applied" | "applied" | "unknown"} Effect */
/** @typedef {"safe" | "never" | "reconcile-first"} Retry */

/** Fails the node with a code of your own. Any other exception fails it as `node_failed`. */
export class NodeError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {any} [details] Data for programs.
   */
  constructor(code, message, details) {
    super(message);
    this.name = new.target.name;
    this.code = code;
    this.details = details;
  }
}

/** A call has no result. A tool's own failure is not one: it is a result with `isError`. */
export class CallError extends NodeError {
  /**
   * @param {string} code
   * @param {string} message
   * @param {object} details
   */
  constructor(code, message, details) {
    super(code, message, { ...details, service: "mcp" });
  }

  /**
   * Whether the call was refused because a write with its key was made and answered: with other
   * arguments, or so long ago that the answer is gone. It is false if that write is unknown, is in
   * flight or was never sent.
   * @returns {boolean}
   */
  get keyWasUsed() {
    if (!(this instanceof RefusedError)) return false;
    if (this.code === "idempotency_key_expired") return true;
    return this.code === "idempotency_key_mismatch" && this.details.effectState === "answered";
  }
}

/** The server is not configured, or not granted. Its code is `not_found`. */
export class NotFoundError extends CallError {
  /** @param {string} serverId */
  constructor(serverId) {
    super("not_found", `no MCP server \`${serverId}\` is configured and granted`, { serverId });
    this.serverId = serverId;
  }
}

/** The server answered with a JSON-RPC error. Its code is `mcp_error`. */
export class McpError extends CallError {
  /** @param {{ code: number, message: string, data?: unknown }} error */
  constructor(error) {
    super("mcp_error", `the MCP server answered with an error: ${error.message}`, { error });
    /** The server's error object, unaltered. */
    this.error = error;
  }
}

/**
 * A failure that the host decided on. `details` has `reason`, and `httpStatus`,
 * `retryAfterMs`, `effectId` and `effectState` where known.
 */
export class Failure extends CallError {
  /** @param {{ code: string, message: string, effect?: Effect, retry?: Retry, details?: object }} failure */
  constructor({ code, message, effect = "none", retry = "never", details }) {
    super(code, message, { ...details, effect, retry });
    /** What the call did to the world outside. */
    this.effect = effect;
    /** Whether to make it again. */
    this.retry = retry;
  }
}

/** No usable answer came. */
export class TransportError extends Failure {}

/** The call was malformed, or broke a rule that the operator set. */
export class RefusedError extends Failure {}

/** The time limit of `ctx.approve`, `ctx.ask` or `ctx.waitFor` has passed. */
export class ExpiredError extends NodeError {
  /** @param {string} message */
  constructor(message) {
    super("wait_expired", message);
  }
}
