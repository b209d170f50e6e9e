// The small parts that many views share.

import { fill, h } from "./dom.js";
import { indented } from "./format.js";
import { linkTo } from "./place.js";

/** Longer JSON is shown when the person asks for it. */
const MAX_SHOWN = 100_000;

const TONES = {
  good: ["completed", "ok", "reachable", "accepted", "reconciled", "pure", "read", "active", "started"],
  bad: ["failed", "unreachable", "incompatible", "unknown", "declined", "locked"],
  warn: ["paused", "waiting-approval", "waiting-input", "waiting-external", "write", "isError", "expired", "pending", "orphaned", "challenged", "slow"],
  busy: ["running", "sending", "working", "awaiting_input", "erasing"],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";

export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, word);

export const empty = (...text) => h("p.card.empty", text);

export const section = (title, ...content) => h("section.card.stack", h("h2", title), content);

export const link = (place, ...text) => h("a", { href: linkTo(place) }, text);

export const runLink = (id, text = shortId(id)) => link({ view: "run", id }, text);

export const writeLink = (id, text = shortId(id)) => link({ view: "write", id }, text);

/** Ids of one time begin alike, so this is the end. */
export const shortId = (id) => h("code", `…${id.slice(-12)}`);

export const lacking = (what, scope) => h("p.muted", `${what} needs a key with the scope `, h("code", scope), ".");

export function time(timestamp) {
  const date = new Date(timestamp);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const options = { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return h("time", { datetime: timestamp, title: timestamp }, date.toLocaleString([], options));
}

/** A `Raw`, exactly. */
export function json({ text }) {
  if (text.length <= MAX_SHOWN) return h("pre", { tabindex: 0 }, indented(text));
  const block = h("pre", { tabindex: 0 }, `${text.slice(0, 2000)}…`);
  const button = h("button.show-all", { type: "button", onclick: showAll }, `Show all ${text.length.toLocaleString()} characters`);
  function showAll() {
    fill(block, text);
    button.remove();
  }
  return h("div.stack", block, h("p", button));
}

export const labelled = (label, raw) => raw && h("div", h("p.muted", label), json(raw));

/** `[name, value]` pairs, without those that have no value. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h("dl", given.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** A `details` element whose content is drawn when it is first opened. */
export function folded(selector, summary, draw) {
  const details = h(selector, h("summary", summary));
  details.addEventListener("toggle", () => details.append(h("div.stack", draw())), { once: true });
  return details;
}

/** Links to the parts of a view. Each of `parts` is `[label, place, isCurrent]`. */
export function tabs(parts) {
  return h("nav.tabs", parts.map(([label, place, isCurrent]) => h("a", { href: linkTo(place), "aria-current": isCurrent && "page" }, label)));
}

/** A `select` of `[value, label]` pairs. */
export function choice(attributes, pairs, chosen) {
  return h("select", attributes, pairs.map(([value, label = value]) => h("option", { value, selected: value === chosen }, label)));
}

export const brand = () => h("span.brand", h("img", { src: "console/icon.svg", alt: "", width: 22, height: 22 }), h("span", "packhost"));
