// The forms that decide a wait, and settle an unknown write.

import { about, can, tenantOf, uuid } from "./api.js";
import { announce, badge, h, labelled, runLink, time } from "./dom.js";
import { field, form, schemaFields, typedJson } from "./forms.js";
import { loginForm } from "./logins.js";

function card(kind, raw, details, actions) {
  const { serverId, tool, uri, unattributed, runId, typeId, idempotencyKey, createdAt } = raw.parse();
  return h(
    "article.card.stack",
    h("div.row", kind, h("h2", h("code", [serverId, tool ?? uri].join(" ").trim())), h("span.muted.end", time(createdAt))),
    h("p.muted", runId ? ["Run of ", runLink(runId, typeId ?? runId)] : "A direct call", idempotencyKey && [" · key ", h("code", idempotencyKey)], details),
    unattributed
      ? h("p", "The server does not say which of its open calls it is asking about. It may be another run's.")
      : labelled("Arguments", raw.member("arguments")),
    actions,
  );
}

function decide({ runId, nodeId, interruptId }, action, content) {
  return about("runs", runId, "POST", `interrupts/${nodeId}`, { resumeValue: { interruptId, action, content } });
}

const lacking = (scope) => h("p.muted", "Deciding this needs a key with the scope ", h("code", scope), ".");

function loginCard(raw) {
  const interrupt = raw.parse();
  const { serverId, runId, loginUser: user, expiresAt } = interrupt;
  const tenant = tenantOf(runId);
  const actions = [
    h("p", "It needs the login of ", user ? ["the user ", h("code", user)] : ["the tenant ", h("code", tenant)], ", whose calls will then use the account that you log in with."),
    can("logins") ? loginForm(serverId, () => ({ tenant, user })) : lacking("logins"),
    can("approve") && form(() => decide(interrupt, "decline"), h("p", h("button", "Go on without it"))),
  ];
  return card(badge("waits for a login", "warn"), raw, [" · times out ", time(expiresAt)], actions);
}

/** It looks unlike the host's own, and names no call, whatever the pack's words say. */
function packCard(raw) {
  const interrupt = raw.parse();
  const { kind, message, signal, runId, typeId, createdAt, expiresAt } = interrupt;
  const answer = kind === "approval" ? undefined : schemaFields(raw.member("schema"), signal ? "Its payload" : "Answer");
  async function act(action) {
    await decide(interrupt, action, action === "accept" ? answer?.read() : undefined);
    announce(`${action === "accept" ? "Answered" : "Declined"}: ${typeId}`);
  }
  const yes = { approval: "Yes", input: "Send answer", signal: "Send it by hand" }[kind];
  const buttons = h("div.row", h("button.primary", { value: "accept" }, yes), h("button", { value: "decline", formnovalidate: true }, answer ? "Decline" : "No"));
  return h(
    "article.card.stack",
    h("div.row", badge(signal ? "waits for a signal" : "the pack asks", "busy"), h("h2", runLink(runId, typeId)), h("span.muted.end", time(createdAt))),
    h("p.muted", signal ? h("code", signal) : "These are the pack's own words, which the host has not checked", " · times out ", time(expiresAt)),
    message && h("blockquote", message),
    labelled("The pack's details", raw.member("details")),
    can("approve") ? form(act, answer?.fields, buttons) : lacking("approve"),
  );
}

