// Builds elements. A string only ever becomes a text node, so nothing from outside is markup.

const MAX_SHOWN = 100_000;
const MAX_INDENT = 20;

/** Spells out characters that are invisible, or that reorder the text around them. */
const visible = (text) =>
  text.replace(/(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu, (found) =>
    found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join(""),
  );

export const nodes = (...children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : visible(String(child))));

/** `h("a.badge", { href }, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const isSvg = ["svg", "rect", "title"].includes(tag);
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(rest));
  return element;
}

const drawn = new WeakMap();

/**
 * Shows `[key, draw]` pairs. An element whose key is unchanged is left alone, so that a refresh
 * takes away no focus, selection or half-filled form.
 */
export function sync(parent, pairs) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map(pairs.map(([key, draw]) => [key, before.get(key) ?? draw()]));
  for (const [key, element] of before) if (!after.has(key)) element.remove();
  [...after.values()].forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
  drawn.set(parent, after);
}

/** Only white space changes, so numbers, escapes and repeated keys are as they were sent. */
function indented(text) {
  let depth = 0;
  const line = (change) => `\n${"  ".repeat(Math.min((depth += change), MAX_INDENT))}`;
  const spaced = { ":": () => ": ", ",": () => `,${line(0)}` };
  for (const open of "{[") spaced[open] = () => open + line(1);
  for (const close of "}]") spaced[close] = () => line(-1) + close;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g, (token) => spaced[token]?.() ?? token.trim());
}

/** A `Raw`, exactly. */
export function json({ text }) {
  if (text.length <= MAX_SHOWN) return h("pre", { tabindex: 0 }, indented(text));
  const block = h("pre", { tabindex: 0 }, `${text.slice(0, 2000)}…`);
  const onclick = ({ target }) => (block.replaceChildren(...nodes(text)), target.remove());
  return h("div.stack", block, h("p", h("button", { type: "button", onclick }, `Show all ${text.length.toLocaleString()} characters`)));
}

export const labelled = (label, raw) => raw && h("div", h("p.muted", label), json(raw));

const TONES = {
  good: ["completed", "ok", "reachable", "accepted", "reconciled", "pure", "read", "active"],
  bad: ["failed", "unreachable", "incompatible", "unknown", "declined", "locked"],
  warn: ["paused", "waiting-approval", "waiting-input", "waiting-external", "write", "isError", "expired", "pending", "orphaned", "challenged"],
  busy: ["running"],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";

export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, { title: word }, word);

export const announce = (text) => dispatchEvent(new CustomEvent("notice", { detail: text }));

export const empty = (...text) => h("p.card.empty", text);

export const runLink = (id, text = id) => h("a", { href: `#/run/${encodeURIComponent(id)}` }, text);

export function time(timestamp) {
  const options = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return h("time", { datetime: timestamp, title: timestamp }, new Date(timestamp).toLocaleString([], options));
}

export function duration(ms) {
  const [size, unit] = [[3_600_000, "h"], [60_000, "min"], [1000, "s"]].find(([least]) => ms >= least) ?? [1, "ms"];
  return `${Number((ms / size).toFixed(ms / size < 10 ? 1 : 0))} ${unit}`;
}

/** A table whose rows are kept by `sync`. A column's name may end in classes, as `Took.wide`. */
export function table(columns, nothing) {
  const [body, note] = [h("tbody"), empty(nothing)];
  const cells = (tag, values) => values.map((value, index) => h(columns[index].replace(/^[^.]*/, tag), value));
  const head = h("thead", h("tr", cells("th", columns.map((column) => column.split(".")[0]))));
  const frame = h("div.card.table", h("table", head, body));
  frame.hidden = note.hidden = true;
  return {
    element: [frame, note],
    show(rows) {
      [frame.hidden, note.hidden] = [!rows.length, Boolean(rows.length)];
      sync(body, rows.map(([key, draw]) => [key, () => h("tr", cells("td", draw()))]));
    },
  };
}
