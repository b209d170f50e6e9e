// The card that settles a write whose outcome is unknown.

import { postTo, uuid } from "./api.js";
import { callCard, decisionForm } from "./card-parts.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { buttons, field } from "./forms.js";
import { typedJson } from "./json-text.js";
import { can } from "./session.js";
import { badge, choice, labelled, lacking } from "./widgets.js";

/** Each `scope` is also the name of its route. `body` gets what was typed. */
const VERDICTS = {
  text: {
    scope: "reconcile-result",
    label: "It succeeded",
    caption: "The text of its result",
    body: (text) => ({ result: { content: [{ type: "text", text }] } }),
  },
  result: {
    scope: "reconcile-result",
    label: "It succeeded, with a whole result",
    caption: "The CallToolResult, as JSON",
    body: (text) => ({ result: typedJson(text, "The result") }),
  },
  notApplied: {
    scope: "reconcile-error",
    label: "It took no effect",
    caption: "What the pack is told",
    body: (message) => ({ effect: "not_applied", message }),
  },
  applied: {
    scope: "reconcile-error",
    label: "It failed after it took effect",
    caption: "What the pack is told",
    body: (message) => ({ effect: "applied", message }),
  },
};

function settleForm({ effectId, attemptId }, done) {
  const allowed = Object.entries(VERDICTS).filter(([, { scope }]) => can(scope));
  if (!allowed.length) return lacking("Settling this", "reconcile-result");
  const caption = h("span", "Its result, or what the pack is told");
  const onchange = () => verdict.value && fill(caption, VERDICTS[verdict.value].caption);
  // None is chosen at first, so that nobody says "it succeeded" by leaving the field alone.
  const verdict = choice({ required: true, onchange }, [[""], ...allowed.map(([name, { label }]) => [name, label])]);
  const text = h("textarea", { required: true, rows: 2 });
  const evidence = h("input");
  const eventId = uuid();
  async function settle() {
    const { scope, body, label } = VERDICTS[verdict.value];
    const request = { eventId, attemptId, evidence: evidence.value || undefined, ...body(text.value) };
    await postTo("effects", effectId, `/${scope}`, { body: request });
    done(`You settled this: ${label.toLowerCase()}.`);
  }
  const fields = h("div.columns", field("What happened", verdict), field("How you know", evidence, "(optional)"));
  return decisionForm(settle, fields, field(caption, text), buttons(h("button.primary", "Settle")));
}

export function unknownWriteCard(raw, done) {
  const write = raw.parse();
  const advice = h("p", sentence(write.reason ?? ""));
  return callCard(badge("unknown outcome", "bad"), raw, advice, labelled("The reply that came", raw.member("evidence")), settleForm(write, done));
}
