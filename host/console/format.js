// Numbers and JSON as people read them.

const MAX_INDENT = 20;
const TIME_UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
];
const SIZE_UNITS = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
];

function inUnits(amount, units, leastUnit) {
  const [size, unit] = units.find(([least]) => amount >= least) ?? [1, leastUnit];
  const count = amount / size;
  return `${Number(count.toFixed(count < 100 ? 1 : 0))} ${unit}`;
}

export const duration = (ms) => inUnits(ms, TIME_UNITS, "ms");

export const size = (bytes) => inUnits(bytes, SIZE_UNITS, "bytes");

/** The milliseconds from one RFC 3339 time to another. */
export const between = (start, end) => Math.max(0, Date.parse(end) - Date.parse(start));

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** The host's messages begin in lower case, to follow `error:`. */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Only white space changes, so numbers, escapes and repeated keys are as they were sent. */
export function indented(json) {
  let depth = 0;
  const newLine = (change) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  };
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token.trim();
  });
}
