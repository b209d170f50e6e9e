// Says what came of an action. It floats above the page, so that it moves nothing.

import { fill, h } from "./dom.js";

const SHOWN_MS = 8000;

export const notice = h("p.notice", { role: "status" });
let timer;

/** With no text, takes the last notice away. */
export function announce(text) {
  fill(notice, text);
  clearTimeout(timer);
  timer = setTimeout(() => fill(notice), SHOWN_MS);
}

/** Has the view read its data again. */
export function refreshNow() {
  dispatchEvent(new Event("changed"));
}
