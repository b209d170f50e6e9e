// A script's source with the numbers of its lines, to read or to edit.

import { fill, h } from "./dom.js";

/** The line, from 1, that a run's error is about. Its message ends with frames such as `  at script:3:25: …`. */
export function lineOf(error) {
  const [, line] = /^ {2}at [^\n]*?:(\d+):\d+: /m.exec(error?.message ?? "") ?? [];
  return Number(error?.details?.line ?? line) || undefined;
}

/** Gives `{ element, input, setText, markLine }`. `attributes` are the text area's. */
export function sourceBox(attributes) {
  const gutter = h("pre.gutter", { "aria-hidden": "true" });
  const input = h("textarea", { wrap: "off", spellcheck: "false", autocapitalize: "off", ...attributes });
  const element = h("div.source", gutter, input);
  const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, place) => `${from + place}\n`).join("");

  /** With no line, takes the mark away. */
  function markLine(line) {
    const count = input.value.split("\n").length;
    input.rows = Math.min(Math.max(count + 1, input.readOnly ? 2 : 8), 24);
    if (!(line <= count)) return fill(gutter, numbers(1, count));
    fill(gutter, numbers(1, line - 1), h("mark", `${line}\n`), numbers(line + 1, count));
    // Only now may it be on the page, and have a height to scroll by.
    requestAnimationFrame(() => input.scrollTo({ top: ((line - 4) / count) * input.scrollHeight }));
  }

  function setText(text) {
    input.value = text;
    markLine();
  }

  input.addEventListener("input", () => markLine());
  input.addEventListener("scroll", () => gutter.scrollTo({ top: input.scrollTop }));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) input.form?.requestSubmit();
  });
  return { element, input, setText, markLine };
}
