// The page of one write: what was sent, what came of it, and who said so.

import { get, pathOf } from "./api.js";
import { board } from "./board.js";
import { callOf } from "./card-parts.js";
import { cardsOf } from "./cards.js";
import { h, syncOne } from "./dom.js";
import { settledAs } from "./ledger.js";
import { table } from "./table.js";
import { badge, facts, labelled, runLink, time } from "./widgets.js";

function overview(raw) {
  const write = raw.parse();
  const { effectId, tenant, user, state, runId, idempotencyKey, createdAt, updatedAt } = write;
  const about = facts([
    ["Tenant", h("strong", tenant)],
    ["User", user],
    ["Run", runId ? runLink(runId) : "none; a direct call"],
    ["Key", idempotencyKey && h("code", idempotencyKey)],
    ["Sent", time(createdAt)],
    ["Last changed", time(updatedAt)],
    ["Id", h("code", effectId)],
  ]);
  // An unknown write's card has these.
  const payloads = state !== "unknown" && h("div.columns", labelled("Arguments", raw.member("arguments")), labelled("Result", raw.member("result")));
  return h("section.card.stack", h("div.row", badge(state), h("h2", h("code", callOf(write)))), about, payloads);
}

const eventCells = ({ kind, actor, evidence, at }) => [settledAs(kind), actor, h("p.prose", evidence ?? "none given"), time(at)];

export function write({ id }) {
  const head = h("div");
  const cards = board();
  const audit = table(["Found", "By.name", "Evidence.main", "When.tight"], eventCells, "Nobody has settled it by hand.");

  async function refresh(options) {
    const raw = await get(pathOf("effects", id), options);
    const { state, updatedAt, audit: events = [] } = raw.parse();
    syncOne(head, [state, updatedAt], () => overview(raw));
    cards.show(cardsOf([], state === "unknown" ? [raw] : []));
    audit.show(events);
  }
  return { title: "Write", element: [head, cards.element, audit.element], refresh, intervalMs: 3000 };
}
