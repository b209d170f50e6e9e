// JSON that is kept as the text it came in, since JavaScript rounds big integers.

/** @type {WeakMap<object, () => string>} */
const sources = new WeakMap();

/**
 * Any JSON value, as its exact text: key order, spacing, escapes and number digits survive
 * when it is part of a node's output, or of a call's arguments.
 */
export class Raw {
  /** @param {string} text JSON text. */
  constructor(text) {
    /** @readonly */
    this.text = text.trim();
  }

  /**
   * Decodes the value. An object or array is written as this text again, until it is changed.
   * @returns {any}
   */
  parse() {
    return parsedFrom(JSON.parse(this.text), () => this.text);
  }

  /**
   * One member of an object, unaltered. `undefined` if it is absent or null.
   * @param {string} name
   * @returns {Raw | undefined}
   */
  member(name) {
    const parts = children(this.text, "{");
    const index = parts.findLastIndex((key, place) => place % 2 === 0 && JSON.parse(key) === name);
    return index < 0 || parts[index + 1] === "null" ? undefined : new Raw(parts[index + 1]);
  }

  /**
   * The elements of an array, unaltered. None if this is not an array.
   * @returns {Raw[]}
   */
  elements() {
    return children(this.text, "[").map((element) => new Raw(element));
  }

  toString() {
    return this.text;
  }
}

/**
 * Remembers how to get the text that a value was parsed from.
 * @param {any} value
 * @param {() => string} source
 * @returns {any}
 */
export function parsedFrom(value, source) {
  if (typeof value === "object" && value !== null) sources.set(value, source);
  return value;
}

/**
 * The keys and values inside the brackets.
 * @param {string} text
 * @param {string} bracket
 */
export function children(text, bracket) {
  if (text[0] !== bracket) return [];
  const found = [];
  for (let at = 1, start = 1, depth = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      at = endOfString(text, at);
    } else if (depth === 0 && ",:]}".includes(character)) {
      found.push(text.slice(start, at).trim());
      start = at + 1;
    } else if (character === "[" || character === "{") depth++;
    else if (character === "]" || character === "}") depth--;
  }
  return found.filter((child) => child !== "");
}

/**
 * The place of the quote that ends the string which begins at `start`.
 * @param {string} text
 * @param {number} start
 */
export function endOfString(text, start) {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/**
 * The exact text of a result or of a node's input, as in
 * `raw(result).member("structuredContent")?.member("id")?.text`.
 * @param {unknown} value
 * @returns {Raw}
 */
export function raw(value) {
  return new Raw(sources.get(Object(value))?.() ?? stringify(value));
}

/**
 * Like `JSON.stringify`, but a `Raw` and an unchanged result keep their bytes, and a `bigint`
 * is written with all its digits.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  return write(value) ?? "null";
}

/**
 * Like `stringify`, but it keeps an error's message, and refuses what would be lost as `{}`.
 * @param {unknown} value
 * @returns {string}
 */
export function stringifyStrictly(value) {
  try {
    return write(value, true) ?? "null";
  } catch (why) {
    const isOverflow = why instanceof RangeError && why.message.includes("stack");
    throw isOverflow ? new TypeError("a value that is circular, or too deep for the stack, has no JSON form") : why;
  }
}

/**
 * @param {any} value
 * @returns {string | undefined}
 */
function write(value, isStrict = false) {
  if (typeof value === "bigint" || value instanceof Raw) return value.toString();
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const source = sources.get(value)?.();
  if (source !== undefined && isSame(value, JSON.parse(source))) return source;
  if (value instanceof Promise) throw new TypeError("a promise has no JSON form; is an await missing?");
  if (typeof value.toJSON === "function") return write(value.toJSON(), isStrict);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => write(item, isStrict) ?? "null").join(",")}]`;
  if (isStrict && value instanceof Error) return write({ ...value, name: value.name, message: value.message }, true);
  if (isStrict && Symbol.iterator in value && !ArrayBuffer.isView(value)) {
    throw new TypeError(`a ${value[Symbol.toStringTag] ?? "iterable"} has no JSON form; use [...it] or Object.fromEntries(it)`);
  }
  const members = Object.entries(value).flatMap(([key, member]) => {
    const text = write(member, isStrict);
    return text === undefined ? [] : [`${JSON.stringify(key)}:${text}`];
  });
  return `{${members.join(",")}}`;
}

/**
 * @param {any} value
 * @param {any} parsed
 * @returns {boolean}
 */
function isSame(value, parsed) {
  if (typeof parsed !== "object" || parsed === null) return Object.is(value, parsed);
  const keys = Object.keys(parsed);
  return (
    Object.getPrototypeOf(value ?? 0) === Object.getPrototypeOf(parsed) &&
    Object.keys(value).length === keys.length &&
    keys.every((key) => isSame(value[key], parsed[key]))
  );
}
