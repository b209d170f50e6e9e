// JSON Schemas, and the schemas of libraries that have such a form.

import { NodeError } from "./errors.js";
import { Raw } from "./raw.js";

/**
 * @param {any} schema
 * @param {"input" | "output"} side
 */
export function jsonSchema(schema, side) {
  const standard = schema?.["~standard"];
  if (standard && !standard.jsonSchema) {
    throw new TypeError(`this ${standard.vendor} schema has no JSON Schema form; give a JSON Schema`);
  }
  return standard ? standard.jsonSchema[side]({ target: "draft-2020-12" }) : schema;
}

/**
 * The host has checked the value. A library's schema may still fill in defaults, or refine it.
 * @param {any} schema
 * @param {string} text
 * @param {string} what
 */
export async function decode(schema, text, what) {
  const value = new Raw(text).parse();
  const checked = (await schema?.["~standard"]?.validate(value)) ?? { value };
  if (!checked.issues) return checked.value;
  const [{ message, path = [] }] = checked.issues;
  const place = path.map((/** @type {any} */ part) => `/${String(part?.key ?? part)}`).join("");
  throw new NodeError("validation_error", `invalid ${what}${place && ` at ${place}`}: ${message}`);
}
