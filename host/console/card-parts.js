// What all cards that ask for a decision have in common.

import { tenantOf } from "./api.js";
import { h } from "./dom.js";
import { form } from "./forms.js";
import { steady } from "./steady.js";
import { facts, labelled, runLink, time } from "./widgets.js";

/** Names the call that an interrupt or a write is about. */
export const callOf = ({ serverId, tool, uri }) => [serverId, tool ?? uri].join(" ").trim();

/** `item` is an interrupt or a write, parsed. */
export function card(kind, title, item, ...content) {
  const { interruptId, effectId, user, runId, typeId, idempotencyKey, createdAt, expiresAt } = item;
  const about = facts([
    ["Tenant", h("strong", tenantOf(interruptId ?? effectId))],
    ["User", user && h("strong", user)],
    ["Run", runId ? runLink(runId, typeId) : "none; a direct call"],
    ["Key", idempotencyKey && h("code", idempotencyKey)],
    ["Since", time(createdAt)],
    ["Times out", expiresAt && time(expiresAt)],
  ]);
  return h("article.card.stack.to-decide", h("div.row", kind, h("h2", title)), about, content);
}

/** A card about one call, with its arguments. */
export function callCard(kind, raw, ...content) {
  const item = raw.parse();
  const call = item.unattributed
    ? h("p", "The server does not say which of its open calls it is asking about. It may be another run's.")
    : labelled("Arguments", raw.member("arguments"));
  return card(kind, h("code", callOf(item)), item, call, content);
}

/** Like `form`, for a decision. It accepts nothing of which a part is still folded away. */
export function decisionForm(act, ...children) {
  function actIfSeen(action) {
    const isPartlyHidden = element.closest("article").querySelector(".show-all");
    if (isPartlyHidden && action === "accept") throw new Error("A part of this is hidden. Press “Show all” first.");
    return act(action);
  }
  const element = steady(form(actIfSeen, children));
  return element;
}
