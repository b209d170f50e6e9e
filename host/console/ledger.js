// The ledger: every write, who settled the unknown ones, and who decided what.

import { get, listOf, withQuery } from "./api.js";
import { callOf } from "./card-parts.js";
import { h } from "./dom.js";
import { shortened } from "./format.js";
import { go } from "./place.js";
import { can } from "./session.js";
import { PAGE_SIZE, pager, table } from "./table.js";
import { badge, choice, runLink, tabs, time, writeLink } from "./widgets.js";

const STATES = ["unknown", "answered", "failed", "not_sent", "sending", "awaiting_input", "working"];
const SETTLED_AS = {
  reconciled_result: ["succeeded", "good"],
  reconciled_applied: ["failed after it took effect", "bad"],
  reconciled_not_applied: ["took no effect", "plain"],
  late_reply: ["its reply came late", "plain"],
};

/** What an audit event says of its write. */
export const settledAs = (kind) => badge(...SETTLED_AS[kind]);

const brief = (raw) => raw && h("code", shortened(raw.text, 200));

function writeCells(raw) {
  const write = raw.parse();
  const name = writeLink(write.effectId, h("code", callOf(write)));
  return [name, badge(write.state), brief(raw.member("arguments")), time(write.createdAt), write.runId && runLink(write.runId)];
}

function settlementCells(raw) {
  const settlement = raw.parse();
  const { effectId, kind, actor, evidence, at } = settlement;
  return [writeLink(effectId, h("code", callOf(settlement))), settledAs(kind), actor, shortened(evidence ?? "none given", 300), time(at)];
}

function decisionCells(raw) {
  const interrupt = raw.parse();
  const { runId, typeId, kind, state, fromPack, message, signal, rule, decidedBy, decidedAt } = interrupt;
  const subject = [runLink(runId, h("code", fromPack ? typeId : callOf(interrupt))), h("p.muted", fromPack ? `the pack's own ${kind}` : kind, rule && `, by ${rule}`)];
  const asked = [brief(raw.member("arguments")), h("p", shortened(message ?? signal ?? "", 200))];
  return [subject, asked, [badge(state), h("p", brief(raw.member("content")))], decidedBy, time(decidedAt)];
}

/** Each `route` is also the member of its answer that has the rows. */
const PARTS = [
  {
    label: "Writes",
    route: "effects",
    scopes: ["runs", "reconcile-result", "reconcile-error"],
    columns: ["Write.name", "State", "Arguments.main", "Sent.tight", "Run.tight"],
    cells: writeCells,
    nothing: "No writes.",
  },
  {
    label: "Settled writes",
    route: "settlements",
    scopes: ["runs", "reconcile-result", "reconcile-error"],
    columns: ["Write.name", "Found", "By.name", "Evidence.main", "When.tight"],
    cells: settlementCells,
    nothing: "No unknown write has been settled.",
  },
  {
    label: "Decisions",
    route: "decisions",
    scopes: ["runs", "approve"],
    columns: ["About.name", "Asked.main", "Outcome.name", "By.name", "When.tight"],
    cells: decisionCells,
    nothing: "No approval or question has ended.",
  },
];

export function ledger({ tenant, id, query }) {
  const parts = PARTS.filter(({ scopes }) => can(...scopes));
  const part = parts.find(({ route }) => route === id) ?? parts[0];
  const placeOf = ({ route }, more) => ({ view: "ledger", id: route, query: { tenant, ...more } });
  const onchange = ({ target }) => go(placeOf(part, { state: target.value }));
  const filter = part.route === "effects" && choice({ "aria-label": "State", onchange }, [["", "Any state"], ...STATES.map((name) => [name])], query.state);
  const list = table(part.columns, part.cells, part.nothing);
  const pages = pager("cursor", "Older");

  async function refresh(options) {
    const page = await get(withQuery(part.route, { limit: PAGE_SIZE, state: query.state, cursor: query.cursor }), options);
    list.show(listOf(page, part.route));
    pages.show(page.member("nextCursor")?.parse());
  }
  const head = h("div.row", tabs(parts.map((one) => [one.label, placeOf(one), one === part])), h("div.end", filter));
  return { title: "Ledger", element: [head, list.element, pages.element], refresh, intervalMs: 3000 };
}
