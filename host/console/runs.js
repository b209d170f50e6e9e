// The latest runs, and a search of all that the store keeps.

import { get, withQuery } from "./api.js";
import { h, syncOne } from "./dom.js";
import { between, duration } from "./format.js";
import { buttons, field, form } from "./forms.js";
import { go } from "./place.js";
import { plots } from "./plot.js";
import { can, session } from "./session.js";
import { PAGE_SIZE, pager, table } from "./table.js";
import { badge, choice, link, runLink, shortId, time } from "./widgets.js";

const STATS_INTERVAL_MS = 10_000;
/** A search may read many rows, so it is repeated less often than a plain list. */
const SEARCH_INTERVAL_MS = 10_000;
const STATUSES = ["running", "asleep", "paused", "waiting-approval", "waiting-input", "waiting-external", "completed", "failed", "cancelled"];
const FILTERS = ["id", "node", "status", "tag", "user", "since", "until"];

/** A run's status, or that it is asleep. */
export function statusOf({ status, orphaned, wakeAt }) {
  if (wakeAt) return h("span.row", badge("asleep"), h("span.muted", "until ", time(wakeAt)));
  return badge(orphaned ? "orphaned" : status);
}

const cells = (run) => [
  [runLink(run.runId, run.typeId), run.tags && h("p.row", run.tags.slice(0, 5).map((tag) => h("span.tag", tag)))],
  statusOf(run),
  run.user,
  time(run.createdAt),
  run.finishedAt && duration(between(run.createdAt, run.finishedAt)),
  h("span.muted", shortId(run.runId)),
];

/** A time in RFC 3339, as a `datetime-local` field holds it. */
function localTime(timestamp) {
  const date = new Date(timestamp);
  if (Number.isNaN(date.getTime())) return undefined;
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function searchForm(tenant, query) {
  const inputs = {
    id: h("input", { value: query.id, placeholder: "or a part of it" }),
    node: h("input", { value: query.node, placeholder: "or a part of it" }),
    status: choice({ onchange: search }, [["", "Any"], ...STATUSES.map((name) => [name])], query.status),
    tag: h("input", { value: query.tag }),
    user: h("input", { value: query.user }),
    since: h("input", { type: "datetime-local", value: localTime(query.since) }),
    until: h("input", { type: "datetime-local", value: localTime(query.until) }),
  };
  function search() {
    const typed = Object.fromEntries(FILTERS.map((name) => [name, inputs[name].value.trim()]));
    const inUtc = (local) => local && new Date(local).toISOString();
    // The list shows the end of an id after an ellipsis, which may be copied with it.
    const id = typed.id.replace(/^…/, "");
    go({ view: "runs", query: { tenant, ...typed, id, since: inUtc(typed.since), until: inUtc(typed.until) } });
  }
  const fields = [
    field("Id", inputs.id),
    field("Node", inputs.node),
    field("Status", inputs.status),
    field("Tag", inputs.tag),
    !session.me.user && field("User", inputs.user),
    field("Started from", inputs.since),
    field("Started before", inputs.until),
    buttons(h("button.primary", "Search"), link({ view: "runs", query: { tenant } }, "Clear")),
  ];
  return h("search.card", form(search, h("div.filters", fields)));
}

export function runs({ tenant, query }) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query[name]]));
  const isSearch = Object.values(filters).some(Boolean);
  const asleep = filters.status === "asleep" && { status: undefined, asleep: "true" };
  const path = withQuery("runs", { view: "summary", limit: PAGE_SIZE, cursor: query.cursor, ...filters, ...asleep });
  const charts = h("div");
  const list = table(["Node.main", "Status", "User", "Started.tight", "Took.tight", "Id.tight"], cells, isSearch ? "No run matches." : "No runs yet.");
  const pages = pager("cursor", "Older");
  let statsReadAt = -Infinity;

  async function refresh(options) {
    const page = (await get(path, options)).parse();
    list.show(page.runs, page.nextCursor && "None of the 100,000 runs that were searched matches. Press Older to search on.");
    pages.show(page.nextCursor);
    if (isSearch || !can("runs") || Date.now() - statsReadAt < STATS_INTERVAL_MS) return;
    const { minutes } = (await get("stats", options)).parse();
    syncOne(charts, minutes, () => plots(minutes));
    statsReadAt = Date.now();
  }
  const intervalMs = filters.id || filters.node || filters.tag ? SEARCH_INTERVAL_MS : undefined;
  return { title: "Runs", element: [charts, searchForm(tenant, query), list.element, pages.element], refresh, intervalMs };
}
