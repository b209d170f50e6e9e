// Builds elements. A string only ever becomes a text node, so nothing from outside is markup.

const SVG_TAGS = ["svg", "rect", "title"];

const escapeUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Characters that are invisible or that reorder the text around them, but for those that make up an emoji. */
const HIDDEN = /(?![\n\t]|(?<=[\p{ExtPict}\p{EMod}]\ufe0f?)(?:\u200d|\ufe0f))[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

const visible = (text) => text.replace(HIDDEN, (found) => found.split("").map(escapeUnit).join(""));

/** Flattens arrays, and drops what is false, missing or empty. */
const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : visible(String(child))));

/** Replaces all that is in an element. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of nodes(children)) element.append(child);
}

/** `h("a.badge", { href }, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, rest);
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

/** Like `sync`, for one part that is drawn again only when `data` has changed. */
export function syncOne(parent, data, draw) {
  sync(parent, [[JSON.stringify(data), () => h("div.stack", draw())]]);
}
