// The latest runs, live.

import { get } from "./api.js";
import { badge, duration, h, runLink, sync, table, time } from "./dom.js";
import { plots } from "./plot.js";

const PAGE = 100;
const STATS_INTERVAL_MS = 10_000;
const STATUSES = ["running", "paused", "waiting-approval", "waiting-input", "waiting-external", "completed", "failed", "cancelled"];

const row = ({ runId, status, orphaned, wakeAt, typeId, createdAt, finishedAt }) => [
  runLink(runId, typeId),
  wakeAt ? h("div.row", badge("asleep"), h("span.muted", "until ", time(wakeAt))) : badge(orphaned ? "orphaned" : status),
  time(createdAt),
  finishedAt && duration(Math.max(0, Date.parse(finishedAt) - Date.parse(createdAt))),
  h("code.muted", `…${runId.slice(-12)}`),
];

export function runs() {
  let [page, cursors, statsAt] = [{ runs: [] }, [], 0];
  const turn = (to) => ((cursors = to), dispatchEvent(new Event("changed")));
  const options = STATUSES.map((name) => h("option", name));
  const status = h("select", { "aria-label": "Status", onchange: () => turn([]) }, h("option", { value: "" }, "Any status"), options);
  const search = h("input", { type: "search", placeholder: "Filter by node or id", "aria-label": "Filter this page", oninput: show });
  const newer = h("button", { onclick: () => turn(cursors.slice(0, -1)) }, "Newer");
  const older = h("button", { onclick: () => turn([...cursors, page.nextCursor]) }, "Older");
  const [charts, list] = [h("div"), table(["Node", "Status", "Started.tight.wide", "Took.tight", "Id.tight.wide"], "No runs to show.")];

  function show() {
    const matching = page.runs.filter((run) => `${run.typeId} ${run.runId}`.includes(search.value.trim()));
    list.show(matching.map((run) => [JSON.stringify(run), () => row(run)]));
    [newer.disabled, older.disabled] = [!cursors.length, !page.nextCursor];
  }

  async function refresh() {
    const query = Object.entries({ view: "summary", limit: PAGE, status: status.value, cursor: cursors.at(-1) });
    page = (await get(`runs?${new URLSearchParams(query.filter(([, value]) => value))}`)).parse();
    show();
    if (Date.now() - statsAt < STATS_INTERVAL_MS) return;
    statsAt = Date.now();
    const stats = await get("stats");
    sync(charts, [[stats.text, () => plots(stats.parse().minutes)]]);
  }
  return { title: "Runs", element: [charts, h("div.row", status, search, h("div.row.end", newer, older)), list.element], refresh };
}
