// One run: its calls as a waterfall, with arguments, results and log.

import { about, listOf, tenantOf } from "./api.js";
import { unknownWrites } from "./attention.js";
import { cardsOf } from "./cards.js";
import { badge, duration, h, labelled, runLink, sync, time, toneOf } from "./dom.js";
import { form } from "./forms.js";
import { Raw } from "./raw.js";

const MAX_ROWS = 1000;

function nameOf({ callTool, listTools, readResource, serverHealth, sleep, interrupt, state }) {
  if (callTool) return `${callTool.serverId} ${callTool.name}`;
  if (readResource) return `${readResource.serverId} ${readResource.uri}`;
  if (listTools) return `${listTools.serverId} (list tools)`;
  if (interrupt) return `(the pack's own ${Object.keys(interrupt.awaited)[0]})`;
  if (state) {
    const [[verb, { key, prefix }]] = Object.entries(state);
    return `(state: ${verb} ${key ?? prefix})`;
  }
  return serverHealth ? `${serverHealth.serverId} (health)` : `(sleep ${duration(sleep?.ms ?? 0)})`;
}

function callRows(raws) {
  const calls = raws.map((raw) => raw.parse());
  // The calls of a batch start together, and share the time at which the slowest ended.
  const longest = new Map();
  const batchOf = ({ step, endedMs }) => `${step} ${endedMs}`;
  for (const call of calls) longest.set(batchOf(call), Math.max(longest.get(batchOf(call)) ?? 0, call.durationMs ?? 0));
  return calls.flatMap((call, index) => {
    const { request, result, error, endedMs, durationMs, effectId, effectState } = call;
    const outcome = error?.code ?? (endedMs === undefined ? "unanswered" : result?.isError === true ? "isError" : "ok");
    const given = request.callTool?.arguments ?? request.state?.compareAndSet?.value;
    const body = () => [
      effectId && h("p.muted", "Write ", h("code", effectId), ` is ${effectState ?? "not sent"}.`),
      h("div.columns", labelled("Arguments", given && new Raw(given)), labelled("Result", raws[index].member("result")), labelled("Rejection", raws[index].member("error"))),
    ];
    const from = endedMs === undefined ? undefined : Math.max(0, endedMs - longest.get(batchOf(call)));
    return { key: `${index} ${outcome} ${effectState}`, name: nameOf(request), from, took: durationMs, outcome, tone: error ? "bad" : toneOf(outcome), body };
  });
}

function decisionRow(raw, start) {
  const { interruptId, kind, state, createdAt, decidedAt, decidedBy } = raw.parse();
  const body = () => [h("p", state, decidedBy && ` by ${decidedBy}`, ", ", time(decidedAt)), labelled("Answer", raw.member("content"))];
  const [from, took] = [Math.max(0, Date.parse(createdAt) - start), Date.parse(decidedAt) - Date.parse(createdAt)];
  return { key: interruptId, name: `(wait: ${kind})`, from, took, outcome: state, tone: toneOf(state), isWait: true, body };
}

function drawRow({ name, took, outcome, tone, isWait, body }) {
  const bar = took !== undefined && h(`span.bar.${isWait ? "warn" : tone === "good" ? "busy" : tone}`);
  const summary = h("summary", h("code", name), h("span.track", bar), h("span.took.muted", took !== undefined && duration(took)), badge(outcome, tone));
  const row = h("details.call", summary);
  row.addEventListener("toggle", () => row.append(h("div.stack", body())), { once: true });
  return row;
}

function showWaterfall(list, raw) {
  const start = Date.parse(raw.parse().createdAt);
  const all = [...callRows(listOf(raw, "calls")), ...listOf(raw, "decisions").map((decision) => decisionRow(decision, start))];
  const rows = all.sort((a, b) => (a.from ?? Infinity) - (b.from ?? Infinity) || 0).slice(0, MAX_ROWS);
  const note = all.length > MAX_ROWS ? `These are the first ${MAX_ROWS} of ${all.length}.` : !all.length && "None so far.";
  sync(list, [...rows.map((row) => [row.key, () => drawRow(row)]), ...(note ? [[note, () => h("p.muted", note)]] : [])]);
  const total = Math.max(1, ...rows.map(({ from = 0, took = 0 }) => from + took));
  rows.forEach(({ from = 0, took = 0 }, index) => {
    list.children[index].style.setProperty("--from", `${(100 * from) / total}%`);
    list.children[index].style.setProperty("--width", `${(100 * took) / total}%`);
  });
}

function overview(raw) {
  const { runId, status, typeId, createdAt, finishedAt, error, retryOf, source, wakeAt } = raw.parse();
  const cancel = async () => confirm("End this run for good?") && about("runs", runId, "POST", "cancel", {});
  const took = finishedAt && ` · took ${duration(Math.max(0, Date.parse(finishedAt) - Date.parse(createdAt)))}`;
  return h(
    "section.card.stack",
    h("div.row", badge(status), h("h2", typeId), !finishedAt && h("div.end", form(cancel, h("button", "Cancel run")))),
    h("p.muted", h("code", runId), " · ", time(createdAt), took, wakeAt && [" · asleep until ", time(wakeAt)], retryOf && [" · retries ", runLink(retryOf, "an earlier run")]),
    error && h("p.problem", `${error.code}: ${error.message}`),
    h("div.columns", labelled("Input", raw.member("input")), labelled("Output", raw.member("output")), labelled("Details", raw.member("error")?.member("details"))),
    source && h("div", h("p.muted", "Source"), h("pre", { tabindex: 0 }, source)),
  );
}

function logOf(log) {
  const line = ({ level, message }) => h(`div.${{ warn: "warn", error: "bad", debug: "muted" }[level] ?? "plain"}`, message);
  return log.length ? h("pre", { tabindex: 0 }, log.map(line)) : h("p.muted", "Empty. A log is stored when its run ends or waits.");
}

export function run(id) {
  const [head, cards, calls, log] = [h("div"), h("div.stack"), h("div.stack"), h("div")];
  let isSettled = false;
  async function refresh() {
    if (isSettled) return;
    const raw = await about("runs", id, "GET", "details");
    const details = raw.parse();
    const unknown = new Set(details.calls.filter((call) => call.effectState === "unknown").map((call) => call.effectId));
    const writes = unknown.size ? await unknownWrites(tenantOf(id)) : [];
    sync(head, [[`${details.status} ${details.wakeAt}`, () => overview(raw)]]);
    sync(cards, cardsOf(listOf(raw, "interrupts"), writes.filter((write) => unknown.has(write.parse().effectId))));
    showWaterfall(calls, raw);
    sync(log, [[details.log.length, () => logOf(details.log)]]);
    isSettled = details.finishedAt && details.calls.every((call) => !["unknown", "sending", "working"].includes(call.effectState));
  }
  const section = (title, content) => h("section.card.stack", h("h2", title), content);
  return { title: "Run", element: [head, cards, section("Calls", calls), section("Log", log)], refresh };
}
