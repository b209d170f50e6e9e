// The cards for what runs wait for: approvals, questions, logins and signals.

import { postTo, tenantOf } from "./api.js";
import { callCard, callOf, card, decisionForm } from "./card-parts.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { buttons } from "./forms.js";
import { loginForm } from "./login-flow.js";
import { schemaForm } from "./schema-form.js";
import { can } from "./session.js";
import { unknownWriteCard } from "./settle.js";
import { badge, labelled, lacking, writeLink } from "./widgets.js";

/** `yes` and `no` are `[the button's label, what is said afterwards]`. `answer` is a schema's form. */
function decision(interrupt, done, { yes, no, answer }) {
  if (!can("approve")) return lacking("Deciding this", "approve");
  const { runId, nodeId, interruptId } = interrupt;
  async function decide(action) {
    const isYes = action === "accept";
    const resumeValue = { interruptId, action, content: isYes ? answer?.read() : undefined };
    await postTo("runs", runId, `/interrupts/${encodeURIComponent(nodeId)}`, { body: { resumeValue } });
    done(isYes ? yes[1] : no[1]);
  }
  const yesButton = yes && h("button.primary", { value: "accept" }, yes[0]);
  return decisionForm(decide, answer?.fields, buttons(yesButton, h("button", { value: "decline" }, no[0])));
}

const DECLINE = ["Decline", "You declined this."];
const SEND_ANSWER = ["Send answer", "You answered this."];

function approvalCard(raw, done) {
  const interrupt = raw.parse();
  const { rule, reason, message } = interrupt;
  const why = rule && h("p.rule", `Asked for by ${rule}`, reason ? [": ", h("strong", reason)] : ".");
  const actions = decision(interrupt, done, { yes: ["Approve", "You approved this."], no: DECLINE });
  return callCard(badge("needs approval", "warn"), raw, why, message && h("p", message), actions);
}

function questionCard(raw, done) {
  const interrupt = raw.parse();
  const actions = decision(interrupt, done, { yes: SEND_ANSWER, no: DECLINE, answer: schemaForm(raw.member("schema"), "Answer") });
  return callCard(badge("the server asks", "warn"), raw, h("blockquote", interrupt.message), actions);
}

function loginCard(raw, done) {
  const interrupt = raw.parse();
  const { serverId, runId, loginUser: user } = interrupt;
  const tenant = tenantOf(runId);
  const whose = user ? ["the user ", h("code", user)] : ["the tenant ", h("code", tenant)];
  return callCard(
    badge("waits for a login", "warn"),
    raw,
    h("p", "It needs the login of ", whose, ", whose calls will then use the account that you log in with."),
    can("logins") ? loginForm(() => ({ serverId, tenant, user })) : lacking("Logging in", "logins"),
    decision(interrupt, done, { no: ["Go on without it", "It goes on without a login."] }),
  );
}

/** A run that waits until someone has settled an unknown write. */
function waiterCard(raw, done) {
  const interrupt = raw.parse();
  const why = h("p", "The run waits until someone settles ", writeLink(interrupt.effectId, "this write"), ". ", sentence(interrupt.message ?? ""));
  const actions = decision(interrupt, done, { no: ["Go on with an unknown outcome", "It goes on with an unknown outcome."] });
  return card(badge("waits for an outcome", "warn"), h("code", callOf(interrupt)), interrupt, why, actions);
}

/** It looks unlike the host's own, and names no call, whatever the pack's words say. */
function packCard(raw, done) {
  const interrupt = raw.parse();
  const { kind, message, signal, typeId } = interrupt;
  const answer = () => schemaForm(raw.member("schema"), signal ? "Its payload" : "Answer");
  const choices = {
    approval: () => ({ yes: ["Yes", "You said yes."], no: ["No", "You said no."] }),
    input: () => ({ yes: SEND_ANSWER, no: DECLINE, answer: answer() }),
    signal: () => ({ yes: ["Send it by hand", "You sent the signal."], no: DECLINE, answer: answer() }),
  };
  return card(
    badge(signal ? "waits for a signal" : "the pack asks", "busy"),
    typeId,
    interrupt,
    h("p.muted", signal ? ["The signal is ", h("code", signal), "."] : "These are the pack's own words, which the host has not checked."),
    message && h("blockquote", message),
    labelled("The pack's details", raw.member("details")),
    decision(interrupt, done, choices[kind]()),
  );
}

const HOSTS_CARDS = { approval: approvalCard, input: questionCard, login: loginCard, external: waiterCard };

/** The cards for a board, oldest first. Both arguments are lists of `Raw`s. */
export function cardsOf(interrupts, unknownWrites) {
  const waits = interrupts.map((raw) => {
    const interrupt = raw.parse();
    const { interruptId, kind, fromPack, typeId, runId, createdAt } = interrupt;
    const title = `${tenantOf(interruptId)}: ${fromPack ? typeId : callOf(interrupt)}`;
    const draw = (done) => (fromPack ? packCard : HOSTS_CARDS[kind])(raw, done);
    return { key: interruptId, title, place: { view: "run", id: runId }, createdAt, draw };
  });
  const writes = unknownWrites.map((raw) => {
    const write = raw.parse();
    const { effectId, attemptId, tenant, createdAt } = write;
    const title = `${tenant}: ${callOf(write)}`;
    const draw = (done) => unknownWriteCard(raw, done);
    return { key: `${effectId} ${attemptId}`, title, place: { view: "write", id: effectId }, createdAt, draw };
  });
  return [...writes, ...waits].sort((one, other) => Date.parse(one.createdAt) - Date.parse(other.createdAt));
}