function interruptCard(raw) {
  const interrupt = raw.parse();
  if (interrupt.fromPack) return packCard(raw);
  if (interrupt.kind === "login") return loginCard(raw);
  const { kind, message, expiresAt } = interrupt;
  const answer = kind === "input" ? schemaFields(raw.member("schema"), "Answer") : undefined;
  async function act(action) {
    await decide(interrupt, action, action === "accept" ? answer?.read() : undefined);
    announce(`${action === "decline" ? "Declined" : answer ? "Answered" : "Approved"}: ${interrupt.serverId} ${interrupt.tool ?? interrupt.uri ?? ""}`);
  }
  const buttons = h(
    "div.row",
    kind !== "external" && h("button.primary", { value: "accept" }, answer ? "Send answer" : "Approve"),
    h("button", { value: "decline", formnovalidate: true }, kind === "external" ? "Go on with an unknown outcome" : "Decline"),
  );
  const title = { approval: "needs approval", input: "asks a question", external: "waits for an outcome" }[kind];
  const { reason } = raw.parse();
  const actions = [message && h("p", message), reason && h("p", reason), can("approve") ? form(act, answer?.fields, buttons) : lacking("approve")];
  return card(badge(title, "warn"), raw, [" · times out ", time(expiresAt)], actions);
}

const VERDICTS = {
  text: ["reconcile-result", "It succeeded", "The text of its result"],
  result: ["reconcile-result", "It succeeded, with a whole result", "The CallToolResult, as JSON"],
  not_applied: ["reconcile-error", "It took no effect", "What the pack is told"],
  applied: ["reconcile-error", "It failed after it took effect", "What the pack is told"],
};

function effectCard(raw) {
  const { effectId, attemptId, serverId, tool, reason } = raw.parse();
  const allowed = Object.entries(VERDICTS).filter(([, [scope]]) => can(scope));
  const caption = h("span", allowed[0]?.[1][2]);
  const onchange = () => (caption.textContent = VERDICTS[verdict.value][2]);
  const verdict = h("select", { onchange }, allowed.map(([value, [, label]]) => h("option", { value }, label)));
  const [text, evidence, eventId] = [h("textarea", { required: true, rows: 2 }), h("input"), uuid()];
  async function act() {
    const bodies = {
      text: () => ({ result: { content: [{ type: "text", text: text.value }] } }),
      result: () => ({ result: typedJson(text.value, "The result") }),
    };
    const body = bodies[verdict.value]?.() ?? { effect: verdict.value, message: text.value };
    await about("effects", effectId, "POST", VERDICTS[verdict.value][0], { eventId, attemptId, evidence: evidence.value || undefined, ...body });
    announce(`Reconciled: ${serverId} ${tool}`);
  }
  const fields = h("div.columns", field("What happened", verdict), field("How you know", evidence, "(optional)"));
  const settle = form(act, fields, field(caption, text), h("div.row", h("button.primary", "Reconcile")));
  const actions = [h("p", reason), labelled("The reply that came", raw.member("evidence")), allowed.length ? settle : lacking("reconcile-result")];
  return card(badge("unknown outcome", "bad"), raw, undefined, actions);
}

/** A run that waits for a write whose card is just above. */
function waiterCard(raw) {
  const interrupt = raw.parse();
  const giveUp = can("approve") && h("div.end", form(() => decide(interrupt, "decline"), h("button", "Go on with an unknown outcome")));
  return h("div.card.row.waiter", h("span", "A run of ", runLink(interrupt.runId, interrupt.typeId), " waits for this until ", time(interrupt.expiresAt), "."), giveUp);
}

/** `[key, draw]` pairs. Each unknown write is followed by the runs that wait for it. */
export function cardsOf(interrupts, effects) {
  const unknown = new Map(effects.map((raw) => [raw.parse().effectId, raw]));
  const followed = (wait) => (wait.kind === "external" && unknown.has(wait.effectId) ? wait.effectId : undefined);
  const waits = Map.groupBy(interrupts, (raw) => followed(raw.parse()));
  const pairs = (raws = [], kind, draw) => raws.map((raw) => [`${kind} ${raw.parse().interruptId}`, () => draw(raw)]);
  return [
    ...pairs(waits.get(undefined), "wait", interruptCard),
    ...[...unknown].flatMap(([id, raw]) => [[`write ${id}`, () => effectCard(raw)], ...pairs(waits.get(id), "waiter", waiterCard)]),
  ];
}
