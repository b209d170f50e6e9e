// The component's side of the WIT. The builder hands it the imports that it generates.

import { McpError, NodeError, NotFoundError, RefusedError, TransportError } from "./errors.js";
import { describe, invoke } from "./pack.js";
import { Raw, stringify } from "./raw.js";

const MAX_FRAMES = 20;
const MAX_CAUSES = 5;

/** @param {{ tag: string, val: any }} error */
function rejection({ tag, val }) {
  if (tag === "not-found") return new NotFoundError(val);
  if (tag === "mcp") return new McpError(new Raw(val).parse());
  const Kind = tag === "transport" ? TransportError : RefusedError;
  return new Kind({ ...val, details: JSON.parse(val.details ?? "{}") });
}

/** @param {(...parts: any[]) => any} imported */
function rejecting(imported) {
  return (/** @type {any[]} */ ...parts) => {
    try {
      return imported(...parts);
    } catch (/** @type {any} */ error) {
      throw error?.payload ? rejection(error.payload) : error;
    }
  };
}

/**
 * @param {any} imports
 * @returns {import("./context.js").Host}
 */
function hostOf({ mcp, batch, context }) {
  /** @param {{ tag: string, val: any }} answer */
  const settled = ({ tag, val }) => (tag === "ok" ? val : rejection(val));
  return {
    callTools: (calls) => batch.callTools(calls).map(settled),
    listTools: rejecting(mcp.listTools),
    readResource: rejecting(mcp.readResource),
    serverHealth: rejecting(mcp.serverHealth),
    runId: context.runId,
    now: () => Number(context.nowMs()),
    sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
    randomBytes: context.randomBytes,
    log: context.log,
  };
}

/** While the pack is built there is no host to ask, and modules get a fixed sequence. */
let fixed = 1;
let moreWords = () => [0, 0].map(() => (fixed = (Math.imul(fixed, 1_664_525) + 1_013_904_223) >>> 0));
/** @type {number[]} */
let words = [];

// The engine's own generator would trap the build if a module drew from it while loading.
Math.random = () => {
  if (words.length === 0) words = moreWords();
  const [high, low] = words.splice(-2);
  return ((high >>> 5) * 2 ** 26 + (low >>> 6)) / 2 ** 53;
};

// The engine is built without HTTP, and its own `fetch` would trap with no word of why.
globalThis.fetch = () => Promise.reject(new TypeError("a pack has no network; call an MCP server with ctx.mcp"));

/** @type {(error: unknown) => void} */
let failRun = () => {};

// An exception in a callback would end the engine, with no line of the author's.
for (const name of /** @type {const} */ (["setTimeout", "setInterval", "queueMicrotask"])) {
  /** @type {any} */
  const schedule = globalThis[name];
  const guarded = (/** @type {Function} */ callback, /** @type {unknown[]} */ ...rest) =>
    schedule((/** @type {unknown[]} */ ...given) => {
      try {
        callback(...given);
      } catch (error) {
        failRun(error);
      }
    }, ...rest);
  Object.assign(globalThis, { [name]: guarded });
}

/**
 * @param {any} error
 * @param {Record<string, string>} places
 * @returns {string}
 */
function explain(error, places, causes = MAX_CAUSES) {
  if (typeof error?.message !== "string") return `it threw ${stringify(error)}`;
  const lines = [...String(error.stack).matchAll(/bundle\.js:(\d+):\d+/g)];
  const frames = lines.map(([, line]) => places[line]).filter(Boolean);
  const trace = frames.slice(0, MAX_FRAMES).map((place) => `\n  at ${place}`);
  const cause = error.cause && causes ? `\ncaused by ${explain(error.cause, places, causes - 1)}` : "";
  return `${error.name ?? "Error"}: ${error.message}${trace.join("")}${cause}`;
}

/**
 * @param {unknown} error
 * @param {Record<string, string>} places
 */
function failure(error, places) {
  try {
    if (!(error instanceof NodeError)) return { code: "node_failed", message: explain(error, places) };
    const details = error.details === undefined ? undefined : stringify(error.details);
    return { code: String(error.code), message: error.message, details };
  } catch (unwritable) {
    return { code: "node_failed", message: `what it threw cannot be written as JSON: ${unwritable}` };
  }
}

/**
 * What the component exports as `nodes`.
 * @param {Record<string, any>} module The pack's main module.
 * @param {{ version?: string, description?: string }} about
 * @param {{ mcp: any, batch: any, context: any }} imports
 * @param {() => Record<string, string>} places For lines of the bundle, the author's own.
 */
export function exportNodes(module, about, imports, places) {
  const described = describe(module, about);
  return {
    describe: () => described,
    /**
     * @param {string} name
     * @param {string} input
     */
    async invoke(name, input) {
      const host = hostOf(imports);
      moreWords = () => [...new Uint32Array(host.randomBytes(512).slice().buffer)];
      try {
        const run = { name, input, settings: imports.context.settings() };
        return await new Promise((resolve, reject) => {
          failRun = reject;
          invoke(module, host, run).then(resolve, reject);
        });
      } catch (error) {
        throw failure(error, places());
      }
    },
  };
}
