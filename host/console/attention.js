// What needs a person, in every tenant that the key may act as.

import { can, get, listOf, session } from "./api.js";
import { cardsOf } from "./cards.js";
import { empty, h, sync } from "./dom.js";

const LIMIT = 50;
const MAX_TENANTS = 20;

export async function unknownWrites(tenant) {
  if (!can("runs", "reconcile-result", "reconcile-error")) return [];
  return listOf(await get(`effects?state=unknown&limit=${LIMIT}`, { tenant }), "effects");
}

async function interrupts(tenant) {
  return can("runs", "approve") ? listOf(await get(`interrupts?limit=${LIMIT}`, { tenant }), "interrupts") : [];
}

export async function needingAttention() {
  const { tenants } = session.me;
  const shown = tenants.length && tenants.length <= MAX_TENANTS ? tenants : [session.tenant];
  const [waits, writes] = await Promise.all([interrupts, unknownWrites].map((list) => Promise.all(shown.map((tenant) => list(tenant)))));
  return { cards: cardsOf(waits.flat(), writes.flat()), hasMore: [...waits, ...writes].some((list) => list.length === LIMIT) };
}

export function attention() {
  const list = h("div.stack");
  return {
    title: "Needs attention",
    element: list,
    refresh({ cards, hasMore }) {
      const nothing = ["nothing", () => empty("Nothing needs you. Approvals, questions and unknown writes appear here.")];
      const more = ["more", () => h("p.muted", "More appear as these are decided.")];
      sync(list, cards.length ? [...cards, ...(hasMore ? [more] : [])] : [nothing]);
    },
  };
}
