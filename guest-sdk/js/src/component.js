// The component's side of the WIT on StarlingMonkey. The builder hands it the imports that it generates.

import { failure } from "./failure.js";
import { hostOf } from "./imports.js";
import { describe, invoke } from "./pack.js";
import { randomFrom } from "./random.js";

/** While the pack is built there is no host to ask, and modules get a fixed sequence. */
let fixed = 1;
let moreWords = () => [0, 0].map(() => (fixed = (Math.imul(fixed, 1_664_525) + 1_013_904_223) >>> 0));

// The engine's own generator would trap the build if a module drew from it while loading.
Math.random = randomFrom(() => moreWords());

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
 */
function framesOf(error, places) {
  const lines = [...String(error.stack).matchAll(/bundle\.js:(\d+):\d+/g)];
  return lines.map(([, line]) => places[line]).filter(Boolean);
}

/**
 * What the component exports as `nodes`.
 * @param {Record<string, any>} module The pack's main module.
 * @param {{ version?: string, description?: string }} about
 * @param {{ mcp: any, batch: any, context: any, interrupts: any, state: any }} imports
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
        throw failure(error, (thrown) => framesOf(thrown, places()));
      }
    },
  };
}
