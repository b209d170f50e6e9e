// `console`, which writes to the run's log as Node would write to a terminal.

import "./atomics.js";

import { formatWithOptions, inspect } from "node-inspect-extracted";

import { natives } from "./natives.js";

/** Unlike a person at a terminal, whoever reads a log cannot unfold `[Object]`. */
const WHOLE = { depth: 32, maxArrayLength: 1000, breakLength: Infinity, compact: true };

const format = (...values) =>
  values.length === 1 && typeof values[0] === "string" ? values[0] : formatWithOptions(WHOLE, ...values);

const writer =
  (level) =>
  (...values) =>
    natives.log(level, format(...values).toWellFormed());

/** Without its stack, whose positions are not those of the source as written. */
function showError(depth, options) {
  const own = { ...this, ...(this.cause !== undefined && { cause: this.cause }) };
  delete own.name;
  return `${this.name}: ${this.message}${Object.keys(own).length > 0 ? ` ${inspect(own, { ...options, depth })}` : ""}`;
}

export function installConsole() {
  Object.defineProperty(Error.prototype, inspect.custom, { value: showError, writable: true, configurable: true });
  delete globalThis.Atomics;
  for (const { prototype, name } of [URL, URLSearchParams]) {
    prototype[inspect.custom] = function () {
      return `${name} ${inspect(String(this))}`;
    };
  }
  const info = writer("info");
  const error = writer("error");
  const counts = new Map();
  const startTimes = new Map();
  const showTime = (label = "default") => info(`${label}: ${Date.now() - startTimes.get(label)}ms`);
  globalThis.console = {
    debug: writer("debug"),
    trace: writer("debug"),
    log: info,
    info,
    table: (rows) => info(rows),
    dir: (value) => info(inspect(value, WHOLE)),
    warn: writer("warn"),
    error,
    assert: (holds, ...values) => void (holds || error("Assertion failed:", ...values)),
    group: info,
    groupCollapsed: info,
    groupEnd() {},
    clear() {},
    count(label = "default") {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      info(`${label}: ${counts.get(label)}`);
    },
    countReset: (label = "default") => void counts.delete(label),
    time: (label = "default") => void startTimes.set(label, Date.now()),
    timeLog: showTime,
    timeEnd: showTime,
  };
}
