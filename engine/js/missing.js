// What the engine lacks fails with a message that says so, where QuickJS would give a wrong value.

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

/** Why a global is not defined, if that is what the error says and it is one that people expect. */
export function hintFor(error) {
  const name = error instanceof ReferenceError ? /^(\w+) is not defined$/.exec(error.message)?.[1] : undefined;
  return MISSING_GLOBALS.get(name);
}

/** Printable ASCII and whitespace, in the order of Unicode's root collation. */
const COLLATED = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

/** Sorting names is too common to refuse, and for ASCII it needs no tables. */
function localeCompare(that, locales, options) {
  const texts = [String(this), String(that)];
  const isEnglish = locales === undefined || /^en(-US|-GB)?$/.test(locales);
  if (!isEnglish || options !== undefined || texts.some((text) => /[^\t-\r -~]/.test(text))) {
    throw new TypeError(`${NO_INTL}, so localeCompare takes only ASCII and no options; compare with < and >`);
  }
  const [left, right] = texts.map((text) => text.toLowerCase());
  for (let at = 0; at < left.length && at < right.length; at++) {
    if (left[at] !== right[at]) return Math.sign(COLLATED.indexOf(left[at]) - COLLATED.indexOf(right[at]));
  }
  if (left.length !== right.length) return Math.sign(left.length - right.length);
  // They differ only in case, and lower case comes first.
  return Number(texts[0] < texts[1]) - Number(texts[0] > texts[1]);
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
  Object.defineProperty(crypto, "subtle", {
    get() {
      throw new TypeError("this engine has no crypto.subtle, only randomUUID and getRandomValues");
    },
  });
}
