// The tools that the tenant may call, with their schemas.

import { exchange } from "./api.js";
import { fill, h, sync } from "./dom.js";
import { shortened } from "./format.js";
import { noteInPlace } from "./place.js";
import { badge, empty, folded, labelled, link } from "./widgets.js";

const MAX_ROWS = 200;
const APPROVALS = { always: "needs approval", never: undefined };

function toolRow(raw) {
  const { toolId, description = "", safetyTier, approval } = raw.parse();
  const approvalWords = approval in APPROVALS ? APPROVALS[approval] : "may need approval";
  const summary = [
    h("span.row", h("code", toolId), badge(safetyTier), approvalWords && badge(approvalWords)),
    h("span.muted", shortened(description.trim().replace(/\s+/g, " "), 160)),
  ];
  return folded("details.tool", summary, () => [
    description && h("p.prose", description),
    h("div.columns.schemas", labelled("Input", raw.member("inputSchema")), labelled("Output", raw.member("outputSchema"))),
  ]);
}

/** All the words that a search looks in, which include those of the arguments. */
function wordsOf(raw) {
  const { toolId, title, safetyTier, description } = raw.parse();
  const inSchema = [];
  JSON.parse(raw.member("inputSchema")?.text ?? "{}", (name, value) => {
    if (name === "description" && typeof value === "string") inSchema.push(value);
    if (name === "properties" && value) inSchema.push(Object.keys(value).join(" "));
    return value;
  });
  return [toolId, title, safetyTier, description, ...inSchema].join(" ").toLowerCase();
}

export function catalog({ tenant, query }) {
  const search = h("input", { type: "search", value: query.search, placeholder: "Search tools", "aria-label": "Search tools", oninput });
  const count = h("span.muted");
  const warning = h("p.card.warning");
  const list = h("div.card.tools");
  const nothing = empty("No tools to show.");
  let tools = [];

  function oninput() {
    noteInPlace({ search: search.value });
    show();
  }

  function show() {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const matching = tools.filter(({ words }) => wanted.every((word) => words.includes(word)));
    sync(list, matching.slice(0, MAX_ROWS).map(({ raw }) => [raw.text, () => toolRow(raw)]));
    const shown = matching.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${matching.length.toLocaleString()}; search to see others` : `${matching.length} of ${tools.length}`;
    fill(count, shown);
    nothing.hidden = matching.length > 0;
  }

  async function refresh(options) {
    const { body, headers } = await exchange("GET", "tools", options);
    const leftOut = decodeURIComponent(headers.get("packhost-left-out") ?? "");
    const why = link({ view: "servers", query: { tenant } }, "See why");
    fill(warning, leftOut && ["This list lacks the tools of servers that did not list them: ", h("code", leftOut), ". ", why, "."]);
    tools = body.elements().map((raw) => ({ raw, words: wordsOf(raw) }));
    show();
  }
  const element = [warning, h("div.row", search, count), list, nothing];
  return { title: "Catalog", element, refresh, intervalMs: 15_000, slowestMs: 16_000 };
}
