// JSON that a person has typed. It is checked, and then sent as it was typed.

import { Raw } from "./raw.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** `what` names the field, in case it is wrong. */
export function typedJson(text, what) {
  try {
    JSON.parse(text);
  } catch (cause) {
    const [, line] = /line (\d+)/.exec(cause.message) ?? [];
    const where = line && text.includes("\n") ? ` Look at line ${line}.` : "";
    const advice = `Put names and text in double quotes, as in {"name": "text"}, with no comma after the last item.`;
    throw new Error(`${what} must be JSON.${where} ${advice}`, { cause });
  }
  return new Raw(text);
}

/** Keeps all its digits. A comma is refused, since `1,500` is two different amounts in two countries. */
export function typedNumber(text, what, isWhole) {
  const plain = text.trim().replace(/^\+/, "").replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, "$10.");
  if (isWhole && !/^-?\d+$/.test(plain)) throw new Error(`${what} must be a whole number in digits alone, such as 1500.`);
  if (!NUMBER.test(plain)) throw new Error(`${what} must be a number such as 1500 or 2.5, with no comma or unit.`);
  return new Raw(plain);
}
