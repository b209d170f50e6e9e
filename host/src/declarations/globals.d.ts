// Written by `packhost types`. Run that again when the servers change.

/** A snippet's input. */
declare const input: any;

/** A snippet's run. */
/** What `ctx.approve`, `ctx.ask` and `ctx.waitFor` throw at their time limit. */
declare class ExpiredError extends Error {}
declare const ctx: {
  readonly runId: string;
  readonly settings: any;
  /** Calls that give each server's own result, unaltered. */
  readonly mcp: {
    callTool(call: { serverId: string; name: string; arguments?: unknown; idempotencyKey?: string }): Promise<any>;
    /** Gives `null` if the key was used for another write, which was answered. */
    callToolUnlessUsed(call: { serverId: string; name: string; arguments?: unknown; idempotencyKey: string }): Promise<any>;
    listTools(request: { serverId: string; cursor?: string }): Promise<any>;
    tools(request: { serverId: string }): AsyncGenerator<any>;
    readResource(request: { serverId: string; uri: string }): Promise<any>;
    serverHealth(request: { serverId: string }): Promise<{ state: string; discover?: any }>;
  };
  /** JSON values by key, which are kept from one run to the next. */
  readonly state: {
    get(key: string): Promise<any>;
    set(key: string, value: unknown): Promise<void>;
    delete(key: string): Promise<void>;
    /** `change` is called again if another run changes the key meanwhile. */
    update<T>(key: string, change: (value: any) => T | Promise<T>): Promise<T>;
    list(prefix?: string): Promise<{ key: string; value: any; version: number }[]>;
    entry(key: string): Promise<{ key: string; value: any; version: number }>;
    compareAndSet(key: string, version: number, value: unknown): Promise<boolean>;
  };
  /** These three park the run, and throw once `timeoutMs` has passed. */
  approve(message: string, options?: { details?: unknown; timeoutMs?: number }): Promise<boolean>;
  ask(message: string, schema: object, options?: { timeoutMs?: number }): Promise<any>;
  waitFor(name: string, options?: { timeoutMs?: number }): Promise<any>;
  nowMs(): number;
  sleep(ms: number): Promise<void>;
  randomBytes(count: number): Uint8Array;
  log(message: unknown, level?: "debug" | "info" | "warn" | "error"): void;
};
