// Turns a module's exported functions into a pack's `describe` and `invoke`.

import { Context } from "./context.js";
import { NodeError } from "./errors.js";
import { stringify } from "./raw.js";
import { decode, jsonSchema } from "./schemas.js";

/**
 * A JSON Schema, or a schema of a library that implements Standard JSON Schema, such as Zod.
 * @template [T=any]
 * @typedef {{ "~standard": { types?: { output: T } | undefined } } | { "~standard"?: undefined, [keyword: string]: unknown }} Schema
 */

/**
 * What a pack's module exports as `pack`. Its version and description are those of `package.json`.
 * @typedef {object} Pack
 * @property {string} name Such as `community.acme.triage`.
 * @property {string[]} [servers] The only servers that it reaches.
 * @property {Schema} [settings] The schema of `ctx.settings`.
 */

/** @type {WeakMap<Function, { name?: string, description?: string, input?: Schema, output?: Schema }>} */
const declarations = new WeakMap();

/**
 * Gives a node a description and schemas. Every exported
 * function is a node, named after its export: `findAll` is `find-all`.
 * @template [Input=any]
 * @template [Output=any]
 * @template [Settings=any]
 * @param {{ name?: string, description?: string, input?: Schema<Input>, output?: Schema }} declaration
 * @param {(ctx: Context<Settings>, input: Input) => Output} run
 * @returns {(ctx: Context<Settings>, input: Input) => Output}
 */
export function node(declaration, run) {
  const declared = run.bind(undefined);
  declarations.set(declared, declaration);
  return declared;
}

/** @param {Record<string, any>} module */
function nodesOf(module) {
  const functions = Object.entries(module).filter(([, value]) => typeof value === "function" && !/^class\b/.test(String(value)));
  return functions.map(([exported, run]) => {
    const name = exported.replace(/([a-z\d])([A-Z])/g, "$1-$2").replaceAll("_", "-").toLowerCase();
    return { name, run, ...declarations.get(run) };
  });
}

/** @param {Record<string, any>} module */
export const nodeNames = (module) => nodesOf(module).map(({ name }) => name);

/**
 * @param {Record<string, any>} module
 * @param {{ version?: string, description?: string }} about
 * @returns {string}
 */
export function describe(module, { version = "0.0.0", description }) {
  if (typeof module.pack?.name !== "string") {
    throw new TypeError('the main module must have `export const pack = { name: "its.name" }`');
  }
  const { name, servers, settings } = module.pack;
  const nodes = nodesOf(module).map((found) => ({
    name: found.name,
    description: found.description,
    inputSchema: jsonSchema(found.input, "input"),
    outputSchema: jsonSchema(found.output, "output"),
  }));
  const settingsSchema = jsonSchema(settings, "input");
  return stringify({ name, version, description, servers, settingsSchema, nodes });
}

/**
 * @param {Record<string, any>} module
 * @param {import("./context.js").Host} host
 * @param {{ name: string, input: string, settings: string }} run
 * @returns {Promise<string>}
 */
export async function invoke(module, host, { name, input, settings }) {
  const found = nodesOf(module).find((candidate) => candidate.name === name);
  if (!found) throw new NodeError("not_found", `no node \`${name}\``);
  const context = new Context(host, await decode(module.pack.settings, settings, "settings"));
  return stringify(await found.run(context, await decode(found.input, input, "input")));
}
