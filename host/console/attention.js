// What needs a person, in one tenant or in all.

import { get, listOf, withQuery } from "./api.js";
import { board } from "./board.js";
import { cardsOf } from "./cards.js";
import { fill, h } from "./dom.js";
import { pager } from "./table.js";
import { empty } from "./widgets.js";

const LIMIT = 50;

/** Gives a page of what needs a person. `query` may have the cursors. */
export async function readAttention(options, { interruptsCursor, effectsCursor } = {}) {
  const body = await get(withQuery("attention", { limit: LIMIT, interruptsCursor, effectsCursor }), options);
  const nextInterrupts = body.member("nextInterruptsCursor")?.parse();
  const nextEffects = body.member("nextEffectsCursor")?.parse();
  const cards = cardsOf(listOf(body, "interrupts"), listOf(body, "effects"));
  return { cards, nextInterrupts, nextEffects, hasMore: Boolean(nextInterrupts ?? nextEffects) };
}

export function attention({ tenant, query }) {
  const cards = board();
  const verdict = empty();
  const laterWaits = pager("interruptsCursor", "Later approvals and questions");
  const laterWrites = pager("effectsCursor", "Later unknown writes");
  const isLaterPage = query.interruptsCursor ?? query.effectsCursor;
  const nothing = tenant ? `Nothing needs you in the tenant ${tenant}.` : "Nothing needs you.";

  async function refresh(options) {
    const page = await readAttention(options, query);
    cards.show(page.cards);
    laterWaits.show(page.nextInterrupts);
    laterWrites.show(page.nextEffects);
    verdict.hidden = page.cards.length > 0 || page.hasMore;
    fill(verdict, isLaterPage ? "This page has no more. The first may." : `${nothing} Approvals, questions and unknown writes appear here.`);
  }
  return {
    title: "Needs attention",
    tools: cards.clearButton,
    element: [cards.element, verdict, h("div.row", laterWaits.element, laterWrites.element)],
    refresh,
    onStale: () => fill(verdict, "The console cannot tell whether anything needs you."),
  };
}
