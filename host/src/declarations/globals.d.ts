// Written by `packhost types`. Run that again when the servers change.

/** A snippet's input. */
declare const input: any;

/** A snippet's run. */
declare const ctx: {
  readonly runId: string;
  readonly settings: any;
  /** Calls that give each server's own result, unaltered. */
  readonly mcp: {
    callTool(call: { serverId: string; name: string; arguments?: unknown; idempotencyKey?: string }): Promise<any>;
    listTools(request: { serverId: string; cursor?: string }): Promise<any>;
    tools(request: { serverId: string }): AsyncGenerator<any>;
    readResource(request: { serverId: string; uri: string }): Promise<any>;
    serverHealth(request: { serverId: string }): Promise<{ state: string; discover?: any }>;
  };
  nowMs(): number;
  sleep(ms: number): Promise<void>;
  randomBytes(count: number): Uint8Array;
  log(message: unknown, level?: "debug" | "info" | "warn" | "error"): void;
};
