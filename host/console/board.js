// A list of cards in which nothing slides under the pointer. A new card goes at the end, and one
// that has ended leaves a gap of its own size until the person clears it.

import { fill, h } from "./dom.js";
import { link } from "./widgets.js";

/** Past this, gaps are closed without asking. */
const MAX_GAPS = 200;
/** Once no card is left, gaps are closed after this long. */
const LINGER_MS = 4000;

/** A card is `{ key, title, place, draw }`, whose `place` shows what became of it. `draw` is given a function to call, with a word, once it is decided. */
export function board() {
  const list = h("div.stack");
  const clearButton = h("button", { onclick: closeGaps, disabled: true }, "Clear decided");
  /** By key: `{ element, title, place, endedAt }`. */
  const shown = new Map();
  /** A listing that was read before a decision may arrive after it. */
  const decidedHere = new Set();
  const gaps = () => [...shown].filter(([, card]) => card.endedAt);

  function leaveGap(card, words) {
    const hadFocus = card.element.contains(document.activeElement);
    const gap = h("div.card.gap", { tabindex: -1 });
    gap.style.height = `${card.element.getBoundingClientRect().height}px`;
    card.element.replaceWith(gap);
    fill(gap, h("p", words), h("p", link(card.place, h("code", card.title))));
    Object.assign(card, { element: gap, endedAt: Date.now() });
    if (hadFocus) gap.focus({ preventScroll: true });
    clearButton.disabled = false;
  }

  function closeGaps() {
    for (const [key, card] of gaps()) {
      card.element.remove();
      shown.delete(key);
    }
    clearButton.disabled = true;
  }

  function add({ key, title, place, draw }) {
    const card = { title, place };
    card.element = draw((word) => {
      decidedHere.add(key);
      leaveGap(card, word);
    });
    shown.get(key)?.element.remove();
    shown.set(key, card);
    list.append(card.element);
  }

  function show(cards) {
    const listed = new Set(cards.map(({ key }) => key));
    for (const [key, card] of shown) {
      const isBeingDecided = card.element.querySelector("[aria-busy=true]");
      if (!listed.has(key) && !card.endedAt && !isBeingDecided) leaveGap(card, "This has left the list. It was decided, has timed out, or is now on a later page.");
    }
    for (const card of cards) {
      const isMissing = !shown.has(card.key) || shown.get(card.key).endedAt;
      if (isMissing && !decidedHere.has(card.key)) add(card);
    }
    const isAllOver = [...shown.values()].every(({ endedAt }) => Date.now() - endedAt > LINGER_MS);
    if (isAllOver || gaps().length > MAX_GAPS) closeGaps();
  }

  return { element: list, clearButton, show };
}
