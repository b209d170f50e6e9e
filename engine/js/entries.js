// The engine's `describe` and `invoke`, for a snippet or a module of the SDK.

import { Context } from "../../guest-sdk/js/src/context.js";
import { ExpiredError, NodeError } from "../../guest-sdk/js/src/errors.js";
import { hostOf } from "../../guest-sdk/js/src/imports.js";
import * as packs from "../../guest-sdk/js/src/pack.js";
import { Raw, stringify, stringifyStrictly } from "../../guest-sdk/js/src/raw.js";
import { toolsOf } from "../../guest-sdk/js/src/tools.js";
import { runToEnd, whenIdle } from "./event-loop.js";
import { failureOf } from "./failure.js";
import { natives } from "./natives.js";
import { startClock } from "./web.js";

/** A snippet's only node. */
const MAIN = "main";
/** For the names that a bare function's parameters may have, the global that each means. */
const PARAMETERS = new Map([
  ...["tools", "input", "ctx", "console"].map((name) => [name, name]),
  ...["args", "params", "data", "payload"].map((name) => [name, "input"]),
  ["context", "ctx"],
]);

const host = {
  ...hostOf({ mcp: natives, batch: natives, context: natives, interrupts: natives, state: natives }),
  log: (level, message) => natives.log(level, message.toWellFormed()),
  whenIdle,
};
globalThis.tools = toolsOf(host);

const isSnippet = (module) => !("pack" in module) && "default" in module;

/** A script that cannot be loaded is described as `{failure}`, which the host reports. */
export function describe() {
  const about = JSON.parse(natives.about());
  const describeMain = async () => {
    const module = await import(natives.main());
    if (!isSnippet(module)) return packs.describe(module, about);
    if (about.name === undefined) {
      throw new NodeError("script_invalid", 'a snippet has no name; give it one, or write a module with `export const pack`');
    }
    return stringify({ version: "0.0.0", ...about, nodes: [{ name: MAIN }] });
  };
  try {
    return { output: runToEnd(describeMain) };
  } catch (error) {
    const { code, message } = failureOf(error, true);
    return { output: stringify({ failure: { code, message } }) };
  }
}

export function invoke(name, input) {
  startClock();
  let showsEveryPlace = true;
  const invokeMain = async () => {
    const module = await import(natives.main());
    if (isSnippet(module)) return stringifyStrictly(await runSnippet(module.default, input));
    showsEveryPlace = false;
    return packs.invoke(module, host, { name: nodeOf(module, name), input, settings: natives.settings() });
  };
  try {
    return { output: runToEnd(invokeMain) };
  } catch (error) {
    return failureOf(error, showsEveryPlace);
  }
}

/** A submitted script is never described, and is run as `main` whatever it calls its only node. */
function nodeOf(module, name) {
  const names = packs.nodeNames(module);
  if (names.includes(name) || name !== MAIN) return name;
  if (names.length === 1) return names[0];
  throw new NodeError("script_invalid", "a submitted module must have one node, or one named `main`");
}

async function runSnippet(snippet, input) {
  globalThis.input = new Raw(input).parse();
  globalThis.ctx = new Context(host, new Raw(natives.settings()).parse());
  globalThis.ExpiredError = ExpiredError;
  const value = await snippet();
  return typeof value === "function" ? value(...argumentsFor(value)) : value;
}

/** Models give a bare function whichever parameters they expect, so each is filled by its name. */
function argumentsFor(bare) {
  const [, lone, listed] = /^(?:async\s+)?(\w+)\s*=>|\(([^)]*)\)/.exec(bare) ?? [];
  const parameters = (lone ?? listed ?? "").match(/\{[^}]*\}[^,]*|[^,\s][^,]*/g) ?? [];
  const named = parameters.map(globalFor);
  // The others are what is left of `(ctx, input)`, of which the input comes last.
  const unnamed = Math.max(bare.length, named.length) - named.filter(Boolean).length;
  const left = ["ctx", "input"].filter((name) => !named.includes(name)).slice(-Math.max(unnamed, 1));
  const names = named.length > 0 ? named.map((name) => name ?? left.shift()) : left;
  return names.map((name) => name && globalThis[name]);
}

function globalFor(parameter) {
  const words = parameter.match(/\w+/g) ?? [];
  if (!parameter.startsWith("{")) return PARAMETERS.get(words[0]);
  return words.some((word) => PARAMETERS.get(word) === word) ? "globalThis" : undefined;
}
