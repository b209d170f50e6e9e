// What the engine lacks fails with a message that says so, where QuickJS would give a wrong value.

import { natives } from "./natives.js";

const NO_INTL = "this engine has no Intl";
const NO_NETWORK = "a script has no network; call an MCP server with `tools` or `ctx.mcp`";
const NO_NODE = "this is not Node, and has none of its globals or modules";

/** These stay undefined, so that a library can test for them. */
const MISSING_GLOBALS = new Map([
  ["Intl", NO_INTL],
  ...["XMLHttpRequest", "WebSocket", "Request", "Response", "Headers"].map((name) => [name, NO_NETWORK]),
  ...["require", "module", "exports", "process", "Buffer", "global", "__dirname", "__filename", "setImmediate"].map(
    (name) => [name, NO_NODE],
  ),
]);

const SUBTLE_METHOD = /^cannot read property '(digest|sign|verify|encrypt|decrypt|(import|generate|derive)Key)' of undefined$/;

/** Why something is not defined, if that is what the error says and it is something that people expect. */
export function hintFor(error) {
  if (error instanceof TypeError && SUBTLE_METHOD.test(error.message)) return "this engine has no crypto.subtle";
  const name = error instanceof ReferenceError ? /^(\w+) is not defined$/.exec(error.message)?.[1] : undefined;
  return MISSING_GLOBALS.get(name);
}

function localeCompare(that, locales, options) {
  const isPlain = options === undefined && (locales === undefined || /^en(-US|-GB)?$/.test(locales));
  const order = isPlain ? natives.collate(`${this}`.toWellFormed(), `${that}`.toWellFormed()) : undefined;
  if (order !== undefined) return order;
  throw new TypeError(`${NO_INTL}, so localeCompare takes only ASCII and no options; compare with < and >`);
}

function replace(owner, name, value) {
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

function refuse(owner, name, instead) {
  replace(owner, name, () => {
    throw new TypeError(`${NO_INTL}, and so no ${name}; use ${instead}`);
  });
}

export function refuseWhatIsMissing() {
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    refuse(Date.prototype, name, "toISOString");
  }
  refuse(Number.prototype, "toLocaleString", "toFixed or toString");
  refuse(BigInt.prototype, "toLocaleString", "toString");
  replace(String.prototype, "localeCompare", localeCompare);
  for (const plain of ["toLowerCase", "toUpperCase"]) {
    const name = plain.replace("to", "toLocale");
    replace(String.prototype, name, function (locales) {
      if (locales !== undefined) throw new TypeError(`${NO_INTL}, so ${name} takes no locale; use ${plain}`);
      return String(this)[plain]();
    });
  }
  globalThis.fetch = () => Promise.reject(new TypeError(`fetch is missing: ${NO_NETWORK}`));
  for (const name of [..."123456789&"].map((group) => `$${group}`).concat("lastMatch", "leftContext", "rightContext")) {
    const get = () => {
      throw new TypeError(`this engine has no RegExp.${name}; use the result of exec or match`);
    };
    Object.defineProperty(RegExp, name, { get, configurable: true });
  }
}
