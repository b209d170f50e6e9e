// JSON text, as a real host measures and compares it.

import { children, endOfString } from "../raw.js";

/** The most levels that a host takes in any JSON. */
export const MAX_DEPTH = 256;

/** @param {string} text */
export const byteLength = (text) => new TextEncoder().encode(text).length;

/**
 * The value, or `undefined` if the text is not JSON.
 * @param {string} text
 * @returns {any}
 */
export function tryParse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @param {string} text */
export function depthOf(text) {
  let depth = 0;
  let deepest = 0;
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"') at = endOfString(text, at);
    else if ("[{".includes(text[at])) deepest = Math.max(deepest, ++depth);
    else if ("]}".includes(text[at])) depth--;
  }
  return deepest;
}

/**
 * One text for all that differ only in key order, spacing and escapes. Numbers keep their digits,
 * so `1` is not `1.0`. Text that a host would refuse stays as it is.
 * @param {string} text
 */
export function canonical(text) {
  const isReadable = depthOf(text) <= MAX_DEPTH && tryParse(text) !== undefined;
  return isReadable ? rewrite(text.trim()) : text;
}

/**
 * @param {string} text
 * @returns {string}
 */
function rewrite(text) {
  if (text[0] === '"') return JSON.stringify(JSON.parse(text));
  if (text[0] === "[") return `[${children(text, "[").map(rewrite).join(",")}]`;
  if (text[0] !== "{") return text;
  const parts = children(text, "{").map(rewrite);
  const members = [];
  for (let at = 0; at < parts.length; at += 2) members.push({ key: parts[at], value: parts[at + 1] });
  // The sort is stable: the order of duplicate keys decides which one a server reads.
  members.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
  return `{${members.map(({ key, value }) => `${key}:${value}`).join(",")}}`;
}
